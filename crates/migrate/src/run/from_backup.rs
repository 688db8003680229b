//! From a backup, into a cluster that has none of the group's objects.

use super::Run;
use crate::{
    Backup, Error, Phase,
    api::{all, escaped, found},
    dependents::Dependent,
    destination::Stage,
    object::{Key, name, namespace},
    objects::Objects,
    outside_owners::Restorable,
    owners::{owners_in, park_in},
    translate::refuse_any,
};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

impl Run<'_> {
    pub(super) async fn restore(&mut self, taken: &str) -> Result<(), Error> {
        let migration = self.migration;
        let backup = Backup::read(
            migration
                .options
                .from_backup
                .as_ref()
                .unwrap_or(&self.state.backup),
        )?;
        if backup.taken != taken {
            return Err(Error::Unfit(format!(
                "the migration began with the backup of {taken}; go on with that, or roll back"
            )));
        }
        let mut copies = Objects::default();
        if self.state.phase == Phase::Copying {
            let Restorable {
                objects: source,
                disowned,
            } = migration.restorable(&backup).await?;
            if !migration.options.accept_dropped_fields {
                refuse_any(&disowned)?;
            }
            for namespace in BTreeSet::from_iter(
                source
                    .values()
                    .map(|it| namespace(&it).to_owned())
                    .filter(|it| !it.is_empty()),
            ) {
                if migration
                    .admin
                    .get(&format!("/api/v1/namespaces/{}", escaped(&namespace)))
                    .await?
                    .is_none()
                {
                    migration
                        .admin
                        .create(
                            "/api/v1/namespaces",
                            &json!({"metadata": {"name": namespace}}),
                        )
                        .await?;
                }
            }
            self.state.defers_scale = super::has_negative_replicas(&source);
            // Once the group is served, the garbage collector would miss the owners that restored dependents still name.
            migration
                .repoint(
                    &migration.admin,
                    &migration.every_dependent().await?,
                    &migration.parking(&source),
                )
                .await?;
            copies = self.copy(&source, Stage::Served).await?;
            migration
                .confirm(
                    format!(
                        "All {} objects are restored and verified. Release the controllers?",
                        source.len()
                    ),
                    "they stay locked. Run this again to go on, or roll back",
                )
                .await?;
            migration.take_inventory(&copies).await?;
            self.commit(&source).await?;
        }

        migration.say("Giving dependents their new owners");
        self.park_former_owners(&backup).await?;
        migration
            .attach_to_copies(&self.state, copies, migration.every_dependent().await?)
            .await
    }

    /// For the dependents that were restored without their references.
    async fn park_former_owners(&self, backup: &Backup) -> Result<(), Error> {
        let migration = self.migration;
        let group = &self.migration.group;
        let owners = BTreeMap::from_iter(
            backup
                .dependents
                .iter()
                .map(|it| (Key::of(it), owners_in(it, group))),
        );
        let search = migration.search_outside(|it| {
            owners.contains_key(&Key::of(it)) && owners_in(it, group).is_empty()
        });
        let park = async |Dependent { kind, object }: Dependent| {
            let references = owners.get(&Key::of(&object)).map_or(&[][..], Vec::as_slice);
            let patch = json!({"metadata": {"annotations": park_in(name(&object), &kind.kind, references, group)}});
            found(migration.admin.patch(&kind.url_of(&object), &patch).await)
        };
        all(search.await?.dependents.into_iter().map(park))
            .await
            .map(drop)
    }
}
