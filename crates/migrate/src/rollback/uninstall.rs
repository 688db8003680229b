//! Removes all that a migration installed, once the source serves again.

use super::copies::{added_crds, added_kinds};
use crate::{
    api::{Api, concurrently},
    api_service::ApiServiceSwitch,
    context::Context,
    crd, crd_watches,
    error::{Error, NotReadyError},
    finalizers::delete_without_finalizers,
    migrator_role,
    object::finalizers,
    state::State,
    unserved_crds, wait,
};
use slipway_apply::Resource;
use slipway_operator::Operator;
use std::time::Duration;

/// `operator` is the one that the migration installed, if any.
pub(super) async fn uninstall(
    context: &Context,
    state: &State,
    operator: Option<&Operator>,
) -> Result<(), Error> {
    let admin = &context.admin;
    let timeout = context.options.timeout;
    let mut added = added_crds(state);
    context.progress("Removing what the migration installed");

    if state.source.is_aggregated() {
        if state.keeps_crds() != Some(false) {
            unserved_crds::switch_off(admin, state).await?;
            let kept = state.source.crd_names();
            added.retain(|name| !kept.contains(name));
            context.progress(&format!(
                "warning: these CRDs stay, unserved. Never delete them, since the old server's \
                 objects may be under their etcd keys: {}",
                kept.join(", ")
            ));
        }

        // A watch on the CRDs would see every object being deleted. The garbage collector would then
        // delete the dependents of each original that has the same UID as its copy.
        crd_watches::end(
            admin,
            state,
            &kinds_of(admin, state, &added).await?,
            timeout,
        )
        .await?;
    }

    // The webhooks go first, so that the writes that follow need no manager.
    if let Some(operator) = operator {
        operator.remove_webhooks(admin.client(), |_| {}).await?;
    }
    context.lock.unlock().await?;

    for kind in kinds_of(admin, state, &added).await? {
        let what = format!("the finalizers to come off the {}", kind.plural);
        let delete = async || delete_finalized(context, &kind).await;
        wait::until(timeout, &what, delete).await?;
    }
    delete_crds(admin, &added, timeout).await?;

    ApiServiceSwitch::new(admin, &state.source, timeout)
        .restore()
        .await?;
    if let Some(operator) = operator {
        operator.remove_manager(admin.client(), |_| {}).await?;
    }
    migrator_role::revoke(admin, &context.group).await
}

async fn kinds_of(api: &Api, state: &State, crd_names: &[String]) -> Result<Vec<Resource>, Error> {
    let mut kinds = added_kinds(api, state, &state.work_version).await?;
    kinds.retain(|kind| crd_names.contains(&kind.crd_name()));
    Ok(kinds)
}

/// Deletes the objects that have finalizers, which would keep their CRD from going.
async fn delete_finalized(context: &Context, kind: &Resource) -> Result<(), Error> {
    let migrator = &context.migrator;
    let objects = migrator
        .list_metadata(kind, |object| !finalizers(object).is_empty())
        .await?;
    let deletions = objects
        .iter()
        .map(|object| delete_without_finalizers(&context.admin, migrator, kind, object));
    concurrently(deletions).await?;
    Ok(())
}

/// Deletes the CRDs, and waits until they are gone.
async fn delete_crds(api: &Api, names: &[String], timeout: Duration) -> Result<(), Error> {
    for name in names {
        api.delete(&crd::url(name)).await?;
    }
    for name in names {
        let check = async || match api.get(&crd::url(name)).await? {
            Some(_) => Err(NotReadyError::CrdExists.into()),
            None => Ok(()),
        };
        wait::until(timeout, &format!("the CRD {name} to go"), check).await?;
    }
    Ok(())
}
