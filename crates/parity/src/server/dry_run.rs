//! Dry runs on a server that is in use, with the proof that it honours them.
//!
//! Trying a dry run and looking for the object would prove it too late, since a controller may have
//! seen the object by then. So each step is one that cannot store anything:
//!
//! 1. A list with a nonsense continue token shows whether the kind is in Kubernetes' etcd storage.
//!    Any other server is sent nothing but reads.
//! 2. A body that such a server cannot decode, with a nonsense value of `dryRun`, shows whether that
//!    option reaches it and is read, in a create and in an update.
//! 3. That storage refuses to create an object that has a `resourceVersion`, and a dry run does not
//!    get that far. So every create has one: its acceptance proves that it was dry.

use super::{real_writes, transport::Transport};
use crate::{Answer, Error, Subject, Unproven};
use http::Method;
use serde_json::{Value, json};
use slipway_apply::json::{remove_field, text};
use slipway_core::Location;
use std::collections::BTreeSet;
use tokio::sync::Mutex;

const GUARD_VERSION: &str = "1";
const GUARD_REFUSAL: &str = "resourceVersion should not be set";
const CONTINUE_REFUSAL: &str = "continue key is not valid";
const PROBE_ANNOTATION: &str = "slipway-dry-run-probe";

/// What has been shown so far, by the URLs of the kinds. A proof that is under way holds its lock,
/// so a server that fails one gets no second request.
#[derive(Default)]
pub(super) struct DryRuns {
    checked: Mutex<BTreeSet<String>>,
    creates: Mutex<BTreeSet<String>>,
    updates: Mutex<BTreeSet<String>>,
    /// Set once the server has failed a proof.
    failure: parking_lot::Mutex<Option<Unproven>>,
}

impl DryRuns {
    /// Takes the first two steps, unless they have been taken for this kind.
    pub(super) async fn check(
        &self,
        transport: &Transport,
        subject: &Subject,
        namespace: &str,
    ) -> Result<(), Error> {
        let mut checked = self.checked.lock().await;
        self.require_trust(subject)?;
        if checked.contains(&key(subject)) {
            return Ok(());
        }

        let collection = subject.resource.collection_url(namespace);
        let url = format!("{collection}?limit=1&continue=slipway-probe");
        let answer = transport.ask(Method::GET, &url, &Value::Null).await?;
        if !mentions(&answer, CONTINUE_REFUSAL) {
            return Err(self.distrust(subject, Unproven::OwnStorage));
        }
        self.check_option(transport, subject, Method::POST, &collection)
            .await?;
        checked.insert(key(subject));
        Ok(())
    }

    async fn check_option(
        &self,
        transport: &Transport,
        subject: &Subject,
        method: Method,
        path: &str,
    ) -> Result<(), Error> {
        let undecodable = json!({"metadata": "slipway-probe"});
        let url = format!("{path}?dryRun=slipway-probe");
        if !mentions(
            &transport.ask(method.clone(), &url, &undecodable).await?,
            "dryRun",
        ) {
            return Err(self.distrust(subject, Unproven::IgnoresOption));
        }
        let url = format!("{path}?dryRun=All");
        if mentions(&transport.ask(method, &url, &undecodable).await?, "dryRun") {
            return Err(self.distrust(subject, Unproven::RefusesDryRuns));
        }
        Ok(())
    }

    pub(super) async fn create(
        &self,
        transport: &Transport,
        subject: &Subject,
        mut object: Value,
    ) -> Result<Answer, Error> {
        // Creates go one at a time until the first has been accepted.
        let proven = self.creates.lock().await;
        let mut proof = (!proven.contains(&key(subject))).then_some(proven);
        self.require_trust(subject)?;

        object["metadata"]["resourceVersion"] = json!(GUARD_VERSION);
        let mut answer = transport.create(subject, &object, true).await?;
        if mentions(&answer, GUARD_REFUSAL) {
            return Err(self.distrust(subject, Unproven::TriedToStore));
        }
        let Answer::Accepted(reply) = &mut answer else {
            return Ok(answer);
        };

        // Storage that only passes lists on to etcd may have ignored both the option and the guard.
        if let Some(proven) = &mut proof {
            let found = transport.get(&subject.resource.object_url(reply)).await?;
            let is_ours = |found: &Value| found["metadata"]["uid"] == reply["metadata"]["uid"];
            if let Some(found) = found.filter(is_ours) {
                let error = self.distrust(subject, stored(&found));
                real_writes::delete(transport, subject, &found).await?;
                return Err(error);
            }
            proven.insert(key(subject));
        }
        if let Some(metadata) = reply.get_mut("metadata") {
            remove_field(metadata, "resourceVersion");
        }
        Ok(answer)
    }

    pub(super) async fn update(
        &self,
        transport: &Transport,
        subject: &Subject,
        stored: &Value,
        edit: impl Fn(&mut Value),
    ) -> Result<Option<Answer>, Error> {
        if !self.prove_updates(transport, subject, stored).await? {
            return Ok(None);
        }
        transport.update(subject, stored, edit, true).await
    }

    /// No guard exists for an update. So the first adds only an annotation, and follows the proof
    /// for creates. Returns false if this object could show nothing.
    async fn prove_updates(
        &self,
        transport: &Transport,
        subject: &Subject,
        object: &Value,
    ) -> Result<bool, Error> {
        let mut proven = self.updates.lock().await;
        self.require_trust(subject)?;
        if proven.contains(&key(subject)) {
            return Ok(true);
        }

        if !self.creates.lock().await.contains(&key(subject)) {
            let mut copy = subject.content_of(object);
            copy["metadata"] = json!({
                "name": "slipway-probe",
                "namespace": object["metadata"]["namespace"],
            });
            if !self.create(transport, subject, copy).await?.is_accepted() {
                return Ok(false);
            }
        }

        let url = subject.resource.object_url(object);
        self.check_option(transport, subject, Method::PUT, &url)
            .await?;

        let annotation = Location::parse("metadata.annotations").field(PROBE_ANNOTATION);
        let annotate = |object: &mut Value| annotation.insert(object, json!("true"));
        let answer = transport.update(subject, object, annotate, true).await?;
        if !answer.is_some_and(|answer| answer.is_accepted()) {
            return Ok(false);
        }
        let current = transport.get(&url).await?.unwrap_or_default();
        if annotation.get(&current).is_some() {
            let error = self.distrust(subject, stored(object));
            let patch = json!({"metadata": {"annotations": {PROBE_ANNOTATION: null}}});
            transport.call(Method::PATCH, &url, &patch).await?;
            return Err(error);
        }
        proven.insert(key(subject));
        Ok(true)
    }

    fn require_trust(&self, subject: &Subject) -> Result<(), Error> {
        match self.failure.lock().clone() {
            Some(reason) => Err(unsafe_dry_runs(subject, reason)),
            None => Ok(()),
        }
    }

    fn distrust(&self, subject: &Subject, reason: Unproven) -> Error {
        *self.failure.lock() = Some(reason.clone());
        unsafe_dry_runs(subject, reason)
    }
}

fn key(subject: &Subject) -> String {
    subject.resource.collection_url("")
}

fn mentions(answer: &Answer, words: &str) -> bool {
    matches!(answer, Answer::Refused(refusal) if refusal.mentions(words))
}

fn stored(object: &Value) -> Unproven {
    Unproven::Stored(text(&object["metadata"]["name"]).to_owned())
}

fn unsafe_dry_runs(subject: &Subject, reason: Unproven) -> Error {
    let resource = subject.resource.crd_name();
    Error::UnsafeDryRuns { resource, reason }
}
