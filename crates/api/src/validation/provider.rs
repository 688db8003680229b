//! The rules for a provider configuration, whether it is inline or in a MachineClass.

use crate::{
    policy::{Policy, ProviderVerdict},
    unset::non_empty,
    v1beta1::Provider,
    well_known::annotation,
};
use kube::ResourceExt;
use serde_json::Value;
use slipway_core::{Fault, Faults, Opaque, Path, names};

/// What a configuration is used for, which decides the providers that are asked about it.
#[derive(Clone, Copy)]
pub(super) enum ConfigFor {
    Machine,
    Cluster,
    /// The configuration is in a MachineClass, which both kinds can refer to.
    Either,
}

/// Checks the `provider` field of the spec at `spec_path`, in an object in `namespace`.
pub(super) fn check(
    policy: &Policy,
    config_for: ConfigFor,
    provider: &Provider,
    namespace: Option<&str>,
    spec_path: &Path,
    faults: &mut Faults,
) {
    if let Some(config) = &provider.config {
        let path = spec_path.field("provider.config");
        check_config(policy, config_for, config, &path, faults);
    }

    let Some(class) = &provider.class_ref else {
        return;
    };
    let path = spec_path.field("provider.classRef");
    if provider.config.is_some() {
        let detail = "set either an inline configuration or a class; the inline one would be used";
        faults.refuse_or_warn(Fault::forbidden(path.clone(), detail));
    }

    if let Some(name) = provider.class_name() {
        faults.refuse_or_warn(names::check_subdomain(path.field("name"), name));
    } else {
        faults.refuse_or_warn(Fault::required(path.field("name"), "name the MachineClass"));
    }

    if let Some(class_namespace) = non_empty(&class.object.namespace)
        && let Some(namespace) = namespace
        && class_namespace != namespace
    {
        let path = path.field("namespace");
        let detail = "must be this object's namespace";
        faults.refuse_or_warn(Fault::invalid(path, class_namespace, detail));
    }
}

/// Has the running providers check a configuration, and warns if none of them claims it.
pub(super) fn check_config(
    policy: &Policy,
    config_for: ConfigFor,
    config: &Opaque,
    path: &Path,
    faults: &mut Faults,
) {
    let providers = match config_for {
        ConfigFor::Cluster => policy.providers.as_ref(),
        ConfigFor::Machine | ConfigFor::Either => policy.machine_providers(),
    };
    let Some(providers) = providers else {
        return;
    };

    let found = match config_for {
        ConfigFor::Machine => providers.check_machine(config, path),
        ConfigFor::Cluster => providers.check_cluster(config, path),
        ConfigFor::Either => providers
            .check_machine(config, path)
            .or_else(|| providers.check_cluster(config, path)),
    };
    if let Some(found) = found {
        faults.refuse_or_warn(found);
        return;
    }
    if let Some(verdict) = faults.looked_up::<ProviderVerdict>() {
        faults.refuse_or_warn(verdict.faults.clone());
        if let Some(why) = &verdict.unchecked {
            let detail = format!("its provider has not checked it: {why}");
            faults.warn(Fault::notice(path.clone(), detail));
        }
        return;
    }

    let what = match config.kind() {
        Some(kind) => format!("kind {kind:?}"),
        None => "a configuration without a kind".to_owned(),
    };
    let detail =
        format!("no running provider claims {what}; only another controller could act on it");
    faults.warn(Fault::notice(path.clone(), detail));
}

/// Refuses an update that removes the provider configuration.
///
/// v1alpha1 has two names for that field. A client that knows only one of them drops the other by
/// accident when it writes the object back.
pub(super) fn check_not_emptied(
    provider: &Provider,
    stored: &Provider,
    spec_path: &Path,
) -> Option<Fault> {
    if is_configured(provider) || !is_configured(stored) {
        return None;
    }
    let detail = "may not be emptied; a client that knows only providerConfig, \
                  or only providerSpec, drops the other";
    Some(Fault::forbidden(spec_path.field("provider"), detail))
}

/// Returns the inline configuration if it was too large to copy to the object's claim annotation.
/// Deletion then depends on the one in the spec.
pub(super) fn config_missing_from_claim<'a>(
    object: &impl ResourceExt,
    provider: &'a Provider,
) -> Option<&'a Opaque> {
    let claim = object.annotations().get(annotation::CLAIM)?;
    let claim: Value = serde_json::from_str(claim).ok()?;
    if claim.get("config").is_some() {
        return None;
    }
    provider.config.as_ref()
}

pub(super) fn is_empty_config(config: &Opaque) -> bool {
    ["{}", "[]", r#""""#].contains(&config.as_json())
}

fn is_configured(provider: &Provider) -> bool {
    let has_config = provider
        .config
        .as_ref()
        .is_some_and(|config| !is_empty_config(config));
    has_config || provider.class_name().is_some()
}
