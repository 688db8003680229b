//! Gathers the objects that cases start from: examples, samples and stored objects.

use super::CaseOptions;
use crate::{
    Error, Sampler, Server, Subject,
    cases::Origin,
    disguise::{Disguise, fit},
    explore::{Prober, grow, merged},
    outcome::COMPARED_METADATA,
};
use serde_json::{Value, json};
use slipway_apply::json::text;
use slipway_core::{field_rules::is_empty, list_up_to};
use std::mem;

/// How many stored objects of a kind get edits, and how many are also sent as they are.
const MAX_SAMPLED: usize = 8;
const MAX_PRIVATE: usize = 50;

/// A base that has no cases yet.
pub(super) struct Start {
    pub(super) object: Value,
    pub(super) origin: Origin,
    /// Whether cases change it, or it is only sent as it is.
    pub(super) gets_edits: bool,
    /// The stored object that it stands for, on a server where only such an object can be updated.
    pub(super) stored: Option<Value>,
    /// What tells `object` from `stored`, if they differ.
    pub(super) disguise: Option<Disguise>,
}

impl Start {
    fn example(object: Value) -> Self {
        Self {
            object,
            origin: Origin::Example,
            gets_edits: true,
            stored: None,
            disguise: None,
        }
    }
}

/// The starts of one kind at one version, with those that get no edits last. `is_first` says whether that
/// is the kind's first version.
pub(super) async fn find(
    server: &Server,
    subject: &Subject,
    is_first: bool,
    options: &CaseOptions,
    notes: &mut Vec<String>,
) -> Result<Vec<Start>, Error> {
    let wants_private = options.checks_stored_objects && is_first;
    let (sampled, private) = read_stored(server, subject, wants_private).await?;
    if sampled.is_empty() && is_first && !server.is_scratch() {
        notes.push(format!(
            "{}: updates and views, since no object is stored. Create one, or use a scratch copy",
            subject.resource.kind
        ));
    }

    let prober = Prober::new(server, subject);
    let samples = options.samples.iter().filter(|sample| {
        sample["apiVersion"] == subject.resource.api_version
            && sample["kind"] == subject.resource.kind
    });
    let mut starts = Vec::new();
    for sample in samples {
        let mut object = with_metadata(subject, sample);
        keep_special_name(&prober, &mut object, sample).await?;
        starts.push(Start::example(object));
    }
    let mut hints: Vec<Value> = starts.iter().map(|start| start.object.clone()).collect();
    let mut unfit = 0;
    for stored in sampled {
        let mut object = with_metadata(subject, &stored);
        let mut disguise = None;
        if options.stored_values {
            keep_special_name(&prober, &mut object, &stored).await?;
        } else {
            let (fitted, is_accepted) = fit(&prober, &stored).await?;
            object = fitted.apply(subject, &stored);
            if !is_accepted {
                unfit += 1;
                hints.push(object);
                continue;
            }
            disguise = Some(fitted);
        }
        hints.push(object.clone());
        starts.push(if server.is_scratch() {
            Start::example(object)
        } else {
            Start {
                object,
                origin: Origin::Stored,
                gets_edits: true,
                stored: Some(stored),
                disguise,
            }
        });
    }
    if unfit > 0 {
        notes.push(format!(
            "{subject}: updates of {unfit} stored objects, which the server refuses in disguise. \
             --stored-values uses them as they are"
        ));
    }

    if options.explores || starts.is_empty() {
        let examples = grow(&prober, &hints).await?;
        if !examples.unreached.is_empty() {
            let fields = list_up_to(3, ", ", &examples.unreached);
            notes.push(format!(
                "{subject}: valid values of {fields}, since none was found. Pass --samples"
            ));
        }
        let found = examples.all().filter(|example| !hints.contains(example));
        starts.splice(..0, found.cloned().map(Start::example));
    }
    if starts.is_empty() {
        notes.push(format!(
            "{subject}: valid objects, since none was found. Pass --samples"
        ));
        starts.push(Start::example(subject.empty_object()));
    }

    // A default that the new side lacks would make every case of an object differ, and hide what
    // each was about. So edits go to the object with its defaults, and the bare one is sent once.
    let mut bare = Vec::new();
    for start in starts
        .iter_mut()
        .filter(|start| start.origin == Origin::Example)
    {
        let filled = with_defaults(&prober, &start.object).await?;
        if filled != start.object {
            bare.push(Start {
                gets_edits: false,
                ..Start::example(mem::replace(&mut start.object, filled))
            });
        }
    }
    starts.extend(bare);

    starts.extend(private.into_iter().map(|stored| Start {
        object: subject.content_of(&stored),
        origin: Origin::Private(full_name(&stored)),
        gets_edits: false,
        stored: (!server.is_scratch()).then_some(stored),
        disguise: None,
    }));
    for (number, start) in starts.iter_mut().enumerate() {
        let metadata = &mut start.object["metadata"];
        // An example has a name only if its kind needs a special one.
        if metadata["name"].is_null() {
            metadata["name"] = json!(format!("slipway-parity-{number}"));
        }
        if subject.is_namespaced {
            metadata["namespace"] = json!(server.namespace());
        }
    }
    Ok(starts)
}

