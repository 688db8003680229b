//! Upgrades older CRDs in place: adds the new version, and stores every object in it.

use super::steps::Run;
use crate::{
    api_service::{pin_version, unpin_version},
    backup::Backup,
    crd,
    crd_form::{CrdForm, has_negative_replicas},
    difference,
    error::{CopyError, DeclinedError, Error, NotReadyError},
    object::{Key, name, uid},
    objects::Objects,
    stand_aside,
    state::Phase,
    translate::copied_fields,
    wait,
};
use serde_json::Value;
use slipway_apply::{Resource, is_crd};
use std::path::Path;

pub(super) async fn upgrade(run: &mut Run<'_>) -> Result<(), Error> {
    let context = run.context;
    let kinds = run.state.source.kinds.clone();
    let Some(first_kind) = kinds.first() else {
        return Ok(());
    };
    record_choice(run).await?;
    if run.state.phase == Phase::Finishing {
        return Ok(());
    }

    if run.state.phase == Phase::Copying {
        install_and_confirm(run, &kinds).await?;
        if let Err(error) = lock_and_back_up(run, first_kind).await {
            context.lock.unlock().await?;
            return Err(error);
        }
        run.save(Phase::CuttingOver).await?;
    }
    context
        .lock
        .lock_for_migrator(&run.state, first_kind)
        .await?;

    // In a resumed run some objects have been rewritten already, so the backup is the better record
    // of what they were. It may be on another machine, though.
    let before = match read_backup(&run.state.backup) {
        Ok(objects) => objects,
        Err(_) => context.admin.objects(&kinds).await?,
    };

    context.progress("Adding the new version");
    pin_version(&context.admin, &context.group, &run.state.source.version).await?;
    set_up_conversion(run, &kinds).await?;
    serve_new_version(run, &kinds).await?;

    let work_version = &run.state.work_version;
    context.progress(&format!(
        "Storing {} objects as {work_version}",
        before.len()
    ));
    let rewriter = context.storage_rewriter(&run.translators);
    rewriter.rewrite(&kinds, work_version).await?;
    unpin_version(&context.admin, &context.group, &run.state.source.version).await?;

    context.progress("Verifying");
    let after = context.admin.objects(&kinds).await?;
    verify(run, &before, &after)?;
    run.commit(&before).await
}

/// Records on the CRDs whether the operator stands aside. That must come before the install, since
/// admission goes by it from its first call.
async fn record_choice(run: &Run<'_>) -> Result<(), Error> {
    let Some((operator, installation)) = &run.destination.operator else {
        return Ok(());
    };
    let admin = &run.context.admin;
    let options = &run.context.options;
    let source = &run.state.source;

    let choice = stand_aside::chosen(admin, options, run.destination, source).await?;
    let stands_aside = choice.unwrap_or(run.state.stands_aside);
    if stands_aside {
        run.context
            .progress("Standing aside: the old controllers and their webhooks must keep running");
    }
    operator
        .record_takeover(
            admin.client(),
            installation,
            stands_aside,
            source.older_crds(),
        )
        .await?;
    Ok(())
}

/// Installs everything but the CRDs that are to be upgraded, and asks whether to go on.
async fn install_and_confirm(run: &Run<'_>, kinds: &[Resource]) -> Result<(), Error> {
    run.context
        .progress("Installing beside the older CRDs, with the controllers paused");
    run.install(CrdForm::Hidden, |manifest| {
        !kinds.iter().any(|kind| is_crd_of(manifest, kind))
    })
    .await?;

    let question = format!(
        "Upgrade {} CRDs of {} in place? Writes are refused meanwhile.",
        kinds.len(),
        run.context.group
    );
    run.confirm(question, DeclinedError::Upgrade).await
}

/// Stops all writes, and backs the objects up again if they have changed since the first backup.
///
/// An old server keeps its objects after a migration. Here the backup is the only other copy.
async fn lock_and_back_up(run: &mut Run<'_>, kind: &Resource) -> Result<(), Error> {
    let context = run.context;
    context.lock.lock_for_migrator(&run.state, kind).await?;

    let objects = context.admin.objects(&run.state.source.kinds).await?;
    run.check_dropped_fields(&objects)?;
    run.state.defers_scale |= has_negative_replicas(&objects);

    let is_backed_up = read_backup(&run.state.backup).is_ok_and(|earlier| earlier == objects);
    if !is_backed_up {
        let dependents = context.dependents.find_all().await?;
        run.state.backup = context
            .backups
            .write(&run.state.source, &objects, &dependents)?;
    }
    Ok(())
}

/// Gives the CRDs their conversion webhook, and waits until the manager has put its CA there.
///
/// No read needs the webhook while every object is stored in the older version, so this must be
/// done before the new version is served.
async fn set_up_conversion(run: &Run<'_>, kinds: &[Resource]) -> Result<(), Error> {
    if !can_convert(run, kinds).await? {
        run.install(CrdForm::Hidden, is_crd).await?;
    }
    let timeout = run.context.options.timeout;
    wait::until(timeout, "the manager to take on conversion", async || {
        if can_convert(run, kinds).await? {
            Ok(())
        } else {
            Err(NotReadyError::NoConversionCa.into())
        }
    })
    .await
}

async fn can_convert(run: &Run<'_>, kinds: &[Resource]) -> Result<bool, Error> {
    let names: Vec<String> = kinds.iter().map(Resource::crd_name).collect();
    let crds = crd::get_all(&run.context.admin, &names).await?;
    Ok(crds
        .iter()
        .all(|crd| crd.as_ref().is_some_and(has_conversion_ca)))
}

fn has_conversion_ca(crd: &Value) -> bool {
    crd["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].is_string()
}

/// Turns the new version on, one CRD at a time.
///
/// Aggregated discovery lists the version at once, but the API server serves it only when it is not
/// busy building any CRD's caches. Having those built before and after each change keeps that gap
/// short.
async fn serve_new_version(run: &Run<'_>, kinds: &[Resource]) -> Result<(), Error> {
    let admin = &run.context.admin;
    let timeout = run.context.options.timeout;

    wait::until_served(admin, timeout, kinds).await?;
    for kind in kinds {
        run.install(CrdForm::Served, |manifest| is_crd_of(manifest, kind))
            .await?;
        wait::until_served(admin, timeout, &[kind.at_version(&run.state.work_version)]).await?;
    }
    run.install(CrdForm::Served, is_crd).await
}

/// Checks that every object still exists, and has all that its copy would have.
fn verify(run: &Run<'_>, before: &Objects, after: &Objects) -> Result<(), Error> {
    let mut differences = Vec::new();
    for object in before.values() {
        let key = Key::of(&object);
        let translator = run.translators.for_object(&object)?;
        let expected = translator.convert(&translator.copy(&object)?, &run.state.source.version)?;

        match after.get(&key) {
            Some(stored) if uid(&stored) == uid(&object) => {
                let paths = difference::lost(&expected, &copied_fields(&stored));
                if !paths.is_empty() {
                    differences.push(format!("{key} at {}", paths.join(", ")));
                }
            }
            _ => differences.push(format!("{key} is missing")),
        }
    }
    if differences.is_empty() {
        Ok(())
    } else {
        Err(CopyError::Mismatch { differences }.into())
    }
}

fn read_backup(path: &Path) -> Result<Objects, Error> {
    Backup::read(path)?.objects()
}

fn is_crd_of(manifest: &Value, kind: &Resource) -> bool {
    is_crd(manifest) && name(manifest) == kind.crd_name()
}
