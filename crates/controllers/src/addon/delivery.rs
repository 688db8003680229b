//! One pass of one add-on over one cluster: read, record, apply, prune.

use super::{
    contents::{self, Wanted},
    identity::{Identity, digest},
    inventory::{Inventory, Item},
    one_off::{is_one_off, may_be_removed},
    plan::{Goal, Order, Outcome},
    prune::{self, Pruner, Verdict},
    sources,
};
use crate::{
    metadata::namespace_of,
    report::{Wait, listed},
    version::release,
};
use kube::Client;
use slipway_api::v1beta1::{AddonEntry, ClusterAddon};
use slipway_apply::{Applier, ApplyError, KeptFields, Options};
use slipway_operator::describe;
use std::{collections::BTreeSet, sync::Arc, time::Duration};
use tokio::time::{sleep, timeout};

const TIMEOUT: Duration = Duration::from_secs(300);
/// An object moves between two sources in two writes. Pruning waits this long for the second.
const SETTLE: Duration = Duration::from_secs(2);

/// Something that was done, for an event.
pub(super) struct Note {
    pub(super) reason: &'static str,
    pub(super) message: String,
}

/// It may be dropped at any step, since the inventory always covers all that was applied.
pub(super) struct Delivery {
    pub(super) management: Client,
    pub(super) workload: Client,
    pub(super) addon: Arc<ClusterAddon>,
    pub(super) cluster: String,
    pub(super) order: Order,
}

impl Delivery {
    pub(super) async fn run(self) -> (Outcome, Vec<Note>) {
        let mut outcome = Outcome::default();
        let mut notes = Vec::new();
        let result = timeout(TIMEOUT, self.pass(&mut outcome, &mut notes)).await;
        let too_slow = |_| {
            Err(Wait::new(
                "RequestFailed",
                format!("it took more than {TIMEOUT:?}"),
            ))
        };
        outcome.obstacle = result.unwrap_or_else(too_slow).err();
        (outcome, notes)
    }

    async fn pass(&self, outcome: &mut Outcome, notes: &mut Vec<Note>) -> Result<(), Wait> {
        let us = Identity::of(&self.addon);
        let version = self.version().await?;
        outcome.version = Some(version.clone());
        let wanted = match self.order.goal {
            Goal::Apply => self.wanted(&us, &version, outcome).await?,
            Goal::Remove => Vec::new(),
        };
        let mut staying: BTreeSet<Item> = wanted.iter().map(|it| it.item.clone()).collect();
        let mut inventory = Inventory::read(&self.workload, &us).await?;
        if self.order.goal == Goal::Apply && !inventory.items().is_subset(&staying) {
            staying.extend(&self.outgrown(&us, &version).await? & inventory.items());
        }
        let mut leaving: Vec<Item> = inventory.items().difference(&staying).cloned().collect();
        // Before the apply, so that no crash can leave an object unlisted.
        inventory.write(inventory.items() | &staying).await?;
        // Nothing is pruned until all that replaces it is in place.
        let applied = self
            .apply(&us, wanted, &mut inventory, &mut outcome.warnings)
            .await?;
        if leaving.is_empty() {
            return Ok(());
        }
        if self.order.goal == Goal::Apply {
            self.confirm(&version).await?;
        }

        leaving.sort_by_key(prune::rank);
        let mut pruner = Pruner::new(&self.workload, &us, applied);
        let mut deleted = Vec::new();
        let mut released = Vec::new();
        let mut failures = Vec::new();
        for item in leaving {
            // What failed to go may be one of its objects, which would pass for someone else's.
            if item.is_crd() && !failures.is_empty() {
                staying.insert(item);
                continue;
            }
            match pruner.prune(&item).await {
                Ok(Verdict::Forget) => {}
                Ok(Verdict::Delete) => deleted.push(item.to_string()),
                Ok(Verdict::Release(why)) => released.push(format!("{item} ({why})")),
                Err(error) => {
                    failures.push(format!("{item}: {}", without_words(&*error)));
                    staying.insert(item);
                }
            }
        }
        for (reason, items) in [("Pruned", deleted), ("LeftInPlace", released)] {
            let message = format!("{}: {}", self.cluster, listed(&items));
            notes.extend((!items.is_empty()).then_some(Note { reason, message }));
        }
        inventory.write(staying).await?;
        if failures.is_empty() {
            Ok(())
        } else {
            Err(Wait::new("PruneFailed", listed(failures)))
        }
    }

    async fn version(&self) -> Result<String, Wait> {
        let failed = |error| {
            Wait::new(
                "RequestFailed",
                format!("cannot read its version: {}", without_words(&error)),
            )
        };
        Ok(self
            .workload
            .apiserver_version()
            .await
            .map_err(failed)?
            .git_version
            .chars()
            .take(64)
            .collect())
    }

    async fn wanted(
        &self,
        us: &Identity,
        version: &str,
        outcome: &mut Outcome,
    ) -> Result<Vec<Wanted>, Wait> {
        let release = release(version);
        let entries: Vec<_> = self
            .addon
            .spec
            .entries
            .iter()
            .filter(|it| release.is_some_and(|v| it.fits(v)))
            .collect();
        // An upgrade past the last range must not take a cluster's network away.
        if entries.is_empty() {
            return Err(Wait::new(
                "NoEntryFits",
                format!("no entry is for Kubernetes {version:?}"),
            ));
        }
        outcome.entries = entries.iter().map(|entry| sources::label(entry)).collect();
        self.read(us, entries).await
    }

