//! From older CRDs: give them the new version, and store every object again in it.

use super::{Run, mirror::carried};
use crate::{
    Backup, Error, Migration, Phase,
    api::{all, found},
    destination::Stage,
    difference::lost,
    error::listed,
    managed_fields,
    object::{Key, Resource, crd_url, name, uid, without},
    objects::Objects,
    translate::Translators,
};
use serde_json::{Value, json};
use slipway_apply::is_crd;

impl Run<'_> {
    pub(super) async fn upgrade_in_place(&mut self) -> Result<(), Error> {
        let migration = self.migration;
        let kinds = self.state.source.kinds.clone();
        let Some(first) = kinds
            .first()
            .filter(|_| self.state.phase != Phase::Finishing)
        else {
            return Ok(());
        };
        if self.state.phase == Phase::Copying {
            migration.say("Installing beside the older CRDs, with the controllers held");
            self.install(Stage::Hidden, |it| {
                !is_crd(it) || kinds.iter().all(|kind| kind.crd_name() != name(it))
            })
            .await?;
            let question = format!(
                "Upgrade {} CRDs of {} in place? Writes are refused meanwhile.",
                kinds.len(),
                migration.group
            );
            migration
                .confirm(
                    question,
                    "the CRDs are as they were. Run this again to go on, or roll back",
                )
                .await?;
            if let Err(error) = self.freeze(first).await {
                migration.unlock().await?;
                return Err(error);
            }
            migration.save(&mut self.state, Phase::CuttingOver).await?;
        }
        migration.lock_for_migrator(&self.state, first).await?;
        // On a resume, some objects have been rewritten already.
        let before = match Backup::read(&self.state.backup).and_then(|backup| backup.objects()) {
            Ok(objects) => objects,
            Err(_) => migration.admin.objects(&kinds).await?,
        };

        // Until an object is stored in the new version, no read needs the webhook. By then it must be trusted.
        migration.say("Adding the new version");
        migration
            .pin_version(&self.state.source.version, true)
            .await?;
        if !self.can_convert().await? {
            self.install(Stage::Hidden, is_crd).await?;
        }
        let converts = async || {
            self.can_convert()
                .await?
                .then_some(())
                .ok_or(Error::Unfit("a CRD has no caBundle".to_owned()))
        };
        migration
            .until("the manager to take on conversion", converts)
            .await?;
        self.serve_new_version(&kinds).await?;
        self.install(Stage::Served, is_crd).await?;

        migration.say(format!(
            "Storing {} objects as {}",
            before.len(),
            self.state.work_version
        ));
        migration
            .store_again(&self.translators, &kinds, &self.state.work_version)
            .await?;
        migration
            .pin_version(&self.state.source.version, false)
            .await?;
        migration.say("Verifying");
        self.verify_in_place(&before, &migration.admin.objects(&kinds).await?)?;
        self.commit(&before).await
    }

    /// Stops all writes, and backs up what there is then. Unlike an old server, an old CRD does not outlive the run.
    async fn freeze(&mut self, kind: &Resource) -> Result<(), Error> {
        let migration = self.migration;
        migration.lock_for_migrator(&self.state, kind).await?;
        let objects = migration.admin.objects(&self.state.source.kinds).await?;
        self.check_drops(&objects)?;
        self.state.defers_scale |= super::has_negative_replicas(&objects);
        let earlier = Backup::read(&self.state.backup).and_then(|backup| backup.objects());
        if !earlier.is_ok_and(|earlier| earlier.packed() == objects.packed()) {
            let dependents = migration.every_dependent().await?;
            self.state.backup = migration.back_up(
                &self.state.source,
                &objects,
                dependents.iter().map(|it| &it.object),
            )?;
        }
        Ok(())
    }

    /// Aggregated discovery ignores the pin, and lists the version at once. The API server serves it only when it is not
    /// busy building any CRD's caches, so this has those built before and after each change.
    async fn serve_new_version(&self, kinds: &[Resource]) -> Result<(), Error> {
        self.migration.await_served(kinds).await?;
        for kind in kinds {
            self.install(Stage::Served, |it| {
                is_crd(it) && name(it) == kind.crd_name()
            })
            .await?;
            self.migration
                .await_served(&[kind.at(&self.state.work_version)])
                .await?;
        }
        Ok(())
    }

    async fn can_convert(&self) -> Result<bool, Error> {
        let crds = all(self
            .state
            .source
            .kinds
            .iter()
            .map(async |kind| self.migration.admin.get(&crd_url(&kind.crd_name())).await))
        .await?;
        let has_bundle = |crd: &Value| {
            crd["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].is_string()
        };
        Ok(crds.iter().all(|crd| crd.as_ref().is_some_and(has_bundle)))
    }

    fn verify_in_place(&self, before: &Objects, after: &Objects) -> Result<(), Error> {
        let mut faults = Vec::new();
        for object in before.values() {
            let key = &Key::of(&object);
            let object = &object;
            let translator = self.translators.of(object)?;
            let expected =
                translator.convert(&translator.copy(object)?, &self.state.source.version)?;
            match after
                .get(key)
                .filter(|it| uid(it) == uid(object))
                .map(|it| lost(&expected, &carried(&it)))
            {
                None => faults.push(format!("{key} is missing")),
                Some(paths) => faults
                    .extend((!paths.is_empty()).then(|| format!("{key} at {}", paths.join(", ")))),
            }
        }
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Error::Mismatch(listed(faults)))
        }
    }
}

impl Migration {
    /// Writes each object at `version`, which must be the storage version, and then strikes all others from the record.
    pub(crate) async fn store_again(
        &self,
        translators: &Translators<'_>,
        kinds: &[Resource],
        version: &str,
    ) -> Result<(), Error> {
        for kind in kinds {
            let target = kind.at(version);
            let list = async || self.migrator.objects(std::slice::from_ref(&target)).await;
            let objects = self
                .until(&format!("{} to be served", target.api_version()), list)
                .await?;
            all(objects
                .values()
                .map(async |object| self.store_one(translators, &target, &object).await))
            .await?;
            let record = json!({"status": {"storedVersions": [version]}});
            self.admin
                .patch(&(crd_url(&kind.crd_name()) + "/status"), &record)
                .await?;
        }
        Ok(())
    }

    async fn store_one(
        &self,
        translators: &Translators<'_>,
        kind: &Resource,
        object: &Value,
    ) -> Result<(), Error> {
        let translator = translators.of(object)?;
        // A value of the wrong type survives the API server's pruning, and would fail its checks.
        let mut stored = translator.copy(object)?;
        if kind.version != translator.target.version {
            stored = translator.convert(&stored, &kind.version)?;
        }
        let owners = managed_fields::converted(object, &stored, |fragment| {
            translator.convert(fragment, &kind.version)
        })?;
        let annotations = stored["metadata"]["annotations"].take();
        stored["metadata"] = without(&object["metadata"], &["managedFields"]);
        stored["metadata"]["annotations"] = annotations;
        if !owners.is_empty() {
            stored["metadata"]["managedFields"] = owners.into();
        }
        let written = found(self.migrator.replace(&kind.url_of(object), &stored).await);
        written
            .map(drop)
            .map_err(|error| Error::Unfit(format!("cannot store {}: {error}", Key::of(object))))
    }
}
