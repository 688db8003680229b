//! Whether somebody meant a Machine's deletion.
//!
//! Everything here asks the server. Watches keep no order between them, so a cache could show the Machine's deletion
//! before that of the owner which caused it.

use crate::{
    crds::standing_since,
    metadata::{is_deleting, uid_of},
    origin::created,
    ownership::{controller_key, controller_of, is_ours},
};
use kube::{Api, Client, ResourceExt};
use slipway_api::v1beta1::{Cluster, Machine, MachineDeployment, MachineSet};

/// What set the deletion off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Deliberate,
    MachineCrdDeleted,
    /// The garbage collector may only be following a CRD that took the Machine's owners with it.
    OwnerCrdDeleted,
}

pub(super) async fn find(client: &Client, machine: &Machine) -> kube::Result<Cause> {
    if standing_since::<Machine>(client).await?.is_none() {
        return Ok(Cause::MachineCrdDeleted);
    }
    if !machine.owner_references().iter().any(is_ours) {
        return Ok(Cause::Deliberate);
    }
    let (Some(clusters), Some(deployments), Some(sets)) = tokio::try_join!(
        standing_since::<Cluster>(client),
        standing_since::<MachineDeployment>(client),
        standing_since::<MachineSet>(client),
    )?
    else {
        return Ok(Cause::OwnerCrdDeleted);
    };
    // A GitOps tool may have put the CRD back already. Then it is younger than the Machine, whose owner is gone.
    let is_suspect = clusters.max(deployments).max(sets) > created(machine) && !has_live_set(client, machine).await?;
    Ok(if is_suspect { Cause::OwnerCrdDeleted } else { Cause::Deliberate })
}

async fn has_live_set(client: &Client, machine: &Machine) -> kube::Result<bool> {
    let Some((key, owner)) = controller_key::<MachineSet>(machine).zip(controller_of(machine)) else {
        return Ok(false);
    };
    let set = Api::<MachineSet>::namespaced(client.clone(), key.namespace()).get_metadata_opt(key.name()).await?;
    Ok(set.is_some_and(|set| uid_of(&set) == owner.uid && !is_deleting(&set)))
}
