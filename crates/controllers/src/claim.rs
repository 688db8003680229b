//! Which provider an object belongs to.

use crate::{metadata::namespace_of, report::Wait};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use slipway_api::{
    v1beta1::{self, MachineClass},
    well_known::annotation,
};
use slipway_core::Opaque;
use slipway_operator::{Cache, Key};
use slipway_provider::{Error, Provider};
use std::{sync::Arc, time::Duration};

/// The reason for a configuration that its provider cannot use.
pub(crate) const INVALID_CONFIGURATION: &str = "InvalidConfiguration";
/// A provider should report progress and not wait. One that hangs gets its worker taken back.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);

/// Recorded before the first call to a provider, so that deletion survives a changed spec or a deleted class.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(crate) struct Claim {
    pub(crate) provider: String,
    pub(crate) config: Opaque,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Binding {
    Claimed(Claim),
    /// A running provider wants it, and that is not recorded yet.
    Claimable(Claim),
    /// A running provider would want it, but cannot use its configuration.
    Invalid(String),
    /// It was claimed, but not in a way that this manager can act on.
    Stranded(Wait),
    MissingClass(Wait),
    /// None of our providers wants it. `is_foreign` means that the admin has said whose it is.
    Unclaimed {
        is_foreign: bool,
    },
}

impl Claim {
    pub(crate) fn record(&self, object: &mut impl ResourceExt) {
        object.annotations_mut().insert(annotation::CLAIM.to_owned(), serde_json::json!(self).to_string());
    }

    pub(crate) fn provider<'a, P: Provider + ?Sized>(&self, running: &'a [Arc<P>]) -> Result<&'a P, Error> {
        let provider = running.iter().find(|provider| provider.name() == self.provider).map(Arc::as_ref);
        provider.ok_or_else(|| Error::retryable(format!("the provider {:?} is not running", self.provider)))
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
        if let Some(record) = object.annotations().get(annotation::CLAIM) {
            return match serde_json::from_str::<Claim>(record).map(|claim| claim.provider(running).map(|_| claim)) {
                Ok(Ok(claim)) => Self::Claimed(claim),
                Ok(Err(error)) => Self::Stranded(Wait::new("ProviderNotRunning", error.to_string())),
                Err(_) => Self::Stranded(Wait::damaged(annotation::CLAIM)),
            };
        }
        let config = match resolve(namespace_of(object), spec, classes) {
            Ok(Some(config)) => config,
            Ok(None) => return Self::Unclaimed { is_foreign: false },
            Err(message) => return Self::MissingClass(Wait::new("WaitingForClass", message)),
        };
        let is_foreign = !foreign_kinds.is_empty() && config.kind().is_some_and(|kind| foreign_kinds.contains(&kind));
        match running.iter().find(|provider| !is_foreign && provider.claims(&config)) {
            Some(provider) => match provider.accepts(&config) {
                Ok(()) => Self::Claimable(Claim { provider: provider.name().to_owned(), config }),
                Err(error) => Self::Invalid(error.to_string()),
            },
            None => Self::Unclaimed { is_foreign },
        }
    }
}

fn resolve(namespace: &str, spec: &v1beta1::Provider, classes: &Cache<MachineClass>) -> Result<Option<Opaque>, String> {
    let (None, Some(name)) = (&spec.config, spec.class_name()) else { return Ok(spec.config.clone()) };
    let elsewhere = spec.class_ref.iter().flat_map(|class| &class.object.namespace);
    if let Some(other) = elsewhere.into_iter().find(|other| !other.is_empty() && *other != namespace) {
        return Err(format!("a MachineClass must be in this namespace, not in {other:?}"));
    }
    let class = classes.get(&Key::new(namespace, name)).ok_or_else(|| format!("there is no MachineClass {name:?}"))?;
    Ok(class.spec.config.clone())
}

/// Makes one call to a provider.
pub(crate) async fn call<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let too_slow = |_| Error::retryable(format!("the provider did not answer in {CALL_TIMEOUT:?}"));
    tokio::time::timeout(CALL_TIMEOUT, call).await.map_err(too_slow)?
}
