//! The caches that the controllers share, and the ways from one object to another.

use crate::{
    debounce::{self, COALESCE},
    metadata::{is_deleting, namespace_of, uid_of},
    namespaces::Namespaces,
    ownership::{controller_key, controller_of},
    placement::{self, Placement},
    protection::{is_confirmed, is_protected},
};
use kube::{Resource, ResourceExt};
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineClass, MachineDeployment, MachineSet, MachineTemplate},
    well_known::annotation,
};
use slipway_core::has_marker;
use slipway_operator::{Cache, Cached, Context, Index, Key, Queue};
use std::sync::Arc;

const BY_REMOTE_CLUSTER: Index<Machine> = Index::new("remote-cluster", |machine| {
    let cluster = Placement::of(machine)
        .filter(|placement| placement.remote)
        .and_then(|placement| placement.cluster);
    Vec::from_iter(cluster.map(|name| Key::new(namespace_of(machine), &name).to_string()))
});

const DELETING_BY_SET: Index<Machine> = Index::new("deleting", |machine| {
    let owner = controller_of(machine).filter(|_| is_deleting(machine));
    Vec::from_iter(owner.map(|owner| format!("{}/{}", namespace_of(machine), owner.uid)))
});

#[derive(Clone)]
pub(crate) struct Fleet {
    pub(crate) clusters: Cache<Cluster>,
    pub(crate) deployments: Cache<MachineDeployment>,
    pub(crate) sets: Cache<MachineSet>,
    pub(crate) machines: Cache<Machine>,
    pub(crate) classes: Cache<MachineClass>,
    pub(crate) namespaces: Namespaces,
}

impl Fleet {
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            clusters: context.cache(),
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
        self.cluster_of_pool(set, &set.spec.template, || self.family_of(set))
    }

    pub(crate) fn cluster_of_deployment(&self, deployment: &MachineDeployment) -> Option<String> {
        self.cluster_of_pool(deployment, &deployment.spec.template, || {
            children(&self.sets, deployment)
        })
    }

    fn cluster_of_pool(
        &self,
        pool: &impl Resource,
        template: &MachineTemplate,
        sets: impl FnOnce() -> Vec<Arc<MachineSet>>,
    ) -> Option<String> {
        let only_cluster = || self.only_cluster(namespace_of(pool));
        placement::cluster_of_pool(pool, template, || self.placement_in(&sets()), only_cluster)
    }

    pub(crate) fn placement_in(&self, sets: &[Arc<MachineSet>]) -> Option<Placement> {
        sets.iter()
            .flat_map(|set| self.machines.each(child_keys(&self.machines, &**set)))
            .find_map(|machine| Placement::of(&*machine))
    }

    /// What an unlabelled pool records, so that it stays in its Cluster while it is scaled to zero.
    pub(crate) fn placement_to_record(
        &self,
        pool: &impl Resource,
        template: &MachineTemplate,
        sets: &[Arc<MachineSet>],
    ) -> Option<Placement> {
        if placement::pool_label(pool, template).is_some() {
            return None;
        }
        // An empty pool that was in no Cluster is free to join the first that comes.
        self.placement_in(sets)
            .or_else(|| Placement::of(pool).filter(|placement| placement.cluster.is_some()))
    }

    pub(crate) fn only_cluster(&self, namespace: &str) -> Option<String> {
        placement::only_cluster(&self.clusters.in_namespace(namespace))
    }

    /// Whether the Cluster is known to have had an API server of its own, whatever has become of its Secret.
    pub(crate) fn is_remote(&self, cluster: &Key) -> bool {
        self.clusters
            .get(cluster)
            .is_some_and(|it| Placement::is_remote(&*it))
            || self.has_remote_machines(cluster)
    }

    pub(crate) fn has_remote_machines(&self, cluster: &Key) -> bool {
        !self
            .machines
            .find_keys(&BY_REMOTE_CLUSTER, &cluster.to_string())
            .is_empty()
    }

    /// How many of the set's Machines are not being deleted.
    pub(crate) fn staying_in(&self, set: &MachineSet) -> usize {
        let deleting = self.machines.find_keys(
            &DELETING_BY_SET,
            &format!("{}/{}", namespace_of(set), uid_of(set)),
        );
        child_keys(&self.machines, set)
            .len()
            .saturating_sub(deleting.len())
    }

    /// The sets of the same deployment, this one among them.
    pub(crate) fn family_of(&self, set: &MachineSet) -> Vec<Arc<MachineSet>> {
        match controller_of(set) {
            Some(owner) => controlled_by(&self.sets, namespace_of(set), &owner.uid),
            None => Vec::from_iter(self.sets.get(&Key::of(set))),
        }
    }

    /// Finding a pool's Cluster may take a look at its Machines, so `cluster` is asked only where one is paused.
    pub(crate) fn is_paused(
        &self,
        object: &impl Resource,
        cluster: impl FnOnce() -> Option<String>,
    ) -> bool {
        let mut paused = self.clusters.in_namespace(namespace_of(object));
        paused.retain(|cluster| is_paused(&**cluster));
        let is_among = |name: String| paused.iter().any(|cluster| cluster.name_any() == name);
        is_paused(object) || (!paused.is_empty() && cluster().is_some_and(is_among))
    }

    /// Queues objects whose reconcile may look at every Machine.
    pub(crate) fn queue_surveys(&self, queue: &Queue, keys: impl IntoIterator<Item = Key>) {
        keys.into_iter()
            .for_each(|key| queue.add_after(key, debounce::for_looking_at(self.machines.count())));
    }

    /// Queues a namespace's objects when a Cluster there comes, goes, or is paused, resumed or protected.
    pub(crate) fn follow_clusters<K: Cached>(&self, cache: &Cache<K>, queue: &Queue) {
        let cache = cache.clone();
        let queue = queue.clone();
        self.clusters.on_change(move |old, new| {
            if let Some(cluster) = new.or(old).filter(|_| old.map(holds) != new.map(holds)) {
                queue_namespace(&queue, &cache, namespace_of(cluster));
            }
        });
    }
}

