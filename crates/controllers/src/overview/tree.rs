//! Which object goes under which.

use super::{Kind, Row, Snapshot, snapshot::Namespace};
use crate::{
    addon,
    metadata::uid_of,
    ownership::controller_of,
    placement::{self, Placement},
};
use kube::{Resource, ResourceExt};
use slipway_api::v1beta1::{Cluster, ClusterAddon, Machine, MachineDeployment, MachineSet};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

/// The object that a person named.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Without one, the name is a Cluster's, or else a deployment's.
    pub kind: Option<Kind>,
    /// The object's name.
    pub name: String,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Some(kind) => write!(f, "{kind} {:?}", self.name),
            None => write!(f, "Cluster or MachineDeployment {:?}", self.name),
        }
    }
}

impl Snapshot {
    /// The target's tree in each namespace that has it. Without a target, every Cluster and whatever belongs to none.
    pub fn rows(&self, target: Option<&Target>) -> Vec<Row> {
        let Some(Target { kind, name }) = target else {
            return self
                .namespaces
                .iter()
                .flat_map(|(name, namespace)| namespace.everything(name))
                .collect();
        };
        let find = |kind| {
            Vec::from_iter(
                self.namespaces
                    .iter()
                    .filter_map(|(at, it)| it.find(at, kind, name)),
            )
        };
        match find(kind.unwrap_or(Kind::Cluster)) {
            rows if rows.is_empty() && kind.is_none() => find(Kind::MachineDeployment),
            rows => rows,
        }
    }
}

/// Says whether an object, given its UID and its Cluster's name, goes under its owner.
type Nests<'a> = dyn FnMut(&str, Option<String>) -> bool + 'a;

impl Namespace {
    fn find(&self, namespace: &str, kind: Kind, name: &str) -> Option<Row> {
        let all = &mut |_: &str, _| true;
        match kind {
            Kind::Cluster => {
                let mut rows = self.everything(namespace).into_iter();
                rows.find(|row| row.kind == kind && row.name == name && row.created.is_some())
            }
            Kind::ClusterAddon => named(self.addons.iter().map(|addon| &**addon), name)
                .map(|addon| self.judge_addon(addon)),
            Kind::MachineDeployment => named(self.deployments.iter().map(|it| &**it), name)
                .map(|it| self.deployment_tree(it, all)),
            Kind::MachineSet => named(self.sets.all(), name).map(|it| self.set_tree(it, all)),
            Kind::Machine => named(self.machines.all(), name).map(|it| self.judge_machine(it)),
            Kind::Node => None,
        }
    }

    fn everything(&self, namespace: &str) -> Vec<Row> {
        let mut members = self.members();
        let mut rows = Vec::new();
        for cluster in &self.clusters {
            let mut row = self.judge_cluster(
                cluster,
                members
                    .remove(&Some(cluster.name_any()))
                    .unwrap_or_default(),
            );
            let addons = self.addons.iter().filter(|addon| serves(addon, cluster));
            row.children.splice(
                0..0,
                addons.map(|addon| self.judge_addon_in(addon, cluster)),
            );
            rows.push(row);
        }
        let strays = members.remove(&None).unwrap_or_default();
        for (name, children) in members {
            let row = Row::new(Kind::Cluster, namespace, &name.unwrap_or_default());
            let row = row.judged(
                None,
                "NotFound",
                "these objects name a Cluster that does not exist",
            );
            rows.push(Row {
                healthy: true,
                children,
                ..row
            });
        }
        let idle = self
            .addons
            .iter()
            .filter(|addon| !self.clusters.iter().any(|cluster| serves(addon, cluster)));
        rows.extend(idle.map(|addon| self.judge_addon(addon)));
        rows.extend(strays);
        rows
    }

    /// The top rows of each Cluster. An object that is not in its owner's Cluster shows in its own.
    fn members(&self) -> BTreeMap<Option<String>, Vec<Row>> {
        let (mut members, mut nested) = (BTreeMap::<_, Vec<Row>>::new(), BTreeSet::new());
        for deployment in &self.deployments {
            let cluster = self.cluster_of_deployment(deployment);
            let row = self.deployment_tree(deployment, &mut |uid, its| {
                its == cluster && nested.insert(uid.to_owned())
            });
            members.entry(cluster).or_default().push(row);
        }
        for set in self.sets.all() {
            if !nested.contains(uid_of(set)) {
                let cluster = self.cluster_of_set(set);
                let row = self.set_tree(set, &mut |uid, its| {
                    its == cluster && nested.insert(uid.to_owned())
                });
                members.entry(cluster).or_default().push(row);
            }
        }
        for machine in self
            .machines
            .all()
            .filter(|machine| !nested.contains(uid_of(*machine)))
        {
            members
                .entry(self.cluster_of_machine(machine))
                .or_default()
                .push(self.judge_machine(machine));
        }
        members
            .values_mut()
            .for_each(|rows| rows.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name))));
        members
    }

    fn deployment_tree(&self, deployment: &MachineDeployment, nests: &mut Nests<'_>) -> Row {
        let mut sets = Vec::from_iter(self.sets.under(uid_of(deployment)));
        sets.retain(|set| nests(uid_of(*set), self.cluster_of_set(set)));
        sets.sort_by_key(|set| {
            std::cmp::Reverse(crate::machine_deployment::revisions::age_order(set))
        });
        let children = sets
            .into_iter()
            .map(|set| self.set_tree(set, nests))
            .collect();
        Row {
            children,
            ..self.judge_deployment(deployment)
        }
    }

    fn set_tree(&self, set: &MachineSet, nests: &mut Nests<'_>) -> Row {
        let machines = self
            .machines
            .under(uid_of(set))
            .filter(|it| nests(uid_of(*it), self.cluster_of_machine(it)));
        Row {
            children: machines
                .map(|machine| self.judge_machine(machine))
                .collect(),
            ..self.judge_set(set)
        }
    }

    fn cluster_of_deployment(&self, deployment: &MachineDeployment) -> Option<String> {
        let on_record = || self.placement_in(self.sets.under(uid_of(deployment)));
        placement::cluster_of_pool(deployment, &deployment.spec.template, on_record, || {
            self.only_cluster()
        })
    }

    fn cluster_of_set(&self, set: &MachineSet) -> Option<String> {
        let on_record = || match controller_of(set) {
            Some(owner) => self.placement_in(self.sets.under(&owner.uid)),
            None => self.placement_in([set].into_iter()),
        };
        placement::cluster_of_pool(set, &set.spec.template, on_record, || self.only_cluster())
    }

    fn cluster_of_machine(&self, machine: &Machine) -> Option<String> {
        placement::cluster_of_machine(machine, || self.only_cluster())
    }

    fn placement_in<'a>(&self, sets: impl Iterator<Item = &'a MachineSet>) -> Option<Placement> {
        sets.flat_map(|set| self.machines.under(uid_of(set)))
            .find_map(Placement::of)
    }

    fn only_cluster(&self) -> Option<String> {
        placement::only_cluster(&self.clusters)
    }
}

fn named<'a, K: Resource>(mut objects: impl Iterator<Item = &'a K>, name: &str) -> Option<&'a K> {
    objects.find(|object| object.meta().name.as_deref() == Some(name))
}

fn serves(addon: &ClusterAddon, cluster: &Cluster) -> bool {
    addon::goal(addon, cluster).is_some()
}
