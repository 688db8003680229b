//! A migration from its first step, or from wherever it stands, to its end.

mod follower;
mod from_backup;
mod from_server;
mod in_place;
mod mirror;

pub(crate) use from_server::{copies_to_source, in_group};

use crate::{
    Backup, Destination, Error, Migration, Phase, Plan, Status,
    api::all,
    destination::Stage,
    error::listed,
    object::{crd_url, name},
    objects::Objects,
    source::Origin,
    state::{NAMESPACE, State},
    translate::Translators,
};
use slipway_apply::is_crd;

/// One run's view of the work.
struct Run<'a> {
    migration: &'a Migration,
    destination: &'a Destination,
    translators: Translators<'a>,
    state: State,
}

impl Migration {
    /// Migrates, or goes on with a migration that was interrupted. With nothing to migrate it changes nothing.
    pub async fn run(&self, destination: &Destination) -> Result<Status, Error> {
        if destination.group() != self.group {
            return Err(Error::Unfit(format!(
                "the CRDs are of the group {}, not {}",
                destination.group(),
                self.group
            )));
        }
        self.alone(async {
            let state = match self.load().await? {
                Some(state) if state.phase == Phase::Done => {
                    return self.confirm_done(&state).await;
                }
                Some(state) => self.resume(state, destination).await?,
                None => match self.begin(destination).await? {
                    Some(state) => state,
                    None => return Ok(self.status_of(None)),
                },
            };
            let translators = Translators::new(&state.source, destination, &state.work_version);
            let mut run = Run {
                migration: self,
                destination,
                translators,
                state,
            };
            run.go_on().await?;
            Ok(self.status_of(Some(&run.state)))
        })
        .await
    }

    /// Nothing in the cluster changes until the backup is on disk.
    async fn begin(&self, destination: &Destination) -> Result<Option<State>, Error> {
        self.check_version().await?;
        let Some(source) = self.find_source(destination).await? else {
            return Ok(None);
        };
        self.say(format!("Reading {source}"));
        let survey = self.survey(&source, destination).await?;
        let plan = &survey.plan;
        plan.to_string()
            .lines()
            .skip(1)
            .filter(|line| !line.is_empty())
            .for_each(|line| self.say(line));
        if !plan.missing_permissions.is_empty() {
            return Err(Error::Unfit(format!(
                "these permissions are missing: {}",
                listed(&plan.missing_permissions)
            )));
        } else if !plan.blockers.is_empty() {
            return Err(Error::Unfit(listed(&plan.blockers)));
        } else if !plan.dropped_fields.is_empty() && !self.options.accept_dropped_fields {
            return Err(Error::WouldDrop(listed(&plan.dropped_fields)));
        }
        let backup = match &self.options.from_backup {
            Some(path) => std::path::absolute(path).map_err(|source| Error::Backup {
                path: path.clone(),
                source,
            })?,
            None => self.back_up(
                &source,
                &survey.objects,
                survey.dependents.iter().map(|it| &it.object),
            )?,
        };
        let work_version = destination.work_version(&source)?;
        let crds = crd_names(destination);
        let mut state = State::new(source, work_version, crds, destination.operator.is_some());
        state.backup = backup;
        state.defers_scale = has_negative_replicas(&survey.objects);
        self.save(&mut state, Phase::Copying).await?;
        Ok(Some(state))
    }

    /// The record outlasts an uninstall, and must not pass for work that is asked for now.
    async fn confirm_done(&self, state: &State) -> Result<Status, Error> {
        let is_other_backup = match &self.options.from_backup {
            Some(path) => {
                let wanted = Backup::read(path)?.taken;
                !matches!(&state.source.origin, Origin::Backup { taken } if *taken == wanted)
            }
            None => false,
        };
        let crds = all(state
            .crds
            .iter()
            .map(async |name| self.admin.get(&crd_url(name)).await))
        .await?;
        if is_other_backup || crds.iter().all(Option::is_none) {
            return Err(Error::Unfit(format!(
                "a finished migration from {} is on record. To give up its rollback and start another, delete the \
                 ConfigMap {NAMESPACE}/{}",
                state.source,
                self.name()
            )));
        }
        Ok(self.status_of(Some(state)))
    }

