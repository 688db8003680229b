//! Undoes a migration, from whichever step it has reached.
//!
//! The order matters. A deleted copy would take its dependents along, and its finalizers would destroy what it stands
//! for. So dependents are detached and finalizers stripped before any CRD goes.

mod to_crds;
mod to_server;

use crate::{
    Destination, Error, Migration, Phase,
    api::{all, found},
    destination::{Stage, put_at_stage},
    object::{Resource, crd_url, crd_version, is_terminating, items, name, storage_version},
    objects::Objects,
    owners::Fate,
    source::Origin,
    state::State,
};
use serde_json::{Value, json};
use slipway_operator::MIGRATION_ANNOTATION;

impl Migration {
    /// Gives the group back to its source. Returns false if there was no migration to undo.
    ///
    /// `destination` is needed if it was an operator, whose installation is removed. How it was installed does
    /// not matter.
    pub async fn rollback(&self, destination: Option<&Destination>) -> Result<bool, Error> {
        self.alone(async {
            let Some(mut state) = self.load().await? else {
                return Ok(false);
            };
            let destination = destination.filter(|it| {
                state.has_operator && it.operator.is_some() && it.group() == self.group
            });
            if state.has_operator && destination.is_none() {
                return Err(Error::Unfit(
                    "it must be rolled back by the operator that it installed".to_owned(),
                ));
            }
            if state.phase != Phase::RollingBack {
                self.agree_on_losses(&state).await?;
                state.rolled_back_from = Some(state.phase);
                self.save(&mut state, Phase::RollingBack).await?;
            }
            self.admit_migrator(&state).await?;
            if state.rolled_back_from.is_some() {
                self.give_back(&mut state, destination).await?;
                // From here on the copies are taken apart, and can never serve again.
                state.rolled_back_from = None;
                self.save(&mut state, Phase::RollingBack).await?;
            }
            self.remove_destination(&state, destination).await?;
            self.scale_up(&state).await?;
            self.forget_inventory().await?;
            self.admin.delete(&self.state_url(), "Background").await?;
            Ok(true)
        })
        .await
    }

    async fn give_back(
        &self,
        state: &mut State,
        destination: Option<&Destination>,
    ) -> Result<(), Error> {
        self.say("Holding the controllers");
        self.edit_crds(&state.crds, |crd| {
            crd["metadata"]["annotations"][MIGRATION_ANNOTATION] = json!("rolling back")
        })
        .await?;
        match (state.source.origin.clone(), destination) {
            (Origin::Crds { definitions }, Some(destination)) => {
                self.downgrade(state, destination, &definitions).await
            }
            (Origin::Aggregated { api_service }, _) => {
                self.return_to_server(state, &api_service).await
            }
            _ => {
                let copies = self.freeze_copies(state).await?;
                let fates = self.fates(copies.uids().map(|uid| (uid, Fate::Drop)));
                self.repoint(&self.admin, &self.every_dependent().await?, &fates)
                    .await
            }
        }
    }

    /// Locks the copies and, if they have been in use, backs them up.
    async fn freeze_copies(&self, state: &State) -> Result<Objects, Error> {
        self.lock(state).await?;
        if state.is_staged() {
            let stage = if state.rolled_back_from == Some(Phase::Copying) {
                Stage::Hidden
            } else {
                Stage::Served
            };
            self.edit_crds(&state.crds, |crd| put_at_stage(crd, stage, state))
                .await?;
        }
        let copies = self
            .until("the copies", async || {
                self.added_objects(state, &state.work_version).await
            })
            .await?;
        if matches!(state.rolled_back_from, Some(Phase::Finishing | Phase::Done)) {
            let lasting = |mut copy: Value| {
                copy["apiVersion"] = json!(format!("{}/{}", self.group, state.lasting_version()));
                copy
            };
            self.back_up(
                &state.source,
                &copies.values().map(lasting).collect(),
                [].iter(),
            )?;
        }
        Ok(copies)
    }

    async fn added_objects(&self, state: &State, version: &str) -> Result<Objects, Error> {
        self.admin
            .objects(&self.kinds_in(&self.added_crds(state), version).await?)
            .await
    }

