//! What must be in place before a ControlPlane's members are planned: its Cluster, its record, its
//! keys and its kubeconfig.

use super::{
    hand_over::endpoint,
    keys::{Keys, Purpose},
    record::{Record, Stage},
    secrets::{ClusterSecrets, KEYS_LOST},
    services::Services,
};
use crate::{
    metadata::{has_finalizer, namespace_of},
    placement::Placement,
    report::Wait,
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Cluster, ControlPlane},
    well_known::{annotation, finalizer},
};
use slipway_operator::Key;
use std::sync::Arc;

pub(super) struct Prerequisites {
    pub(super) cluster: Arc<Cluster>,
    pub(super) record: Record,
    pub(super) keys: Keys,
    pub(super) kubeconfig_expires: Option<Timestamp>,
}

/// Why there are no [`Prerequisites`] yet.
pub(super) enum Missing {
    /// The ControlPlane must first be written like this.
    Record(Box<ControlPlane>),
    Other(Wait),
}

impl From<Wait> for Missing {
    fn from(wait: Wait) -> Self {
        Self::Other(wait)
    }
}

/// Reads them, and writes the Secrets that are due.
pub(super) async fn establish(
    services: &Services,
    control_plane: &ControlPlane,
) -> Result<Prerequisites, Missing> {
    if let Some(fault) = control_plane.faults().first() {
        return Err(Wait::new("InvalidSpec", fault.to_string()).into());
    }
    let key = Key::of(control_plane);
    let Some(cluster) = services.fleet.clusters.get(&key) else {
        let message = format!(
            "there is no Cluster {:?}, which is its own name",
            key.name()
        );
        return Err(Wait::new("WaitingForCluster", message).into());
    };

    let secrets = ClusterSecrets::new(&services.client, key.clone());
    let mut desired = control_plane.clone();
    if !has_finalizer(control_plane, finalizer::CONTROL_PLANE) {
        desired
            .finalizers_mut()
            .push(finalizer::CONTROL_PLANE.to_owned());
    }
    let stored = Record::read(control_plane);
    let stored = stored.map_err(|_| Wait::damaged(annotation::CONTROL_PLANE_RECORD))?;
    let mut record = stored.unwrap_or_default();
    // Any sign of a cluster means that it is to be adopted, and never made a second time.
    if record.stage == Stage::MakingKeys
        && (secrets.has_kubeconfig().await? || has_had_nodes(services, &cluster))
    {
        record.stage = Stage::Running;
    }
    let keys = secrets.keys(record.stage == Stage::MakingKeys).await?;
    if record.stage == Stage::MakingKeys {
        record.stage = Stage::Initializing;
    }
    record.write(&mut desired);
    check_digest(&mut desired, &keys)?;
    if desired != *control_plane {
        return Err(Missing::Record(desired.into()));
    }

    let ca = keys.get(Purpose::Cluster);
    let endpoint = endpoint(&control_plane.spec, &cluster);
    let kubeconfig_expires = secrets
        .keep_kubeconfig(ca, endpoint, Timestamp::now())
        .await?;
    Ok(Prerequisites {
        cluster,
        record,
        keys,
        kubeconfig_expires,
    })
}

/// Whether the Cluster has ever answered, or has a Machine that shows a cluster.
fn has_had_nodes(services: &Services, cluster: &Cluster) -> bool {
    let fleet = &services.fleet;
    let machines = fleet
        .machines
        .each(fleet.machines.keys_in(namespace_of(cluster)));
    let mut own =
        machines.filter(|machine| fleet.cluster_of_machine(machine) == cluster.metadata.name);
    Placement::is_remote(cluster)
        || own.any(|machine| {
            let node = machine
                .status
                .as_ref()
                .and_then(|status| status.node_name());
            machine.spec.is_control_plane() || node.is_some()
        })
}

/// Records the keys' digest, or holds them to it. A member with other keys would break the cluster.
fn check_digest(control_plane: &mut ControlPlane, keys: &Keys) -> Result<(), Wait> {
    let name = annotation::KEY_DIGEST;
    let digest = keys.digest();
    let annotations = control_plane.annotations_mut();
    if *annotations
        .entry(name.to_owned())
        .or_insert_with(|| digest.clone())
        == digest
    {
        return Ok(());
    }
    let message = format!(
        "a Secret has another key than before; restore it or, if every member has the new key, \
         remove the annotation {name}"
    );
    Err(Wait::new(KEYS_LOST, message))
}