    /// The objects of every variant, if the cluster's version fits none of them.
    ///
    /// An upgrade past the last range must not prune that variant just because an entry without a range still fits.
    async fn outgrown(&self, us: &Identity, version: &str) -> Result<BTreeSet<Item>, Wait> {
        let release = release(version);
        let variants: Vec<_> = self
            .addon
            .spec
            .entries
            .iter()
            .filter(|entry| entry.has_range())
            .collect();
        if variants
            .iter()
            .any(|entry| release.is_some_and(|release| entry.fits(release)))
        {
            return Ok(BTreeSet::new());
        }
        let objects = self.read(us, variants).await?;
        Ok(objects.into_iter().map(|wanted| wanted.item).collect())
    }

    async fn read(&self, us: &Identity, entries: Vec<&AddonEntry>) -> Result<Vec<Wanted>, Wait> {
        let mut sources = Vec::new();
        for entry in entries {
            sources.push((
                entry,
                sources::read(&self.management, namespace_of(&*self.addon), entry).await?,
            ));
        }
        contents::objects(&sources, us, self.workload.default_namespace())
    }

    /// Returns the objects' UIDs.
    async fn apply(
        &self,
        us: &Identity,
        wanted: Vec<Wanted>,
        inventory: &mut Inventory,
        warnings: &mut BTreeSet<String>,
    ) -> Result<BTreeSet<String>, Wait> {
        let applier = Applier::connect(self.workload.clone(), self.options(us)).await;
        let applier = applier.map_err(|error| Wait::new("RequestFailed", error.to_string()))?;
        for ignored in &self.addon.spec.ignore_fields {
            if !wanted.is_empty() && !wanted.iter().any(|wanted| wanted.item.kind == ignored.kind) {
                warnings.insert(format!(
                    "ignoreFields names the kind {:?}, which it does not apply here",
                    ignored.kind
                ));
            }
        }
        let mut finished = BTreeSet::new();
        let mut due = Vec::new();
        for wanted in wanted {
            let run = is_one_off(&wanted.object).then(|| digest(&wanted.object.to_string()));
            if let Some(run) = run
                .as_ref()
                .filter(|run| inventory.finished().contains(*run))
            {
                finished.insert(run.clone());
                let live = applier.get(&wanted.object).await;
                if live
                    .map_err(|error| Wait::new("RequestFailed", wanted.explain(&error)))?
                    .is_none()
                {
                    continue;
                }
            }
            due.push((wanted, run));
        }

        let objects: Vec<_> = due
            .iter_mut()
            .map(|(wanted, _)| wanted.object.take())
            .collect();
        let mut uids = BTreeSet::new();
        let mut failures = Vec::new();
        let mut reason = "RequestFailed";
        for ((wanted, run), result) in due.into_iter().zip(applier.apply(&objects).await) {
            match result {
                Ok(applied) => {
                    uids.extend(
                        applied.object["metadata"]["uid"]
                            .as_str()
                            .map(str::to_owned),
                    );
                    warnings.extend(
                        applied
                            .warnings
                            .iter()
                            .map(|warning| wanted.explain_warning(warning)),
                    );
                    finished.retain(|known| Some(known) != run.as_ref());
                    finished.extend(run.filter(|_| may_be_removed(&applied.object)));
                }
                Err(ApplyError::Skipped) if !failures.is_empty() => {}
                Err(error) => {
                    // A webhook that the add-on itself brings does not answer at first, and that is no failure yet.
                    if !error.is_passing() {
                        reason = "ApplyFailed";
                    }
                    failures.push(wanted.explain(&error));
                }
            }
        }
        // These do not say which object they are about, and so whether that came from a Secret.
        if !self.addon.spec.entries.iter().any(AddonEntry::is_secret) {
            warnings.extend(applier.take_warnings());
        }
        inventory.write_finished(finished).await?;
        if failures.is_empty() {
            Ok(uids)
        } else {
            Err(Wait::new(reason, listed(failures)))
        }
    }

    fn options(&self, us: &Identity) -> Options {
        let mut options = Options::new(&us.field_manager());
        // Whoever caused drift owns the field now.
        options.force_conflicts = true;
        options.last_applied_annotation = us.last_applied();
        options.ca_digest_annotation = Some(us.ca_digest());
        options.takes_over_from_kubectl = false;
        for ignored in self.addon.spec.ignore_fields.iter().cloned() {
            options.kept_fields.push(KeptFields {
                kind: ignored.kind,
                name: ignored.name.filter(|name| !name.is_empty()),
                namespace: ignored.namespace.filter(|namespace| !namespace.is_empty()),
                paths: ignored.paths,
            });
        }
        options
    }

    /// Fails unless the sources and the version are still those that the pass began with.
    async fn confirm(&self, version: &str) -> Result<(), Wait> {
        sleep(SETTLE).await;
        let revisions = sources::revisions(&self.management, &self.addon).await;
        let revisions = revisions.map_err(|error| Wait::retrying(&error))?;
        let is_settled = revisions == self.order.revisions && self.version().await? == version;
        if is_settled {
            Ok(())
        } else {
            Err(Wait::new(
                "Applying",
                "a source or the version has just changed",
            ))
        }
    }
}

/// A webhook's refusal may quote the object, and the inventory does not say which came from a Secret.
fn without_words(error: &(dyn std::error::Error + 'static)) -> String {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => format!("refused with HTTP {}", status.code),
        Some(kube::Error::SerdeError(_)) => "the answer does not decode".to_owned(),
        _ => describe(error),
    }
}
