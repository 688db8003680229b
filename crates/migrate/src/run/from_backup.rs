//! Restores a backup into a cluster that has none of the group's objects.

use super::steps::Run;
use crate::{
    api::{Api, concurrently, ignore_not_found},
    backup::Backup,
    context::Context,
    crd_form::{CrdForm, has_negative_replicas},
    dependents::Dependent,
    error::{DeclinedError, Error, PreconditionError},
    object::{Key, name, namespace_url},
    objects::Objects,
    outside_owners,
    owners::{owners_in_group, parking_patch},
    risk::Risk,
    state::Phase,
    translate::ensure_nothing_dropped,
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// `taken` is the time of the backup that the migration began with.
pub(super) async fn restore(run: &mut Run<'_>, taken: &str) -> Result<(), Error> {
    let context = run.context;
    let path = context.options.from_backup.as_ref();
    let backup = Backup::read(path.unwrap_or(&run.state.backup))?;
    if backup.taken != taken {
        let taken = taken.to_owned();
        return Err(PreconditionError::OtherBackup { taken }.into());
    }

    if run.state.phase == Phase::Copying {
        copy_and_commit(run, &backup).await?;
    } else if run.state.uses_staging_version() {
        // An earlier run may already have removed the staging version, through which the copies
        // are listed and given their owners.
        run.serve_copies().await?;
    }

    context.progress("Giving dependents their new owners");
    park_former_owners(context, &backup).await?;
    run.reattach().await
}

/// Creates and verifies the copies, and commits if the admin agrees.
async fn copy_and_commit(run: &mut Run<'_>, backup: &Backup) -> Result<(), Error> {
    let context = run.context;
    let restorable = outside_owners::resolve(&context.admin, &context.group, backup).await?;
    if !context.options.accepts(Risk::DroppedFields) {
        ensure_nothing_dropped(&restorable.missing_owners)?;
    }
    let source: Objects = restorable.objects.values().filter(run.filter()).collect();
    create_namespaces(&context.admin, &source).await?;
    run.state.defers_scale = has_negative_replicas(&source);

    // Dependents that were restored by hand may name the old UIDs. Once the group is served, the
    // garbage collector would find those owners missing, and delete them.
    context.dependents.park_all(&restorable.objects).await?;
    run.install_locked(CrdForm::Served).await?;
    let mut copies = run.list_copies().await?;
    run.copy(&source, &mut copies).await?;

    let question = format!(
        "All {} objects are restored and verified. Start the controllers?",
        source.len()
    );
    run.confirm(question, DeclinedError::Release).await?;

    context.inventory.replace(&mut copies).await?;
    run.commit(&source).await
}

async fn create_namespaces(api: &Api, objects: &Objects) -> Result<(), Error> {
    for name in objects.namespaces() {
        if api.get(&namespace_url(name)).await?.is_none() {
            let namespace = json!({"metadata": {"name": name}});
            api.create("/api/v1/namespaces", &namespace).await?;
        }
    }
    Ok(())
}

/// Gives dependents that were restored without owner references the ones that the backup records.
/// They are parked, so that the next step points them at the copies like any others.
async fn park_former_owners(context: &Context, backup: &Backup) -> Result<(), Error> {
    let group = &context.group;
    let former_owners: BTreeMap<Key, Vec<Value>> = backup
        .dependents
        .iter()
        .map(|dependent| (Key::of(dependent), owners_in_group(dependent, group)))
        .collect();

    let lacks_its_owners = |object: &Value| {
        former_owners.contains_key(&Key::of(object)) && owners_in_group(object, group).is_empty()
    };
    let search = context.dependents.search_by(lacks_its_owners).await?;

    let patches = search.dependents.iter().map(async |dependent| {
        let Dependent { kind, object } = dependent;
        let references = former_owners
            .get(&Key::of(object))
            .cloned()
            .unwrap_or_default();
        let annotations = parking_patch(name(object), &kind.kind, &references, group);
        let patch = json!({"metadata": {"annotations": annotations}});
        ignore_not_found(context.admin.patch(&kind.object_url(object), &patch).await)
    });
    concurrently(patches).await?;
    Ok(())
}
