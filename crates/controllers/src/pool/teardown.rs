//! The deletion of a pool.
//!
//! A pool deletes its members itself, and keeps its finalizer until they are gone. So a Machine can
//! always find its ancestors. If its owner is gone nevertheless, the garbage collector has deleted
//! the Machine, which may have been unintended.

use crate::{
    ancestors::Ancestors,
    crds::is_crd_deleted,
    fleet::{children, is_paused},
    metadata::{has_finalizer, is_deleting, is_orphaning, uid_of},
    protection::{PROTECTED, inherited_protection, is_confirmed, is_protected, own_protection},
    report::{Wait, listed},
};
use futures::future::join_all;
use kube::{CustomResourceExt, ResourceExt};
use slipway_api::{
    restore::disown,
    well_known::{annotation, finalizer},
};
use slipway_core::has_marker;
use slipway_operator::{Cache, Cached, EventType, ReconcileError, WriteError, Writer};
use std::sync::Arc;

/// How many members a pool deletes at once, whether it is scaled down or deleted itself.
pub(crate) const DELETE_BATCH: usize = 8;

#[derive(Debug)]
enum Step<M> {
    Wait(Wait),
    /// Deletes these members, and then waits.
    Delete(Vec<Arc<M>>, Wait),
    /// Removes the pool's owner reference from its members for this reason, and then the finalizer.
    Orphan(&'static str),
    RemoveFinalizer,
}

fn plan<M: ResourceExt>(
    pool: &impl ResourceExt,
    members: &[Arc<M>],
    ancestors: &Ancestors,
    is_crd_deleted: bool,
) -> Step<M> {
    if !has_finalizer(pool, finalizer::POOL) {
        return Step::Wait(Wait::for_other_finalizers());
    }
    if members.is_empty() || is_orphaning(pool) {
        return Step::RemoveFinalizer;
    }
    if is_crd_deleted {
        return Step::Orphan("its CRD is being deleted");
    }
    // Where orphans would be deleted anyway, the pool stays to the end, so that its Machines can
    // see its `abandon` annotation and keep their servers.
    let is_abandoned = has_marker(pool, annotation::ABANDON) || ancestors.is_abandoning();
    if is_abandoned && !ancestors.are_orphans_deleted() {
        return Step::Orphan("it is annotated to be abandoned");
    }

    if is_paused(pool) {
        let message = format!(
            "nothing is destroyed while it has the annotation {}",
            annotation::PAUSED
        );
        return Step::Wait(Wait::new("Paused", message));
    }
    if let Some(pause) = ancestors.pause() {
        return Step::Wait(pause);
    }
    if is_protected(pool) {
        return Step::Wait(own_protection());
    }
    if !is_confirmed(pool) {
        if ancestors.are_owners_gone {
            return Step::Orphan("its owner is gone, which may have been unintended");
        }
        if let Some(protector) = ancestors.protector() {
            return Step::Wait(inherited_protection(&protector));
        }
    }
    plan_deletions(members)
}

/// Deletes every member that is not protected.
fn plan_deletions<M: ResourceExt>(members: &[Arc<M>]) -> Step<M> {
    let mut protected = Vec::new();
    let mut to_delete = Vec::new();
    for member in members {
        if is_protected(&**member) {
            protected.push(member.name_any());
        } else if !is_deleting(&**member) {
            to_delete.push(member.clone());
        }
    }

    let wait = if protected.is_empty() {
        let names = listed(members.iter().map(|member| member.name_any()));
        Wait::new(
            "DeletingMembers",
            format!("waiting for the deletion of {names}"),
        )
    } else {
        let message = format!(
            "{} is on {}; remove it there, or annotate this object {} to leave them running",
            annotation::PROTECT,
            listed(protected),
            annotation::ABANDON
        );
        Wait::new(PROTECTED, message)
    };
    Step::Delete(to_delete, wait)
}

/// Takes the next step for a deleted pool. Returns what it waits for, or `None` once its finalizer
/// is removed.
pub(crate) async fn advance<P: Cached + CustomResourceExt, M: Cached>(
    pools: &Cache<P>,
    pool: &P,
    member_cache: &Cache<M>,
    ancestors: &Ancestors,
    writer: &Writer,
) -> Result<Option<Wait>, ReconcileError> {
    let is_crd_deleted = is_crd_deleted::<P>(pools.client()).await?;
    let members = children(member_cache, pool);

    match plan(pool, &members, ancestors, is_crd_deleted) {
        Step::Wait(wait) => return Ok(Some(wait)),
        Step::Delete(to_delete, wait) => {
            delete_members(member_cache, &to_delete, writer).await?;
            return Ok(Some(wait));
        }
        Step::Orphan(reason) => {
            orphan_members(member_cache, &members, uid_of(pool), writer).await?;
            let plural = M::plural(&());
            let message = format!("its {plural} were left running with no owner, because {reason}");
            writer
                .event(pools, pool, EventType::Warning, "Abandoned", &message)
                .await;
        }
        Step::RemoveFinalizer => {}
    }

    let mut desired = pool.clone();
    desired
        .finalizers_mut()
        .retain(|name| name != finalizer::POOL);
    writer.update(pools, pool, &desired).await?;
    Ok(None)
}

async fn delete_members<M: Cached>(
    cache: &Cache<M>,
    members: &[Arc<M>],
    writer: &Writer,
) -> Result<(), WriteError> {
    for batch in members.chunks(DELETE_BATCH) {
        let deletions = batch.iter().map(|member| writer.delete(cache, member));
        for result in join_all(deletions).await {
            result?;
        }
    }
    Ok(())
}

async fn orphan_members<M: Cached>(
    cache: &Cache<M>,
    members: &[Arc<M>],
    pool_uid: &str,
    writer: &Writer,
) -> Result<(), WriteError> {
    for member in members {
        // A member that is being deleted keeps its owner reference, from which its controller
        // will learn that the owner is gone.
        if is_deleting(&**member) {
            continue;
        }
        let mut orphan = M::clone(member);
        disown(&mut orphan, |owner| owner.uid == pool_uid);
        writer.update(cache, member, &orphan).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;
    use serde_json::{Value, json};
    use slipway_api::v1beta1::MachineSet;

    fn next_step(
        patch: Value,
        letters: &str,
        ancestors: &Ancestors,
        is_crd_deleted: bool,
    ) -> String {
        let deleting = merged(
            deleted(),
            json!({"metadata": {"finalizers": [finalizer::POOL]}}),
        );
        let set: MachineSet = object("s", merged(deleting, patch));
        match plan(&set, &machines("m", letters), ancestors, is_crd_deleted) {
            Step::Wait(wait) => wait.reason.to_owned(),
            Step::Delete(members, wait) => format!("{} {}", members.len(), wait.reason),
            Step::Orphan(_) => "Orphan".to_owned(),
            Step::RemoveFinalizer => "RemoveFinalizer".to_owned(),
        }
    }

    #[test]
    fn members_are_deleted_only_when_that_was_intended() {
        let plain = Ancestors::default();
        let under = |marker| Ancestors {
            deployment: Some(Arc::new(object("d", annotated(marker, "")))),
            ..Ancestors::default()
        };
        let ownerless = Ancestors {
            are_owners_gone: true,
            ..Ancestors::default()
        };
        let terminating = Ancestors {
            is_namespace_deleted: true,
            ..Ancestors::default()
        };
        let confirmed = || annotated(annotation::CONFIRM_DELETION, "");
        for (patch, letters, ancestors, expected) in [
            (json!({}), "aud", &plain, "2 DeletingMembers"),
            (json!({}), "", &plain, "RemoveFinalizer"),
            (json!({}), "ap", &plain, "1 Protected"),
            (
                json!({"metadata": {"finalizers": [finalizer::POOL, "orphan"]}}),
                "a",
                &plain,
                "RemoveFinalizer",
            ),
            (annotated(annotation::PAUSED, ""), "a", &plain, "Paused"),
            (
                annotated(annotation::PAUSED, ""),
                "",
                &plain,
                "RemoveFinalizer",
            ),
            (
                annotated(annotation::PAUSED, "false"),
                "a",
                &plain,
                "1 DeletingMembers",
            ),
            (annotated(annotation::PROTECT, ""), "a", &plain, "Protected"),
            (annotated(annotation::ABANDON, ""), "a", &plain, "Orphan"),
            (
                annotated(annotation::ABANDON, ""),
                "a",
                &terminating,
                "1 DeletingMembers",
            ),
            (
                json!({}),
                "a",
                &under(annotation::ABANDON),
                "1 DeletingMembers",
            ),
            (json!({}), "a", &under(annotation::PROTECT), "Protected"),
            (
                confirmed(),
                "a",
                &under(annotation::PROTECT),
                "1 DeletingMembers",
            ),
            (confirmed(), "a", &under(annotation::PAUSED), "Paused"),
            (json!({}), "a", &ownerless, "Orphan"),
            (confirmed(), "a", &ownerless, "1 DeletingMembers"),
        ] {
            assert_eq!(
                next_step(patch.clone(), letters, ancestors, false),
                expected,
                "{patch} {letters}"
            );
        }
        assert_eq!(next_step(json!({}), "a", &plain, true), "Orphan");
    }
}
