//! The alerts and the dashboard's panels for the fleet. Every replica reports the same gauges, hence the `max`.

use slipway_operator::{Alert, Operator, Panel};

const POOL: &str = "{{ $labels.namespace }}/{{ $labels.pool }}";
const CLUSTER: &str = "{{ $labels.namespace }}/{{ $labels.cluster }}";

pub(crate) fn add_to(operator: Operator) -> Operator {
    let by_pool = |metric: &str| format!("max by (namespace, cluster, pool) (slipway_{metric})");
    let in_phase =
        |phases: &str| format!(r#"max by (phase) (slipway_machines{{phase=~"{phases}"}}) > 0"#);
    let unready = format!("{} > 0", by_pool("unready_machines"));
    let short = format!(
        "{} - {} > 0",
        by_pool("pool_desired_machines"),
        by_pool("pool_available_machines")
    );
    let stalled = format!("{} > 0", by_pool("pool_stalled"));
    let blocked = format!("{} > 0", by_pool("repairs_blocked"));
    let unreachable = "max by (namespace, cluster) (slipway_cluster_unreachable) > 0";
    let failed_addons = "max by (namespace, cluster, addon) (slipway_addon_failed) > 0";
    let addon_summary = format!("The add-on {{{{ $labels.addon }}}} has failed in {CLUSTER}");
    operator
        .alert(Alert::new(
            "MachinesFailed",
            &in_phase("Failed"),
            "15m",
            "Machines have failed, and nothing has replaced them",
        ))
        .alert(Alert::new(
            "MachinesNotStarting",
            &in_phase("Pending|Provisioning|Provisioned"),
            "1h",
            "Machines have no Node",
        ))
        .alert(Alert::new(
            "MachinesNotLeaving",
            &in_phase("Deleting"),
            "1h",
            "The deletion of Machines is held up",
        ))
        .alert(Alert::new(
            "MachinesNotReady",
            &unready,
            "15m",
            &format!("Machines of {POOL} are not ready"),
        ))
        .alert(Alert::new(
            "PoolShort",
            &short,
            "1h",
            &format!("{POOL} has fewer available Machines than it should"),
        ))
        .alert(Alert::new(
            "RolloutStalled",
            &stalled,
            "5m",
            &format!("{POOL} has failed, or its rollout is overdue"),
        ))
        .alert(Alert::new(
            "ClusterUnreachable",
            unreachable,
            "5m",
            &format!("The API server of {CLUSTER} does not answer"),
        ))
        .alert(Alert::new(
            "RepairsBlocked",
            &blocked,
            "15m",
            &format!("Unhealthy Machines of {POOL} are not being replaced"),
        ))
        .alert(Alert::new(
            "AddonFailed",
            failed_addons,
            "15m",
            &addon_summary,
        ))
        .panel(Panel::new(
            "Machines by phase",
            "max by (phase) (slipway_machines)",
            "{{phase}}",
        ))
        .panel(Panel::new(
            "Available Machines",
            &by_pool("pool_available_machines"),
            "{{namespace}}/{{pool}}",
        ))
        .panel(Panel::new(
            "Missing Machines",
            &short,
            "{{namespace}}/{{pool}}",
        ))
        .panel(Panel::new(
            "Unready Machines",
            &unready,
            "{{namespace}}/{{pool}}",
        ))
        .panel(Panel::new(
            "Stalled pools",
            &stalled,
            "{{namespace}}/{{pool}}",
        ))
        .panel(Panel::new(
            "Unreachable clusters",
            unreachable,
            "{{namespace}}/{{cluster}}",
        ))
        .panel(Panel::new(
            "Blocked repairs",
            &blocked,
            "{{namespace}}/{{pool}}",
        ))
        .panel(Panel::new(
            "Failed add-ons",
            failed_addons,
            "{{namespace}}/{{addon}} in {{cluster}}",
        ))
}
