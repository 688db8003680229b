//! Each kind with its controller and its permissions.

use crate::{
    addon, cluster, control_plane, health_check, host, machine, machine_deployment, machine_set,
    metrics, missing_provider, monitoring,
    moving::unless_moving,
    protection,
    providers::{self, Verdicts},
    removal, self_management,
    settings::Settings,
    stand_aside,
};
use slipway_api::{
    Policy, kinds,
    v1beta1::{Cluster, ControlPlane, Machine, MachineClass, MachineDeployment, MachineSet},
    well_known::{GROUP, annotation, finalizer},
};
use slipway_operator::{Operator, Permission, Registration, StandAside};

/// The priority of the manager's Pods, which must be scheduled even in a full cluster: only a
/// running manager can add a Node. This is the highest value below the system's own classes, which
/// some clusters allow only in kube-system.
const PRIORITY: i32 = 1_000_000_000;
/// The name of the match condition that lets [`only_removes_finalizers`] skip the webhooks.
const FINALIZER_REMOVAL_CONDITION: &str = "not-only-a-release";
/// What Cluster API's and Kubermatic's controllers have been called.
const OLD_CONTROLLERS: [&str; 5] = [
    "cluster-api",
    "clusterapi",
    "machine-controller",
    "machineset-controller",
    "cluster-controller",
];

/// Slipway as an [`Operator`]: every kind, with its webhooks, its controller and its permissions.
///
/// Nothing is started here. Call [`Operator::run`] on the result, or pass it to the framework's
/// `Program`. The RBAC rules include what the providers in `settings` ask for, so install with the
/// same providers that the manager runs.
pub fn operator(mut settings: Settings) -> Operator {
    // Operators that are made from clones of the same settings may run in different clusters.
    settings.stand_aside = StandAside::default();
    let for_takeover = settings.clone();
    let policy = settings.policy();
    let for_plans = settings.clone();
    let verdicts = Verdicts::new(&settings);
    monitoring::add_to(Operator::new("slipway"))
        .needs_migration_from("v1alpha1")
        .replaces_controllers(&OLD_CONTROLLERS)
        .can_stand_aside(settings.stand_aside.clone(), move |objects| {
            stand_aside::can_serve(&for_takeover, objects)
        })
        .adds_finalizer(finalizer::POOL)
        .finds_missing_providers(move |object| missing_provider::describe(&for_plans, object))
        .removal_guard(removal::obstacles)
        .priority(PRIORITY)
        .role("cluster-autoscaler", autoscaler_permissions())
        .role("bootstrap-tokens", secret_writing_permissions())
        .role("control-planes", secret_writing_permissions())
        .register(verdicts.add_to::<Cluster>(clusters(&policy, settings.clone())))
        .register(verdicts.add_to::<ControlPlane>(control_planes(&policy, settings.clone())))
        .register(verdicts.add_to::<Machine>(machines(&policy, settings.clone())))
        .register(verdicts.add_to::<MachineSet>(machine_sets(&policy, settings.clone())))
        .register(
            verdicts.add_to::<MachineDeployment>(machine_deployments(&policy, settings.clone())),
        )
        .register(verdicts.add_to::<MachineClass>(machine_classes(&policy)))
        .register(health_checks(&policy, settings.clone()))
        .register(addons(&policy))
        .register(hosts(&policy))
        .register(registered_providers(&policy, settings))
}

fn clusters(policy: &Policy, settings: Settings) -> Registration {
    let providers = settings.providers.clusters().iter();
    Registration::new(kinds::cluster(policy))
        .writable_by_users()
        .needs_no_admission_if(FINALIZER_REMOVAL_CONDITION, &only_removes_finalizers())
        .checks_deletion(self_management::check_deletion::<Cluster>)
        .permits([
            Permission::new(GROUP, "controlplanes", &["delete"]),
            Permission::new(GROUP, "machinedeployments", &["delete"]),
            Permission::new(GROUP, "machinesets", &["delete"]),
            Permission::new(GROUP, "machines", &["delete"]),
        ])
        .permits(workload_permissions())
        .permits(providers.flat_map(|provider| provider.permissions()))
        .controller(|context| {
            metrics::export_clusters(context);
            unless_moving(context, cluster::Clusters::new(context, settings))
        })
}

