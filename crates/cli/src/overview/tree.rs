//! Which object goes under which.

use super::{
    row::{Kind, Row},
    snapshot::{NamespaceObjects, Snapshot},
};
use kube::{Resource, ResourceExt};
use slipway_api::{
    records::control_plane_of,
    v1beta1::{ControlPlane, Machine, MachineDeployment, MachineSet},
};
use slipway_controllers::inspect::{self, addon_targets};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
};

/// The object that a command line names, as `NAME` or `KIND/NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// The object's kind. Without one, the name is a Cluster's, or else a deployment's.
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
    /// The target's tree in each namespace that has it. Without a target, the tree of every
    /// Cluster, and whatever belongs to no Cluster.
    pub fn rows(&self, target: Option<&Target>) -> Vec<Row> {
        let Some(target) = target else {
            let namespaces = self.namespaces.iter();
            return namespaces
                .flat_map(|(name, objects)| objects.all_trees(name))
                .collect();
        };

        let rows = self.find(target.kind.unwrap_or(Kind::Cluster), &target.name);
        if rows.is_empty() && target.kind.is_none() {
            return self.find(Kind::MachineDeployment, &target.name);
        }
        rows
    }

    fn find(&self, kind: Kind, name: &str) -> Vec<Row> {
        self.namespaces
            .iter()
            .filter_map(|(namespace, objects)| objects.find(namespace, kind, name))
            .collect()
    }
}

/// Which of a pool's sets and Machines are shown under it.
enum Nesting<'a> {
    All,
    /// Only those that belong to `cluster`. Their UIDs are added to `nested`.
    SameCluster {
        cluster: &'a Option<String>,
        nested: &'a mut BTreeSet<Option<String>>,
    },
}

impl Nesting<'_> {
    /// Whether to show this object under its owner. If so, it is recorded as shown.
    fn try_nest(&mut self, object: &impl Resource, its_cluster: Option<String>) -> bool {
        match self {
            Self::All => true,
            Self::SameCluster { cluster, nested } => {
                **cluster == its_cluster && nested.insert(object.uid())
            }
        }
    }
}

impl NamespaceObjects {
    fn find(&self, namespace: &str, kind: Kind, name: &str) -> Option<Row> {
        match kind {
            Kind::Cluster => {
                // The placeholder for a Cluster that does not exist has no creation time.
                let mut rows = self.all_trees(namespace).into_iter();
                rows.find(|row| row.kind == kind && row.name == name && row.created.is_some())
            }
            Kind::ClusterAddon => Some(self.addon_row(find_named(&self.addons, name)?)),
            Kind::ControlPlane => {
                let control_plane = find_named(&self.control_planes, name)?;
                Some(self.control_plane_tree(control_plane, &mut Nesting::All))
            }
            Kind::MachineDeployment => {
                let deployment = find_named(&self.deployments, name)?;
                Some(self.deployment_tree(deployment, &mut Nesting::All))
            }
            Kind::MachineSet => {
                let set = find_named(self.sets.all(), name)?;
                Some(self.set_tree(set, &mut Nesting::All))
            }
            Kind::Machine => Some(self.machine_row(find_named(self.machines.all(), name)?)),
            Kind::Node | Kind::Provider | Kind::Server => None,
        }
    }

    /// The Clusters, then placeholders for the Clusters that are named but do not exist, and then
    /// the objects that belong to no Cluster.
    fn all_trees(&self, namespace: &str) -> Vec<Row> {
        let mut by_cluster = self.trees_by_cluster();
        let mut rows = Vec::new();

        for cluster in &self.clusters {
            let members = by_cluster
                .remove(&Some(cluster.name_any()))
                .unwrap_or_default();
            let mut row = self.cluster_row(cluster, members);
            let addons = self
                .addons
                .iter()
                .filter(|addon| addon_targets(addon, cluster));
            row.children
                .splice(0..0, addons.map(|addon| self.addon_row_in(addon, cluster)));
            rows.push(row);
        }

        let without_cluster = by_cluster.remove(&None).unwrap_or_default();
        for (name, members) in by_cluster {
            let mut row = Row::new(Kind::Cluster, namespace, &name.unwrap_or_default())
                .with_status(
                    None,
                    "NotFound",
                    "these objects name a Cluster that does not exist",
                );
            row.healthy = true;
            row.children = members;
            rows.push(row);
        }

        for addon in &self.addons {
            if !self
                .clusters
                .iter()
                .any(|cluster| addon_targets(addon, cluster))
            {
                rows.push(self.addon_row(addon));
            }
        }
        rows.extend(without_cluster);
        rows
    }

