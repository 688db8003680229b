//! Asks the running server for all that a port needs, beyond the schemas.

use crate::Error;
use serde_json::Value;
use slipway_parity::{
    CaseOptions, Learned, LearnedKind, Recording, Sampler, Server, Subject, explore, learn, record,
};
use std::collections::BTreeMap;

/// The most stored objects of a kind to read at every version.
const MAX_VIEWED: usize = 50;

/// What the running server does: its rules, its conversions, and its answers to a set of requests.
#[derive(Debug)]
pub struct Survey {
    learned: Learned,
    /// By kind, some objects as each of its versions shows them, in the order of the CRD's versions.
    views: BTreeMap<String, Vec<Vec<Value>>>,
    pub(super) recording: Recording,
}

impl Survey {
    /// Asks about each of the `crds`, which have every version. `options` choose the cases to
    /// record, and every stage starts from their samples. `progress` gets a line for each stage.
    ///
    /// It fails before anything else if some kind cannot be asked about safely.
    pub async fn take(
        server: &Server,
        crds: &[Value],
        options: &CaseOptions,
        progress: impl Fn(&str),
    ) -> Result<Self, Error> {
        let samples = &options.samples;
        let kinds: Vec<Vec<Subject>> = crds.iter().map(Subject::versions_of).collect();
        for subject in kinds.iter().flatten() {
            server.check(subject).await?;
        }

        progress("Learning the server's rules...");
        let learned = learn(server, crds, samples).await?;

        let mut views = BTreeMap::new();
        for versions in &kinds {
            if let [stored, others @ ..] = versions.as_slice()
                && others.iter().any(|other| other.schema != stored.schema)
            {
                let kind = &stored.resource.kind;
                progress(&format!("Comparing the versions of {kind}..."));
                views.insert(
                    kind.clone(),
                    read_views(server, stored, versions, samples).await?,
                );
            }
        }

        progress("Recording the server's answers...");
        let recording = record(server, crds, options).await?;
        Ok(Self {
            learned,
            views,
            recording,
        })
    }

    pub(super) fn learned_of(&self, kind: &str) -> Option<&LearnedKind> {
        self.learned
            .kinds
            .iter()
            .find(|learned| learned.kind == kind)
    }

    pub(super) fn views_of(&self, kind: &str) -> &[Vec<Value>] {
        self.views.get(kind).map_or(&[], Vec::as_slice)
    }
}

/// Only an object that exists can be read at another version. A server in use has its stored ones,
/// while a scratch copy can be given one for every field.
async fn read_views(
    server: &Server,
    stored: &Subject,
    versions: &[Subject],
    samples: &[Value],
) -> Result<Vec<Vec<Value>>, Error> {
    let mut sampler = Sampler::new(stored, MAX_VIEWED);
    server
        .stored(stored, |object| sampler.offer(object))
        .await?;
    let mut objects = sampler.finish();
    if server.is_scratch() {
        let api_version = &stored.empty_object()["apiVersion"];
        let own_samples = samples.iter().filter(|sample| {
            sample["apiVersion"] == *api_version && sample["kind"] == stored.resource.kind
        });
        let starts: Vec<Value> = own_samples
            .chain(&objects)
            .map(|start| stored.content_of(start))
            .collect();
        objects = explore(server, stored, &starts)
            .await?
            .all()
            .cloned()
            .collect();
    }

    let names: Vec<&str> = versions
        .iter()
        .map(|version| version.resource.version.as_str())
        .collect();
    let mut views = Vec::new();
    for object in &objects {
        views.extend(server.views(stored, object, &names).await?);
    }
    Ok(views)
}