/// Ordinary users may only read ControlPlanes. Whoever writes one has the cluster's keys sent to a
/// server of their choice.
fn control_planes(policy: &Policy, settings: Settings) -> Registration {
    Registration::new(kinds::control_plane(policy))
        .readable_by_users()
        .needs_no_admission_if(FINALIZER_REMOVAL_CONDITION, &only_removes_finalizers())
        .checks_deletion(protection::check_control_plane)
        .permits([Permission::new(
            GROUP,
            "machines",
            &["create", "patch", "delete"],
        )])
        .permits(workload_permissions())
        .controller(move |context| {
            control_plane::export_gauges(context);
            let control_planes = control_plane::ControlPlanes::new(context, &settings);
            settings
                .stand_aside
                .idle_while_on(context, unless_moving(context, control_planes))
        })
}

fn machines(policy: &Policy, settings: Settings) -> Registration {
    let providers = settings.providers.machines().iter();
    let stand_aside = settings.stand_aside.clone();
    Registration::new(kinds::machine(policy))
        .writable_by_users()
        .needs_no_admission_if(FINALIZER_REMOVAL_CONDITION, &only_removes_finalizers())
        .needs_no_defaults_if("not-from-the-controllers", &is_from_controllers())
        .checks_deletion(move |client, machine| {
            // Another controller does not mark the Machines that it deletes, so its scaling and its
            // rollouts could not be told from an accident.
            let is_checked = !stand_aside.is_on();
            async move {
                if is_checked {
                    protection::check_machine(client, machine).await
                } else {
                    Ok(None)
                }
            }
        })
        .permits([
            Permission::new("", "nodes", &["patch", "delete"]),
            Permission::new("", "pods", &["list"]),
            Permission::new("", "pods/eviction", &["create"]),
            Permission::new("", "persistentvolumeclaims", &["get"]),
            Permission::new("", "persistentvolumes", &["get"]),
        ])
        .permits(workload_permissions())
        .permits(providers.flat_map(|provider| provider.permissions()))
        .controller(move |context| {
            metrics::export_machines(context, settings.stand_aside.clone());
            let machines = machine::Machines::new(context, settings.clone());
            settings
                .stand_aside
                .idle_while_on(context, unless_moving(context, machines))
        })
}

fn machine_sets(policy: &Policy, settings: Settings) -> Registration {
    Registration::new(kinds::machine_set(policy))
        .writable_by_users()
        .checks_deletion(protection::check_set)
        .permits([Permission::new(
            GROUP,
            "machines",
            &["create", "patch", "delete"],
        )])
        .controller(move |context| {
            let sets = machine_set::MachineSets::new(context, settings.clone());
            settings
                .stand_aside
                .idle_while_on(context, unless_moving(context, sets))
        })
}

fn machine_deployments(policy: &Policy, settings: Settings) -> Registration {
    Registration::new(kinds::machine_deployment(policy))
        .writable_by_users()
        .checks_deletion(protection::check_deployment)
        .permits([Permission::new(
            GROUP,
            "machinesets",
            &["create", "patch", "delete"],
        )])
        .controller(move |context| {
            let deployments =
                machine_deployment::MachineDeployments::new(context, settings.clone());
            settings
                .stand_aside
                .idle_while_on(context, unless_moving(context, deployments))
        })
}

fn machine_classes(policy: &Policy) -> Registration {
    Registration::new(kinds::machine_class(policy)).writable_by_users()
}

fn health_checks(policy: &Policy, settings: Settings) -> Registration {
    Registration::new(kinds::machine_health_check(policy))
        .writable_by_users()
        .permits([Permission::new(GROUP, "machines", &["patch", "delete"])])
        .permits(workload_permissions())
        .controller(|context| {
            metrics::export_health_checks(context);
            unless_moving(context, health_check::HealthChecks::new(context, settings))
        })
}

