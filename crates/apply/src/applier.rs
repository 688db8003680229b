//! Applies a batch of objects, each in the way that its server allows.

use crate::{
    Applied, ApplyError, Change, DryRun, Options, UnknownFields,
    discovery::{Discovery, Resource},
    kept_fields,
    openapi::{OpenApi, Schema, documents_dry_run},
    order::{batches, is_crd, is_namespace},
    server::{JSON, Server, escaped},
    server_side::is_beyond_server_side,
    stored_form,
    target::Target,
    warnings,
};
use futures::{StreamExt, stream};
use http::Method;
use kube::Client;
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};
use tokio::{sync::Mutex, time::Instant};

pub(crate) const CONCURRENCY: usize = 16;
/// A step is redone when somebody else writes in between.
pub(crate) const ATTEMPTS: usize = 10;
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
    warnings_of_failures: parking_lot::Mutex<Vec<String>>,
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
        let version = server
            .send(Method::GET, "/version", JSON, &Value::Null)
            .await?
            .body;
        let minor = version["gitVersion"]
            .as_str()
            .and_then(|text| text.strip_prefix("v1.")?.split('.').next()?.parse().ok());
        Ok(Self {
            server,
            options,
            openapi: OpenApi::default(),
            minor_version: minor.unwrap_or(u32::MAX),
            discovery: Discovery::default(),
            hosts: Mutex::default(),
            warnings_of_failures: parking_lot::Mutex::default(),
        })
    }

    /// The live object that a manifest names, if there is one.
    pub async fn get(&self, object: &Value) -> Result<Option<Value>, ApplyError> {
        self.live(&self.target(object).await?).await
    }

    /// The warnings about objects that then failed, since the last call. The others' are in their outcomes.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings_of_failures.lock())
    }

    /// Applies namespaces and then CRDs, waiting for each, and then the rest. The outcomes are in the objects' order.
    pub async fn apply(&self, objects: &[Value]) -> Vec<Result<Applied, ApplyError>> {
        let mut outcomes = self
            .each(objects, batches(objects), |object| {
                self.apply_object(object)
            })
            .await;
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
                let result = if is_unreachable.load(Relaxed) {
                    Err(ApplyError::Skipped)
                } else {
                    call.await
                };
                is_unreachable.fetch_or(matches!(result, Err(ApplyError::Unreachable(_))), Relaxed);
                result
            };
            let calls: Vec<_> = batch
                .iter()
                .map(|index| unless_unreachable(work(&objects[*index])))
                .collect();
            let results: Vec<_> = stream::iter(calls).buffered(CONCURRENCY).collect().await;
            let must_stop = self.options.stop_on_error && results.iter().any(Result::is_err);
            batch
                .into_iter()
                .zip(results)
                .for_each(|(index, result)| outcomes[index] = result);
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
            self.await_served(&target, &applied.name, deadline(ESTABLISH_TIMEOUT))
                .await?;
        } else if is_namespace(object) {
            self.await_active(&target, &applied, deadline(ESTABLISH_TIMEOUT))
                .await?;
        }
        Ok(applied)
    }

    pub(crate) async fn live(&self, target: &Target) -> Result<Option<Value>, ApplyError> {
        let Some(name) = target.name() else {
            return Ok(None);
        };
        self.server.get(&target.url_of(name)).await
    }

    pub(crate) async fn with_warnings(
        &self,
        work: impl Future<Output = Result<Applied, ApplyError>>,
    ) -> Result<Applied, ApplyError> {
        match warnings::gather(work).await {
            (Ok(applied), warnings) => Ok(Applied {
                warnings,
                ..applied
            }),
            (Err(error), warnings) => {
                self.warnings_of_failures.lock().extend(warnings);
                Err(error)
            }
        }
    }

    pub(crate) async fn apply_target(
        &self,
        target: &Target,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        let result = self
            .with_warnings(self.write_around_kept_fields(target, dry_run))
            .await;
        if target.is_secret() {
            result.map_err(ApplyError::without_values)
        } else {
            result
        }
    }

    async fn write_around_kept_fields(
        &self,
        target: &Target,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        let kept = self
            .options
            .kept_fields
            .iter()
            .filter(|kept| kept.covers(&target.object));
        let paths: Vec<&String> = kept.flat_map(|kept| &kept.paths).collect();
        let bundles = self
            .options
            .ca_digest_annotation
            .as_ref()
            .zip(kept_fields::ca_bundles(&target.object));
        if paths.is_empty() && bundles.is_none() {
            return self.write(target, dry_run).await;
        }
        let mut attempts = 1..ATTEMPTS;
        loop {
            let live = self.live(target).await?;
            let mut object = stored_form::of(&target.object);
            if let Some((key, (path, digest))) = &bundles {
                json_patch::merge(
                    &mut object,
                    &json!({"metadata": {"annotations": {*key: digest}}}),
                );
                if let Some(live) = live
                    .as_ref()
                    .filter(|live| live["metadata"]["annotations"][key] == *digest)
                {
                    kept_fields::keep(&mut object, live, path);
                }
            }
            if let Some(live) = &live {
                for path in &paths {
                    kept_fields::keep(&mut object, live, path);
                }
            }
            let based_on = live.map(|mut live| live["metadata"]["resourceVersion"].take());
            match self
                .write(
                    &Target {
                        resource: target.resource.clone(),
                        object,
                        based_on,
                    },
                    dry_run,
                )
                .await
            {
                Err(ApplyError::Refused(status))
                    if status.is_conflict() && attempts.next().is_some() => {}
                result => return result,
            }
        }
    }

    async fn write(&self, target: &Target, dry_run: Option<DryRun>) -> Result<Applied, ApplyError> {
        if dry_run == Some(DryRun::Server) && !self.honours_dry_run(&target.resource).await? {
            return Err(ApplyError::NoDryRun);
        }
        self.check_fields(target, dry_run).await?;
        let Some(name) = target.name() else {
            return self.create(target, target.object.clone(), dry_run).await;
        };
        if self.options.client_side
            || self.minor_version < SOUND_APPLY_SINCE
            || dry_run == Some(DryRun::Client)
        {
            return self.apply_client_side(target, name, dry_run).await;
        }
        match self.apply_server_side(target, name, dry_run).await {
            // An aggregated server that has never heard of that kind of patch.
            Err(error) if error.code() == Some(415) => {
                self.apply_client_side(target, name, dry_run).await
            }
            Err(error) if is_beyond_server_side(&error) => {
                warnings::note(format!(
                    "{name}: a list repeats or omits a key, so it is applied on the client's side"
                ));
                self.apply_client_side(target, name, dry_run).await
            }
            result => result,
        }
    }

    pub(crate) async fn target(&self, object: &Value) -> Result<Target, ApplyError> {
        let text = |field: &str| {
            object[field]
                .as_str()
                .ok_or_else(|| ApplyError::Invalid(format!("{field}: must be set, as a string")))
        };
        let resource = self.resolve(text("apiVersion")?, text("kind")?).await?;
        Target::new(
            resource,
            object,
            self.options.namespace.as_deref(),
            self.server.0.default_namespace(),
        )
    }

    pub(crate) async fn resolve(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Resource, ApplyError> {
        self.discovery
            .resolve(&self.server, api_version, kind)
            .await
    }

    pub(crate) async fn create(
        &self,
        target: &Target,
        object: Value,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        if dry_run == Some(DryRun::Client) {
            return Ok(target.outcome(Change::Created, object));
        }
        let url = target.collection_url() + &self.query(dry_run);
        Ok(target.outcome(
            Change::Created,
            self.server
                .send(Method::POST, &url, JSON, &object)
                .await?
                .body,
        ))
    }

    /// The query of a write. Only callers that have checked [`honours_dry_run`](Self::honours_dry_run) ask for one.
    pub(crate) fn query(&self, dry_run: Option<DryRun>) -> String {
        let validation = if self.options.unknown_fields == UnknownFields::Refuse {
            "Strict"
        } else {
            "Warn"
        };
        let dry_run = if dry_run.is_some() { "&dryRun=All" } else { "" };
        format!(
            "?fieldManager={}&fieldValidation={validation}{dry_run}",
            escaped(&self.options.field_manager)
        )
    }

    /// An aggregated server of 2018 ignores the parameter and makes the write. Nor can the cluster's OpenAPI document
    /// vouch for its group, since our CRDs of the same names may be what it describes.
    pub(crate) async fn honours_dry_run(&self, resource: &Resource) -> Result<bool, ApplyError> {
        Ok(match self.host(&resource.api_version).await? {
            Host::ApiServer => true,
            Host::Extension => false,
            Host::Unknown if resource.group() == GROUP_OF_2018 => false,
            Host::Unknown => documents_dry_run(
                &*self.openapi.document(&self.server, resource).await?,
                resource,
            ),
        })
    }

    pub(crate) async fn host(&self, api_version: &str) -> Result<Host, ApplyError> {
        let Some((group, version)) = api_version.split_once('/') else {
            return Ok(Host::ApiServer);
        };
        let mut hosts = self.hosts.lock().await;
        if let Some(host) = hosts.get(api_version) {
            return Ok(*host);
        }
        let url = format!(
            "/apis/apiregistration.k8s.io/v1/apiservices/{}.{}",
            escaped(version),
            escaped(group)
        );
        let host = match self.server.get(&url).await {
            Ok(Some(registration)) if registration["spec"]["service"].is_object() => {
                Host::Extension
            }
            Ok(Some(_)) => Host::ApiServer,
            Ok(None) | Err(ApplyError::Refused(_)) => Host::Unknown,
            Err(error) => return Err(error),
        };
        Ok(*hosts.entry(api_version.to_owned()).or_insert(host))
    }

    /// Looks for unknown fields where the server will not.
    async fn check_fields(
        &self,
        target: &Target,
        dry_run: Option<DryRun>,
    ) -> Result<(), ApplyError> {
        let is_asked =
            self.minor_version >= FIELD_VALIDATION_SINCE && dry_run != Some(DryRun::Client);
        if is_asked && self.host(&target.resource.api_version).await? != Host::Extension {
            return Ok(());
        }
        let document = self
            .openapi
            .document(&self.server, &target.resource)
            .await?;
        let unknown = Schema::of(&document, &target.resource).unknown_fields(&target.object, "");
        let complaints: Vec<String> = unknown
            .iter()
            .map(|path| format!("unknown field {path:?}"))
            .collect();
        if self.options.unknown_fields == UnknownFields::Refuse && !complaints.is_empty() {
            return Err(ApplyError::Invalid(complaints.join(", ")));
        }
        for complaint in complaints {
            warnings::note(complaint);
        }
        Ok(())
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
