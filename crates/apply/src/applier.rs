//! Applies a batch of objects, each in the way that its server allows.

use crate::{
    Applied, ApplyError, Change, DryRun, Options, UnknownFields,
    discovery::{Discovery, Resource},
    openapi::{OpenApi, Schema, documents_dry_run},
    order::{batches, is_crd, is_namespace},
    server::{JSON, Reply, Server, escaped},
    target::Target,
};
use futures::{StreamExt, stream};
use http::Method;
use kube::Client;
use serde_json::Value;
use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};
use tokio::{sync::Mutex, time::Instant};

pub(crate) const CONCURRENCY: usize = 16;
/// Before this, server-side apply does not remove every field that leaves a manifest.
const SOUND_APPLY_SINCE: u32 = 20;
/// Before this, the server drops an unknown field without a word.
const FIELD_VALIDATION_SINCE: u32 = 25;
/// The one group known by name. Its first server ignores `dryRun`, and its name passes for one of Kubernetes' own.
pub(crate) const GROUP_OF_2018: &str = "cluster.k8s.io";
const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(60);

/// Applies, compares and deletes objects in one cluster.
pub struct Applier {
    pub(crate) server: Server,
    pub(crate) options: Options,
    pub(crate) openapi: OpenApi,
    minor_version: u32,
    discovery: Discovery,
    hosts: Mutex<HashMap<String, Host>>,
}

/// Who serves a group's version.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Host {
    ApiServer,
    /// An aggregated server, which may be far older than the cluster.
    Extension,
    /// We may not read APIServices, or there is none, as when an aggregated server is reached directly.
    Unknown,
}

impl Applier {
    /// Asks the server for its version, which decides how to apply.
    ///
    /// Turn the client's `default_retry` off: it would stall on a dead API, and could repeat a create.
    pub async fn connect(client: Client, options: Options) -> Result<Self, ApplyError> {
        let server = Server(client);
        let version = server.send(Method::GET, "/version", JSON, &Value::Null).await?.body;
        let minor =
            version["gitVersion"].as_str().and_then(|text| text.strip_prefix("v1.")?.split('.').next()?.parse().ok());
        let (openapi, discovery, hosts) = Default::default();
        Ok(Self { server, options, openapi, minor_version: minor.unwrap_or(u32::MAX), discovery, hosts })
    }

    /// Applies namespaces and then CRDs, waiting for each, and then the rest. The outcomes are in the objects' order.
    pub async fn apply(&self, objects: &[Value]) -> Vec<Result<Applied, ApplyError>> {
        let mut outcomes = self.each(objects, batches(objects), |object| self.apply_object(object)).await;
        if let (Some(patience), None) = (self.options.wait, self.options.dry_run) {
            let deadline = deadline(patience);
            for (object, outcome) in objects.iter().zip(&mut outcomes) {
                if let Ok(applied) = outcome
                    && let Err(error) = self.await_ready(object, &applied.name, deadline).await
                {
                    *outcome = Err(error);
                }
            }
        }
        outcomes
    }

    /// Works through the batches in turn, and through each batch several objects at a time.
    pub(crate) async fn each<'a, T, F: Future<Output = Result<T, ApplyError>>>(
        &self,
        objects: &'a [Value],
        batches: Vec<Vec<usize>>,
        work: impl Fn(&'a Value) -> F,
    ) -> Vec<Result<T, ApplyError>> {
        let mut outcomes: Vec<_> = objects.iter().map(|_| Err(ApplyError::Skipped)).collect();
        let is_unreachable = AtomicBool::new(false);
        for batch in batches {
            let unless_unreachable = async |call: F| {
                let result = if is_unreachable.load(Relaxed) { Err(ApplyError::Skipped) } else { call.await };
                is_unreachable.fetch_or(matches!(result, Err(ApplyError::Unreachable(_))), Relaxed);
                result
            };
            let calls: Vec<_> = batch.iter().map(|index| unless_unreachable(work(&objects[*index]))).collect();
            let results: Vec<_> = stream::iter(calls).buffered(CONCURRENCY).collect().await;
            let must_stop = self.options.stop_on_error && results.iter().any(Result::is_err);
            batch.into_iter().zip(results).for_each(|(index, result)| outcomes[index] = result);
            if must_stop {
                break;
            }
        }
        outcomes
    }

    async fn apply_object(&self, object: &Value) -> Result<Applied, ApplyError> {
        let target = self.target(object).await?;
        let applied = self.apply_target(&target, self.options.dry_run).await?;
        if is_crd(object) && self.options.dry_run.is_none() {
            self.openapi.learn(&applied.object).await;
            self.await_served(&target, &applied.name, deadline(ESTABLISH_TIMEOUT)).await?;
        } else if is_namespace(object) {
            self.await_active(&target, &applied, deadline(ESTABLISH_TIMEOUT)).await?;
        }
        Ok(applied)
    }

    pub(crate) async fn apply_target(&self, target: &Target, dry_run: Option<DryRun>) -> Result<Applied, ApplyError> {
        let result = self.write(target, dry_run).await;
        if target.is_secret() { result.map_err(ApplyError::without_values) } else { result }
    }

