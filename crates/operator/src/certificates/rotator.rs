//! Keeps the certificate's Secret, the certificate being served, and every `caBundle` consistent.

use super::{
    authority::Credentials,
    serving::ServingCertificate,
    targets::{self, ClientConfig, Target},
};
use crate::{Operator, describe, watch::changes};
use futures::{
    FutureExt, StreamExt,
    stream::{BoxStream, SelectAll},
};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams},
};
use serde_json::json;
use std::{collections::BTreeSet, sync::Arc, time::Duration};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tracing::{info, warn};

const RESYNC_PERIOD: Duration = Duration::from_secs(60 * 60);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// How long the API servers get to load a new CA before we serve a certificate that it signed.
const TRUST_DELAY: Duration = Duration::from_secs(5);
const RECONCILE_TIMEOUT: Duration = Duration::from_secs(30);

/// Issues and renews the webhooks' certificate, and tells the API server to trust it.
///
/// Every replica runs one, without leader election. They agree on one certificate because each
/// write of the Secret is conditional on its `resourceVersion`.
pub(crate) struct CertificateRotator {
    client: Client,
    targets: Vec<Target>,
    secret_name: String,
    field_manager: String,
    serving: Arc<ServingCertificate>,
    /// Is sent the installation's namespace once the API server can call the webhooks.
    ready_namespace: watch::Sender<Option<String>>,
    /// The credentials whose certificate this replica serves.
    in_use: Option<Credentials>,
    published: Option<PublishedBundle>,
}

/// The CA bundle that every target has.
struct PublishedBundle {
    pem: String,
    since: Instant,
}

/// The outcome of a reconcile that found the whole installation.
struct Reconciled {
    namespace: String,
    requeue_after: Duration,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("waiting for the installation: there is no {0}")]
    NotInstalled(String),
    #[error("--cert-dir has no tls.crt and tls.key that belong together")]
    NotMounted,
    #[error(transparent)]
    Certificate(#[from] rcgen::Error),
    #[error("a request failed")]
    Request(#[source] Box<kube::Error>),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the API server did not answer in time")]
    Timeout,
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Request(Box::new(error))
    }
}

impl CertificateRotator {
    pub(crate) fn new(
        client: Client,
        operator: &Operator,
        serving: Arc<ServingCertificate>,
        ready_namespace: watch::Sender<Option<String>>,
    ) -> Self {
        Self {
            client,
            targets: Target::all(operator),
            secret_name: operator.webhook_name(),
            field_manager: operator.field_manager(),
            serving,
            ready_namespace,
            in_use: None,
            published: None,
        }
    }

    /// Reconciles whenever a target or the Secret changes, and periodically. It never returns.
    pub(crate) async fn run(mut self) {
        let mut triggers = self.watch_targets();
        let mut last_error = None;
        loop {
            // One reconcile covers all the changes so far.
            while let Some(Some(())) = triggers.next().now_or_never() {}

            let outcome = timeout(RECONCILE_TIMEOUT, self.reconcile()).await;
            let requeue_after = match outcome.unwrap_or(Err(Error::Timeout)) {
                Ok(reconciled) => {
                    let namespace = reconciled.namespace;
                    if self.ready_namespace.borrow().as_ref() != Some(&namespace) {
                        info!(namespace, "webhooks are ready");
                        triggers.push(self.watch_secret(&namespace));
                        self.ready_namespace.send_replace(Some(namespace));
                    }
                    last_error = None;
                    reconciled.requeue_after
                }
                Err(error) => {
                    // An error that repeats on every retry is logged once.
                    let reason = describe(&error);
                    if last_error.as_ref() != Some(&reason) {
                        warn!(reason, "the webhook certificate is not ready");
                    }
                    last_error = Some(reason);
                    RETRY_PERIOD
                }
            };
            timeout(requeue_after, triggers.next()).await.ok();
        }
    }

