//! What all the operations of an applier share: the client, the options, and what is known about
//! the server.

use crate::{
    api_version::CLUSTER_API_GROUP,
    discovery::{Discovery, Resource},
    error::ApplyError,
    openapi::{OpenApi, documents_dry_run},
    options::{DryRun, Options, UnknownFields},
    outcome::{Applied, Change},
    rest_client::{JSON, RestClient, escaped},
    target::Target,
    warnings,
};
use http::Method;
use kube::Client;
use serde_json::Value;
use std::{collections::HashMap, sync::Arc};
use tokio::sync::Mutex;

/// How often to try a write that conflicts with other clients' writes.
pub(crate) const MAX_ATTEMPTS: usize = 10;

pub(crate) struct Context {
    pub(crate) server: RestClient,
    pub(crate) options: Options,
    pub(crate) openapi: OpenApi,
    /// The 34 of Kubernetes 1.34. A version that cannot be parsed counts as the newest.
    pub(crate) minor_version: u32,
    discovery: Discovery,
    /// Which server has each `apiVersion` that has been asked about.
    served_by: Mutex<HashMap<String, ServedBy>>,
    warnings_of_failures: parking_lot::Mutex<Vec<String>>,
}

/// Which server has an `apiVersion`, according to its APIService.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ServedBy {
    KubeApiServer,
    /// An aggregated server, which may be far older than the cluster.
    Aggregated,
    /// We may not read APIServices, or there is none, as when the client talks directly to an
    /// aggregated server.
    Unknown,
}

impl Context {
    pub(crate) async fn connect(client: Client, options: Options) -> Result<Self, ApplyError> {
        let server = RestClient(client);
        let reply = server
            .send(Method::GET, "/version", JSON, &Value::Null)
            .await?;
        Ok(Self {
            server,
            options,
            openapi: OpenApi::default(),
            minor_version: minor_version(&reply.body).unwrap_or(u32::MAX),
            discovery: Discovery::default(),
            served_by: Mutex::default(),
            warnings_of_failures: parking_lot::Mutex::default(),
        })
    }

    /// Finds the resource and the namespace that a manifest's object goes to.
    pub(crate) async fn target(&self, object: &Value) -> Result<Target, ApplyError> {
        let api_version = required_string(object, "apiVersion")?;
        let kind = required_string(object, "kind")?;
        let resource = self.resolve(api_version, kind).await?;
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

    pub(crate) async fn openapi_document(
        &self,
        resource: &Resource,
    ) -> Result<Arc<Value>, ApplyError> {
        self.openapi.document(&self.server, resource).await
    }

    /// The target as the server has it, if it exists.
    pub(crate) async fn live(&self, target: &Target) -> Result<Option<Value>, ApplyError> {
        let Some(name) = target.name() else {
            return Ok(None);
        };
        self.server.get(&target.url_of(name)).await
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
        let url = target.collection_url() + &self.write_query(dry_run);
        let reply = self.server.send(Method::POST, &url, JSON, &object).await?;
        Ok(target.outcome(Change::Created, reply.body))
    }

    /// The query string of a write. Check [`honours_dry_run`](Self::honours_dry_run) before asking
    /// for a dry run.
    pub(crate) fn write_query(&self, dry_run: Option<DryRun>) -> String {
        let manager = escaped(&self.options.field_manager);
        let validation = match self.options.unknown_fields {
            UnknownFields::Refuse => "Strict",
            UnknownFields::Warn => "Warn",
        };
        let dry_run = if dry_run.is_some() { "&dryRun=All" } else { "" };
        format!("?fieldManager={manager}&fieldValidation={validation}{dry_run}")
    }

    /// Whether it is safe to send a dry run. An old aggregated server ignores the parameter, and
    /// makes the write.
    pub(crate) async fn honours_dry_run(&self, resource: &Resource) -> Result<bool, ApplyError> {
        match self.served_by(&resource.api_version).await? {
            ServedBy::KubeApiServer => Ok(true),
            ServedBy::Aggregated => Ok(false),
            // The OpenAPI document proves nothing about this group. It may describe our CRDs while
            // the old server still takes the requests.
            ServedBy::Unknown if resource.group == CLUSTER_API_GROUP => Ok(false),
            ServedBy::Unknown => {
                let document = self.openapi_document(resource).await?;
                Ok(documents_dry_run(&document, resource))
            }
        }
    }

    pub(crate) async fn served_by(&self, api_version: &str) -> Result<ServedBy, ApplyError> {
        let Some((group, version)) = api_version.split_once('/') else {
            return Ok(ServedBy::KubeApiServer);
        };
        let mut known = self.served_by.lock().await;
        if let Some(served_by) = known.get(api_version) {
            return Ok(*served_by);
        }

        let name = format!("{}.{}", escaped(version), escaped(group));
        let url = format!("/apis/apiregistration.k8s.io/v1/apiservices/{name}");
        let served_by = match self.server.get(&url).await {
            Ok(Some(api_service)) if api_service["spec"]["service"].is_object() => {
                ServedBy::Aggregated
            }
            Ok(Some(_)) => ServedBy::KubeApiServer,
            Ok(None) | Err(ApplyError::Refused(_)) => ServedBy::Unknown,
            Err(error) => return Err(error),
        };
        known.insert(api_version.to_owned(), served_by);
        Ok(served_by)
    }

    /// Runs the requests for one object, and puts their warnings in its outcome. If it fails, they
    /// are kept for [`take_warnings_of_failures`](Self::take_warnings_of_failures).
    pub(crate) async fn with_warnings(
        &self,
        requests: impl Future<Output = Result<Applied, ApplyError>>,
    ) -> Result<Applied, ApplyError> {
        let (mut result, warnings) = warnings::collect(requests).await;
        match &mut result {
            Ok(applied) => applied.warnings = warnings,
            Err(_) => self.warnings_of_failures.lock().extend(warnings),
        }
        result
    }

    pub(crate) fn take_warnings_of_failures(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings_of_failures.lock())
    }
}

/// Parses the body of `/version`.
fn minor_version(info: &Value) -> Option<u32> {
    let after_major = info["gitVersion"].as_str()?.strip_prefix("v1.")?;
    after_major.split('.').next()?.parse().ok()
}

fn required_string<'a>(object: &'a Value, field: &str) -> Result<&'a str, ApplyError> {
    object[field]
        .as_str()
        .ok_or_else(|| ApplyError::Invalid(format!("{field}: must be set, as a string")))
}
