//! The caches that the controllers share, and the lookups from one object to another.
//!
//! The caches change while a reconcile runs. One lookup shows one moment, but two lookups may show
//! different moments, even in the same cache. Where results must agree, derive them from one.

use crate::{
    debounce::{self, SHORT_DELAY},
    metadata::{is_deleting, namespace_of, uid_of},
    namespaces::Namespaces,
    origin::original_creation_time,
    ownership::{controller_key, controller_of},
    placement::{self, Placement},
    report::count,
};
use kube::{Resource, ResourceExt};
use slipway_api::{
    records::control_plane_of,
    v1beta1::{
        Cluster, ControlPlane, Machine, MachineClass, MachineDeployment, MachineSet,
        MachineTemplate,
    },
    well_known::annotation::{CONFIRM_DELETION, PAUSED, PROTECT},
};
use slipway_core::has_marker;
use slipway_operator::{Cache, Cached, Context, Index, Key, Queue};
use std::sync::Arc;

/// The Machines whose Nodes join a workload cluster, by that Cluster's key.
const BY_REMOTE_CLUSTER: Index<Machine> =
    Index::new("remote-cluster", |machine| match Placement::of(machine) {
        Some(Placement {
            cluster: Some(name),
            remote: true,
        }) => vec![Key::new(namespace_of(machine), &name).to_string()],
        _ => Vec::new(),
    });

/// The Machines that are not being deleted, by their controller.
const ACTIVE_BY_CONTROLLER: Index<Machine> =
    Index::new("active", |machine| match controller_of(machine) {
        Some(owner) if !is_deleting(machine) => vec![owner_id(namespace_of(machine), &owner.uid)],
        _ => Vec::new(),
    });

/// The Machines that are members of a ControlPlane, by its key.
const BY_CONTROL_PLANE: Index<Machine> = Index::new("control-plane", |machine| {
    let name = control_plane_of(machine);
    Vec::from_iter(name.map(|name| Key::new(namespace_of(machine), name).to_string()))
});

/// The caches of Clusters, pools and Machines. Clones share them.
#[derive(Clone)]
pub(crate) struct Fleet {
    pub(crate) clusters: Cache<Cluster>,
    pub(crate) control_planes: Cache<ControlPlane>,
    pub(crate) deployments: Cache<MachineDeployment>,
    pub(crate) sets: Cache<MachineSet>,
    /// This cache is packed, so every read decodes a Machine. Use keys where they are enough.
    pub(crate) machines: Cache<Machine>,
    pub(crate) classes: Cache<MachineClass>,
    pub(crate) namespaces: Namespaces,
}

