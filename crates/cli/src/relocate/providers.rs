//! Checks that the target has the providers that the objects need.

use super::{
    api::Api,
    contents::{config, machine_spec, record},
    error::{MoveError, Obstacle},
    kind::Kind,
    object::Object,
    record::NAME,
};
use kube::{ResourceExt, core::ObjectList};
use serde_json::{Value, json};
use slipway_api::{
    v1beta1::RegisteredProvider,
    well_known::{GROUP, annotation::CLAIM, condition::READY},
};
use slipway_apply::json::{items, text};
use std::collections::BTreeMap;

/// How admission's warning about a config starts, if no provider serves it.
const UNSERVED_WARNING: &str = "no running provider claims";

/// One kind of config, with the first object that has it.
pub(super) struct Need {
    pub(super) object: String,
    pub(super) config: Value,
    /// The provider that has claimed the object. Only one of that name will serve it.
    pub(super) claimant: Option<String>,
}

pub(super) async fn registered(api: &Api) -> Result<Vec<RegisteredProvider>, MoveError> {
    let url = format!("/apis/{GROUP}/v1beta1/providers");
    let list: Option<ObjectList<_>> = api.read("list providers", &url).await?;
    Ok(list.map(|list| list.items).unwrap_or_default())
}

/// The configs of all that has a server or infrastructure, or may get one.
pub(super) fn needs(originals: &[Object]) -> Vec<Need> {
    let mut needs = BTreeMap::new();
    for original in originals {
        let claimant = record(original, CLAIM)["provider"]
            .as_str()
            .map(str::to_owned);
        let is_served = match original.kind {
            Kind::Machine | Kind::MachineDeployment | Kind::ControlPlane => true,
            Kind::MachineSet => original.body["spec"]["replicas"] != 0,
            // A Cluster's infrastructure may have been built by other means.
            Kind::Cluster => claimant.is_some(),
            _ => false,
        };
        let mut config = config(original);
        if config.is_null() {
            config = class_config(original, originals);
        }
        if is_served && !config.is_null() {
            let key = (text(&config["kind"]).to_owned(), claimant.clone());
            needs.entry(key).or_insert_with(|| Need {
                object: original.to_string(),
                config,
                claimant,
            });
        }
    }
    needs.into_values().collect()
}

fn class_config(object: &Object, originals: &[Object]) -> Value {
    let name = text(&machine_spec(object)["provider"]["classRef"]["name"]);
    let mut classes = originals.iter();
    let class = classes.find(|class| class.key() == (Kind::MachineClass, name));
    class.map(config).unwrap_or_default()
}

/// Asks the target's admission, since only a running manager knows which providers it has.
pub(super) async fn is_served(dry_run: &Api, need: &Need) -> Result<bool, MoveError> {
    let mut class = Object::new(
        Kind::MachineClass,
        NAME,
        json!({"spec": {"config": need.config}}),
    );
    class.metadata.generate_name = class.metadata.name.take();
    let url = dry_run.collection(Kind::MachineClass);
    match dry_run.post("check a config", &url, &class.to_json()).await {
        Ok(reply) => {
            let mut warnings = reply.warnings.iter();
            Ok(!warnings.any(|warning| warning.contains(UNSERVED_WARNING)))
        }
        // It takes a provider to find a fault in a config.
        Err(error) if error.code() == Some(422) => Ok(true),
        Err(error) => Err(error),
    }
}

/// Why the provider that serves the config in the target will not do.
pub(super) fn check(
    need: &Need,
    in_source: &[RegisteredProvider],
    in_target: &[RegisteredProvider],
    install_settings: &Value,
) -> Option<Obstacle> {
    let kind = text(&need.config["kind"]);
    let mut serving: Vec<&RegisteredProvider> = in_target
        .iter()
        .filter(|provider| provider.spec.kinds().any(|served| served == kind))
        .collect();

    if let Some(claimant) = &need.claimant {
        let is_claimant = |provider: &RegisteredProvider| provider.name_any() == *claimant;
        let is_renamed = if serving.is_empty() {
            let compiled_in = items(&install_settings["providers"]);
            in_source.iter().any(is_claimant) && !compiled_in.contains(&json!(claimant))
        } else {
            serving.retain(|provider| is_claimant(provider));
            serving.is_empty()
        };
        if is_renamed {
            return Some(Obstacle::ProviderRenamed {
                object: need.object.clone(),
                provider: claimant.clone(),
            });
        }
    }

    let is_ready = |provider: &&RegisteredProvider| {
        let status = provider.status.as_ref();
        status.is_some_and(|status| status.conditions.is_true(READY))
    };
    let first = serving.first()?;
    (!serving.iter().any(is_ready)).then(|| Obstacle::ProviderNotReady(first.name_any()))
}