    async fn write(&self, target: &Target, dry_run: Option<DryRun>) -> Result<Applied, ApplyError> {
        if dry_run == Some(DryRun::Server) && !self.honours_dry_run(&target.resource).await? {
            return Err(ApplyError::NoDryRun);
        }
        let warnings = self.check_fields(target, dry_run).await?;
        let mut applied = match target.name() {
            None => self.create(target, target.object.clone(), dry_run).await?,
            Some(name)
                if self.options.client_side
                    || self.minor_version < SOUND_APPLY_SINCE
                    || dry_run == Some(DryRun::Client) =>
            {
                self.apply_client_side(target, name, dry_run).await?
            }
            Some(name) => match self.apply_server_side(target, name, dry_run).await {
                // An aggregated server that has never heard of that kind of patch.
                Err(error) if error.code() == Some(415) => self.apply_client_side(target, name, dry_run).await?,
                applied => applied?,
            },
        };
        applied.warnings.extend(warnings);
        Ok(applied)
    }

    pub(crate) async fn target(&self, object: &Value) -> Result<Target, ApplyError> {
        let text = |field: &str| {
            object[field].as_str().ok_or_else(|| ApplyError::Invalid(format!("{field}: must be set, as a string")))
        };
        let resource = self.resolve(text("apiVersion")?, text("kind")?).await?;
        Target::new(resource, object, self.options.namespace.as_deref(), self.server.0.default_namespace())
    }

    pub(crate) async fn resolve(&self, api_version: &str, kind: &str) -> Result<Resource, ApplyError> {
        self.discovery.resolve(&self.server, api_version, kind).await
    }

    pub(crate) async fn create(
        &self,
        target: &Target,
        object: Value,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        if dry_run == Some(DryRun::Client) {
            return Ok(target.outcome(Change::Created, object, Vec::new()));
        }
        let Reply { body, warnings, .. } =
            self.server.send(Method::POST, &(target.collection_url() + &self.query(dry_run)), JSON, &object).await?;
        Ok(target.outcome(Change::Created, body, warnings))
    }

    /// The query of a write. Only callers that have checked [`honours_dry_run`](Self::honours_dry_run) ask for one.
    pub(crate) fn query(&self, dry_run: Option<DryRun>) -> String {
        let validation = if self.options.unknown_fields == UnknownFields::Refuse { "Strict" } else { "Warn" };
        let dry_run = if dry_run.is_some() { "&dryRun=All" } else { "" };
        format!("?fieldManager={}&fieldValidation={validation}{dry_run}", escaped(&self.options.field_manager))
    }

    /// An aggregated server of 2018 ignores the parameter and makes the write. Nor can the cluster's OpenAPI document
    /// vouch for its group, since our CRDs of the same names may be what it describes.
    pub(crate) async fn honours_dry_run(&self, resource: &Resource) -> Result<bool, ApplyError> {
        Ok(match self.host(&resource.api_version).await? {
            Host::ApiServer => true,
            Host::Extension => false,
            Host::Unknown if resource.group() == GROUP_OF_2018 => false,
            Host::Unknown => documents_dry_run(&*self.openapi.document(&self.server, resource).await?, resource),
        })
    }

    pub(crate) async fn host(&self, api_version: &str) -> Result<Host, ApplyError> {
        let Some((group, version)) = api_version.split_once('/') else { return Ok(Host::ApiServer) };
        let mut hosts = self.hosts.lock().await;
        if let Some(host) = hosts.get(api_version) {
            return Ok(*host);
        }
        let url = format!("/apis/apiregistration.k8s.io/v1/apiservices/{}.{}", escaped(version), escaped(group));
        let host = match self.server.get(&url).await {
            Ok(Some(registration)) if registration["spec"]["service"].is_object() => Host::Extension,
            Ok(Some(_)) => Host::ApiServer,
            Ok(None) | Err(ApplyError::Refused(_)) => Host::Unknown,
            Err(error) => return Err(error),
        };
        Ok(*hosts.entry(api_version.to_owned()).or_insert(host))
    }

    /// Looks for unknown fields where the server will not. Returns the warnings.
    async fn check_fields(&self, target: &Target, dry_run: Option<DryRun>) -> Result<Vec<String>, ApplyError> {
        let is_asked = self.minor_version >= FIELD_VALIDATION_SINCE && dry_run != Some(DryRun::Client);
        if is_asked && self.host(&target.resource.api_version).await? != Host::Extension {
            return Ok(Vec::new());
        }
        let document = self.openapi.document(&self.server, &target.resource).await?;
        let unknown = Schema::of(&document, &target.resource).unknown_fields(&target.object, "");
        let complaints: Vec<String> = unknown.iter().map(|path| format!("unknown field {path:?}")).collect();
        match self.options.unknown_fields {
            UnknownFields::Refuse if !complaints.is_empty() => Err(ApplyError::Invalid(complaints.join(", "))),
            _ => Ok(complaints),
        }
    }
}

pub(crate) fn deadline(patience: Duration) -> Instant {
    // A year is for ever, and cannot overflow the clock.
    Instant::now() + patience.min(Duration::from_secs(365 * 24 * 60 * 60))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A reconciler must be able to await these. The check is that it compiles.
    fn _futures_are_send(applier: &Applier) -> impl Send {
        (applier.apply(&[]), applier.diff(&[]), applier.delete(&[]))
    }
}
