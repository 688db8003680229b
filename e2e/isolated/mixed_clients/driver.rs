//! Plays a history on the API server, and compares every answer with the model.

use super::{
    document::{self, NAME},
    fields::{Part, Subject, Version},
    history::{Step, Verb},
    model::{Model, Outcome},
    reader::Reader,
    runner::{Failure, conflicting_managers},
};
use crate::harness::*;

const VERSIONS: [Version; 2] = [Version::Old, Version::New];

struct Driver<'a> {
    space: Space<'a>,
    subject: &'a Subject,
    model: Model<'a>,
    step: usize,
    /// One for each version.
    readers: Vec<Reader>,
    requests: Vec<String>,
}

pub async fn run(site: &Site, subject: &Subject, steps: &[Step]) -> Result<(), Failure> {
    let space = site.space().await;
    let model = Model::new(subject);
    let mut driver = Driver {
        space,
        subject,
        model,
        step: 0,
        readers: Vec::new(),
        requests: Vec::new(),
    };
    let played = driver.play(steps).await;
    played.map_err(|problem| Failure {
        step: driver.step,
        problem,
        requests: driver.requests,
    })
}

impl Driver<'_> {
    async fn play(&mut self, steps: &[Step]) -> Result<(), String> {
        for version in VERSIONS {
            let kind = self.subject.kind_at(version);
            self.readers.push(Reader::start(&self.space, kind).await);
        }
        for (index, step) in steps.iter().enumerate() {
            self.step = index;
            let mut reply = self.write(step).await;
            let mut retries = 0;
            while self.space.site.minor() == 22 && is_pruning_bug(&reply) && retries < 200 {
                retries += 1;
                reply = self.write(step).await;
            }
            // A conflict on `status.v1beta1` is the one false conflict that cannot be prevented. A
            // forced apply must get past it.
            if self.model.may_have_stale_status_manager
                && let Some(Value::Array(causes)) = reply.body.pointer_mut("/details/causes")
            {
                causes.retain(|cause| cause["field"] != ".status.v1beta1");
                if causes.is_empty() {
                    reply = self
                        .write(&Step {
                            verb: Verb::Apply { force: true },
                            ..step.clone()
                        })
                        .await;
                }
            }
            let expected = self.model.take(step);
            if outcome(&reply).as_ref() != Some(&expected) {
                return Err(format!(
                    "expected {expected:?}, got {} {}",
                    reply.code, reply.body["message"]
                ));
            }
            for version in VERSIONS {
                self.read(version).await?;
            }
        }
        for reader in self.readers.drain(..) {
            reader.check_watch().await?;
        }
        Ok(())
    }

    async fn write(&mut self, step: &Step) -> Reply {
        let subresource = if step.part == Part::Status {
            "/status"
        } else {
            ""
        };
        let query = format!("?fieldManager={}", step.manager);
        let target = format!("/{NAME}{subresource}{query}");
        let manifest = document::manifest(self.subject, step);
        let edits = document::edits(self.subject, &self.model, step);
        let (method, tail, content_type, content) =
            match (step.verb, self.readers[step.version as usize].last()) {
                (Verb::Apply { force }, _) => (
                    "PATCH",
                    format!("{target}&force={force}"),
                    APPLY_PATCH,
                    manifest,
                ),
                (_, None) => ("POST", query, "application/json", manifest),
                (Verb::Patch, Some(_)) => ("PATCH", target, MERGE, edits),
                (Verb::Put, Some(_)) => ("PUT", target, "application/json", edits),
            };
        let is_from_go = step.manager == "old" && method != "PATCH";
        let padding = if is_from_go {
            self.subject.empty_structs.clone()
        } else {
            json!({})
        };
        let note = if padding == json!({}) {
            ""
        } else {
            " and empty structs"
        };
        self.requests.push(format!(
            "  {:?} {method} {tail} {content}{note}",
            step.version
        ));
        let read = self.readers[step.version as usize]
            .last()
            .filter(|_| method == "PUT");
        let body = merged(
            read.map_or(content.clone(), |read| merged(read.clone(), content)),
            padding,
        );
        self.space
            .call(
                method,
                self.subject.kind_at(step.version),
                &tail,
                content_type,
                &body,
            )
            .await
    }

    async fn read(&mut self, version: Version) -> Result<(), String> {
        let kind = self.subject.kind_at(version);
        let reader = &mut self.readers[version as usize];
        let object = reader.read(&self.space, NAME).await?;
        let differences = document::differences(self.subject, &self.model, version, &object);
        if !differences.is_empty() {
            return Err(format!(
                "at {} the object {}",
                kind.api_version,
                differences.join(", ")
            ));
        }
        Ok(())
    }
}

/// Classifies a reply. Returns `None` for one that the model never expects.
fn outcome(reply: &Reply) -> Option<Outcome> {
    match reply.code {
        200 | 201 => Some(Outcome::Accepted),
        409 => Some(Outcome::Conflict(conflicting_managers(reply))),
        422 if text(&reply.body["message"]).contains("may not be emptied") => {
            Some(Outcome::ProviderKept)
        }
        _ => None,
    }
}

/// Kubernetes 1.22 prunes one version at a time, in a random order, and some orders fail on their
/// own intermediate result. A client retries until an order works.
fn is_pruning_bug(reply: &Reply) -> bool {
    text(&reply.body["message"]).contains("invalid metadata of type <nil> in input object")
}