fn addons(policy: &Policy) -> Registration {
    Registration::new(kinds::cluster_addon(policy))
        .writable_by_users()
        .permits([Permission::new("", "configmaps", &["get"])])
        .permits(workload_permissions())
        .controller(|context| {
            metrics::export_addons(context);
            unless_moving(context, addon::Addons::new(context))
        })
}

/// Ordinary users may only read Hosts. Whoever writes one has a script run as root on its server,
/// and is handed a token that joins a Node.
fn hosts(policy: &Policy) -> Registration {
    Registration::new(kinds::host(policy))
        .readable_by_users()
        .controller(|context| unless_moving(context, host::Hosts::new(context)))
}

/// Ordinary users may only read Providers. Whoever writes one is sent Secrets from any namespace,
/// and tokens that join Nodes.
fn registered_providers(policy: &Policy, settings: Settings) -> Registration {
    let compiled_in = settings.providers.clone();
    Registration::new(kinds::provider(policy))
        .readable_by_users()
        .checks_deletion(move |client, provider| {
            providers::check_deletion(client, provider, compiled_in.clone())
        })
        .permits([
            Permission::new("", "secrets", &["get"]),
            Permission::new("", "configmaps", &["get"]),
            Permission::new("", "namespaces", &["get", "list", "watch"]),
        ])
        .controller(move |context| providers::ProviderController::new(context, &settings))
}

/// What it takes to join Nodes to the manager's own cluster, in kube-system, and to keep a
/// ControlPlane's keys, in its namespace. It is enough to act as any ServiceAccount there, so an
/// admin has to bind it.
fn secret_writing_permissions() -> [Permission; 1] {
    [Permission::new(
        "",
        "secrets",
        &["create", "delete", "patch"],
    )]
}

/// What a controller needs to connect to workload clusters, the manager's own among them.
fn workload_permissions() -> [Permission; 3] {
    [
        Permission::new("", "secrets", &["get"]),
        Permission::new("", "nodes", &["get", "list", "watch"]),
        Permission::new("", "namespaces", &["get", "list", "watch"]),
    ]
}

/// The cluster autoscaler's own chart grants these only for `cluster.x-k8s.io`, and none to scale a
/// set.
fn autoscaler_permissions() -> [Permission; 5] {
    [
        Permission::new(GROUP, "machines", &["get", "list", "update", "watch"]),
        Permission::new(GROUP, "machinesets", &["get", "list", "watch"]),
        Permission::new(GROUP, "machinedeployments", &["get", "list", "watch"]),
        Permission::new(GROUP, "machinesets/scale", &["get", "patch", "update"]),
        Permission::new(
            GROUP,
            "machinedeployments/scale",
            &["get", "patch", "update"],
        ),
    ]
}

/// A CEL expression for an update that can only remove finalizers or owners from a deleted object.
///
/// Such an update skips admission, so that it works while no manager runs. The end of an orphaning
/// deletion is excluded, since admission must keep a record of it.
fn only_removes_finalizers() -> String {
    let mut terms = vec![
        "request.operation == 'UPDATE'".to_owned(),
        "has(oldObject.metadata.deletionTimestamp)".to_owned(),
        "has(oldObject.metadata.finalizers)".to_owned(),
        "!('orphan' in oldObject.metadata.finalizers)".to_owned(),
    ];
    for path in ["spec", "metadata.labels", "metadata.annotations"] {
        let new = format!("(has(object.{path}) ? object.{path} : {{}})");
        let old = format!("(has(oldObject.{path}) ? oldObject.{path} : {{}})");
        terms.push(format!("{new} == {old}"));
    }
    terms.join(" && ")
}

/// A CEL expression for the controllers' own writes to a Machine, which need no defaults.
///
/// They already bring the finalizer and keep the Machine's records. Anyone can use their field
/// manager, but gains nothing by it. A Machine with the `spelling` annotation is excluded, since
/// admission must correct its `managedFields`.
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
