//! Reads the records that the controllers keep in metadata, for all who need only one fact.

use crate::{
    v1beta1::Machine,
    well_known::{annotation, label},
};
use kube::ResourceExt;
use serde::{Deserialize, de::DeserializeOwned};

/// The name of the provider that has claimed the object.
pub fn claimant(object: &impl ResourceExt) -> Option<String> {
    #[derive(Deserialize)]
    struct Claim {
        provider: String,
    }
    read::<Claim>(object, annotation::CLAIM).map(|claim| claim.provider)
}

/// Whether the object is placed in a workload cluster that has an API server of its own.
pub fn is_placed_remotely(object: &impl ResourceExt) -> bool {
    #[derive(Deserialize)]
    struct Placement {
        remote: bool,
    }
    read::<Placement>(object, annotation::PLACEMENT).is_some_and(|placement| placement.remote)
}

/// The name of the ControlPlane that the Machine is a member of.
pub fn control_plane_of(machine: &Machine) -> Option<&str> {
    let name = machine.labels().get(label::CONTROL_PLANE)?;
    machine.spec.is_control_plane().then_some(name)
}

/// Whether a cluster admin lets the namespace's Machines get tokens for the manager's own cluster.
pub fn may_join(namespace: &impl ResourceExt) -> bool {
    namespace
        .labels()
        .get(label::JOINS_MANAGEMENT_CLUSTER)
        .is_some_and(|value| value == "true")
}

fn read<T: DeserializeOwned>(object: &impl ResourceExt, annotation: &str) -> Option<T> {
    serde_json::from_str(object.annotations().get(annotation)?).ok()
}
