//! One sync of one add-on to one cluster: read the sources, record the objects, apply, prune.

use super::{
    contents::{self, DesiredObject},
    goal::Goal,
    identity::{Identity, digest},
    inventory::{Inventory, Item},
    one_off::{is_one_off, may_be_removed},
    prune::{self, PruneAction, Pruner},
    sources::{self, Revisions},
};
use crate::{
    metadata::namespace_of,
    report::{Wait, listed},
    version::parse_version,
};
use kube::Client;
use slipway_api::v1beta1::{AddonEntry, ClusterAddon};
use slipway_apply::{Applier, ApplyError, KeptFields, Options};
use slipway_operator::describe;
use std::{collections::BTreeSet, error::Error, sync::Arc, time::Duration};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

const TIMEOUT: Duration = Duration::from_secs(300);
/// Moving an object from one source to another takes two writes. Pruning waits this long, so that
/// it does not fall between them.
const PRUNE_DELAY: Duration = Duration::from_secs(2);
/// The version goes into the status, and the cluster that reports it is not trusted.
const MAX_VERSION_CHARS: usize = 64;

/// All that a sync depends on in the manager's cluster. A change to any of it calls for a new sync.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SyncInput {
    pub(super) goal: Goal,
    pub(super) generation: Option<i64>,
    pub(super) revisions: Revisions,
}

/// What a sync found.
#[derive(Clone, Debug, Default)]
pub(super) struct SyncResult {
    /// The cluster's Kubernetes version.
    pub(super) version: Option<String>,
    /// The names of the entries that fit that version.
    pub(super) entries: Vec<String>,
    pub(super) failure: Option<Wait>,
    pub(super) warnings: BTreeSet<String>,
}

/// Something that a sync did, to be recorded as a Kubernetes event.
pub(super) struct Event {
    pub(super) reason: &'static str,
    pub(super) message: String,
}

/// One sync. It may be cancelled at any point, because the inventory lists each object before that
/// is applied.
pub(super) struct ClusterSync {
    /// The cluster that the add-on and its sources are in.
    pub(super) management: Client,
    pub(super) workload: Client,
    pub(super) addon: Arc<ClusterAddon>,
    pub(super) cluster: String,
    pub(super) input: SyncInput,
}

impl ClusterSync {
    pub(super) async fn run(&self, permits: &Semaphore) -> (SyncResult, Vec<Event>) {
        // A cluster that has just gone silent must not take a permit from the others. If this
        // request fails, the sync makes it again and reports that.
        self.workload.apiserver_version().await.ok();
        let _permit = permits.acquire().await;

        let mut result = SyncResult::default();
        let mut events = Vec::new();
        result.failure = match timeout(TIMEOUT, self.sync(&mut result, &mut events)).await {
            Ok(ended) => ended.err(),
            Err(_) => Some(request_failed(format!("it took more than {TIMEOUT:?}"))),
        };
        (result, events)
    }

    async fn sync(&self, result: &mut SyncResult, events: &mut Vec<Event>) -> Result<(), Wait> {
        let identity = Identity::of(&self.addon);
        let is_applying = self.input.goal == Goal::Apply;
        let version = self.version().await?;
        result.version = Some(version.clone());

        let mut desired = Vec::new();
        if is_applying {
            let entries = self.entries_for(&version)?;
            result.entries = entries
                .iter()
                .map(|entry| sources::display_name(entry))
                .collect();
            desired = self.read(&identity, entries).await?;
        }

        let mut inventory = Inventory::read(&self.workload, &identity).await?;
        let mut kept: BTreeSet<Item> = desired.iter().map(|object| object.item.clone()).collect();
        if is_applying && !inventory.items().is_subset(&kept) {
            let out_of_range = self.out_of_range_items(&identity, &version).await?;
            kept.extend(out_of_range.intersection(inventory.items()).cloned());
        }
        let stale: Vec<Item> = inventory.items().difference(&kept).cloned().collect();

        // The inventory is written before the apply, so that no crash can leave an object unlisted.
        let all_items = inventory.items().union(&kept).cloned().collect();
        inventory.write(all_items).await?;
        let applied = self
            .apply(&identity, desired, &mut inventory, &mut result.warnings)
            .await?;

        // Nothing is pruned until all that replaces it is in place.
        if stale.is_empty() {
            return Ok(());
        }
        if is_applying {
            self.require_unchanged(&version).await?;
        }
        let pruner = Pruner::new(&self.workload, &identity, applied);
        let failures = self.prune(pruner, stale, &mut kept, events).await;
        inventory.write(kept).await?;
        if !failures.is_empty() {
            return Err(Wait::new("PruneFailed", listed(failures)));
        }
        Ok(())
    }

