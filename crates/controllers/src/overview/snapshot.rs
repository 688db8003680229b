//! The objects of one look at the API server.

use super::Kind;
use crate::{
    metadata::{namespace_of, uid_of},
    ownership::controller_of,
};
use kube::{Resource, api::ObjectMeta};
use serde::de::DeserializeOwned;
use serde_json::{json, value::RawValue};
use slipway_api::v1beta1::{
    Cluster, ClusterAddon, Machine, MachineClass, MachineDeployment, MachineSet,
};
use slipway_core::Opaque;
use std::{collections::BTreeMap, sync::Arc};

/// Clusters, add-ons, deployments, sets and Machines, as they were listed.
#[derive(Default)]
pub struct Snapshot {
    pub(super) namespaces: BTreeMap<String, Namespace>,
}

/// No relation reaches from one namespace into another.
#[derive(Default)]
pub(super) struct Namespace {
    pub(super) clusters: Vec<Arc<Cluster>>,
    pub(super) addons: Vec<Arc<ClusterAddon>>,
    pub(super) deployments: Vec<Arc<MachineDeployment>>,
    pub(super) sets: ByController<MachineSet>,
    pub(super) machines: ByController<Machine>,
    /// The configuration of each MachineClass, by its name.
    pub(super) classes: BTreeMap<String, Opaque>,
    /// Why only the metadata of an object could be read, by its UID.
    pub(super) undecodable: BTreeMap<String, String>,
}

/// Objects by their controller's UID, which is empty for those that have none.
#[derive(Default)]
pub(super) struct ByController<K>(BTreeMap<String, Vec<Arc<K>>>);

impl<K: Resource> ByController<K> {
    fn push(&mut self, object: Arc<K>) {
        let owner = controller_of(&*object).map(|owner| owner.uid.clone());
        self.0
            .entry(owner.unwrap_or_default())
            .or_default()
            .push(object);
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &K> {
        self.0.values().flatten().map(|object| &**object)
    }

    pub(super) fn under(&self, uid: &str) -> impl Iterator<Item = &K> + use<'_, K> {
        self.0
            .get(uid)
            .into_iter()
            .flatten()
            .map(|object| &**object)
    }
}

impl Snapshot {
    /// Adds an object at v1beta1. One that cannot be decoded still gets its place in the tree, and says why.
    pub fn add(&mut self, kind: Kind, object: &RawValue) {
        match kind {
            Kind::Cluster => self.file(object, |namespace, it| namespace.clusters.push(it)),
            Kind::ClusterAddon => {
                self.file(object, |namespace, addon| namespace.addons.push(addon))
            }
            Kind::MachineDeployment => {
                self.file(object, |namespace, it| namespace.deployments.push(it))
            }
            Kind::MachineSet => self.file(object, |namespace, it| namespace.sets.push(it)),
            Kind::Machine => self.file(object, |namespace, it| namespace.machines.push(it)),
            Kind::Node => {}
        }
    }

    /// Adds a MachineClass at v1beta1. It gets no row, and tells which Machines have drifted from it.
    pub fn add_class(&mut self, object: &RawValue) {
        let (class, _) = decode::<MachineClass>(object);
        let namespace = self
            .namespaces
            .entry(namespace_of(&class).to_owned())
            .or_default();
        namespace
            .classes
            .extend(class.metadata.name.zip(class.spec.config));
    }

    fn file<K: Resource + DeserializeOwned + Default>(
        &mut self,
        json: &RawValue,
        put: fn(&mut Namespace, Arc<K>),
    ) {
        let (object, fault) = decode::<K>(json);
        let namespace = self
            .namespaces
            .entry(namespace_of(&object).to_owned())
            .or_default();
        namespace
            .undecodable
            .extend(fault.map(|fault| (uid_of(&object).to_owned(), fault)));
        put(namespace, Arc::new(object));
    }
}

/// Stored objects may lack a spec, and no webhook checks what is written to status or managedFields.
pub(crate) fn decode<K: Resource + DeserializeOwned + Default>(
    json: &RawValue,
) -> (K, Option<String>) {
    if let Ok(object) = serde_json::from_str(json.get()) {
        return (object, None);
    }
    let fields =
        |json| serde_json::from_str::<BTreeMap<String, &RawValue>>(json).unwrap_or_default();
    let top = fields(json.get());
    let mut metadata = fields(top.get("metadata").map_or("{}", |json| json.get()));
    metadata.remove("managedFields");
    let metadata: ObjectMeta = serde_json::to_string(&metadata)
        .and_then(|json| serde_json::from_str(&json))
        .unwrap_or_default();
    let part =
        |name: &str, absent| serde_json::from_str(top.get(name).map_or(absent, |json| json.get()));
    let with = |status: serde_json::Value| -> serde_json::Result<K> {
        let spec: serde_json::Value = part("spec", "{}")?;
        serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status}))
    };
    match part("status", "null").and_then(with) {
        Ok(object) => (object, None),
        Err(error) => {
            // The spec may still say which Cluster it belongs to.
            let mut object = with(json!(null)).unwrap_or_default();
            *object.meta_mut() = metadata;
            (object, Some(error.to_string()))
        }
    }
}
