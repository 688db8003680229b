//! Reads the records that the controllers keep in annotations, for all who need only one fact.

use crate::well_known::annotation;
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

fn read<T: DeserializeOwned>(object: &impl ResourceExt, annotation: &str) -> Option<T> {
    serde_json::from_str(object.annotations().get(annotation)?).ok()
}
