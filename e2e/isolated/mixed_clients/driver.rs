//! Plays a history on the API server, and compares every answer with the model.

use super::{
    document::{self, NAME},
    fields::{Part, Subject, Version},
    history::{Step, Verb},
    model::{Model, Outcome},
};
use crate::harness::*;

const VERSIONS: [Version; 2] = [Version::Old, Version::New];

pub struct Failure {
    pub step: usize,
    pub problem: String,
    /// One line for each write so far.
    pub requests: Vec<String>,
}

struct Driver<'a> {
    space: Space<'a>,
    subject: &'a Subject,
    model: Model<'a>,
    step: usize,
    /// Each state that the object has had, at both versions.
    states: [Vec<Value>; 2],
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
        states: Default::default(),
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
        let mut watches = Vec::new();
        for version in VERSIONS {
            watches.push(self.space.history(self.subject.kind_at(version)).await);
        }
        for (index, step) in steps.iter().enumerate() {
            self.step = index;
            let mut reply = self.write(step).await;
            // Kubernetes 1.22 prunes one version at a time, in a random order, and some orders fail
            // on their own intermediate result. Retry until an order works.
            let is_pruning_bug = |reply: &Reply| {
                text(&reply.body["message"])
                    .contains("invalid metadata of type <nil> in input object")
            };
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
        for (watch, read) in watches.into_iter().zip(&self.states) {
            let last = &read.last().unwrap()["metadata"]["resourceVersion"];
            let is_last = |state: &[Value]| {
                state
                    .iter()
                    .any(|object| object["metadata"]["resourceVersion"] == *last)
            };
            let watched = watch.states(is_last).await.concat();
            if watched != *read {
                return Err(format!(
                    "a watcher saw {}\nwhere a reader saw {}",
                    json!(watched),
                    json!(read)
                ));
            }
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
            match (step.verb, self.states[step.version as usize].last()) {
                (Verb::Apply { force }, _) => (
                    "PATCH",
                    format!("{target}&force={force}"),
                    "application/apply-patch+yaml",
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
        let read = self.states[step.version as usize]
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
        let (object, listed) = tokio::join!(self.space.get(kind, NAME), self.space.list(kind));
        let differences = document::differences(self.subject, &self.model, version, &object);
        if !differences.is_empty() {
            return Err(format!(
                "at {} the object {}",
                kind.api_version,
                differences.join(", ")
            ));
        }
        if listed != std::slice::from_ref(&object) {
            return Err(format!(
                "a list gave {} where a get gave {object}",
                json!(listed)
            ));
        }
        let states = &mut self.states[version as usize];
        if states.last() != Some(&object) {
            states.push(object);
        }
        Ok(())
    }
}

/// Classifies a reply. Returns `None` for one that the model never expects.
fn outcome(reply: &Reply) -> Option<Outcome> {
    let manager = |cause: &Value| {
        text(&cause["message"])
            .split('"')
            .nth(1)
            .unwrap_or_default()
            .to_owned()
    };
    let mut managers: Vec<_> = items(&reply.body["details"]["causes"])
        .iter()
        .map(manager)
        .collect();
    managers.sort();
    match reply.code {
        200 | 201 => Some(Outcome::Accepted),
        409 => Some(Outcome::Conflict(managers)),
        422 if text(&reply.body["message"]).contains("may not be emptied") => {
            Some(Outcome::ProviderKept)
        }
        _ => None,
    }
}
