//! From an aggregated server: copy beside it, and then take its place.

use super::{Run, follower::Follower};
use crate::{
    Error, Migration, Phase, Plan,
    api::{all, found},
    dependents::Dependent,
    destination::{Stage, is_crd},
    error::listed,
    object::{Objects, Resource, original_uid, uid},
    owners::{Fate, Fates},
    state::State,
};
use serde_json::{Value, json};
use std::{collections::HashSet, time::Duration};
use tokio::time::Instant;

const CUT_OVER_ATTEMPTS: usize = 3;

impl Run<'_> {
    pub(super) async fn move_from_server(&mut self, api_service: &Value) -> Result<(), Error> {
        let migration = self.migration;
        if self.state.phase == Phase::CuttingOver {
            migration.say("The cut-over was interrupted, so the old server answers again until it is repeated");
            self.retreat(api_service).await?;
        }
        if self.state.phase == Phase::Copying {
            let count = self.copy(api_service).await?;
            let question =
                format!("All {count} objects are copied and verified. Cut {} over to the CRDs?", migration.group);
            migration.confirm(question, "the old server still serves. Run this again to go on, or roll back").await?;
            let mut attempts = 1..CUT_OVER_ATTEMPTS;
            while let Err(error) = self.cut_over(api_service).await {
                migration.say(format!("Going back to the old server, because {error}"));
                self.retreat(api_service).await?;
                if !matches!(error, Error::LostWatch(_)) || attempts.next().is_none() {
                    return Err(error);
                }
            }
        }
        migration.say("Giving dependents their new owners");
        // If an earlier run got as far as removing the staging version, this brings it back.
        self.install(Stage::Served, is_crd).await?;
        migration.attach_to_copies(&self.state).await
    }

    /// Returns how many objects there are.
    async fn copy(&self, api_service: &Value) -> Result<usize, Error> {
        let (migration, state) = (self.migration, &self.state);
        migration.say("Installing, with the copies locked and the controllers held");
        migration.route_to_old_server(api_service).await?;
        migration.lock(state).await?;
        self.install(Stage::Hidden, |_| true).await?;
        for kind in state.work_kinds().iter().take(1) {
            migration.lock_for_migrator(state, kind).await?;
        }

        let source = migration.admin.objects(&state.source.kinds).await?;
        migration.say(format!("Copying {} objects", source.len()));
        self.mirror(&source).await?;
        migration.say("Verifying the copies");
        Ok(self.verify(&source, &state.work_version).await?.len())
    }

    /// Nobody else can write to the copies throughout, so until the commit there is a way back that loses nothing.
    async fn cut_over(&mut self, api_service: &Value) -> Result<(), Error> {
        let (migration, quiet_period) = (self.migration, self.migration.options.quiet_period);
        migration.save(&mut self.state, Phase::CuttingOver).await?;
        self.install(Stage::Served, is_crd).await?;
        let dependents = migration.every_dependent().await?;
        let mut source = Follower::start(&migration.admin, &self.state.source.kinds).await?;
        migration.say(format!("Waiting for {quiet_period:?} without a write to the source"));
        self.follow_until_quiet(&mut source).await?;

        migration.say(format!("Cutting over, with {} dependents outside the group", dependents.len()));
        let parking = migration.fates(source.objects.values().map(|object| (uid(object), Fate::Park)));
        migration.repoint(&migration.admin, &dependents, &parking).await?;
        if source.saw_writes(Duration::ZERO).await? {
            self.follow_until_quiet(&mut source).await?;
        }
        migration.route_to_crds(api_service).await?;
        migration.until("the CRDs to answer", async || migration.check_route(api_service, true).await).await?;

        migration.say(format!("The CRDs answer. Waiting {quiet_period:?} for writes that were already on their way"));
        self.follow_until_quiet(&mut source).await?;
        migration.say("Verifying again, as clients now see it");
        self.verify(&source.objects, &self.state.source.version).await?;
        // A write that came in meanwhile means that one API server still routes to the old one.
        if source.saw_writes(Duration::ZERO).await? {
            return Err(Error::NotQuiet(source.describe_writes()));
        }
        migration.take_inventory(&migration.admin.objects(&self.state.work_kinds()).await?).await?;
        self.commit(&source.objects).await
    }

    async fn follow_until_quiet(&self, source: &mut Follower) -> Result<(), Error> {
        let (options, started) = (&self.migration.options, Instant::now());
        self.mirror(&source.objects).await?;
        while source.saw_writes(options.quiet_period).await? {
            if started.elapsed() > options.timeout {
                let mut plan = Plan::default();
                self.migration
                    .look_for_old_controllers(&self.state.source, self.destination, &Objects::new(), &mut plan)
                    .await;
                let suspects = Some(listed(plan.old_controllers)).filter(|it| !it.is_empty());
                let suspects = suspects.map(|it| format!(". Signs of old controllers: {it}")).unwrap_or_default();
                return Err(Error::NotQuiet(source.describe_writes() + &suspects));
            }
            self.mirror(&source.objects).await?;
        }
        Ok(())
    }

    async fn retreat(&mut self, api_service: &Value) -> Result<(), Error> {
        let migration = self.migration;
        let copies = migration.admin.objects(&self.state.work_kinds()).await?;
        migration.route_to_old_server(api_service).await?;
        let source = migration.await_old_server(&self.state, api_service, &copies).await?;
        let fates = copies_to_source(migration, &self.state, &copies, &source);
        migration.repoint(&migration.admin, &migration.every_dependent().await?, &fates).await?;
        self.install(Stage::Hidden, is_crd).await?;
        migration.save(&mut self.state, Phase::Copying).await
    }
}