impl Fleet {
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            clusters: context.cache(),
            control_planes: context.cache(),
            deployments: context.cache(),
            sets: context.cache(),
            machines: context.cache().packed(),
            classes: context.cache(),
            namespaces: Namespaces::new(context),
        }
    }

    pub(crate) fn cluster(&self, namespace: &str, name: Option<&str>) -> Option<Arc<Cluster>> {
        self.clusters.get(&Key::new(namespace, name?))
    }

    pub(crate) fn cluster_of_machine(&self, machine: &Machine) -> Option<String> {
        placement::cluster_of_machine(machine, || self.only_cluster(namespace_of(machine)))
    }

    pub(crate) fn cluster_of_set(&self, set: &MachineSet) -> Option<String> {
        placement::cluster_of_pool(
            set,
            &set.spec.template,
            || self.placement_of_machines(&self.sibling_sets(set)),
            || self.only_cluster(namespace_of(set)),
        )
    }

    pub(crate) fn cluster_of_deployment(&self, deployment: &MachineDeployment) -> Option<String> {
        placement::cluster_of_pool(
            deployment,
            &deployment.spec.template,
            || self.placement_of_machines(&children(&self.sets, deployment)),
            || self.only_cluster(namespace_of(deployment)),
        )
    }

    /// The first placement that a Machine of these sets has on record.
    fn placement_of_machines(&self, sets: &[Arc<MachineSet>]) -> Option<Placement> {
        for set in sets {
            for machine in self.machines.each(child_keys(&self.machines, &**set)) {
                if let Some(placement) = Placement::of(&*machine) {
                    return Some(placement);
                }
            }
        }
        None
    }

    /// The placement that a pool without a Cluster label records, so that it stays in its Cluster
    /// while it is scaled to zero. `sets` are those that hold its Machines.
    pub(crate) fn placement_to_record(
        &self,
        pool: &impl Resource,
        template: &MachineTemplate,
        sets: &[Arc<MachineSet>],
    ) -> Option<Placement> {
        if placement::pool_label(pool, template).is_some() {
            return None;
        }
        if let Some(placement) = self.placement_of_machines(sets) {
            return Some(placement);
        }
        // An empty pool that was in no Cluster is free to join the first that is created.
        Placement::of(pool).filter(|placement| placement.cluster.is_some())
    }

    fn only_cluster(&self, namespace: &str) -> Option<String> {
        placement::only_cluster(&self.clusters.in_namespace(namespace))
    }

    /// Whether the Cluster has had an API server of its own or is to get one, even if it has no
    /// kubeconfig Secret.
    pub(crate) fn is_remote(&self, key: &Key) -> bool {
        let cluster = self.clusters.get(key);
        cluster.as_deref().is_some_and(Placement::is_remote)
            || self.control_planes.get(key).is_some()
            || self.has_remote_machines(key)
    }

    /// A ControlPlane's Machines, oldest first. They go by their label, since a restore takes their
    /// owner references.
    pub(crate) fn machines_of(&self, control_plane: &ControlPlane) -> Vec<Arc<Machine>> {
        let key = Key::of(control_plane);
        let mut members = self.machines.find(&BY_CONTROL_PLANE, &key.to_string());
        members.retain(|machine| {
            controller_of(&**machine).is_none()
                || controller_key::<ControlPlane>(&**machine).as_ref() == Some(&key)
        });
        members.sort_by_key(|machine| (original_creation_time(&**machine), machine.name_any()));
        members
    }

    pub(crate) fn has_remote_machines(&self, cluster: &Key) -> bool {
        let machines = self
            .machines
            .find_keys(&BY_REMOTE_CLUSTER, &cluster.to_string());
        !machines.is_empty()
    }

    /// How many of the set's Machines are not being deleted. It decodes none of them.
    pub(crate) fn active_machine_count(&self, set: &MachineSet) -> usize {
        let set = owner_id(namespace_of(set), uid_of(set));
        self.machines.find_keys(&ACTIVE_BY_CONTROLLER, &set).len()
    }

    /// The sets of the same deployment, this one among them.
    pub(crate) fn sibling_sets(&self, set: &MachineSet) -> Vec<Arc<MachineSet>> {
        match controller_of(set) {
            Some(owner) => {
                let deployment = owner_id(namespace_of(set), &owner.uid);
                self.sets.find(&by_controller(), &deployment)
            }
            None => self.sets.each([Key::of(set)]).collect(),
        }
    }

    /// Whether the object or its Cluster has the `paused` annotation.
    ///
    /// Finding a pool's Cluster may mean decoding its Machines, so `cluster_name` is called only if
    /// some Cluster of the namespace is paused.
    pub(crate) fn is_paused(
        &self,
        object: &impl Resource,
        cluster_name: impl FnOnce() -> Option<String>,
    ) -> bool {
        if is_paused(object) {
            return true;
        }
        let mut paused = self.clusters.in_namespace(namespace_of(object));
        paused.retain(|cluster| is_paused(&**cluster));
        if paused.is_empty() {
            return false;
        }
        cluster_name().is_some_and(|name| paused.iter().any(|cluster| cluster.name_any() == name))
    }

    /// Queues objects whose reconcile may read every Machine, after a debounce to match.
    pub(crate) fn queue_scans(&self, queue: &Queue, keys: impl IntoIterator<Item = Key>) {
        let delay = debounce::for_scan(count(self.machines.count()));
        for key in keys {
            queue.add_after(key, delay);
        }
    }

    /// Queues a namespace's objects whenever a Cluster there is created or removed, or changes its
    /// [deletion markers](deletion_markers).
    pub(crate) fn follow_clusters<K: Cached>(&self, cache: &Cache<K>, queue: &Queue) {
        let cache = cache.clone();
        let queue = queue.clone();
        self.clusters.on_change(move |old, new| {
            if old.map(deletion_markers) != new.map(deletion_markers)
                && let Some(cluster) = new.or(old)
            {
                queue_namespace(&queue, &cache, namespace_of(cluster));
            }
        });
    }
}