    fn watch_targets(&self) -> SelectAll<BoxStream<'static, ()>> {
        let mut watches = SelectAll::new();
        for target in &self.targets {
            let api = Api::all_with(self.client.clone(), &target.resource);
            watches.push(changes(api, &target.name));
        }
        watches
    }

    fn watch_secret(&self, namespace: &str) -> BoxStream<'static, ()> {
        let secrets = ApiResource::erase::<Secret>(&());
        let api = Api::namespaced_with(self.client.clone(), namespace, &secrets);
        changes(api, &self.secret_name)
    }

    /// Sets up the certificate for the targets that exist, and fails if any is missing.
    ///
    /// A partial installation is served too, because its CRDs may already need conversion.
    async fn reconcile(&mut self) -> Result<Reconciled, Error> {
        let mut found = Vec::new();
        let mut first_missing = None;
        for target in &self.targets {
            if let Some(object) = target.read(&self.client).await? {
                found.push((target.clone(), object));
            } else if first_missing.is_none() {
                first_missing = Some(format!("{} {}", target.resource.kind, target.name));
            }
        }

        let namespace = found
            .iter()
            .find_map(|(_, object)| targets::namespace(object));
        let Some(namespace) = namespace else {
            let missing = first_missing.as_deref();
            let missing = missing.unwrap_or("namespace in the webhook registration");
            return Err(Error::NotInstalled(missing.to_owned()));
        };

        let requeue_after = if self.serving.is_mounted() {
            // The program that provides the files also keeps the bundles up to date.
            if self.serving.get().is_none() {
                return Err(Error::NotMounted);
            }
            RESYNC_PERIOD
        } else {
            self.rotate(namespace, &found).await?
        };

        if let Some(missing) = first_missing {
            return Err(Error::NotInstalled(missing));
        }
        Ok(Reconciled {
            namespace: namespace.to_owned(),
            requeue_after,
        })
    }

    /// Renews the Secret if needed, publishes its CA bundle, and serves its certificate.
    ///
    /// Returns how soon to reconcile again.
    async fn rotate(
        &mut self,
        namespace: &str,
        found: &[(Target, DynamicObject)],
    ) -> Result<Duration, Error> {
        let hosts = hosts(found);
        let credentials = self.renew_secret(namespace, &hosts).await?;

        // If the certificate in use is valid under the new bundle too, keep serving it until the
        // API servers have loaded that bundle. Otherwise there is nothing to lose by switching.
        let can_wait = self
            .in_use
            .as_ref()
            .is_some_and(|in_use| credentials.trusts(in_use, &hosts, Timestamp::now()));
        if !can_wait {
            self.serve(&credentials);
        }

        for (target, object) in found {
            self.publish(target, object, &credentials.ca_bundle).await?;
        }
        let published_at = self.record_published(&credentials.ca_bundle);
        if can_wait && published_at.elapsed() < TRUST_DELAY {
            return Ok(TRUST_DELAY);
        }

        self.serve(&credentials);
        Ok(RESYNC_PERIOD)
    }

    /// Records that every target has this bundle, and returns since when that has been so.
    fn record_published(&mut self, ca_bundle: &str) -> Instant {
        if let Some(published) = &self.published
            && published.pem == ca_bundle
        {
            return published.since;
        }
        let since = Instant::now();
        let pem = ca_bundle.to_owned();
        self.published = Some(PublishedBundle { pem, since });
        since
    }

    fn serve(&mut self, credentials: &Credentials) {
        if let Some(key) = credentials.serving_key() {
            self.serving.set(key);
        }
        self.in_use = Some(credentials.clone());
    }

    /// Returns the Secret's credentials, after renewing any part that is missing or due.
    async fn renew_secret(&self, namespace: &str, hosts: &[String]) -> Result<Credentials, Error> {
        let api = Api::<Secret>::namespaced(self.client.clone(), namespace);
        let mut secret = api.get_opt(&self.secret_name).await?.unwrap_or_default();
        let data = secret.data.get_or_insert_default();
        let stored = Credentials::from_secret_data(data);

        let now = Timestamp::now();
        let mut renewed = stored.clone();
        if let Some(in_use) = &self.in_use {
            renewed.keep_trusting(in_use, hosts, now);
        }
        let renewed = renewed.renewed(hosts, now)?;
        if renewed == stored {
            return Ok(stored);
        }

        data.extend(renewed.to_secret_data());
        let params = PostParams {
            field_manager: Some(self.field_manager.clone()),
            dry_run: false,
        };
        if secret.resource_version().is_some() {
            api.replace(&self.secret_name, &params, &secret).await?;
        } else {
            secret.metadata.name = Some(self.secret_name.clone());
            secret.type_ = Some("kubernetes.io/tls".into());
            api.create(&params, &secret).await?;
        }
        info!(?hosts, "issued a webhook certificate");
        Ok(renewed)
    }

    /// Sets every `caBundle` in one target, unless they are all up to date.
    async fn publish(
        &self,
        target: &Target,
        object: &DynamicObject,
        ca_bundle: &str,
    ) -> Result<(), Error> {
        let encoded = json!(ByteString(ca_bundle.into()));
        let mut operations = Vec::new();
        for config in targets::client_configs(object) {
            if config.value["caBundle"] != encoded {
                let path = format!("{}/caBundle", config.pointer);
                operations.push(json!({"op": "add", "path": path, "value": encoded}));
            }
        }
        if operations.is_empty() {
            return Ok(());
        }

        // This makes the patch fail if the object has changed since we read it.
        operations.push(json!({
            "op": "replace",
            "path": "/metadata/resourceVersion",
            "value": object.resource_version(),
        }));
        let patch = Patch::<()>::Json(serde_json::from_value(operations.into())?);
        let params = PatchParams {
            field_manager: Some(self.field_manager.clone()),
            ..PatchParams::default()
        };
        let api = target.api(&self.client);
        api.patch(&target.name, &params, &patch).await?;
        Ok(())
    }
}

/// Every name that the certificate must be valid for, sorted and without duplicates.
fn hosts(found: &[(Target, DynamicObject)]) -> Vec<String> {
    let mut hosts = BTreeSet::new();
    for (_, object) in found {
        let configs = targets::client_configs(object);
        hosts.extend(configs.iter().filter_map(ClientConfig::host));
    }
    hosts.into_iter().collect()
}