/// Sends every reference to the source's own object, or lets it go if there is none.
pub(crate) fn copies_to_source(migration: &Migration, state: &State, copies: &Objects, source: &Objects) -> Fates {
    let point = |object: &Value| Fate::Point { version: state.source.version.clone(), uid: uid(object).to_owned() };
    let original = |key, copy| source.get(key).filter(|it| original_uid(copy, &migration.group) == Some(uid(it)));
    let of_copies = copies.iter().map(|(key, copy)| (uid(copy), original(key, copy).map_or(Fate::Drop, point)));
    migration.fates(of_copies.chain(source.values().map(|object| (uid(object), point(object)))))
}

/// The group's own objects, as dependents.
pub(crate) fn in_group(kinds: &[Resource], objects: Objects) -> Vec<Dependent> {
    let dependent =
        |object: Value| Some(Dependent { kind: kinds.iter().find(|it| object["kind"] == it.kind)?.clone(), object });
    objects.into_values().filter_map(dependent).collect()
}

impl Migration {
    /// Returns the old server's objects, once it is they that a client gets.
    pub(crate) async fn await_old_server(
        &self,
        state: &State,
        api_service: &Value,
        copies: &Objects,
    ) -> Result<Objects, Error> {
        let copies: HashSet<&str> = copies.values().map(uid).collect();
        let answers = async || {
            self.check_route(api_service, false).await?;
            let objects = self.admin.objects(&state.source.kinds).await?;
            let is_stale = objects.values().any(|object| copies.contains(uid(object)));
            if is_stale { Err(Error::Unfit("the CRDs still answer".to_owned())) } else { Ok(objects) }
        };
        self.until("the old server to answer", answers).await
    }

    /// Points every reference, parked or not, at the copy of its owner.
    pub(crate) async fn attach_to_copies(&self, state: &State) -> Result<(), Error> {
        let kinds = state.work_kinds();
        let copies = self.until("the copies", async || self.migrator.objects(&kinds).await).await?;
        let point =
            |copy: &Value| Fate::Point { version: state.lasting_version().to_owned(), uid: uid(copy).to_owned() };
        let uids = copies.values().flat_map(|copy| {
            original_uid(copy, &self.group).into_iter().chain([uid(copy)]).map(move |it| (it, point(copy)))
        });
        let fates = self.fates(uids);
        self.repoint(&self.admin, &self.every_dependent().await?, &fates).await?;
        if state.is_staged() {
            let copies = in_group(&kinds, copies);
            self.repoint(&self.migrator, &copies, &fates).await?;
            // The record of field owners names the staging version, which is about to go.
            let reset = json!({"metadata": {"managedFields": [{}]}});
            all(copies.iter().map(async |it| found(self.migrator.patch(&it.kind.url_of(&it.object), &reset).await)))
                .await?;
        }
        Ok(())
    }
}
