//! Each kind with its controller and its permissions.

use crate::{
    addon, cluster, health_check, host, machine, machine_deployment, machine_set, metrics,
    monitoring, protection, removal,
};
use slipway_api::{
    Policy, kinds,
    well_known::{GROUP, annotation, finalizer},
};
use slipway_operator::{Operator, Permission, Registration};
use slipway_provider::Providers;
use std::sync::Arc;

/// The highest that is not the system's own, whose use some clusters confine to kube-system. Only a manager can make
/// the Node that it would otherwise wait for.
const PRIORITY: i32 = 1_000_000_000;
const RELEASE: &str = "not-only-a-release";
/// What Cluster API's and Kubermatic's controllers have been called.
const OLD_CONTROLLERS: [&str; 5] = [
    "cluster-api",
    "clusterapi",
    "machine-controller",
    "machineset-controller",
    "cluster-controller",
];

/// What a manager is told at its start.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The providers that it runs.
    pub providers: Providers,
    /// The kinds of provider configuration that other controllers serve. Deleting such an object is left to them.
    pub foreign_providers: Vec<String>,
    /// The most replicas that a set or a deployment may ask for.
    pub max_replicas: i32,
    /// The Node that the manager runs on, which it will not destroy. The default is `$NODE_NAME`, as the Deployment sets it.
    pub own_node: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let max_replicas = Policy::default().max_replicas;
        let own_node = std::env::var("NODE_NAME").ok();
        Self {
            providers: Providers::default(),
            foreign_providers: Vec::new(),
            max_replicas,
            own_node,
        }
    }
}

impl Settings {
    /// The defaults, with these providers.
    pub fn new(providers: Providers) -> Self {
        Self {
            providers,
            ..Self::default()
        }
    }

    /// What admission allows under these settings.
    pub fn policy(&self) -> Policy {
        let mut policy = Policy::default();
        policy.max_replicas = self.max_replicas;
        policy.providers = Some(Arc::new(self.providers.clone()));
        policy
    }
}

/// Slipway itself: every kind, with its webhooks and its controller.
pub fn operator(settings: Settings) -> Operator {
    let policy = settings.policy();
    let for_users = |kind| Registration::new(kind).writable_by_users();
    let core = |resource, verbs| Permission::new("", resource, verbs);
    let ours = |resource, verbs| Permission::new(GROUP, resource, verbs);
    let workloads = [
        core("secrets", &["get"]),
        core("nodes", &["get", "list", "watch"]),
        core("namespaces", &["get", "list", "watch"]),
    ];

    let clusters = for_users(kinds::cluster(&policy))
        .needs_no_admission_if(RELEASE, &is_release())
        .permits(
            ["machinedeployments", "machinesets", "machines"]
                .map(|resource| ours(resource, &["delete"])),
        )
        .permits(workloads.clone())
        .permits(
            settings
                .providers
                .clusters()
                .iter()
                .flat_map(|provider| provider.permissions()),
        );
    let machines = for_users(kinds::machine(&policy))
        .needs_no_admission_if(RELEASE, &is_release())
        .needs_no_defaults_if("not-from-the-controllers", &is_from_controllers())
        .checks_deletion(protection::check_machine)
        .permits([
            core("nodes", &["patch", "delete"]),
            core("pods", &["list"]),
            core("pods/eviction", &["create"]),
        ])
        .permits([
            core("persistentvolumeclaims", &["get"]),
            core("persistentvolumes", &["get"]),
        ])
        .permits(workloads.clone())
        .permits(
            settings
                .providers
                .machines()
                .iter()
                .flat_map(|provider| provider.permissions()),
        );
    let sets = for_users(kinds::machine_set(&policy))
        .checks_deletion(protection::check_set)
        .permits([ours("machines", &["create", "patch", "delete"])]);
    let deployments = for_users(kinds::machine_deployment(&policy))
        .checks_deletion(protection::check_deployment)
        .permits([ours("machinesets", &["create", "patch", "delete"])]);

    let checks = for_users(kinds::machine_health_check(&policy))
        .permits([ours("machines", &["patch", "delete"])])
        .permits(workloads.clone());
    let addons = for_users(kinds::cluster_addon(&policy))
        .permits([core("configmaps", &["get"])])
        .permits(workloads);

    // Whoever writes a Host runs a script as root on its server, and is handed a token that joins a Node.
    let hosts = Registration::new(kinds::host(&policy)).readable_by_users();

    // The autoscaler's own chart grants these for `cluster.x-k8s.io` alone, and none to scale a set.
    let for_autoscaler = [
        ours("machines", &["get", "list", "update", "watch"]),
        ours("machinesets", &["get", "list", "watch"]),
        ours("machinedeployments", &["get", "list", "watch"]),
        ours("machinesets/scale", &["get", "patch", "update"]),
        ours("machinedeployments/scale", &["get", "patch", "update"]),
    ];

    let [for_clusters, for_sets, for_deployments, for_checks] =
        std::array::from_fn(|_| settings.clone());
    monitoring::add_to(Operator::new("slipway"))
        .needs_migration_from("v1alpha1")
        .replaces_controllers(&OLD_CONTROLLERS)
        .adds_finalizer(finalizer::POOL)
        .removal_guard(removal::obstacles)
        .priority(PRIORITY)
        .role("cluster-autoscaler", for_autoscaler)
        .register(clusters.controller(|context| {
            metrics::export_clusters(context);
            cluster::Clusters::new(context, for_clusters)
        }))
        .register(machines.controller(|context| {
            metrics::export_machines(context);
            machine::Machines::new(context, settings)
        }))
        .register(sets.controller(|context| machine_set::MachineSets::new(context, for_sets)))
        .register(deployments.controller(|context| {
            machine_deployment::MachineDeployments::new(context, for_deployments)
        }))
        .register(for_users(kinds::machine_class(&policy)))
        .register(checks.controller(|context| {
            metrics::export_health_checks(context);
            health_check::HealthChecks::new(context, for_checks)
        }))
        .register(addons.controller(|context| {
            metrics::export_addons(context);
            addon::Addons::new(context)
        }))
        .register(hosts.controller(host::Hosts::new))
}

/// True of an update that can only take finalizers or owners off a deleted object, so that it works with no manager.
/// Admission must see one that ends an orphaning deletion, to keep a record of it.
fn is_release() -> String {
    let is_same = |path| {
        format!(
            "(has(object.{path}) ? object.{path} : {{}}) == (has(oldObject.{path}) ? oldObject.{path} : {{}})"
        )
    };
    let is_deleted = "request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp) \
        && has(oldObject.metadata.finalizers) && !('orphan' in oldObject.metadata.finalizers)";
    format!(
        "{is_deleted} && {}",
        ["spec", "metadata.labels", "metadata.annotations"]
            .map(is_same)
            .join(" && ")
    )
}

/// True of our own writes to a Machine, which bring their finalizer and keep its records. Anyone may use that name, and
/// gains nothing by it. A Machine in the other spelling needs its `managedFields` corrected.
fn is_from_controllers() -> String {
    let finalizer = finalizer::MACHINE;
    let spelling = annotation::SPELLING;
    format!(
        "has(request.options.fieldManager) && request.options.fieldManager == 'slipway-controller' \
        && object.apiVersion == '{GROUP}/v1beta1' && has(object.spec) \
        && has(object.metadata.finalizers) && '{finalizer}' in object.metadata.finalizers \
        && !(has(object.metadata.annotations) && '{spelling}' in object.metadata.annotations)"
    )
}
