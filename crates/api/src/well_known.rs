//! The finalizers, labels, annotations, phases and condition types that Slipway shares with other
//! tools.

/// The API group.
pub const GROUP: &str = "cluster.k8s.io";

/// Finalizers.
pub mod finalizer {
    /// Keeps a deleted Machine until its server is gone. Admission adds it on create.
    pub const MACHINE: &str = "machine.cluster.k8s.io";
    /// Keeps a deleted Cluster until its Machines and infrastructure are gone. Admission adds it on
    /// create.
    pub const CLUSTER: &str = "cluster.cluster.k8s.io";
    /// Keeps a deleted ClusterAddon with `deletionPolicy: Delete` until its objects are gone. The
    /// add-on's controller adds it.
    pub const ADDON: &str = "cluster.k8s.io/addon";
    /// Keeps a deleted MachineSet or MachineDeployment until its Machines are gone. The pool's
    /// controller adds it, and so does admission when the pool is paused.
    pub const POOL: &str = "cluster.k8s.io/pool";
    /// Keeps a deleted ControlPlane until its members are gone. Admission adds it on create.
    pub const CONTROL_PLANE: &str = "cluster.k8s.io/control-plane";
    /// The finalizer that Kubernetes puts on an object that is deleted with `--cascade=orphan`.
    pub const ORPHAN: &str = "orphan";
}

/// Label keys.
pub mod label {
    /// The Cluster that an object belongs to.
    pub const CLUSTER_NAME: &str = "cluster.k8s.io/cluster-name";
    /// On a Machine, the ControlPlane that it is a member of.
    pub const CONTROL_PLANE: &str = "cluster.k8s.io/control-plane";
    /// Tells one revision's Machines from another's.
    pub const TEMPLATE_HASH: &str = "machine-template-hash";
    /// On a MachineSet, its deployment's name. The cluster autoscaler reads it.
    pub const DEPLOYMENT_NAME: &str = "cluster.x-k8s.io/deployment-name";
    /// On a Node that has been given its start-up taints. A kubelet may set labels of this domain
    /// as it registers.
    pub const STARTUP_TAINTS: &str = "slipway.node.kubernetes.io/startup-taints";
    /// On a Pod: with `skip` a drain leaves it alone, and with `wait-completed` it waits for the
    /// Pod to end.
    pub const DRAIN: &str = "cluster.k8s.io/drain";
    /// With the value `true`, lets a namespace's Machines have user data that joins the manager's own
    /// cluster.
    pub const JOINS_MANAGEMENT_CLUSTER: &str = "cluster.k8s.io/joins-management-cluster";
    /// On a Node of the control plane, where kubeadm sets it. It is also the key of their taint.
    pub const CONTROL_PLANE_NODE: &str = "node-role.kubernetes.io/control-plane";
    /// On a member's static Pods, the last renewal of its certificates. Changing it restarts them.
    pub const RENEWED: &str = "cluster.k8s.io/renewed";
    /// On a Node, its Machine's failure domain.
    pub const ZONE: &str = "topology.kubernetes.io/zone";
    /// Cluster API's name for [`DRAIN`], which works too.
    pub const CLUSTER_API_DRAIN: &str = "cluster.x-k8s.io/drain";
}

/// Annotation keys. Those that switch something on are read with [`slipway_core::has_marker`].
pub mod annotation {
    /// Stops controllers from acting on the object or, on a Cluster, on anything in it.
    pub const PAUSED: &str = "cluster.k8s.io/paused";
    /// With a non-empty value, makes a Machine the first to go when its set shrinks.
    pub const DELETE_MACHINE: &str = "cluster.k8s.io/delete-machine";
    /// Keeps a Cluster, deployment, set or Machine, and all under it, from deletion, and an
    /// add-on's object from pruning.
    pub const PROTECT: &str = "cluster.k8s.io/protect";
    /// Deletes a Machine without draining its Node.
    pub const SKIP_DRAIN: &str = "cluster.k8s.io/skip-drain";
    /// Deletes a Machine without resetting its Host, which then stays claimed.
    pub const SKIP_RESET: &str = "cluster.k8s.io/skip-reset";
    /// Marks a Host whose last Machine was deleted without resetting it.
    pub const STRANDED: &str = "cluster.k8s.io/stranded";
    /// Deletes an object without touching its dependents, Node, server or infrastructure.
    pub const ABANDON: &str = "cluster.k8s.io/abandon";
    /// Confirms that a deletion is intended, even though an owner is protected or gone.
    pub const CONFIRM_DELETION: &str = "cluster.k8s.io/confirm-deletion";
    /// Lets a new Machine take over the server that an earlier Machine of its name left behind.
    pub const ADOPT_SERVER: &str = "cluster.k8s.io/adopt-server";
    /// While a Machine has a key with this prefix, its deletion waits before the drain.
    pub const PRE_DRAIN_HOOK_PREFIX: &str = "pre-drain.delete.hook.machine.cluster.k8s.io/";
    /// While a Machine has a key with this prefix, its deletion waits before the server is
    /// destroyed.
    pub const PRE_TERMINATE_HOOK_PREFIX: &str = "pre-terminate.delete.hook.machine.cluster.k8s.io/";
    /// On a template, replaces every Machine when its value changes.
    pub const RESTARTED_AT: &str = "cluster.k8s.io/restarted-at";