    async fn version(&self) -> Result<String, Wait> {
        let info = self.workload.apiserver_version().await.map_err(|error| {
            request_failed(format!("cannot read its version: {}", redacted(&error)))
        })?;
        Ok(info.git_version.chars().take(MAX_VERSION_CHARS).collect())
    }

    /// The entries that fit a cluster of this version.
    fn entries_for(&self, version: &str) -> Result<Vec<&AddonEntry>, Wait> {
        let entries = self.addon.spec.entries.iter();
        let fitting: Vec<_> = entries.filter(|entry| fits(entry, version)).collect();
        // Going on with no entries would prune everything. An upgrade past the last range must not
        // take a cluster's network away.
        if fitting.is_empty() {
            let message = format!("no entry is for Kubernetes {version:?}");
            return Err(Wait::new("NoEntryFits", message));
        }
        Ok(fitting)
    }

    /// The objects of all entries that have a version range, if the version is in none of them.
    ///
    /// After an upgrade past the last range, these must not be pruned just because an entry without
    /// a range still fits.
    async fn out_of_range_items(
        &self,
        identity: &Identity,
        version: &str,
    ) -> Result<BTreeSet<Item>, Wait> {
        let entries = &self.addon.spec.entries;
        let ranged: Vec<_> = entries.iter().filter(|entry| entry.has_range()).collect();
        if ranged.iter().any(|entry| fits(entry, version)) {
            return Ok(BTreeSet::new());
        }
        let objects = self.read(identity, ranged).await?;
        Ok(objects.into_iter().map(|object| object.item).collect())
    }

    async fn read(
        &self,
        identity: &Identity,
        entries: Vec<&AddonEntry>,
    ) -> Result<Vec<DesiredObject>, Wait> {
        let mut sources = Vec::new();
        for entry in entries {
            let files = sources::read(&self.management, namespace_of(&*self.addon), entry).await?;
            sources.push((entry, files));
        }
        contents::objects(&sources, identity, self.workload.default_namespace())
    }

    /// Applies the objects, and returns their UIDs.
    async fn apply(
        &self,
        identity: &Identity,
        desired: Vec<DesiredObject>,
        inventory: &mut Inventory,
        warnings: &mut BTreeSet<String>,
    ) -> Result<BTreeSet<String>, Wait> {
        let applier = Applier::connect(self.workload.clone(), self.options(identity))
            .await
            .map_err(|error| request_failed(error.to_string()))?;
        self.warn_of_unused_ignores(&desired, warnings);

        let mut finished = BTreeSet::new();
        let mut pending = skip_finished(&applier, desired, inventory, &mut finished).await?;
        let objects: Vec<_> = pending
            .iter_mut()
            .map(|(desired, _)| desired.object.take())
            .collect();
        let results = applier.apply(&objects).await;

        let mut uids = BTreeSet::new();
        let mut failures = Vec::new();
        let mut reason = "RequestFailed";
        for ((desired, one_off), result) in pending.into_iter().zip(results) {
            match result {
                Ok(applied) => {
                    if let Some(uid) = applied.object["metadata"]["uid"].as_str() {
                        uids.insert(uid.to_owned());
                    }
                    for warning in &applied.warnings {
                        warnings.insert(desired.explain_warning(warning));
                    }
                    if let Some(digest) = one_off {
                        if may_be_removed(&applied.object) {
                            finished.insert(digest);
                        } else {
                            finished.remove(&digest);
                        }
                    }
                }
                // It was skipped for an earlier failure, which is reported already.
                Err(ApplyError::Skipped) if !failures.is_empty() => {}
                Err(error) => {
                    // A transient error does not mark the cluster as failed. For example, a webhook
                    // that the add-on itself installs does not answer at first.
                    if !error.is_transient() {
                        reason = "ApplyFailed";
                    }
                    failures.push(desired.explain(&error));
                }
            }
        }

        // The remaining warnings do not say which object they are about, so they might quote one
        // that came from a Secret.
        if !self.addon.spec.entries.iter().any(AddonEntry::is_secret) {
            warnings.extend(applier.take_warnings());
        }
        inventory.write_finished(finished).await?;
        if !failures.is_empty() {
            return Err(Wait::new(reason, listed(failures)));
        }
        Ok(uids)
    }