    async fn agree_on_losses(&self, state: &State) -> Result<(), Error> {
        let added = async || self.added_objects(state, state.lasting_version()).await;
        let losses = match &state.source.origin {
            _ if state.source.is_overwritten() => {
                return Err(Error::Unfit(
                    "the older CRDs had been overwritten before the migration began, so there is nothing to go back to"
                        .to_owned(),
                ));
            }
            Origin::Crds { .. } => added()
                .await?
                .packed()
                .keys()
                .map(|key| format!("{key} was created, and its kind will be gone"))
                .collect(),
            _ if matches!(state.phase, Phase::Copying | Phase::CuttingOver) => return Ok(()),
            _ => self.changes_since_cut_over(&added().await?).await?,
        };
        if losses.is_empty() && state.phase == Phase::Copying {
            return Ok(());
        }
        self.say(if losses.is_empty() {
            "No change since the cut-over would be lost."
        } else {
            "These changes would be lost:"
        });
        losses.iter().for_each(|loss| self.say(format!("  {loss}")));
        self.confirm(
            format!(
                "Undo the migration of {} from {}?",
                self.group, state.source
            ),
            "nothing was changed",
        )
        .await
    }

    async fn remove_destination(
        &self,
        state: &State,
        destination: Option<&Destination>,
    ) -> Result<(), Error> {
        self.say("Removing what the migration installed");
        let added = self.added_crds(state);
        // This ends the watches on them, whose clients would take what follows for the deletion of everything.
        if matches!(state.source.origin, Origin::Aggregated { .. }) {
            self.edit_crds(&added, |crd| put_at_stage(crd, Stage::Hidden, state))
                .await?;
        }
        let operator = destination
            .and_then(|it| it.operator.as_ref())
            .map(|(operator, _)| operator);
        if let Some(operator) = operator {
            operator.remove_webhooks(&self.admin.0, drop).await?;
        }
        self.unlock().await?;
        let strip = json!({"metadata": {"finalizers": null}});
        for kind in self.kinds_in(&added, &state.work_version).await? {
            let is_held = |it: &Value| !items(&it["metadata"]["finalizers"]).is_empty();
            let stripped = async || {
                let held = self.migrator.search(&kind, is_held).await?;
                all(held
                    .iter()
                    .map(async |it| found(self.migrator.patch(&kind.url_of(it), &strip).await)))
                .await
            };
            self.until(
                &format!("the finalizers to come off the {}", kind.plural),
                stripped,
            )
            .await?;
        }
        for name in &added {
            self.admin.delete(&crd_url(name), "Background").await?;
        }
        for name in &added {
            let is_gone = async || {
                self.admin
                    .get(&crd_url(name))
                    .await?
                    .map_or(Ok(()), |_| Err(Error::Unfit("it still exists".to_owned())))
            };
            self.until(&format!("the CRD {name} to go"), is_gone)
                .await?;
        }
        if let Origin::Aggregated { api_service } = &state.source.origin {
            self.restore_api_service(api_service).await?;
        }
        if let Some(operator) = operator {
            operator.remove_manager(&self.admin.0, drop).await?;
        }
        self.dismiss_migrator().await
    }

    /// The CRDs that did not exist before the migration, or held nothing.
    fn added_crds(&self, state: &State) -> Vec<String> {
        let is_older = |it: &&String| matches!(&state.source.origin, Origin::Crds { definitions } if definitions.iter().any(|crd| name(crd) == *it));
        state
            .crds
            .iter()
            .filter(|it| !is_older(it))
            .cloned()
            .collect()
    }

    /// The kinds of those CRDs that exist, at `version` if they serve it.
    async fn kinds_in(&self, crds: &[String], version: &str) -> Result<Vec<Resource>, Error> {
        let crds = all(crds
            .iter()
            .map(async |name| self.admin.get(&crd_url(name)).await))
        .await?;
        let kind = |crd: &Value| {
            Resource::of_crd(
                crd,
                if crd_version(crd, version)["served"] == true {
                    version
                } else {
                    storage_version(crd)
                },
            )
        };
        Ok(crds
            .iter()
            .flatten()
            .filter(|crd| !is_terminating(crd))
            .map(kind)
            .collect())
    }

    async fn edit_crds(&self, names: &[String], change: impl Fn(&mut Value)) -> Result<(), Error> {
        all(names
            .iter()
            .map(async |name| self.admin.edit(&crd_url(name), &change).await))
        .await
        .map(drop)
    }
}
