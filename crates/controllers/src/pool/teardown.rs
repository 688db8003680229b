//! The deletion of a pool.
//!
//! A pool deletes its members itself, and stays until they are gone. So a Machine can always tell who is above it, and
//! one whose owner is gone knows that the garbage collector has struck, and that nobody may have meant it.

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
use slipway_operator::{Cache, Cached, EventType, ReconcileError, Writer};
use std::sync::Arc;

/// How many members are deleted at once.
const BATCH: usize = 8;

#[derive(Debug)]
enum Step<M> {
    Wait(Wait),
    Delete(Vec<Arc<M>>, Wait),
    /// Sets the members free for this reason, and removes the finalizer.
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
        return Step::Wait(Wait::others_finalizers());
    }
    if members.is_empty() || is_orphaning(pool) {
        return Step::RemoveFinalizer;
    }
    if is_crd_deleted {
        return Step::Orphan("its CRD is being deleted");
    }
    // Where orphans would be deleted, the pool stays to the end, so that its Machines can see that it is abandoned.
    if (has_marker(pool, annotation::ABANDON) || ancestors.is_abandoning())
        && !ancestors.are_orphans_deleted()
    {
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
            return Step::Orphan("its owner is gone, and nobody may have meant that");
        }
        if let Some(protector) = ancestors.protector() {
            return Step::Wait(inherited_protection(&protector));
        }
    }

    let (protected, unprotected): (Vec<&Arc<M>>, _) =
        members.iter().partition(|member| is_protected(&***member));
    let names = |members: &[&Arc<M>]| listed(members.iter().map(|member| member.name_any()));
    let wait = if protected.is_empty() {
        Wait::new(
            "DeletingMembers",
            format!("waiting for the deletion of {}", names(&unprotected)),
        )
    } else {
        let message = format!(
            "{} is on {}; remove it there, or annotate this object {} to leave them running",
            annotation::PROTECT,
            names(&protected),
            annotation::ABANDON
        );
        Wait::new(PROTECTED, message)
    };
    Step::Delete(
        unprotected
            .into_iter()
            .filter(|member| !is_deleting(&***member))
            .cloned()
            .collect(),
        wait,
    )
}

/// Takes the next step for a deleted pool. Returns what it waits for, or `None` once its finalizer is off.
pub(crate) async fn advance<K: Cached + CustomResourceExt, M: Cached>(
    pools: &Cache<K>,
    pool: &K,
    member_cache: &Cache<M>,
    ancestors: &Ancestors,
    writer: &Writer,
) -> Result<Option<Wait>, ReconcileError> {
    let is_crd_deleted = is_crd_deleted::<K>(pools.client()).await?;
    let members = children(member_cache, pool);
    match plan(pool, &members, ancestors, is_crd_deleted) {
        Step::Wait(wait) => return Ok(Some(wait)),
        Step::Delete(doomed, wait) => {
            for batch in doomed.chunks(BATCH) {
                let deletions = batch
                    .iter()
                    .map(|member| writer.delete(member_cache, member));
                join_all(deletions)
                    .await
                    .into_iter()
                    .collect::<Result<(), _>>()?;
            }
            return Ok(Some(wait));
        }
        Step::Orphan(reason) => {
            // One that is being deleted keeps its reference, by which it will know that its owner is gone.
            for member in members.iter().filter(|member| !is_deleting(&***member)) {
                let mut orphan = M::clone(member);
                disown(&mut orphan, |owner| owner.uid == uid_of(pool));
                writer.update(member_cache, member, &orphan).await?;
            }
            let message = format!(
                "its {} were left running with no owner, because {reason}",
                M::plural(&())
            );
            writer
                .event(pools, pool, EventType::Warning, "Abandoned", &message)
                .await;
        }
        Step::RemoveFinalizer => {}
    }
    let mut released = pool.clone();
    released
        .finalizers_mut()
        .retain(|name| name != finalizer::POOL);
    writer.update(pools, pool, &released).await?;
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;
    use serde_json::{Value, json};
    use slipway_api::v1beta1::MachineSet;

    fn next(patch: Value, letters: &str, ancestors: &Ancestors, is_crd_deleted: bool) -> String {
        let held = merged(
            deleted(),
            json!({"metadata": {"finalizers": [finalizer::POOL]}}),
        );
        let set: MachineSet = object("s", merged(held, patch));
        match plan(&set, &machines("m", letters), ancestors, is_crd_deleted) {
            Step::Wait(wait) => wait.reason.to_owned(),
            Step::Delete(doomed, wait) => format!("{} {}", doomed.len(), wait.reason),
            Step::Orphan(_) => "Orphan".to_owned(),
            Step::RemoveFinalizer => "RemoveFinalizer".to_owned(),
        }
    }

    #[test]
    fn members_are_deleted_only_when_that_was_meant() {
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
                next(patch.clone(), letters, ancestors, false),
                expected,
                "{patch} {letters}"
            );
        }
        assert_eq!(next(json!({}), "a", &plain, true), "Orphan");
    }
}
