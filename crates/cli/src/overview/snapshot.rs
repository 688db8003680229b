//! The listed objects, indexed by namespace and by controller.

use super::row::Kind;
use crate::{
    decode::decode,
    implied_status::{self, Nodes},
};
use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use slipway_api::v1beta1::{
    Cluster, ClusterAddon, ControlPlane, Machine, MachineClass, MachineDeployment, MachineSet,
};
use slipway_controllers::{inspect::controller_of, provider::Node};
use slipway_core::Opaque;
use std::{collections::BTreeMap, sync::Arc};

/// Clusters, add-ons, control planes, deployments, sets and Machines, as they were listed.
///
/// The lists need not be of one instant. An object whose owner is missing still gets a row.
#[derive(Default)]
pub struct Snapshot {
    pub(super) namespaces: BTreeMap<String, NamespaceObjects>,
}

/// The objects of one namespace. No relation between objects crosses namespaces.
#[derive(Default)]
pub(super) struct NamespaceObjects {
    pub(super) clusters: Vec<Arc<Cluster>>,
    pub(super) addons: Vec<ClusterAddon>,
    pub(super) control_planes: Vec<ControlPlane>,
    pub(super) deployments: Vec<MachineDeployment>,
    pub(super) sets: ByController<MachineSet>,
    pub(super) machines: ByController<Machine>,
    /// The configuration of each MachineClass, by its name.
    pub(super) classes: BTreeMap<String, Opaque>,
    /// Why an object could be decoded only in part, by its UID.
    pub(super) decode_errors: BTreeMap<Option<String>, String>,
}

/// Objects by the UID of their controller, if they have one.
#[derive(Default)]
pub(super) struct ByController<K>(BTreeMap<Option<String>, Vec<K>>);

impl<K: Resource> ByController<K> {
    fn push(&mut self, object: K) {
        let controller = controller_of(&object).map(|owner| owner.uid.clone());
        self.0.entry(controller).or_default().push(object);
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &K> {
        self.0.values().flatten()
    }

    pub(super) fn controlled_by(&self, uid: Option<String>) -> &[K] {
        self.0.get(&uid).map_or(&[], Vec::as_slice)
    }
}

impl NamespaceObjects {
    /// It works from the bottom up, since each kind is judged by the one below it.
    fn complete(&mut self, nodes: Option<&Nodes>, now: Timestamp) {
        for machine in self.machines.0.values_mut().flatten() {
            implied_status::complete_machine(machine, nodes);
        }
        for set in self.sets.0.values_mut().flatten() {
            let machines = self.machines.controlled_by(set.uid());
            implied_status::complete_set(set, machines, now);
        }
        for deployment in &mut self.deployments {
            let sets = self.sets.controlled_by(deployment.uid());
            implied_status::recount_deployment(deployment, sets);
            // A Machine that is being deleted has a row of its own to say so.
            implied_status::complete_deployment(deployment, &[]);
        }
    }
}

impl Snapshot {
    /// Adds an object at v1beta1. One that cannot be decoded still gets a row, which says why.
    pub fn add(&mut self, kind: Kind, json: &RawValue) {
        match kind {
            Kind::Cluster => {
                let (cluster, namespace) = self.decode_in_namespace(json);
                namespace.clusters.push(Arc::new(cluster));
            }
            Kind::ClusterAddon => {
                let (addon, namespace) = self.decode_in_namespace(json);
                namespace.addons.push(addon);
            }
            Kind::ControlPlane => {
                let (control_plane, namespace) = self.decode_in_namespace(json);
                namespace.control_planes.push(control_plane);
            }
            Kind::MachineDeployment => {
                let (deployment, namespace) = self.decode_in_namespace(json);
                namespace.deployments.push(deployment);
            }
            Kind::MachineSet => {
                let (set, namespace) = self.decode_in_namespace(json);
                namespace.sets.push(set);
            }
            Kind::Machine => {
                let (machine, namespace) = self.decode_in_namespace(json);
                namespace.machines.push(machine);
            }
            // A Node's row is made from its Machine's status, and the others by `provider_row`.
            Kind::Node | Kind::Provider | Kind::Server => {}
        }
    }

    /// Adds a MachineClass at v1beta1. It gets no row, but shows which Machines have drifted from
    /// it.
    pub fn add_class(&mut self, json: &RawValue) {
        let (class, namespace) = self.decode_in_namespace::<MachineClass>(json);
        if let Some(name) = class.metadata.name
            && let Some(config) = class.spec.config
        {
            namespace.classes.insert(name, config);
        }
    }

    /// Whether another controller runs some of the Machines. Their status does not say how their
    /// Nodes are, so [`complete`](Self::complete) needs those.
    pub fn needs_nodes(&self) -> bool {
        let namespaces = self.namespaces.values();
        let mut machines = namespaces.flat_map(|namespace| namespace.machines.all());
        machines.any(implied_status::runs_elsewhere)
    }

    /// Fills in what another controller leaves out of the objects' status. `nodes` are the
    /// cluster's, or `None` if they may not be read.
    pub fn complete(&mut self, nodes: Option<&[Box<RawValue>]>, now: Timestamp) {
        let by_name = |json: &RawValue| {
            let (node, _error) = decode::<Node>(json);
            (node.name_any(), node)
        };
        let nodes: Option<Nodes> =
            nodes.map(|nodes| nodes.iter().map(|json| by_name(json)).collect());
        for namespace in self.namespaces.values_mut() {
            namespace.complete(nodes.as_ref(), now);
        }
    }

    /// Decodes an object, records any error, and returns it with the namespace that it goes in.
    fn decode_in_namespace<K>(&mut self, json: &RawValue) -> (K, &mut NamespaceObjects)
    where
        K: Resource + DeserializeOwned + Default,
    {
        let (object, error) = decode::<K>(json);
        let name = object.namespace().unwrap_or_default();
        let namespace = self.namespaces.entry(name).or_default();
        if let Some(error) = error {
            namespace
                .decode_errors
                .insert(object.uid(), error.to_string());
        }
        (object, namespace)
    }
}