/// Queues a namespace's objects whenever a pool there gains or loses one of the
/// [deletion markers](deletion_markers).
pub(crate) fn follow_deletion_markers<P: Cached, K: Cached>(
    pools: &Cache<P>,
    cache: &Cache<K>,
    queue: &Queue,
) {
    let cache = cache.clone();
    let queue = queue.clone();
    pools.on_change(move |old, new| {
        let before = old.map(deletion_markers).unwrap_or_default();
        let after = new.map(deletion_markers).unwrap_or_default();
        if before != after
            && let Some(pool) = new.or(old)
        {
            queue_namespace(&queue, &cache, namespace_of(pool));
        }
    });
}

/// Which of the annotations the object has that block or allow deletions below it.
fn deletion_markers(object: &impl Resource) -> [bool; 3] {
    [PAUSED, PROTECT, CONFIRM_DELETION].map(|marker| has_marker(object, marker))
}

/// Whether the object itself has the `paused` annotation.
pub fn is_paused(object: &impl Resource) -> bool {
    has_marker(object, PAUSED)
}

/// Queues these objects after the usual debounce.
pub(crate) fn queue_all<K: Resource>(queue: &Queue, objects: impl IntoIterator<Item = Arc<K>>) {
    for object in objects {
        queue.add_after(Key::of(&*object), SHORT_DELAY);
    }
}

/// Queues all of a namespace's objects after the usual debounce.
pub(crate) fn queue_namespace<K: Cached>(queue: &Queue, cache: &Cache<K>, namespace: &str) {
    for key in cache.keys_in(namespace) {
        queue.add_after(key, SHORT_DELAY);
    }
}

/// The objects that `owner` controls.
pub(crate) fn children<K: Cached>(cache: &Cache<K>, owner: &impl Resource) -> Vec<Arc<K>> {
    let owner = owner_id(namespace_of(owner), uid_of(owner));
    cache.find(&by_controller(), &owner)
}

/// The keys of [`children`].
pub(crate) fn child_keys<K: Cached>(cache: &Cache<K>, owner: &impl Resource) -> Vec<Key> {
    let owner = owner_id(namespace_of(owner), uid_of(owner));
    cache.find_keys(&by_controller(), &owner)
}

/// The objects of a namespace that have no controller.
pub(crate) fn orphans<K: Cached>(
    cache: &Cache<K>,
    namespace: &str,
) -> impl Iterator<Item = Arc<K>> {
    let keys = cache.find_keys(&by_controller(), &owner_id(namespace, ""));
    // An object may be adopted between the lookup of its key and the read.
    cache
        .each(keys)
        .filter(|object| controller_of(&**object).is_none())
}

/// The object's controller, if it is a `K` that still exists.
pub(crate) fn parent<K: Cached>(cache: &Cache<K>, object: &impl Resource) -> Option<Arc<K>> {
    let reference = controller_of(object)?;
    let owner = cache.get(&controller_key::<K>(object)?)?;
    (uid_of(&*owner) == reference.uid).then_some(owner)
}

/// Objects by their controller. Those that have none are filed under an empty UID.
fn by_controller<K: Cached>() -> Index<K> {
    Index::new("controller", |object| {
        let uid = controller_of(object).map_or("", |owner| &owner.uid);
        vec![owner_id(namespace_of(object), uid)]
    })
}

/// An owner as the indexes name it. The namespace is part of that, or a forged owner reference
/// could make an object the child of an owner in another namespace.
fn owner_id(namespace: &str, uid: &str) -> String {
    format!("{namespace}/{uid}")
}
