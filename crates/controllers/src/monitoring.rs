//! The Prometheus alerts and the dashboard's panels for the fleet.
//!
//! Every replica of the manager reports the same gauges, so each query takes their `max`.

use slipway_operator::{Alert, Operator, Panel};

const POOL: &str = "{{ $labels.namespace }}/{{ $labels.pool }}";
const CLUSTER: &str = "{{ $labels.namespace }}/{{ $labels.cluster }}";
const POOL_LEGEND: &str = "{{namespace}}/{{pool}}";

const UNREACHABLE_CLUSTERS: &str = "max by (namespace, cluster) (slipway_cluster_unreachable) > 0";
const MISSING_MEMBERS: &str =
    "max by (namespace, cluster) (slipway_control_plane_missing_members) > 0";
const EXPIRING_CERTIFICATES: &str = "min by (namespace, cluster, certificate) \
    (slipway_control_plane_certificate_expiry_timestamp_seconds) - time() < 30 * 86400";
const FAILED_ADDONS: &str = "max by (namespace, cluster, addon) (slipway_addon_failed) > 0";
const UNREADY_PROVIDERS: &str = "max by (provider) (slipway_provider_ready) == 0";
const LEAKED_SERVERS: &str = "max by (provider) (slipway_provider_leaked_servers) > 0";

pub(crate) fn add_to(mut operator: Operator) -> Operator {
    for alert in alerts() {
        operator = operator.alert(alert);
    }
    for panel in panels() {
        operator = operator.panel(panel);
    }
    operator
}

fn alerts() -> Vec<Alert> {
    vec![
        Alert::new(
            "MachinesFailed",
            &machines_in_phase("Failed"),
            "15m",
            "Machines have failed, and nothing has replaced them",
        ),
        Alert::new(
            "MachinesNotStarting",
            &machines_in_phase("Pending|Provisioning|Provisioned"),
            "1h",
            "Machines have no Node",
        ),
        Alert::new(
            "MachinesNotLeaving",
            &machines_in_phase("Deleting"),
            "1h",
            "The deletion of Machines is held up",
        ),
        Alert::new(
            "MachinesNotReady",
            &pools_with("unready_machines"),
            "15m",
            &format!("Machines of {POOL} are not ready"),
        ),
        Alert::new(
            "PoolShort",
            &missing_machines(),
            "1h",
            &format!("{POOL} has fewer available Machines than it should"),
        ),
        Alert::new(
            "RolloutStalled",
            &pools_with("pool_stalled"),
            "5m",
            &format!("{POOL} has failed, or its rollout is overdue"),
        ),
        Alert::new(
            "ClusterUnreachable",
            UNREACHABLE_CLUSTERS,
            "5m",
            &format!("The API server of {CLUSTER} does not answer"),
        ),
        Alert::new(
            "ControlPlaneShort",
            MISSING_MEMBERS,
            "30m",
            &format!("The control plane of {CLUSTER} has fewer healthy members than it should"),
        ),
        Alert::new(
            "ClusterCertificateExpiring",
            EXPIRING_CERTIFICATES,
            "1h",
            &format!("A certificate of {CLUSTER} expires within 30 days"),
        ),
        Alert::new(
            "RepairsBlocked",
            &pools_with("repairs_blocked"),
            "15m",
            &format!("Unhealthy Machines of {POOL} are not being replaced"),
        ),
        Alert::new(
            "AddonFailed",
            FAILED_ADDONS,
            "15m",
            &format!("The add-on {{{{ $labels.addon }}}} has failed in {CLUSTER}"),
        ),
        Alert::new(
            "ProviderNotReady",
            UNREADY_PROVIDERS,
            "5m",
            "The provider {{ $labels.provider }} is not ready",
        ),
        Alert::new(
            "ServersLeaked",
            LEAKED_SERVERS,
            "1h",
            "The provider {{ $labels.provider }} has servers that no Machine has",
        ),
    ]
}

fn panels() -> Vec<Panel> {
    vec![
        Panel::new(
            "Machines by phase",
            "max by (phase) (slipway_machines)",
            "{{phase}}",
        ),
        Panel::new(
            "Available Machines",
            &by_pool("pool_available_machines"),
            POOL_LEGEND,
        ),
        Panel::new("Missing Machines", &missing_machines(), POOL_LEGEND),
        Panel::new(
            "Unready Machines",
            &pools_with("unready_machines"),
            POOL_LEGEND,
        ),
        Panel::new("Stalled pools", &pools_with("pool_stalled"), POOL_LEGEND),
        Panel::new(
            "Unreachable clusters",
            UNREACHABLE_CLUSTERS,
            "{{namespace}}/{{cluster}}",
        ),
        Panel::new(
            "Blocked repairs",
            &pools_with("repairs_blocked"),
            POOL_LEGEND,
        ),
        Panel::new(
            "Failed add-ons",
            FAILED_ADDONS,
            "{{namespace}}/{{addon}} in {{cluster}}",
        ),
        Panel::new("Unready providers", UNREADY_PROVIDERS, "{{provider}}"),
        Panel::new("Leaked servers", LEAKED_SERVERS, "{{provider}}"),
    ]
}

/// `phases` is a regular expression.
fn machines_in_phase(phases: &str) -> String {
    format!(r#"max by (phase) (slipway_machines{{phase=~"{phases}"}}) > 0"#)
}

fn by_pool(gauge: &str) -> String {
    format!("max by (namespace, cluster, pool) (slipway_{gauge})")
}

/// The pools for which this gauge is above zero.
fn pools_with(gauge: &str) -> String {
    format!("{} > 0", by_pool(gauge))
}

fn missing_machines() -> String {
    let desired = by_pool("pool_desired_machines");
    let available = by_pool("pool_available_machines");
    format!("{desired} - {available} > 0")
}
