//! Keeps the Secret, the serving certificate and every `caBundle` in agreement.

use super::{
    ServingCertificate,
    authority::Credentials,
    targets::{self, Target},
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

const RECHECK_PERIOD: Duration = Duration::from_secs(60 * 60);
const RETRY_PERIOD: Duration = Duration::from_secs(2);
/// How long the API servers get to take up a new CA before anything signed by it is served.
const TRUST_DELAY: Duration = Duration::from_secs(5);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);

/// Every replica runs one. They agree by writing the Secret with compare-and-swap.
pub(crate) struct CertificateRotator {
    client: Client,
    targets: Vec<Target>,
    secret_name: String,
    field_manager: String,
    serving: Arc<ServingCertificate>,
    /// Gets the installation's namespace once the API server has been told to trust us.
    announce: watch::Sender<Option<String>>,
    in_use: Option<Credentials>,
    /// The bundle that every target has, and since when.
    published: Option<(String, Instant)>,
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
    Request(#[from] Box<kube::Error>),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("the API server did not answer in time")]
    Timeout,
}

impl CertificateRotator {
    pub(crate) fn new(
        client: Client,
        operator: &Operator,
        serving: Arc<ServingCertificate>,
        announce: watch::Sender<Option<String>>,
    ) -> Self {
        let secret_name = operator.webhook_name();
        let field_manager = operator.field_manager();
        Self {
            client,
            targets: targets::of(operator),
            secret_name,
            field_manager,
            serving,
            announce,
            in_use: None,
            published: None,
        }
    }

    pub(crate) async fn run(mut self) {
        let watch_target = |target: &Target| {
            changes(
                Api::all_with(self.client.clone(), &target.resource),
                &target.name,
            )
        };
        let mut changes: SelectAll<_> = self.targets.iter().map(watch_target).collect();
        let mut last_error = String::new();
        loop {
            while let Some(Some(())) = changes.next().now_or_never() {}
            let pause = match timeout(ATTEMPT_TIMEOUT, self.reconcile())
                .await
                .unwrap_or(Err(Error::Timeout))
            {
                Ok((namespace, pause)) => {
                    if self.announce.borrow().as_ref() != Some(&namespace) {
                        info!(namespace, "webhooks are ready");
                        changes.push(self.secret_changes(&namespace));
                        self.announce.send_replace(Some(namespace));
                    }
                    last_error.clear();
                    pause
                }
                Err(error) => {
                    if std::mem::replace(&mut last_error, describe(&error)) != last_error {
                        warn!(
                            reason = last_error,
                            "the webhook certificate is not settled"
                        );
                    }
                    RETRY_PERIOD
                }
            };
            timeout(pause, changes.next()).await.ok();
        }
    }

    fn secret_changes(&self, namespace: &str) -> BoxStream<'static, ()> {
        let api = Api::namespaced_with(
            self.client.clone(),
            namespace,
            &ApiResource::erase::<Secret>(&()),
        );
        changes(api, &self.secret_name)
    }

    /// Serves whatever part is installed, and if all of it is, returns the namespace and when to look again.
    async fn reconcile(&mut self) -> Result<(String, Duration), Error> {
        let mut found = Vec::new();
        let mut missing = None;
        for target in &self.targets {
            match target.read(&self.client).await.map_err(Box::new)? {
                Some(object) => found.push((target.clone(), object)),
                None => {
                    missing = missing.or(Some(format!("{} {}", target.resource.kind, target.name)))
                }
            }
        }
        let Some(namespace) = found
            .iter()
            .find_map(|(_, object)| targets::namespace(object))
        else {
            return Err(Error::NotInstalled(
                missing.unwrap_or_else(|| "namespace in the webhook registration".into()),
            ));
        };
        let pause = match self.serving.folder {
            // Whoever mounts the files also keeps the bundles.
            Some(_) => self
                .serving
                .get()
                .map(|_| RECHECK_PERIOD)
                .ok_or(Error::NotMounted)?,
            None => self.issue_and_publish(namespace, &found).await?,
        };
        missing.map_or(Ok((namespace.to_owned(), pause)), |missing| {
            Err(Error::NotInstalled(missing))
        })
    }

