//! Which provider serves a Machine or a Cluster.
//!
//! The first running provider that recognises the object's configuration *claims* it. The claim is
//! recorded in an annotation, and decides from then on.

use crate::{metadata::namespace_of, report::Wait};
use kube::{ResourceExt, api::ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::json;
use slipway_api::{
    v1beta1::{self, MachineClass},
    well_known::annotation,
};
use slipway_core::Opaque;
use slipway_operator::{Cache, Key, Writer};
use slipway_provider::{Error, Provider};
use std::{sync::Arc, time::Duration};

/// The reason for a configuration that its provider cannot use.
pub(crate) const INVALID_CONFIGURATION: &str = "InvalidConfiguration";
/// A provider should report progress instead of waiting. This frees the worker if one hangs.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);
/// A claim includes the configuration only if the object's annotations then stay within this size.
/// The API server allows 256 KiB.
const MAX_ANNOTATION_BYTES: usize = 192 * 1024;

/// The provider that serves an object, and the configuration that it was given.
///
/// It is recorded before the first call to the provider, so that the object can still be deleted
/// after its spec has changed or its MachineClass is gone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Claim {
    pub(crate) provider: String,
    pub(crate) config: Opaque,
}

/// A claim as its annotation stores it. Without a configuration, the one in the spec applies.
#[derive(Deserialize)]
struct StoredClaim {
    provider: String,
    config: Option<Opaque>,
}

/// How an object relates to the providers that this manager runs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Binding {
    /// The claim is recorded, and its provider is running.
    Claimed(Claim),
    /// A running provider wants it, and that is not recorded yet.
    Claimable(Claim),
    /// A running provider would want it, but cannot use its configuration.
    Invalid(String),
    /// It is claimed, but the record is damaged or the provider is not running.
    Unusable(Wait),
    /// Its configuration is in a MachineClass that cannot be read.
    MissingClass(Wait),
    /// None of our providers wants it. `is_foreign` means that its kind of configuration is one of
    /// the settings' `foreign_providers`.
    Unclaimed { is_foreign: bool },
}

impl Claim {
    /// The claim on an object with this provider spec. `None` if it has none, or a damaged one.
    pub(crate) fn of(object: &impl ResourceExt, spec: &v1beta1::Provider) -> Option<Self> {
        let record: StoredClaim =
            serde_json::from_str(object.annotations().get(annotation::CLAIM)?).ok()?;
        Some(Self {
            provider: record.provider,
            config: record.config.or_else(|| spec.config.clone())?,
        })
    }

    /// Writes the claim into its annotation. A configuration that is too large for that goes into
    /// the spec, where admission then keeps it from changing.
    pub(crate) fn record(&self, metadata: &mut ObjectMeta, spec: &mut v1beta1::Provider) {
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.insert(annotation::CLAIM.to_owned(), json!(self).to_string());

        let size: usize = annotations
            .iter()
            .map(|(key, value)| key.len() + value.len())
            .sum();
        if size > MAX_ANNOTATION_BYTES {
            let without_config = json!({"provider": self.provider});
            annotations.insert(annotation::CLAIM.to_owned(), without_config.to_string());
            spec.config = Some(self.config.clone());
        }
    }

    /// The provider that the claim names, if it is running.
    pub(crate) fn provider<'a, P: Provider + ?Sized>(
        &self,
        running: &'a [Arc<P>],
    ) -> Result<&'a P, Error> {
        let name = &self.provider;
        match running.iter().find(|provider| provider.name() == name) {
            Some(provider) => Ok(provider),
            None => Err(Error::retryable(format!(
                "the provider {name:?} is not running"
            ))),
        }
    }
}

impl Binding {
    pub(crate) fn of<P: Provider + ?Sized>(
        object: &impl ResourceExt,
        spec: &v1beta1::Provider,
        classes: &Cache<MachineClass>,
        running: &[Arc<P>],
        foreign_kinds: &[String],
    ) -> Self {
        if object.annotations().contains_key(annotation::CLAIM) {
            let Some(claim) = Claim::of(object, spec) else {
                return Self::Unusable(Wait::damaged(annotation::CLAIM));
            };
            return match claim.provider(running) {
                Ok(_) => Self::Claimed(claim),
                Err(error) => Self::Unusable(Wait::new("ProviderNotRunning", error.to_string())),
            };
        }

        let config = match resolve_config(namespace_of(object), spec, classes) {
            Ok(Some(config)) => config,
            Ok(None) => return Self::Unclaimed { is_foreign: false },
            Err(message) => return Self::MissingClass(Wait::new("WaitingForClass", message)),
        };
        // `kind` parses the configuration, so it is called only if it can matter.
        if !foreign_kinds.is_empty()
            && config
                .kind()
                .is_some_and(|kind| foreign_kinds.contains(&kind))
        {
            return Self::Unclaimed { is_foreign: true };
        }
        let Some(provider) = running.iter().find(|provider| provider.claims(&config)) else {
            return Self::Unclaimed { is_foreign: false };
        };
        match provider.accepts(&config) {
            Ok(()) => Self::Claimable(Claim {
                provider: provider.name().to_owned(),
                config,
            }),
            Err(error) => Self::Invalid(error.to_string()),
        }
    }
}

/// The name of the provider that has claimed the object.
pub(crate) fn claimant(object: &impl ResourceExt) -> Option<String> {
    #[derive(Deserialize)]
    struct Claimant {
        provider: String,
    }
    let claim: Claimant =
        serde_json::from_str(object.annotations().get(annotation::CLAIM)?).ok()?;
    Some(claim.provider)
}

/// The name of the provider that has claimed the object, or would. It is quicker than a [`Binding`].
pub(crate) fn provider_name<P: Provider + ?Sized>(
    object: &impl ResourceExt,
    spec: &v1beta1::Provider,
    classes: &Cache<MachineClass>,
    running: &[Arc<P>],
) -> Option<String> {
    claimant(object).or_else(|| {
        let config = resolve_config(namespace_of(object), spec, classes).ok()??;
        let provider = running.iter().find(|provider| provider.claims(&config))?;
        Some(provider.name().to_owned())
    })
}

/// The inline configuration if there is one, or else that of the MachineClass.
pub(crate) fn resolve_config(
    namespace: &str,
    spec: &v1beta1::Provider,
    classes: &Cache<MachineClass>,
) -> Result<Option<Opaque>, String> {
    if spec.config.is_some() {
        return Ok(spec.config.clone());
    }
    let Some(name) = spec.class_name() else {
        return Ok(None);
    };
    if let Some(reference) = &spec.class_ref
        && let Some(other) = &reference.object.namespace
        && !other.is_empty()
        && other != namespace
    {
        return Err(format!(
            "a MachineClass must be in this namespace, not in {other:?}"
        ));
    }
    match classes.get(&Key::new(namespace, name)) {
        Some(class) => Ok(class.spec.config.clone()),
        None => Err(format!("there is no MachineClass {name:?}")),
    }
}

/// Makes one call to a provider, with a time limit, if this manager is still the leader.
pub(crate) async fn call<T>(
    writer: &Writer,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    writer.require_lease()?;
    match tokio::time::timeout(CALL_TIMEOUT, call).await {
        Ok(result) => result,
        Err(_elapsed) => Err(Error::retryable(format!(
            "the provider did not answer in {CALL_TIMEOUT:?}"
        ))),
    }
}
