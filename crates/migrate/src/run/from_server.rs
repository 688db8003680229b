//! Migrates from an aggregated server: copies its objects beside it, and then takes its place.
//!
//! If the objects turn out to be under the CRDs' etcd keys already, it hands over to [`adopt`].

use super::{adopt, cut_over, late_writes, source_watch::SourceWatch, steps::Run};
use crate::{
    api_service::Backend,
    copy::Copies,
    crd_form::{CrdForm, has_negative_replicas},
    error::{CutOverError, DeclinedError, Error},
    state::Phase,
};

pub(super) async fn migrate(run: &mut Run<'_>) -> Result<(), Error> {
    let context = run.context;
    if run.state.phase == Phase::CuttingOver && !run.state.adopts_in_place() {
        context.progress(
            "The cut-over was interrupted, so the old server answers again until it is repeated",
        );
        cut_over::revert(run).await?;
    }

    match run.state.phase {
        Phase::Copying => copy_or_adopt(run).await?,
        // Only an adoption is still in this phase.
        Phase::CuttingOver => adopt::cut_over(run).await?,
        _ => resume_after_cut_over(run).await?,
    }

    if run.state.adopts_in_place() {
        adopt::store_at_storage_version(run).await?;
    }
    // Clients that still watch the old server may have made dependents of its objects meanwhile.
    run.reattach().await
}

async fn copy_or_adopt(run: &mut Run<'_>) -> Result<(), Error> {
    let context = run.context;
    run.switch().route_to_old_server().await?;
    run.install_locked(CrdForm::Hidden).await?;

    if run.has_shared_keys().await? {
        adopt::verify_and_confirm(run).await?;
        return adopt::cut_over(run).await;
    }

    let mut source = run.watch_source().await?;
    run.state.defers_scale |= has_negative_replicas(source.objects());
    let mut copies = copy_and_confirm(run, &source).await?;
    cut_over::switch_and_commit(run, &mut source, &mut copies).await?;
    context.progress("Unlocking");
    run.unlock().await?;
    late_writes::replay(run, Some((source, copies))).await
}

/// Makes the copies while the old server still serves, and asks whether to cut over.
async fn copy_and_confirm(run: &mut Run<'_>, source: &SourceWatch) -> Result<Copies, Error> {
    let context = run.context;
    // A change to a CRD empties the API server's caches. Made now, they fill along with the copies.
    run.serve_copies().await?;

    let mut copies = run.list_copies().await?;
    run.copy(source.objects(), &mut copies).await?;

    let question = format!(
        "All {} objects are copied and verified. Cut {} over to the CRDs?",
        source.objects().len(),
        context.group
    );
    run.confirm(question, DeclinedError::CutOver).await?;

    // The answer may have taken long. Readers are about to depend on the manager, so check again
    // that it answers.
    run.lock_copies_for_migrator().await?;
    Ok(copies)
}

async fn resume_after_cut_over(run: &mut Run<'_>) -> Result<(), Error> {
    // If somebody has routed back to the old server, going on would lose the writes that it has
    // taken since, and give dependents owners that it does not have.
    if !run.state.awaits_late_writes {
        let route = run.switch().check_route(Backend::Crds).await;
        route.map_err(|error| CutOverError::Rerouted {
            cause: Box::new(error),
        })?;
    }

    // An earlier run may already have removed the staging version and the migration annotation.
    // The migrator's remaining writes need both.
    run.serve_copies().await?;

    if run.state.awaits_late_writes {
        late_writes::replay(run, None).await
    } else {
        run.unlock().await
    }
}
