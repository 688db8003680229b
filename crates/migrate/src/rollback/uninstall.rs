//! Removes all that a migration installed, once the source serves again.

use super::copies::{added_crds, added_kinds};
use crate::{
    api::{Api, concurrently, ignore_not_found},
    api_service::ApiServiceSwitch,
    context::Context,
    crd,
    crd_form::{CrdForm, set_form},
    error::{Error, NotReadyError},
    migrator_role,
    object::finalizers,
    state::State,
    unserved_crds, wait,
};
use serde_json::json;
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

    // No longer serving the source's version ends the watches on the CRDs. Their clients would
    // otherwise see every object being deleted.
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
        crd::edit_all(admin, &added, |crd| set_form(crd, CrdForm::Hidden, state)).await?;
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
        let remove = async || remove_all_finalizers(&context.migrator, &kind).await;
        wait::until(timeout, &what, remove).await?;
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

async fn remove_all_finalizers(migrator: &Api, kind: &Resource) -> Result<(), Error> {
    let objects = migrator
        .list_metadata(kind, |object| !finalizers(object).is_empty())
        .await?;
    let patch = json!({"metadata": {"finalizers": null}});
    let patches = objects.iter().map(async |object| {
        ignore_not_found(migrator.patch(&kind.object_url(object), &patch).await)
    });
    concurrently(patches).await?;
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