    fn options(&self, identity: &Identity) -> Options {
        let mut options = Options::new(&identity.field_manager());
        // Whoever changed a field has become its manager, so undoing drift is always a conflict.
        options.force_conflicts = true;
        options.last_applied_annotation = identity.last_applied_annotation();
        options.ca_digest_annotation = Some(identity.ca_digest_annotation());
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

    fn warn_of_unused_ignores(&self, desired: &[DesiredObject], warnings: &mut BTreeSet<String>) {
        if desired.is_empty() {
            return;
        }
        for ignored in &self.addon.spec.ignore_fields {
            if !desired
                .iter()
                .any(|object| object.item.kind == ignored.kind)
            {
                warnings.insert(format!(
                    "ignoreFields names the kind {:?}, which it does not apply here",
                    ignored.kind
                ));
            }
        }
    }

    /// Waits a moment, and fails if the sources or the version have changed since the sync began.
    async fn require_unchanged(&self, version: &str) -> Result<(), Wait> {
        sleep(PRUNE_DELAY).await;
        let revisions = sources::revisions(&self.management, &self.addon)
            .await
            .map_err(|error| Wait::retrying(&error))?;
        if revisions != self.input.revisions || self.version().await? != version {
            return Err(Wait::new(
                "Applying",
                "a source or the version has just changed",
            ));
        }
        Ok(())
    }

    /// Prunes the stale objects, and returns a message for each failure. Whatever has to be tried
    /// again is added to `kept`.
    async fn prune(
        &self,
        mut pruner: Pruner<'_>,
        mut stale: Vec<Item>,
        kept: &mut BTreeSet<Item>,
        events: &mut Vec<Event>,
    ) -> Vec<String> {
        let mut deleted = Vec::new();
        let mut orphaned = Vec::new();
        let mut failures = Vec::new();

        stale.sort_by_key(prune::deletion_order);
        for item in stale {
            // An object that failed to go may be of this CRD's kind. It would be taken for someone
            // else's, and the CRD would be left in place for good.
            if item.is_crd() && !failures.is_empty() {
                kept.insert(item);
                continue;
            }
            match pruner.prune(&item).await {
                Ok(PruneAction::Skip) => {}
                Ok(PruneAction::Delete) => deleted.push(item.to_string()),
                Ok(PruneAction::Orphan(why)) => orphaned.push(format!("{item} ({why})")),
                Err(error) => {
                    failures.push(format!("{item}: {}", redacted(&*error)));
                    kept.insert(item);
                }
            }
        }

        for (reason, items) in [("Pruned", deleted), ("LeftInPlace", orphaned)] {
            if !items.is_empty() {
                let message = format!("{}: {}", self.cluster, listed(&items));
                events.push(Event { reason, message });
            }
        }
        failures
    }
}

/// Leaves out the Jobs and Pods that have run and been removed, so that they do not run again.
///
/// Returns the other objects, each with the digest of its manifest if it is such one-off work.
/// `finished` gets those of the inventory's digests that are still in use.
async fn skip_finished(
    applier: &Applier,
    objects: Vec<DesiredObject>,
    inventory: &Inventory,
    finished: &mut BTreeSet<String>,
) -> Result<Vec<(DesiredObject, Option<String>)>, Wait> {
    let mut pending = Vec::new();
    for desired in objects {
        if !is_one_off(&desired.object) {
            pending.push((desired, None));
            continue;
        }
        let digest = digest(&desired.object.to_string());
        if inventory.finished().contains(&digest) {
            finished.insert(digest.clone());
            let live = applier
                .get(&desired.object)
                .await
                .map_err(|error| request_failed(desired.explain(&error)))?;
            if live.is_none() {
                continue;
            }
        }
        pending.push((desired, Some(digest)));
    }
    Ok(pending)
}

/// Whether the entry is for this Kubernetes version. None is for a version that does not parse.
fn fits(entry: &AddonEntry, version: &str) -> bool {
    parse_version(version).is_some_and(|release| entry.fits(release))
}

fn request_failed(message: String) -> Wait {
    Wait::new("RequestFailed", message)
}

/// Describes an error without the server's own words. A webhook's refusal may quote the object, and
/// the inventory does not say which objects came from a Secret.
fn redacted(error: &(dyn Error + 'static)) -> String {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => format!("refused with HTTP {}", status.code),
        Some(kube::Error::SerdeError(_)) => "the answer does not decode".to_owned(),
        _ => describe(error),
    }
}
