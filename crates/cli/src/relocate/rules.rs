//! Which objects cannot move. These are pure functions.

use super::{contents::record, copy::is_in_our_group, error::Obstacle, kind::Kind, object::Object};
use serde::Deserialize;
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineTemplate},
    well_known::annotation::PLACEMENT,
};
use slipway_controllers::inspect;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Why these objects cannot leave the source.
pub(super) fn in_source(originals: &[Object]) -> Vec<Obstacle> {
    let placements = Placements::of(originals);
    let uids: BTreeSet<&str> = originals.iter().map(Object::uid).collect();

    let mut obstacles = Vec::new();
    for original in originals.iter().filter(|original| original.kind.is_ours()) {
        if placements.joins_source(original) {
            obstacles.push(Obstacle::JoinsSource(original.to_string()));
        }
        for owner in original.owners() {
            // A controller that stays would create the object again, and with it new servers.
            let is_needed = if is_in_our_group(owner) {
                !original.is_deleting()
            } else {
                owner.controller == Some(true)
            };
            if is_needed && !uids.contains(&*owner.uid) {
                obstacles.push(Obstacle::OwnerStays {
                    object: original.to_string(),
                    owner: format!("the {} {}", owner.kind, owner.name),
                });
            }
        }
    }
    obstacles
}

/// Why the originals cannot join what the target namespace has, apart from their own copies.
///
/// Names that differ are not enough. The target's pools would adopt the copies, its Machines would
/// claim their Hosts, and its add-ons would be applied to their Clusters.
pub(super) fn in_target(originals: &[Object], listed: &[Object]) -> Vec<Obstacle> {
    let originals: BTreeMap<_, _> = originals
        .iter()
        .map(|original| (original.key(), original))
        .collect();

    let mut obstacles = Vec::new();
    for object in listed.iter().filter(|object| !object.is_moving()) {
        if object.kind.is_ours() {
            obstacles.push(Obstacle::Occupied(object.to_string()));
        } else if let Some(original) = originals.get(&object.key())
            && !can_stand_in(object, original)
        {
            obstacles.push(Obstacle::Differs(object.to_string()));
        }
    }
    obstacles
}

fn can_stand_in(object: &Object, original: &Object) -> bool {
    let has_same = |field| object.body[field] == original.body[field];
    !object.is_deleting() && ["type", "data", "binaryData"].into_iter().all(has_same)
}

/// Tells which cluster the Nodes of a Machine or a pool join.
struct Placements<'a> {
    clusters: Vec<Arc<Cluster>>,
    /// The names of the Clusters that have an API server of their own, or are to get one.
    remote: BTreeSet<&'a str>,
}

impl<'a> Placements<'a> {
    fn of(originals: &'a [Object]) -> Self {
        let mut clusters = Vec::new();
        let mut remote = BTreeSet::new();
        for original in originals {
            let name = original.name();
            match original.kind {
                Kind::Cluster => {
                    clusters.push(Arc::new(Cluster {
                        metadata: original.metadata.clone(),
                        ..Cluster::default()
                    }));
                    remote.extend(is_placed_remotely(original).then_some(name));
                }
                Kind::ControlPlane => remote.extend([name]),
                Kind::Secret => remote.extend(name.strip_suffix("-kubeconfig")),
                _ => {}
            }
        }
        Self { clusters, remote }
    }

    fn joins_source(&self, object: &Object) -> bool {
        // The controllers' rules read nothing but the metadata, and a pool's template.
        let metadata_only = Machine {
            metadata: object.metadata.clone(),
            ..Machine::default()
        };
        let cluster = match object.kind {
            Kind::Machine if object.annotation(PLACEMENT).is_some() => {
                return !is_placed_remotely(object);
            }
            Kind::Machine => inspect::cluster_of_machine(&metadata_only, &self.clusters),
            Kind::MachineDeployment | Kind::MachineSet => {
                let template = MachineTemplate::deserialize(&object.body["spec"]["template"]);
                let template = template.unwrap_or_default();
                inspect::cluster_of_pool(&metadata_only, &template, [], &self.clusters)
            }
            _ => return false,
        };
        cluster.is_none_or(|name| !self.remote.contains(name.as_str()))
    }
}

fn is_placed_remotely(object: &Object) -> bool {
    record(object, PLACEMENT)["remote"] == true
}
