//! Server-side apply of a batch of objects.

use crate::{ApplyError, discovery::Discovery};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams},
    discovery::Scope,
};
use serde_json::Value;
use std::{fmt, time::Duration};
use tokio::time::{Instant, sleep};

const CRD: &str = "CustomResourceDefinition";
const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Applies objects as one field manager, taking over the fields that they set.
pub struct Applier {
    client: Client,
    params: PatchParams,
    discovery: Discovery,
}

/// What applying did to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// It did not exist.
    Created,
    /// It existed, and changed.
    Configured,
    /// It was already as asked.
    Unchanged,
    /// It existed, and is gone or going.
    Deleted,
}

/// The outcome for one object. It displays as kubectl would report it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Applied {
    /// The object, as `kind.group/name`.
    pub subject: String,
    /// What happened to it.
    pub change: Change,
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let change = match self.change {
            Change::Created => "created",
            Change::Configured => "configured",
            Change::Unchanged => "unchanged",
            Change::Deleted => "deleted",
        };
        write!(f, "{} {change}", self.subject)
    }
}

impl Applier {
    /// An applier whose writes the server records under `field_manager`.
    pub fn new(client: Client, field_manager: &str) -> Self {
        Self { client, params: PatchParams::apply(field_manager).force(), discovery: Discovery::default() }
    }

    /// Applies namespaces, then CRDs, which it waits for, then the rest in order. It stops at the first error.
    pub async fn apply(&mut self, objects: &[Value], mut report: impl FnMut(Applied)) -> Result<(), ApplyError> {
        let mut ordered: Vec<&Value> = objects.iter().collect();
        ordered.sort_by_key(|object| (object["kind"] != "Namespace", object["kind"] != CRD));
        for object in ordered {
            report(self.apply_one(object).await?);
        }
        Ok(())
    }

    /// Deletes those of the objects that exist, in reverse order. It stops at the first error.
    pub async fn delete(&mut self, objects: &[Value], mut report: impl FnMut(Applied)) -> Result<(), ApplyError> {
        for object in objects.iter().rev() {
            let (api, name, subject) = self.locate(object).await?;
            match api.delete(name, &DeleteParams::background()).await {
                Ok(_) => report(Applied { subject, change: Change::Deleted }),
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                Err(error) => return Err(ApplyError::request(&subject, error)),
            }
        }
        Ok(())
    }

    /// The object's API, its name, and what messages call it.
    async fn locate<'a>(&mut self, object: &'a Value) -> Result<(Api<DynamicObject>, &'a str, String), ApplyError> {
        let api_version = object["apiVersion"].as_str().ok_or(ApplyError::Missing("apiVersion"))?;
        let kind = object["kind"].as_str().ok_or(ApplyError::Missing("kind"))?;
        let name = object["metadata"]["name"].as_str().ok_or(ApplyError::Missing("metadata.name"))?;
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(self.client.default_namespace());
        let (resource, scope) = self.discovery.resolve(&self.client, api_version, kind).await?;
        let api: Api<DynamicObject> = match scope {
            Scope::Namespaced => Api::namespaced_with(self.client.clone(), namespace, &resource),
            Scope::Cluster => Api::all_with(self.client.clone(), &resource),
        };
        let qualified_kind = format!("{}.{}", kind.to_lowercase(), resource.group);
        Ok((api, name, format!("{}/{name}", qualified_kind.trim_end_matches('.'))))
    }

    async fn apply_one(&mut self, object: &Value) -> Result<Applied, ApplyError> {
        let (api, name, subject) = self.locate(object).await?;
        let failed = |error| ApplyError::request(&subject, error);
        let before = api.get_metadata_opt(name).await.map_err(failed)?;
        let after = api.patch(name, &self.params, &Patch::Apply(object)).await.map_err(failed)?;
        let change = match before {
            None => Change::Created,
            Some(before) if before.resource_version() == after.resource_version() => Change::Unchanged,
            Some(_) => Change::Configured,
        };
        if object["kind"] == CRD {
            await_established(&api, name, &subject).await?;
        }
        Ok(Applied { subject, change })
    }
}

async fn await_established(api: &Api<DynamicObject>, name: &str, subject: &str) -> Result<(), ApplyError> {
    let deadline = Instant::now() + ESTABLISH_TIMEOUT;
    loop {
        let crd = api.get(name).await.map_err(|error| ApplyError::request(subject, error))?;
        let conditions = crd.data["status"]["conditions"].as_array();
        let find =
            |type_: &str, status: &str| conditions?.iter().find(|it| it["type"] == type_ && it["status"] == status);
        let reason = match find("NamesAccepted", "False") {
            Some(clash) => clash["message"].as_str().unwrap_or("its names are taken"),
            None if find("Established", "True").is_some() => return Ok(()),
            None if Instant::now() > deadline => "the server did not take it up in time",
            None => {
                sleep(POLL_INTERVAL).await;
                continue;
            }
        };
        return Err(ApplyError::NotEstablished { subject: subject.to_owned(), reason: reason.to_owned() });
    }
}
