//! From an aggregated server: copy beside it, and then take its place.

use super::{Run, follower::Follower};
use crate::{
    Error, Migration, Phase, Plan,
    api::{all, found},
    dependents::Dependent,
    destination::Stage,
    error::listed,
    object::{Resource, items},
    objects::Objects,
    owners::{Fate, Fates},
    state::State,
};
use serde_json::{Value, json};
use slipway_apply::is_crd;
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
        let mut copies = Objects::default();
        if self.state.phase == Phase::Copying {
            migration.route_to_old_server(api_service).await?;
            let source = migration.admin.objects(&self.state.source.kinds).await?;
            self.state.defers_scale |= super::has_negative_replicas(&source);
            copies = self.copy(&source, Stage::Hidden).await?;
            drop(source);
            let question = format!(
                "All {} objects are copied and verified. Cut {} over to the CRDs?",
                copies.len(),
                migration.group
            );
            migration
                .confirm(
                    question,
                    "the old server still serves. Run this again to go on, or roll back",
                )
                .await?;
            // The answer may have been long in coming, and readers are about to depend on the manager.
            for kind in self.state.work_kinds().iter().take(1) {
                migration.lock_for_migrator(&self.state, kind).await?;
            }
            self.cut_over_or_retreat(api_service, &mut copies).await?;
        } else {
            // What the old server has taken since would be lost, and the dependents would be given owners that it lacks.
            let rerouted = |error| {
                Error::Unfit(format!(
                    "the CRDs no longer serve the group ({error}); roll back"
                ))
            };
            migration
                .check_route(api_service, true)
                .await
                .map_err(rerouted)?;
            // If an earlier run got as far as removing the staging version, this brings it back.
            self.install(Stage::Served, is_crd).await?;
        }
        migration.say("Giving dependents their new owners");
        migration
            .attach_to_copies(&self.state, copies, migration.every_dependent().await?)
            .await
    }

    async fn cut_over_or_retreat(
        &mut self,
        api_service: &Value,
        copies: &mut Objects,
    ) -> Result<(), Error> {
        let mut attempts = 1..CUT_OVER_ATTEMPTS;
        loop {
            self.migration
                .save(&mut self.state, Phase::CuttingOver)
                .await?;
            let error = match self.cut_over(api_service, copies).await {
                // A commit that seems to fail may have been stored, so there is no retreat from it.
                Ok(()) => return self.commit(copies).await,
                Err(error) => error,
            };
            self.migration
                .say(format!("Going back to the old server, because {error}"));
            self.retreat(api_service).await?;
            if !matches!(error, Error::LostWatch(_)) || attempts.next().is_none() {
                return Err(error);
            }
        }
    }

    /// Nobody else can write to the copies throughout, so until the commit there is a way back that loses nothing.
    async fn cut_over(&self, api_service: &Value, copies: &mut Objects) -> Result<(), Error> {
        let migration = self.migration;
        let quiet_period = self.migration.options.quiet_period;
        self.install(Stage::Served, is_crd).await?;
        let mut source = Follower::start(&migration.admin, &self.state.source.kinds).await?;
        let followed_since = Instant::now();
        // The API server builds a changed CRD's caches on the first request, and that must not be a reader's.
        migration.await_served(&self.state.work_kinds()).await?;
        migration.say(format!(
            "Waiting for {quiet_period:?} without a write to the source"
        ));
        self.mirror(&source.objects, copies).await?;
        self.follow_until_quiet(&mut source, copies, followed_since)
            .await?;

        let dependents = migration.every_dependent().await?;
        migration.say(format!(
            "Cutting over, with {} dependents outside the group",
            dependents.len()
        ));
        migration
            .repoint(
                &migration.admin,
                &dependents,
                &migration.parking(&source.objects),
            )
            .await?;
        if source.saw_writes(Duration::ZERO).await? {
            self.mirror(&source.objects, copies).await?;
            self.follow_until_quiet(&mut source, copies, Instant::now())
                .await?;
        }
        migration.route_to_crds(api_service).await?;
        migration
            .until("the CRDs to answer", async || {
                migration.check_route(api_service, true).await
            })
            .await?;

        migration.say(format!(
            "The CRDs answer. Waiting {quiet_period:?} for writes that were already on their way"
        ));
        migration.say("Verifying again, as clients now see it");
        // It takes about as long as the wait, so it is tried meanwhile.
        let switched = Instant::now();
        let version = &self.state.source.version;
        let early = self.verify(&source.objects, copies, version).await;
        if self
            .follow_until_quiet(&mut source, copies, switched)
            .await?
            || early.is_err()
        {
            self.verify(&source.objects, copies, version).await?;
        }
        // A write that came in meanwhile means that one API server still routes to the old one.
        if source.saw_writes(Duration::ZERO).await? {
            return Err(Error::NotQuiet(source.describe_writes()));
        }
        migration.take_inventory(copies).await
    }

    /// Returns whether it copied any write. The watches have run `since` then, so that time counts as quiet if it was.
    async fn follow_until_quiet(
        &self,
        source: &mut Follower,
        copies: &mut Objects,
        since: Instant,
    ) -> Result<bool, Error> {
        let options = &self.migration.options;
        let started = Instant::now();
        let mut saw_any = false;
        let first_wait = options
            .quiet_period
            .saturating_sub(since.elapsed())
            .max(options.quiet_period / 5);
        while source
            .saw_writes(if saw_any {
                options.quiet_period
            } else {
                first_wait
            })
            .await?
        {
            saw_any = true;
            if started.elapsed() > options.timeout {
                let mut plan = Plan::default();
                self.migration
                    .look_for_old_controllers(
                        &self.state.source,
                        self.destination,
                        &Objects::default(),
                        &mut plan,
                    )
                    .await;
                let suspects = Some(listed(plan.old_controllers)).filter(|it| !it.is_empty());
                let suspects = suspects
                    .map(|it| format!(". Signs of old controllers: {it}"))
                    .unwrap_or_default();
                return Err(Error::NotQuiet(source.describe_writes() + &suspects));
            }
            self.mirror(&source.objects, copies).await?;
        }
        Ok(saw_any)
    }

    async fn retreat(&mut self, api_service: &Value) -> Result<(), Error> {
        let migration = self.migration;
        let copies = migration.admin.objects(&self.state.work_kinds()).await?;
        migration
            .repoint(
                &migration.admin,
                &migration.every_dependent().await?,
                &migration.parking(&copies),
            )
            .await?;
        migration.route_to_old_server(api_service).await?;
        let source = migration
            .await_old_server(&self.state, api_service, &copies)
            .await?;
        let fates = copies_to_source(migration, &self.state, &copies, &source);
        migration
            .repoint(
                &migration.admin,
                &migration.every_dependent().await?,
                &fates,
            )
            .await?;
        self.install(Stage::Hidden, is_crd).await?;
        migration.save(&mut self.state, Phase::Copying).await
    }
}