/// The object with the values that the server fills in, as far as they are the same twice.
async fn with_defaults(prober: &Prober<'_>, object: &Value) -> Result<Value, Error> {
    let subject = prober.subject;
    let first = prober.ask(object).await?;
    let second = prober.server.create(subject, object).await?;
    let Some((first, second)) = first.answer.accepted().zip(second.accepted()) else {
        return Ok(object.clone());
    };
    let mut stable = subject.content_of(first);
    for pattern in subject
        .patterns()
        .iter()
        .filter(|pattern| pattern.name().is_some())
    {
        for (place, value) in pattern.find_in(first) {
            let is_own = subject.shape_at(pattern).is_scalar() && place.get(second) != Some(value);
            if is_own || is_empty(value) {
                place.set(&mut stable, None);
            }
        }
    }
    Ok(merged(object, &stable))
}

/// Gives `object` the name of its `original`, if the server refuses one that is made up.
async fn keep_special_name(
    prober: &Prober<'_>,
    object: &mut Value,
    original: &Value,
) -> Result<(), Error> {
    let trial = prober.ask(object).await?;
    let mut causes = trial.answer.causes().iter();
    if causes.any(|cause| cause.field == "metadata.name") {
        object["metadata"]["name"] = original["metadata"]["name"].clone();
    }
    Ok(())
}

/// A few varied objects and, if `wants_private`, those and the first of the others.
async fn read_stored(
    server: &Server,
    subject: &Subject,
    wants_private: bool,
) -> Result<(Vec<Value>, Vec<Value>), Error> {
    let mut sampler = Sampler::new(subject, MAX_SAMPLED);
    let mut first = Vec::new();
    let visit = |object: Value| {
        let is_deleting = !object["metadata"]["deletionTimestamp"].is_null();
        if wants_private && first.len() < MAX_PRIVATE && !is_deleting {
            first.push(object.clone());
        }
        sampler.offer(object);
    };
    server.stored(subject, visit).await?;

    let sampled = sampler.finish();
    if wants_private {
        first.retain(|object| !sampled.contains(object));
        first.splice(..0, sampled.clone());
        first.truncate(MAX_PRIVATE);
    }
    Ok((sampled, first))
}

/// The object's content, with its labels, annotations and finalizers. Its name is left out, since
/// a create of a name that is taken is refused.
fn with_metadata(subject: &Subject, object: &Value) -> Value {
    let mut content = subject.content_of(object);
    for name in COMPARED_METADATA {
        if let Some(value) = object["metadata"]
            .get(name)
            .filter(|value| !value.is_null())
        {
            content["metadata"][name] = value.clone();
        }
    }
    content
}

fn full_name(object: &Value) -> String {
    let name = text(&object["metadata"]["name"]);
    match text(&object["metadata"]["namespace"]) {
        "" => name.to_owned(),
        namespace => format!("{namespace}/{name}"),
    }
}