    async fn issue_and_publish(
        &mut self,
        namespace: &str,
        found: &[(Target, DynamicObject)],
    ) -> Result<Duration, Error> {
        let configs = found
            .iter()
            .flat_map(|(_, object)| targets::client_configs(object));
        let hosts = Vec::from_iter(BTreeSet::from_iter(
            configs.filter_map(|(_, config)| targets::host(config)),
        ));
        let credentials = self.renew_secret(namespace, &hosts).await?;
        let can_wait = self
            .in_use
            .as_ref()
            .is_some_and(|it| credentials.trusts(it, &hosts, Timestamp::now()));
        if !can_wait {
            self.serve(&credentials);
        }
        for (target, object) in found {
            self.publish(target, object, &credentials.ca_bundle).await?;
        }
        self.published
            .take_if(|(bundle, _)| *bundle != credentials.ca_bundle);
        let (_, since) = self
            .published
            .get_or_insert_with(|| (credentials.ca_bundle.clone(), Instant::now()));
        if can_wait && since.elapsed() < TRUST_DELAY {
            return Ok(TRUST_DELAY);
        }
        self.serve(&credentials);
        Ok(RECHECK_PERIOD)
    }

    fn serve(&mut self, credentials: &Credentials) {
        credentials
            .serving_key()
            .into_iter()
            .for_each(|key| self.serving.set(key));
        self.in_use = Some(credentials.clone());
    }

    async fn renew_secret(&self, namespace: &str, hosts: &[String]) -> Result<Credentials, Error> {
        let api = Api::<Secret>::namespaced(self.client.clone(), namespace);
        let mut secret = api
            .get_opt(&self.secret_name)
            .await
            .map_err(Box::new)?
            .unwrap_or_default();
        let data = secret.data.get_or_insert_default();
        let mut stored = Credentials::default();
        for (key, part) in secret_entries(&mut stored) {
            *part = data
                .get(key)
                .map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned())
                .unwrap_or_default();
        }
        let now = Timestamp::now();
        let mut renewed = stored
            .clone()
            .also_trusting(self.in_use.as_ref(), hosts, now)
            .renewed(hosts, now)?;
        if renewed == stored {
            return Ok(stored);
        }

        data.extend(
            secret_entries(&mut renewed)
                .map(|(key, part)| (key.to_owned(), ByteString(part.clone().into()))),
        );
        let params = PostParams {
            field_manager: Some(self.field_manager.clone()),
            dry_run: false,
        };
        let written = if secret.resource_version().is_some() {
            api.replace(&self.secret_name, &params, &secret).await
        } else {
            secret.metadata.name = Some(self.secret_name.clone());
            secret.type_ = Some("kubernetes.io/tls".into());
            api.create(&params, &secret).await
        };
        written.map_err(Box::new)?;
        info!(?hosts, "issued a webhook certificate");
        Ok(renewed)
    }

    async fn publish(
        &self,
        target: &Target,
        object: &DynamicObject,
        ca_bundle: &str,
    ) -> Result<(), Error> {
        let bundle = json!(ByteString(ca_bundle.into()));
        let stale =
            targets::client_configs(object).filter(|(_, config)| config["caBundle"] != bundle);
        let mut patch: Vec<_> = stale
            .map(|(at, _)| json!({"op": "add", "path": format!("{at}/caBundle"), "value": bundle}))
            .collect();
        if !patch.is_empty() {
            patch.push(
                json!({"op": "replace", "path": "/metadata/resourceVersion", "value": object.resource_version()}),
            );
            let params = PatchParams {
                field_manager: Some(self.field_manager.clone()),
                ..PatchParams::default()
            };
            let patch = Patch::<()>::Json(serde_json::from_value(patch.into())?);
            target
                .api(&self.client)
                .patch(&target.name, &params, &patch)
                .await
                .map_err(Box::new)?;
        }
        Ok(())
    }
}

fn secret_entries(credentials: &mut Credentials) -> [(&'static str, &mut String); 4] {
    let Credentials {
        ca_bundle,
        ca_key,
        certificate,
        key,
    } = credentials;
    [
        ("ca.crt", ca_bundle),
        ("ca.key", ca_key),
        ("tls.crt", certificate),
        ("tls.key", key),
    ]
}