    /// The rows directly below each Cluster, by its name. An object that is in another Cluster than
    /// its owner is shown under its own Cluster.
    fn trees_by_cluster(&self) -> BTreeMap<Option<String>, Vec<Row>> {
        let mut by_cluster: BTreeMap<_, Vec<Row>> = BTreeMap::new();
        let mut nested = BTreeSet::new();

        for control_plane in &self.control_planes {
            let cluster = Some(control_plane.name_any());
            let mut nesting = Nesting::SameCluster {
                cluster: &cluster,
                nested: &mut nested,
            };
            let row = self.control_plane_tree(control_plane, &mut nesting);
            by_cluster.entry(cluster).or_default().push(row);
        }
        for deployment in &self.deployments {
            let cluster = self.cluster_of_deployment(deployment);
            let mut nesting = Nesting::SameCluster {
                cluster: &cluster,
                nested: &mut nested,
            };
            let row = self.deployment_tree(deployment, &mut nesting);
            by_cluster.entry(cluster).or_default().push(row);
        }
        for set in self.sets.all() {
            if !nested.contains(&set.metadata.uid) {
                let cluster = self.cluster_of_set(set);
                let mut nesting = Nesting::SameCluster {
                    cluster: &cluster,
                    nested: &mut nested,
                };
                let row = self.set_tree(set, &mut nesting);
                by_cluster.entry(cluster).or_default().push(row);
            }
        }
        for machine in self.machines.all() {
            if !nested.contains(&machine.metadata.uid) {
                let cluster = inspect::cluster_of_machine(machine, &self.clusters);
                by_cluster
                    .entry(cluster)
                    .or_default()
                    .push(self.machine_row(machine));
            }
        }

        for rows in by_cluster.values_mut() {
            rows.sort_by(|left, right| (left.kind, &left.name).cmp(&(right.kind, &right.name)));
        }
        by_cluster
    }

    /// Its Machines are found by their label, which they keep when they lose their owner reference.
    fn control_plane_tree(&self, control_plane: &ControlPlane, nesting: &mut Nesting<'_>) -> Row {
        let name = control_plane.name_any();
        let all = self.machines.all();
        let mut machines: Vec<&Machine> = all
            .filter(|machine| control_plane_of(machine) == Some(&name))
            .collect();
        machines.sort_by_key(|machine| &machine.metadata.name);

        let mut row = self.control_plane_row(control_plane, &machines);
        for machine in machines {
            let cluster = inspect::cluster_of_machine(machine, &self.clusters);
            if nesting.try_nest(machine, cluster) {
                row.children.push(self.member_row(machine, control_plane));
            }
        }
        row
    }

    /// A deployment with its sets, newest first.
    fn deployment_tree(&self, deployment: &MachineDeployment, nesting: &mut Nesting<'_>) -> Row {
        let mut sets = Vec::new();
        for set in self.sets.controlled_by(deployment.uid()) {
            if nesting.try_nest(set, self.cluster_of_set(set)) {
                sets.push(set);
            }
        }
        sets.sort_by_key(|set| Reverse(inspect::age_order(set)));

        let mut row = self.deployment_row(deployment);
        for set in sets {
            row.children.push(self.set_tree(set, nesting));
        }
        row
    }

    fn set_tree(&self, set: &MachineSet, nesting: &mut Nesting<'_>) -> Row {
        let mut row = self.set_row(set);
        for machine in self.machines.controlled_by(set.uid()) {
            if nesting.try_nest(
                machine,
                inspect::cluster_of_machine(machine, &self.clusters),
            ) {
                row.children.push(self.machine_row(machine));
            }
        }
        row
    }

    fn cluster_of_deployment(&self, deployment: &MachineDeployment) -> Option<String> {
        let machines = self.machines_of(self.sets.controlled_by(deployment.uid()));
        inspect::cluster_of_pool(
            deployment,
            &deployment.spec.template,
            machines,
            &self.clusters,
        )
    }

    fn cluster_of_set(&self, set: &MachineSet) -> Option<String> {
        let siblings = match inspect::controller_of(set) {
            Some(owner) => self.sets.controlled_by(Some(owner.uid.clone())),
            None => std::slice::from_ref(set),
        };
        let machines = self.machines_of(siblings);
        inspect::cluster_of_pool(set, &set.spec.template, machines, &self.clusters)
    }

    fn machines_of(&self, sets: &[MachineSet]) -> impl Iterator<Item = &Machine> {
        sets.iter()
            .flat_map(|set| self.machines.controlled_by(set.uid()))
    }
}

fn find_named<'a, K: Resource>(
    objects: impl IntoIterator<Item = &'a K>,
    name: &str,
) -> Option<&'a K> {
    objects
        .into_iter()
        .find(|object| object.meta().name.as_deref() == Some(name))
}
