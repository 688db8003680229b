//! Removes all that a migration installed, once the source serves again.

use super::copies::{added_crds, added_kinds};
use crate::{
    api::{Api, concurrently},
    api_service::ApiServiceSwitch,
    context::Context,
    crd,
    crd_form::{CrdForm, set_form},
    error::{Error, NotReadyError},
    finalizers::delete_without_finalizers,
    migrator_role,
    object::{finalizers, generation},
    state::State,
    unserved_crds, wait,
};
use futures::io;
use slipway_apply::Resource;
use slipway_operator::Operator;
use std::{pin::pin, time::Duration};
use tokio::time::{sleep, timeout};

const OTHER_API_SERVERS: Duration = Duration::from_secs(2);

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
        end_watches(context, state, &added).await?;
    }

    // The webhooks go first, so that the writes that follow need no manager.
    if let Some(operator) = operator {
        operator.remove_webhooks(admin.client(), |_| {}).await?;
    }
    context.lock.unlock().await?;

    let mut kinds = added_kinds(admin, state, &state.work_version).await?;
    kinds.retain(|kind| added.contains(&kind.crd_name()));
    for kind in kinds {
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

/// Stops serving the source's versions, and waits until that has ended the watches on the CRDs.
///
/// Their clients would otherwise see every object being deleted. The garbage collector would then
/// delete the dependents of each original that has the same UID as its copy.
async fn end_watches(context: &Context, state: &State, crd_names: &[String]) -> Result<(), Error> {
    let admin = &context.admin;
    let mut kinds = added_kinds(admin, state, &state.work_version).await?;
    kinds.retain(|kind| crd_names.contains(&kind.crd_name()));

    let ends = kinds.iter().map(async |kind| {
        // The API server ends all watches of a changed CRD at once, so one of ours tells when.
        let open = async || {
            let (_, resource_version) = admin.first(kind).await?;
            Ok(admin.watch(kind, &resource_version).await?)
        };
        let events = wait::until(context.options.timeout, "a watch on the copies", open).await?;

        let url = crd::url(&kind.crd_name());
        let before = admin.get_or_null(&url).await?;
        admin
            .edit(&url, |crd| set_form(crd, CrdForm::Hidden, state))
            .await?;
        if generation(&admin.get_or_null(&url).await?) != generation(&before) {
            // It waits up to a minute for other requests first. An error ends the watch as well.
            let mut sink = io::sink();
            timeout(context.options.timeout, io::copy(pin!(events), &mut sink))
                .await
                .ok();
        }
        Ok(())
    });
    concurrently(ends).await?;

    // Other API servers may take a little longer, and nothing shows when they are done.
    sleep(OTHER_API_SERVERS).await;
    Ok(())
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