/// Queues a namespace's objects when a pool there starts or stops holding up the deletion of what is under it.
pub(crate) fn follow_holds<Pool: Cached, K: Cached>(
    pools: &Cache<Pool>,
    cache: &Cache<K>,
    queue: &Queue,
) {
    let cache = cache.clone();
    let queue = queue.clone();
    pools.on_change(move |old, new| {
        let has_changed = old.map(holds).unwrap_or_default() != new.map(holds).unwrap_or_default();
        if let Some(pool) = new.or(old).filter(|_| has_changed) {
            queue_namespace(&queue, &cache, namespace_of(pool));
        }
    });
}

/// The annotations by which an object decides over deletions below it.
fn holds(object: &impl Resource) -> [bool; 3] {
    [
        is_paused(object),
        is_protected(object),
        is_confirmed(object),
    ]
}

pub(crate) fn is_paused(object: &impl Resource) -> bool {
    has_marker(object, annotation::PAUSED)
}

pub(crate) fn queue_all<K: Resource>(queue: &Queue, objects: impl IntoIterator<Item = Arc<K>>) {
    objects
        .into_iter()
        .for_each(|object| queue.add_after(Key::of(&*object), COALESCE));
}

pub(crate) fn queue_namespace<K: Cached>(queue: &Queue, cache: &Cache<K>, namespace: &str) {
    cache
        .keys_in(namespace)
        .into_iter()
        .for_each(|key| queue.add_after(key, COALESCE));
}

/// The objects that `owner` controls.
pub(crate) fn children<K: Cached>(cache: &Cache<K>, owner: &impl Resource) -> Vec<Arc<K>> {
    controlled_by(cache, namespace_of(owner), uid_of(owner))
}

pub(crate) fn child_keys<K: Cached>(cache: &Cache<K>, owner: &impl Resource) -> Vec<Key> {
    cache.find_keys(
        &by_controller(),
        &format!("{}/{}", namespace_of(owner), uid_of(owner)),
    )
}

/// The objects of a namespace that have no controller.
pub(crate) fn orphans<K: Cached>(
    cache: &Cache<K>,
    namespace: &str,
) -> impl Iterator<Item = Arc<K>> {
    let keys = cache.find_keys(&by_controller(), &format!("{namespace}/"));
    cache
        .each(keys)
        .filter(|object| controller_of(&**object).is_none())
}

/// The object's controller, if it is a `K` that still exists.
pub(crate) fn parent<K: Cached>(cache: &Cache<K>, object: &impl Resource) -> Option<Arc<K>> {
    let uid = &controller_of(object)?.uid;
    cache
        .get(&controller_key::<K>(object)?)
        .filter(|owner| uid_of(&**owner) == uid)
}

fn controlled_by<K: Cached>(cache: &Cache<K>, namespace: &str, uid: &str) -> Vec<Arc<K>> {
    cache.find(&by_controller(), &format!("{namespace}/{uid}"))
}

/// The namespace is part of the index, or a forged reference could reach into another one.
fn by_controller<K: Cached>() -> Index<K> {
    Index::new("controller", |object| {
        vec![format!(
            "{}/{}",
            namespace_of(object),
            controller_of(object).map_or("", |owner| &owner.uid)
        )]
    })
}