    async fn resume(&self, mut state: State, destination: &Destination) -> Result<State, Error> {
        if state.phase == Phase::RollingBack {
            return Err(Error::Unfit(
                "a rollback is unfinished; run `migrate rollback` again first".to_owned(),
            ));
        } else if destination.operator.is_some() != state.has_operator
            || destination.work_version(&state.source)? != state.work_version
        {
            return Err(Error::Unfit(
                "the migration began with other CRDs; go on with those, or roll it back".to_owned(),
            ));
        }
        if self
            .options
            .scale_down
            .iter()
            .any(|it| state.scaled_down.iter().all(|(known, _)| known != it))
        {
            let mut plan = Plan::default();
            self.look_for_old_controllers(
                &state.source,
                destination,
                &Objects::default(),
                &mut plan,
            )
            .await;
            if !plan.blockers.is_empty() {
                return Err(Error::Unfit(listed(&plan.blockers)));
            }
        }
        let added = Vec::from_iter(
            crd_names(destination)
                .into_iter()
                .filter(|name| !state.crds.contains(name)),
        );
        state.crds.extend(added);
        self.say(format!(
            "Resuming at {:?}, with the backup {}",
            state.phase,
            state.backup.display()
        ));
        Ok(state)
    }
}

fn has_negative_replicas(objects: &Objects) -> bool {
    objects.values().any(|it| {
        [&it["spec"], &it["status"]]
            .iter()
            .any(|it| it["replicas"].as_i64().is_some_and(|count| count < 0))
    })
}

fn crd_names(destination: &Destination) -> Vec<String> {
    destination
        .crds
        .iter()
        .map(|crd| name(crd).to_owned())
        .collect()
}

impl Run<'_> {
    async fn go_on(&mut self) -> Result<(), Error> {
        let migration = self.migration;
        migration.scale_down(&mut self.state).await?;
        migration.admit_migrator(&self.state).await?;
        match self.state.source.origin.clone() {
            Origin::Aggregated { api_service } => self.move_from_server(&api_service).await?,
            Origin::Crds { .. } => self.upgrade_in_place().await?,
            Origin::Backup { taken } => self.restore(&taken).await?,
        }

        // A controller's first writes would only meet the lock.
        migration.say("Releasing the controllers");
        migration.unlock().await?;
        for kind in self.state.source.kinds.iter().take(1) {
            migration
                .await_unlocked(&kind.at(self.state.lasting_version()))
                .await?;
        }
        self.install(Stage::Released, is_crd).await?;
        migration.dismiss_migrator().await?;
        migration.save(&mut self.state, Phase::Done).await
    }

    async fn install(
        &self,
        stage: Stage,
        wanted: impl Fn(&serde_json::Value) -> bool,
    ) -> Result<(), Error> {
        self.migration
            .install(self.destination, &self.state, stage, wanted)
            .await
    }

    /// Installs with the copies locked, and returns them once they are verified.
    async fn copy(&self, source: &Objects, stage: Stage) -> Result<Objects, Error> {
        let migration = self.migration;
        let state = &self.state;
        migration.say("Installing, with the copies locked and the controllers held");
        migration.lock(state).await?;
        self.install(stage, |_| true).await?;
        let kinds = state.work_kinds();
        let mut copies = Objects::default();
        for kind in kinds.iter().take(1) {
            migration.lock_for_migrator(state, kind).await?;
        }
        for kind in &kinds {
            migration
                .migrator
                .list(kind, |copy| {
                    copies.insert(&mirror::without_field_owners(copy))
                })
                .await?;
        }
        migration.say(format!("Copying {} objects", source.len()));
        self.mirror(source, &mut copies).await?;
        migration.say("Verifying the copies");
        self.verify(source, &copies, &state.work_version).await?;
        Ok(copies)
    }

    /// Objects may have gained fields since the plan was made.
    fn check_drops(&self, objects: &Objects) -> Result<(), Error> {
        if self.migration.options.accept_dropped_fields {
            Ok(())
        } else {
            self.translators.refuse_drops(objects)
        }
    }

    /// The point from which the CRDs have the truth.
    async fn commit(&mut self, objects: &Objects) -> Result<(), Error> {
        self.state.counts = self
            .state
            .source
            .kinds
            .iter()
            .map(|it| (it.kind.clone(), objects.count_of(&it.kind)))
            .collect();
        self.migration.save(&mut self.state, Phase::Finishing).await
    }
}