    /// The provider that claimed the object, and the configuration that it was given, as JSON.
    ///
    /// A configuration that is too large for an annotation is left out, and kept in the spec.
    pub const CLAIM: &str = "cluster.k8s.io/claim";
    /// The Cluster and the workload cluster that a Machine, or an unlabelled pool, was first served
    /// in, as JSON.
    pub const PLACEMENT: &str = "cluster.k8s.io/placement";
    /// On a set, Machine or Node, the keys that came from its deployment, template or Machine, as
    /// JSON.
    pub const INHERITED: &str = "cluster.k8s.io/inherited";
    /// On a Machine whose labels stopped matching, the UID of the set that released it.
    pub const RELEASED_BY: &str = "cluster.k8s.io/released-by";
    /// On a Cluster, deployment or set, its own `NAME/UID`. A restored object has a new UID, so a
    /// mismatch shows a restore.
    pub const IDENTITY: &str = "cluster.k8s.io/identity";
    /// The owner references that an object lost in a restore or by being orphaned, as JSON.
    pub const FORMER_OWNERS: &str = "cluster.k8s.io/former-owners";
    /// The time at which a set or a health check chose to delete this Machine. It tells that
    /// deletion from an indirect one, such as by the garbage collector.
    pub const DELETION_REQUESTED: &str = "cluster.k8s.io/deletion-requested";
    /// On a set, the replica count that its deployment gave it. The set deletes no Machine below
    /// that count, whoever else scales it.
    pub const ASSIGNED_REPLICAS: &str = "cluster.k8s.io/assigned-replicas";
    /// Marks a set whose template holds a copy of its MachineClass's configuration, as that was
    /// when the set's Machines were built.
    pub const PINNED_CLASS: &str = "cluster.k8s.io/pinned-class";
    /// On a deployment, the set that `rollout undo` went back to, for as long as that is the
    /// current one.
    pub const ROLLED_BACK_TO: &str = "cluster.k8s.io/rolled-back-to";
    /// On a ControlPlane, how far its cluster has been made and which member is changing, as JSON.
    pub const CONTROL_PLANE_RECORD: &str = "cluster.k8s.io/control-plane-record";
    /// On a ControlPlane, a digest of its cluster's public keys.
    pub const KEY_DIGEST: &str = "cluster.k8s.io/key-digest";
    /// On a ControlPlane's Machine, digests of the settings that its server has.
    pub const MEMBER_SETTINGS: &str = "cluster.k8s.io/member-settings";
    /// Marks a ControlPlane's Machine that stands for a member which Slipway did not build.
    pub const ADOPTED_MEMBER: &str = "cluster.k8s.io/adopted-member";
    /// Keeps every controller off an object that `slipway move` is taking to another cluster. Its
    /// values are in [`moving`](super::moving).
    pub const MOVING: &str = "cluster.k8s.io/moving";
    /// On a copy that a move has yet to resume, the original's `UID/RESOURCE_VERSION`.
    pub const MOVED_FROM: &str = "cluster.k8s.io/moved-from";
    /// The UID that a migrated object had before.
    pub const ORIGINAL_UID: &str = "migration.cluster.k8s.io/original-uid";
    /// When a migrated or moved object was first created.
    pub const ORIGINAL_CREATION_TIME: &str = "migration.cluster.k8s.io/original-creation-time";
    /// The prefix of the annotations in which conversion preserves the fields that a version lacks.
    pub const CONVERSION_PREFIX: &str = "conversion.cluster.k8s.io/";
    /// Holds `providerConfig` on an object that uses that spelling at v1alpha1.
    pub const SPELLING: &str = "conversion.cluster.k8s.io/provider-spelling";

    /// On an object in a workload cluster, one key with this prefix for each add-on that applies
    /// it.
    pub const ADDON_PREFIX: &str = "addon.cluster.k8s.io/";

    /// On a Node, its Machine as `namespace/name`.
    pub const NODE_MACHINE: &str = "cluster.k8s.io/machine";
    /// The 2018 form of [`NODE_MACHINE`].
    pub const NODE_MACHINE_2018: &str = "machine";

