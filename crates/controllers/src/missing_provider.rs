//! Tells a migration's plan which provider configurations nothing here would act on.

use crate::settings::Settings;
use serde::Deserialize;
use serde_json::Value;
use slipway_core::Opaque;

/// Describes the configuration of a `v1beta1` object, if it has one that no provider claims and
/// that is not left to another controller.
///
/// An object that refers to a MachineClass has none. The class is reported instead.
pub(crate) fn describe(settings: &Settings, object: &Value) -> Option<String> {
    let spec = &object["spec"];
    let (config, is_for_machines, is_for_clusters) = match object["kind"].as_str()? {
        "Cluster" => (&spec["provider"]["config"], false, true),
        "Machine" => (&spec["provider"]["config"], true, false),
        "MachineSet" | "MachineDeployment" => {
            (&spec["template"]["spec"]["provider"]["config"], true, false)
        }
        "MachineClass" => (&spec["config"], true, true),
        _ => return None,
    };
    let config = Option::<Opaque>::deserialize(config).ok()??;

    let mut for_machines = settings.providers.machines().iter();
    let mut for_clusters = settings.providers.clusters().iter();
    if (is_for_machines && for_machines.any(|provider| provider.claims(&config)))
        || (is_for_clusters && for_clusters.any(|provider| provider.claims(&config)))
    {
        return None;
    }
    match config.kind() {
        Some(kind) if settings.foreign_providers.contains(&kind) => None,
        Some(kind) => Some(format!("the provider kind {kind}")),
        None => Some("a provider configuration without a kind".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use slipway_provider::{Providers, Simulated};

    #[test]
    fn only_configurations_that_nobody_serves_are_described() {
        let mut settings = Settings::new(Simulated::add_to(Providers::default()));
        settings.foreign_providers = vec!["Theirs".to_owned()];
        let inline = |kind: &str| json!({"provider": {"config": {"kind": kind}}});

        for (kind, spec, expected) in [
            ("Machine", inline("SimulatedMachine"), None),
            ("Machine", inline("Theirs"), None),
            ("Machine", json!({"provider": {"classRef": {}}}), None),
            ("Machine", inline("Aws"), Some("the provider kind Aws")),
            (
                "Cluster",
                inline("SimulatedMachine"),
                Some("the provider kind SimulatedMachine"),
            ),
            (
                "MachineSet",
                json!({"template": {"spec": inline("Aws")}}),
                Some("the provider kind Aws"),
            ),
            (
                "MachineClass",
                json!({"config": {"cloudProvider": "aws"}}),
                Some("a provider configuration without a kind"),
            ),
        ] {
            let object = json!({"kind": kind, "spec": spec});
            assert_eq!(
                describe(&settings, &object).as_deref(),
                expected,
                "{object}"
            );
        }
    }
}
