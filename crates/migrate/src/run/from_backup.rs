//! From a backup, into a cluster that has none of the group's objects.

use super::Run;
use crate::{
    Backup, Error, Phase,
    api::escaped,
    destination::Stage,
    object::{Key, name, namespace},
    objects::Objects,
    owners::{owners_in, park_in},
};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

impl Run<'_> {
    pub(super) async fn restore(&mut self, taken: &str) -> Result<(), Error> {
        let migration = self.migration;
        let backup = Backup::read(migration.options.from_backup.as_ref().unwrap_or(&self.state.backup))?;
        if backup.taken != taken {
            return Err(Error::Unfit(format!(
                "the migration began with the backup of {taken}; go on with that, or roll back"
            )));
        }
        let mut copies = Objects::default();
        if self.state.phase == Phase::Copying {
            let source = backup.objects()?;
            for namespace in
                BTreeSet::from_iter(source.values().map(|it| namespace(&it).to_owned()).filter(|it| !it.is_empty()))
            {
                if migration.admin.get(&format!("/api/v1/namespaces/{}", escaped(&namespace))).await?.is_none() {
                    migration.admin.create("/api/v1/namespaces", &json!({"metadata": {"name": namespace}})).await?;
                }
            }
            self.state.defers_scale = super::has_negative_replicas(&source);
            copies = self.copy(&source, Stage::Served).await?;
            migration
                .confirm(
                    format!("All {} objects are restored and verified. Release the controllers?", source.len()),
                    "they stay locked. Run this again to go on, or roll back",
                )
                .await?;
            migration.take_inventory(&copies).await?;
            self.commit(&source).await?;
        }

        // Whoever restored the dependents had no owners to give them.
        migration.say("Giving dependents their new owners");
        let owners =
            BTreeMap::from_iter(backup.dependents.iter().map(|it| (Key::of(it), owners_in(it, &migration.group))));
        let mut dependents = migration.search_outside(|object| owners.contains_key(&Key::of(object))).await?.dependents;
        for dependent in &mut dependents {
            let references = owners.get(&Key::of(&dependent.object)).map_or(&[][..], Vec::as_slice);
            dependent.object["metadata"]["annotations"] =
                park_in(name(&dependent.object), &dependent.kind.kind, references, &migration.group);
        }
        migration.attach_to_copies(&self.state, copies, dependents).await
    }
}