    /// A set's revision and, on a deployment, the current one.
    pub const REVISION: &str = "machinedeployment.clusters.k8s.io/revision";
    /// The earlier revisions of a set that was rolled back to.
    pub const REVISION_HISTORY: &str = "machinedeployment.clusters.k8s.io/revision-history";
    /// The deployment's replicas when it last sized the set.
    pub const DESIRED_REPLICAS: &str = "machinedeployment.clusters.k8s.io/desired-replicas";
    /// The deployment's replicas plus its surge when it last sized the set.
    pub const MAX_REPLICAS: &str = "machinedeployment.clusters.k8s.io/max-replicas";
    /// Why a revision was made. A deployment passes it on to its current set.
    pub const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

    /// The revision again, where the cluster autoscaler looks for it.
    pub const AUTOSCALER_REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";
    /// The cluster autoscaler's lower bound.
    pub const AUTOSCALER_MIN: &str = "cluster.k8s.io/cluster-api-autoscaler-node-group-min-size";
    /// The cluster autoscaler's upper bound.
    pub const AUTOSCALER_MAX: &str = "cluster.k8s.io/cluster-api-autoscaler-node-group-max-size";
    /// The prefix of the annotations that tell the cluster autoscaler what a pool's next Node would
    /// be like.
    pub const AUTOSCALER_CAPACITY_PREFIX: &str = "capacity.cluster-autoscaler.kubernetes.io/";
    /// On a pool, the capacity annotations as its controller last wrote them, as JSON. An
    /// annotation with any other value was set by somebody else.
    pub const AUTOSCALER_HINTS: &str = "cluster.k8s.io/autoscaler-hints";
}

/// The values of [`annotation::MOVING`].
pub mod moving {
    /// The move asks the object's controller to stop.
    pub const REQUESTED: &str = "requested";
    /// The controller has seen the object as it is, and its last reconcile has ended.
    pub const PAUSED: &str = "paused";
    /// The object is about to be removed, and no longer has its finalizers or its protection.
    pub const LEAVING: &str = "leaving";
}

/// A Machine's phases.
pub mod phase {
    /// No provider has started on it.
    pub const PENDING: &str = "Pending";
    /// Its server is being built.
    pub const PROVISIONING: &str = "Provisioning";
    /// Its server exists, and has no Node yet.
    pub const PROVISIONED: &str = "Provisioned";
    /// It has a Node.
    pub const RUNNING: &str = "Running";
    /// It is being drained and destroyed.
    pub const DELETING: &str = "Deleting";
    /// It met an error that retrying will not fix.
    pub const FAILED: &str = "Failed";
}

/// Condition types.
pub mod condition {
    /// The object is as its spec asks. If not, the reason says what it waits for.
    pub const READY: &str = "Ready";
    /// The object has failed, or will get no further until someone acts. Helm and Flux then stop
    /// waiting.
    pub const STALLED: &str = "Stalled";
    /// The provider has built the server, or a Cluster's shared infrastructure.
    pub const INFRASTRUCTURE_READY: &str = "InfrastructureReady";
    /// A server that boots with cloud-init has joined, and its bootstrap token is revoked.
    pub const JOINED: &str = "Joined";
    /// A Provider's last listing of its servers worked.
    pub const SERVERS_LISTED: &str = "ServersListed";
    /// The Cluster's own API server answers.
    pub const WORKLOAD_REACHABLE: &str = "WorkloadReachable";
    /// The object is being deleted. The reason names the step.
    pub const DELETING: &str = "Deleting";
    /// The Machine's namespace is being deleted, and protection keeps the Machine.
    pub const DELETION_BLOCKED: &str = "DeletionBlocked";
    /// The Node's Pods have left. While false, its transition time is the start of the drain.
    pub const DRAINED: &str = "Drained";
    /// The Node's volumes have detached. While false, its transition time is the start of the wait.
    pub const VOLUMES_DETACHED: &str = "VolumesDetached";
    /// The object is paused, so controllers do not act on it.
    pub const PAUSED: &str = "Paused";
    /// A set cannot create Machines, or a deployment cannot write its sets.
    pub const REPLICA_FAILURE: &str = "ReplicaFailure";
    /// A health check may repair Machines. It is false while the circuit breaker is open.
    pub const REMEDIATION_ALLOWED: &str = "RemediationAllowed";
    /// A deployment has at least replicas minus maxUnavailable Machines available, or a
    /// ControlPlane has a quorum.
    pub const AVAILABLE: &str = "Available";
    /// A deployment's rollout is finished, or advancing within its deadline.
    pub const PROGRESSING: &str = "Progressing";
}