/// Sends every reference to the source's own object, or lets it go if there is none.
pub(crate) fn copies_to_source(
    migration: &Migration,
    state: &State,
    copies: &Objects,
    source: &Objects,
) -> Fates {
    let point = |uid: &str| Fate::Point {
        version: state.source.version.clone(),
        uid: uid.to_owned(),
    };
    let of_copies = copies.packed().iter().map(|(key, copy)| {
        let original = source
            .packed()
            .get(key)
            .filter(|it| copy.original_uid.as_ref() == Some(&it.uid));
        (
            copy.uid.as_str(),
            original.map_or(Fate::Drop, |it| point(&it.uid)),
        )
    });
    migration.fates(of_copies.chain(source.uids().map(|uid| (uid, point(uid)))))
}

/// The group's own objects, as dependents.
pub(crate) fn in_group(kinds: &[Resource], objects: &Objects) -> Vec<Dependent> {
    let dependent = |object: Value| {
        let kind = kinds.iter().find(|it| object["kind"] == it.kind)?.clone();
        Some(Dependent {
            object: kind.stamp(json!({"metadata": object["metadata"]})),
            kind,
        })
    };
    objects.values().filter_map(dependent).collect()
}

impl Migration {
    /// Returns the old server's objects, once it is they that a client gets.
    pub(crate) async fn await_old_server(
        &self,
        state: &State,
        api_service: &Value,
        copies: &Objects,
    ) -> Result<Objects, Error> {
        let copies: HashSet<&str> = copies.uids().collect();
        let answers = async || {
            self.check_route(api_service, false).await?;
            let objects = self.admin.objects(&state.source.kinds).await?;
            let is_stale = objects.uids().any(|uid| copies.contains(uid));
            if is_stale {
                Err(Error::Unfit("the CRDs still answer".to_owned()))
            } else {
                Ok(objects)
            }
        };
        self.until("the old server to answer", answers).await
    }

    /// Points every reference, parked or not, at the copy of its owner. With no `copies` at hand, it lists them.
    pub(crate) async fn attach_to_copies(
        &self,
        state: &State,
        mut copies: Objects,
        dependents: Vec<Dependent>,
    ) -> Result<(), Error> {
        let kinds = state.work_kinds();
        let version = state.lasting_version();
        if copies.len() == 0 {
            copies = self
                .until("the copies", async || self.migrator.objects(&kinds).await)
                .await?;
        }
        let uids = copies.packed().values().flat_map(|copy| {
            let fate = Fate::Point {
                version: version.to_owned(),
                uid: copy.uid.clone(),
            };
            copy.original_uid
                .iter()
                .chain([&copy.uid])
                .map(move |uid| (uid, fate.clone()))
        });
        let fates = self.fates(uids);
        self.repoint(&self.admin, &dependents, &fates).await?;
        if state.is_staged() {
            self.repoint(&self.migrator, &in_group(&kinds, &copies), &fates)
                .await?;
            all(kinds.iter().map(|kind| self.forget_staging(kind, version))).await?;
        }
        Ok(())
    }

    /// The record of who owns which field names the staging version, which is about to go.
    async fn forget_staging(&self, kind: &Resource, version: &str) -> Result<(), Error> {
        let is_staged = |entry: &Value| entry["apiVersion"] == kind.api_version();
        let copies = self
            .migrator
            .search(kind, |it| {
                items(&it["metadata"]["managedFields"])
                    .iter()
                    .any(is_staged)
            })
            .await?;
        let rewrites = copies.iter().map(async |copy| {
            let mut entries = items(&copy["metadata"]["managedFields"]).to_vec();
            entries
                .iter_mut()
                .filter(|it| is_staged(it))
                .for_each(|it| it["apiVersion"] = json!(kind.at(version).api_version()));
            found(
                self.migrator
                    .patch(
                        &kind.url_of(copy),
                        &json!({"metadata": {"managedFields": entries}}),
                    )
                    .await,
            )
        });
        all(rewrites).await.map(drop)
    }
}
