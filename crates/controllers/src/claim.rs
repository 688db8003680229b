//! Which provider an object belongs to.

use crate::{metadata::namespace_of, report::Wait};
use kube::{ResourceExt, api::ObjectMeta};
use serde::{Deserialize, Serialize};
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
/// A provider should report progress and not wait. One that hangs gets its worker taken back.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);
/// A claim copies its configuration only if the object's annotations then stay within this, of the 256 KiB allowed.
const MAX_ANNOTATION_BYTES: usize = 192 * 1024;

/// Recorded before the first call to a provider, so that deletion survives a changed spec or a deleted class.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Claim {
    pub(crate) provider: String,
    pub(crate) config: Opaque,
}

/// A claim as its annotation holds it.
#[derive(Deserialize)]
struct Record {
    provider: String,
    config: Option<Opaque>,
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
    /// The claim on an object with this provider spec. `None` if it has none, or a damaged one.
    pub(crate) fn of(object: &impl ResourceExt, spec: &v1beta1::Provider) -> Option<Self> {
        let record: Record =
            serde_json::from_str(object.annotations().get(annotation::CLAIM)?).ok()?;
        Some(Self {
            provider: record.provider,
            config: record.config.or_else(|| spec.config.clone())?,
        })
    }

    /// A configuration that is too large for the annotation goes into the spec, where admission then guards it.
    pub(crate) fn record(&self, metadata: &mut ObjectMeta, spec: &mut v1beta1::Provider) {
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.insert(
            annotation::CLAIM.to_owned(),
            serde_json::json!(self).to_string(),
        );
        if annotations
            .iter()
            .map(|(key, value)| key.len() + value.len())
            .sum::<usize>()
            > MAX_ANNOTATION_BYTES
        {
            annotations.insert(
                annotation::CLAIM.to_owned(),
                serde_json::json!({"provider": self.provider}).to_string(),
            );
            spec.config = Some(self.config.clone());
        }
    }

    pub(crate) fn provider<'a, P: Provider + ?Sized>(
        &self,
        running: &'a [Arc<P>],
    ) -> Result<&'a P, Error> {
        let provider = running
            .iter()
            .find(|provider| provider.name() == self.provider)
            .map(Arc::as_ref);
        provider.ok_or_else(|| {
            Error::retryable(format!("the provider {:?} is not running", self.provider))
        })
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
                return Self::Stranded(Wait::damaged(annotation::CLAIM));
            };
            return match claim.provider(running) {
                Ok(_) => Self::Claimed(claim),
                Err(error) => Self::Stranded(Wait::new("ProviderNotRunning", error.to_string())),
            };
        }
        let config = match resolve(namespace_of(object), spec, classes) {
            Ok(Some(config)) => config,
            Ok(None) => return Self::Unclaimed { is_foreign: false },
            Err(message) => return Self::MissingClass(Wait::new("WaitingForClass", message)),
        };
        let is_foreign = !foreign_kinds.is_empty()
            && config
                .kind()
                .is_some_and(|kind| foreign_kinds.contains(&kind));
        match running
            .iter()
            .find(|provider| !is_foreign && provider.claims(&config))
        {
            Some(provider) => match provider.accepts(&config) {
                Ok(()) => Self::Claimable(Claim {
                    provider: provider.name().to_owned(),
                    config,
                }),
                Err(error) => Self::Invalid(error.to_string()),
            },
            None => Self::Unclaimed { is_foreign },
        }
    }
}

fn resolve(
    namespace: &str,
    spec: &v1beta1::Provider,
    classes: &Cache<MachineClass>,
) -> Result<Option<Opaque>, String> {
    let (None, Some(name)) = (&spec.config, spec.class_name()) else {
        return Ok(spec.config.clone());
    };
    let elsewhere = spec
        .class_ref
        .iter()
        .flat_map(|class| &class.object.namespace);
    if let Some(other) = elsewhere
        .into_iter()
        .find(|other| !other.is_empty() && *other != namespace)
    {
        return Err(format!(
            "a MachineClass must be in this namespace, not in {other:?}"
        ));
    }
    let class = classes
        .get(&Key::new(namespace, name))
        .ok_or_else(|| format!("there is no MachineClass {name:?}"))?;
    Ok(class.spec.config.clone())
}

/// Makes one call to a provider, if this manager still leads.
pub(crate) async fn call<T>(
    writer: &Writer,
    call: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    writer.require_lease()?;
    let too_slow = |_| Error::retryable(format!("the provider did not answer in {CALL_TIMEOUT:?}"));
    tokio::time::timeout(CALL_TIMEOUT, call)
        .await
        .map_err(too_slow)?
}
