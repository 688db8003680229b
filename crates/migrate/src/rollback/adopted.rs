//! Makes objects that were adopted in place fit for the old server again.

use super::to_crds::remove_new_finalizers;
use crate::{
    context::Context,
    crd,
    crd_form::{CrdForm, set_form},
    destination::Destination,
    error::Error,
    object::{items, name, text},
    state::{Phase, State},
    storage_version::store_again,
    wait,
};
use serde_json::{Value, json};
use tokio::time::sleep;

/// Removes an operator's own finalizers, and stores each object at a version that the old server
/// can read. With an operator it needs the manager, for conversion.
pub(super) async fn hand_back(
    context: &Context,
    state: &State,
    destination: Option<&Destination>,
) -> Result<(), Error> {
    // Until the commit, only the old server has written.
    let was_in_use = matches!(state.rolled_back_from, Some(Phase::Finishing | Phase::Done));
    let operator = destination.and_then(Destination::as_operator);
    let crd_names = state.source.crd_names();
    let crds = crd::get_all(&context.admin, &crd_names).await?;
    let has_newer_version = |crd: &Value| {
        let versions = state.source.versions();
        let stored = items(&crd["status"]["storedVersions"]);
        stored
            .iter()
            .any(|stored| !versions.contains(&text(stored)))
    };
    let needs_storing = crds.iter().flatten().any(has_newer_version);
    let kinds = state.work_kinds();
    let Some(first_kind) = kinds.first() else {
        return Ok(());
    };
    if !was_in_use || (operator.is_none() && !needs_storing) {
        return Ok(());
    }

    context.progress("Storing the objects as the old server reads them");
    crd::edit_all(&context.admin, &crd_names, |crd| {
        set_form(crd, CrdForm::Served, state);
        if needs_storing {
            let version = state.source.version_of(name(crd));
            for entry in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
                entry["storage"] = json!(entry["name"] == version);
            }
        }
    })
    .await?;
    // Nothing shows when each API server has the new storage version.
    sleep(context.settling_time()).await;
    wait::until_served(&context.admin, context.options.timeout, &kinds).await?;
    context.lock.lock_for_migrator(state, first_kind).await?;

    if let Some(operator) = operator {
        remove_new_finalizers(&context.migrator, &kinds, operator.new_finalizers()).await?;
    }
    if needs_storing {
        for (kind, at_source) in kinds.iter().zip(&state.source.kinds) {
            store_again(&context.admin, &context.migrator, kind, &at_source.version).await?;
        }
    }
    Ok(())
}
