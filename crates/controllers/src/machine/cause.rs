//! Finds out whether somebody meant to delete a Machine.
//!
//! Everything here reads from the API server. Watches keep no order between kinds, so a cache could
//! show the deletion before the annotation on an owner that forbids it.

use crate::{
    ancestors::Ancestors,
    crds::is_crd_deleted,
    protection::{inherited_protection, is_deletion_intended},
    report::Wait,
};
use kube::Client;
use slipway_api::{
    v1beta1::Machine,
    well_known::annotation::{ABANDON, CONFIRM_DELETION},
};

/// What set the deletion off.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum DeletionCause {
    /// A user or a controller asked for it, and nothing forbids it.
    Deliberate,
    /// The Machine CRD is being deleted, which takes every Machine with it. The server stays.
    MachineCrdDeleted,
    /// An ancestor is being deleted, and is annotated to keep its servers.
    Abandoned,
    /// It may not have been meant, or an ancestor forbids it. The server stays.
    Unconfirmed(Wait),
}

pub(super) async fn find(client: &Client, machine: &Machine) -> kube::Result<DeletionCause> {
    if is_crd_deleted::<Machine>(client).await? {
        return Ok(DeletionCause::MachineCrdDeleted);
    }

    let ancestors = Ancestors::of_machine(client, machine).await?;
    if let Some(pause) = ancestors.pause() {
        return Ok(DeletionCause::Unconfirmed(pause));
    }
    if is_deletion_intended(machine) {
        return Ok(DeletionCause::Deliberate);
    }
    if ancestors.is_abandoning() {
        return Ok(DeletionCause::Abandoned);
    }
    if ancestors.are_owners_gone {
        let message = format!(
            "its owner is gone, so the garbage collector may have deleted it unasked; annotate it \
             {CONFIRM_DELETION} to destroy the server, or {ABANDON} to keep the server"
        );
        return Ok(DeletionCause::Unconfirmed(Wait::new("OwnerGone", message)));
    }
    if let Some(protector) = ancestors.protector_of_machine() {
        return Ok(DeletionCause::Unconfirmed(inherited_protection(&protector)));
    }
    Ok(DeletionCause::Deliberate)
}
