//! Takes over from an aggregated server whose objects lie under the CRDs' own etcd keys.
//!
//! Nothing is copied. Both servers read and write the same objects, so those keep their identity,
//! no dependent is touched, and the source need not be quiet.

use super::{source_watch::SourceWatch, steps::Run};
use crate::{
    crd, difference,
    error::{CopyError, DeclinedError, Error, SourceError},
    object::{Key, items, resource_version, text, uid},
    objects::Objects,
    state::Phase,
    storage_keys::{self, Keys},
    storage_version,
    translate::copied_fields,
};
use serde_json::Value;
use slipway_apply::split_api_version;
use std::collections::HashSet;
use tokio::time::{Instant, sleep};

/// Verifies the objects through the CRDs, and asks whether to cut over.
pub(super) async fn verify_and_confirm(run: &mut Run<'_>) -> Result<(), Error> {
    let context = run.context;
    context.progress(
        "The old server's objects are under the CRDs' keys, so they are adopted in place",
    );

    let originals = context.admin.objects(&run.state.source.kinds).await?;
    run.check_dropped_fields(&originals)?;
    let adopted = context.admin.objects(&run.state.work_kinds()).await?;
    let afterwards = context.admin.objects(&run.state.source.kinds).await?;
    for (key, original) in originals.packed() {
        let is_in = |objects: &Objects| {
            objects.packed().get(key).is_some_and(|found| {
                found.uid == original.uid && found.resource_version == original.resource_version
            })
        };
        if is_in(&afterwards) && !is_in(&adopted) {
            let reason = format!("the CRDs show some of its objects, but not {key}");
            return Err(SourceError::SharedKeys { reason }.into());
        }
    }
    verify(run, &originals, &adopted)?;

    let question = format!(
        "The CRDs show all {} objects. Cut {} over to the CRDs?",
        originals.len(),
        context.group
    );
    run.confirm(question, DeclinedError::CutOver).await?;

    run.state.adopt_in_place();
    run.save(Phase::CuttingOver).await
}

/// Switches the APIService to the CRDs. It is safe to repeat.
pub(super) async fn cut_over(run: &mut Run<'_>) -> Result<(), Error> {
    let context = run.context;
    let switch = run.switch();
    context.progress("Cutting over");
    // An interrupted run may have switched already. The CRDs were locked, so they took no write.
    switch.route_to_old_server().await?;
    run.serve_copies().await?;
    // Nothing shows when each API server serves the source's version. Until it does, it would
    // answer 404, and the garbage collector would take owners for gone.
    sleep(context.settling_time()).await;

    // A kind that was empty may have an object by now, and under other keys.
    let keys = storage_keys::compare(&context.admin, &run.state, context.options.timeout).await?;
    if keys != Keys::Shared {
        let reason = match keys {
            Keys::Doubtful(reason) => reason,
            _ => "the CRDs no longer show its objects".to_owned(),
        };
        return Err(SourceError::SharedKeys { reason }.into());
    }

    // Readers are about to depend on the manager, so check again that it answers.
    run.lock_copies_for_migrator().await?;
    let objects = context.admin.objects(&run.state.source.kinds).await?;
    let mut empty_kinds = run.state.source.kinds.clone();
    empty_kinds.retain(|kind| objects.count_of(&kind.kind) == 0);
    let empty = SourceWatch::start(&context.admin, &empty_kinds, |_| true).await?;

    switch.route_to_crds().await?;
    context.progress("The CRDs answer");
    run.commit(&objects).await?;
    run.unlock().await?;
    if empty_kinds.is_empty() {
        return Ok(());
    }
    report_strays(run, empty).await
}

/// A kind without objects has not shown its keys. If they are not the CRD's, an object that the old
/// server creates after the switch never reaches the CRD, and is reported as a conflict.
async fn report_strays(run: &mut Run<'_>, mut empty: SourceWatch) -> Result<(), Error> {
    let context = run.context;
    let period = context.options.quiet_period;
    context.progress(&format!(
        "The CRDs take writes. Watching the old server's empty kinds for {period:?}"
    ));

    let started = Instant::now();
    let mut seen = HashSet::new();
    let mut strays = Objects::default();
    // The watch may end at the first object that is stored at a version which the old server lacks.
    while let Some(remaining) = period.checked_sub(started.elapsed())
        && let Ok(true) = empty.receive_writes(remaining).await
    {
        for object in empty.objects().values() {
            let kind = &run.translators.for_object(&object)?.target;
            let is_new = seen.insert(uid(&object).to_owned());
            if is_new
                && context
                    .admin
                    .get(&kind.object_url(&object))
                    .await?
                    .is_none()
            {
                strays.insert(&object);
            }
        }
    }

    // One that both servers showed and that has been deleted since is no stray.
    let strays = strays.filtered(|key, _| empty.objects().packed().contains_key(key));
    let reason = "the old server keeps its kind under other keys than the CRD";
    let reasons = strays.packed().keys().map(|key| (key, reason));
    run.report_conflicts(reasons, &strays).await
}

/// The old server may have stored the objects at any of the CRDs' versions, and nothing says which.
/// Writing them again makes `storedVersions` true, so that an older version can be removed one day.
pub(super) async fn store_at_storage_version(run: &Run<'_>) -> Result<(), Error> {
    let context = run.context;
    for kind in &run.state.work_kinds() {
        let crd = run.destination.crd_for(kind).unwrap_or(&Value::Null);
        if items(&crd["spec"]["versions"]).len() > 1 {
            let version = crd::storage_version(crd);
            context.progress(&format!("Storing the {} as {version}", kind.plural));
            storage_version::store_again(&context.admin, &context.migrator, kind, version).await?;
        }
    }
    Ok(())
}

/// Checks that the CRDs show all that the old server does. It may add fields when it reads an
/// object, which are then not stored.
fn verify(run: &Run<'_>, originals: &Objects, adopted: &Objects) -> Result<(), Error> {
    let mut differences = Vec::new();
    for original in originals.values() {
        let key = Key::of(&original);
        // One that was written between the lists has been stored with those fields, or is gone.
        let Some(shown) = adopted
            .get(&key)
            .filter(|shown| resource_version(shown) == resource_version(&original))
        else {
            continue;
        };
        let translator = run.translators.for_object(&original)?;
        let (_, version) = split_api_version(text(&original["apiVersion"]));
        let expected = translator.convert(&translator.copy(&original)?, version)?;
        let actual = translator.convert(&copied_fields(&shown), version)?;
        let paths = difference::lost(&expected, &actual);
        if !paths.is_empty() {
            differences.push(format!("{key} at {}", paths.join(", ")));
        }
    }
    if differences.is_empty() {
        return Ok(());
    }
    Err(CopyError::NotStored { differences }.into())
}
