//! Takes over from an aggregated server whose objects lie under the CRDs' own etcd keys.
//!
//! Nothing is copied. Both servers read and write the same objects, so those keep their identity,
//! no dependent is touched, and the source need not be quiet.

use super::steps::Run;
use crate::{
    crd,
    crd_form::CrdForm,
    difference,
    error::{CopyError, DeclinedError, Error, SourceError},
    object::{Key, items, resource_version, text},
    objects::Objects,
    state::Phase,
    storage_keys::{self, Keys},
    storage_version,
    translate::copied_fields,
    wait,
};
use serde_json::Value;
use slipway_apply::{is_crd, split_api_version};
use tokio::time::sleep;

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
            objects
                .packed()
                .get(key)
                .is_some_and(|found| found.uid == original.uid)
        };
        if is_in(&afterwards) && !is_in(&adopted) {
            let reason = format!("it keeps some there, but not {key}");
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
    run.install(CrdForm::Served, is_crd).await?;
    let kinds = run.state.work_kinds();
    wait::until_served(&context.admin, context.options.timeout, &kinds).await?;
    // Nothing shows when each API server serves the source's version. Until it does, it would
    // answer 404, and the garbage collector would take owners for gone.
    sleep(context.settling_time()).await;

    // A kind that was empty may have an object by now, and under other keys.
    let keys = storage_keys::compare(&context.admin, &run.state, context.options.timeout).await?;
    if keys != Keys::Shared {
        let reason = match keys {
            Keys::Doubtful(reason) => reason,
            _ => "it did when the run began, and no longer seems to".to_owned(),
        };
        return Err(SourceError::SharedKeys { reason }.into());
    }

    // Readers are about to depend on the manager, so check again that it answers.
    run.lock_copies_for_migrator().await?;
    let objects = context.admin.objects(&run.state.source.kinds).await?;
    switch.route_to_crds().await?;
    context.progress("The CRDs answer");
    run.commit(&objects).await?;
    run.unlock().await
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
