//! Pauses, copies, removes and resumes the objects.
//!
//! Each pass lists both namespaces and does what is still missing, so it does not matter where an
//! earlier run stopped. Users and the cluster autoscaler can still write to a paused object, so
//! passes repeat until one finds nothing to do.

use super::{
    api::{Api, allow, in_batches},
    contents::{Contents, levels},
    copy::{self, Uids},
    error::{MoveError, Obstacle},
    kind::Kind,
    object::Object,
    progress::Progress,
    providers,
    record::{NAME, Phase},
    rules,
};
use serde_json::json;
use slipway_api::well_known::{
    annotation::{MOVED_FROM, MOVING},
    moving::{PAUSED, REQUESTED},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};
use tokio::time::{Instant, sleep};

/// A quiet namespace takes three.
const MAX_PASSES: usize = 20;
/// A new leader may need 15 s to take the Lease, and then a while to fill its caches.
const PROBE_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a manager may take to answer before the user is told.
const QUIET_WAIT: Duration = Duration::from_secs(5);
const SHORTEST_POLL: Duration = Duration::from_millis(100);
const LONGEST_POLL: Duration = Duration::from_secs(2);

pub(super) struct Transfer {
    pub(super) source: Api,
    pub(super) target: Api,
    /// How long a manager may take to confirm the pause.
    pub(super) timeout: Duration,
    pub(super) report: Box<dyn Fn(&Progress) + Send + Sync>,
}

/// A health check that selects nothing, for a manager to answer for. In the target it is a copy
/// without an original, so the first pass removes it.
pub(super) fn probe() -> Object {
    let spec = json!({"selector": {"matchLabels": {MOVING: "none"}}});
    let mut probe = Object::new(Kind::MachineHealthCheck, NAME, json!({"spec": spec}));
    probe.annotate(MOVING, REQUESTED);
    probe
}

pub(super) fn is_probe(object: &Object) -> bool {
    let probe = probe();
    object.key() == probe.key() && object.body["spec"]["selector"] == probe.body["spec"]["selector"]
}

impl Transfer {
    /// Whether a cluster's controllers run. Its webhooks would answer without them.
    pub(super) async fn has_leader(&self, api: &Api) -> Result<bool, MoveError> {
        allow(409, api.create(&probe()).await)?;
        let timeout = self.timeout.min(PROBE_TIMEOUT);
        match self.await_pause(api, timeout).await {
            Ok(()) => Ok(true),
            Err(MoveError::NotPaused { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// The source's probe must be neither copied nor resumed.
    pub(super) async fn remove_source_probe(&self) -> Result<(), MoveError> {
        match allow(404, self.source.get(&probe()).await)? {
            Some(stored) if is_probe(&stored) => self.source.delete(&stored).await,
            _ => Ok(()),
        }
    }

    /// Returns once every original is paused, and the target's manager has seen its current copy.
    pub(super) async fn copy_all(&self) -> Result<(), MoveError> {
        repeat(|| self.copy_pass()).await
    }

    /// Removes the originals. An edit that came since an object was copied is copied first.
    pub(super) async fn remove_originals(&self) -> Result<(), MoveError> {
        repeat(|| self.removal_pass()).await?;

        let left = self.source.list(Kind::is_ours).await?;
        if !left.is_empty() {
            (self.report)(&Progress::LeftBehind(titles(&left)));
        }
        Ok(())
    }

    pub(super) async fn remove_copies(&self) -> Result<(), MoveError> {
        repeat(|| async {
            let copies = moving(&self.target).await?;
            self.remove(&self.target, &copies).await?;
            Ok(copies.is_empty())
        })
        .await
    }

    /// Gives a cluster's paused objects to its controllers, and returns how many those were.
    pub(super) async fn resume(&self, api: &Api) -> Result<usize, MoveError> {
        let objects = moving(api).await?;
        if !objects.is_empty() {
            (self.report)(&Progress::Resuming(api.side, objects.len()));
        }
        for restarted in objects.iter().filter_map(copy::without_repair_clocks) {
            api.replace_status(&restarted).await?;
        }
        // An add-on that was resumed before its sources would take their new versions for edits.
        for level in levels(&objects) {
            in_batches(level.iter().map(|object| api.resume(object)).collect()).await?;
        }
        Ok(objects.len())
    }

    /// Returns whether there was nothing to do.
    async fn copy_pass(&self) -> Result<bool, MoveError> {
        let mut providers = providers::registered(&self.source).await?;
        providers.extend(providers::registered(&self.target).await?);
        let mut originals = self.source.list(|_| true).await?;
        let contents = Contents::of(&originals, &providers);
        originals.retain(|original| contents.is_copied(original));

        let leaving = originals
            .iter()
            .filter(|original| contents.is_removed(original));
        if !self.pause(leaving.collect()).await? {
            return Ok(false);
        }

        let listed = self.target.list(|_| true).await?;
        let mut obstacles = rules::in_source(&originals);
        obstacles.extend(rules::in_target(&originals, &listed));
        // Its deletion marks every object as deleted, and the copies would follow.
        let namespace = self.source.get_namespace().await?;
        if namespace.is_none_or(|namespace| namespace.metadata.deletion_timestamp.is_some()) {
            obstacles.push(Obstacle::NamespaceDeleted(self.source.side));
        }
        if !obstacles.is_empty() {
            return Err(MoveError::Blocked(obstacles));
        }

        let by_key = index(&originals);
        let copies = listed.iter().filter(|object| object.is_moving());
        let is_unusable = |stored: &Object| {
            let original = by_key.get(&stored.key());
            original.is_some_and(|original| copy::is_unusable(original, stored))
        };
        if copies.clone().any(is_unusable) {
            // Replacing only that copy would leave its dependents to the garbage collector.
            self.remove(&self.target, copies).await?;
            return Ok(false);
        }

        let were_current = self
            .update_copies(&originals, &listed, Phase::Copying)
            .await?;
        let strays: Vec<&Object> = copies
            .filter(|stored| !by_key.contains_key(&stored.key()))
            .collect();
        remove_quietly(&self.target, strays.iter().copied()).await?;
        Ok(were_current && strays.is_empty())
    }

    /// Returns whether no original was left.
    async fn removal_pass(&self) -> Result<bool, MoveError> {
        let listed = self.target.list(|_| true).await?;
        let copied: BTreeSet<&str> = listed.iter().filter_map(Object::original_uid).collect();
        let mut originals = self.source.list(|_| true).await?;
        // `kubectl replace` takes the annotation away, and both managers would then have the object.
        originals.retain(|original| {
            original.is_moving() || (original.kind.is_ours() && copied.contains(original.uid()))
        });

        if self.pause(originals.iter().collect()).await?
            && self
                .update_copies(&originals, &listed, Phase::HandedOver)
                .await?
        {
            self.remove(&self.source, &originals).await?;
        }
        Ok(originals.is_empty())
    }

    /// Pauses the originals, and returns whether they all were paused when they were listed.
    async fn pause(&self, mut originals: Vec<&Object>) -> Result<bool, MoveError> {
        originals.retain(|original| !original.is_moving() || original.is_pausing());
        if originals.is_empty() {
            return Ok(true);
        }

        (self.report)(&Progress::Pausing(originals.len()));
        originals.retain(|original| !original.is_moving());
        let requests = originals.iter().map(|original| async {
            let annotations = json!({MOVING: pause_request(original)});
            allow(404, self.source.annotate(original, annotations).await)
        });
        in_batches(requests.collect()).await?;
        self.await_pause(&self.source, self.timeout).await?;
        Ok(false)
    }

    /// Brings each original's copy up to date, and returns whether they all were.
    async fn update_copies(
        &self,
        originals: &[Object],
        listed: &[Object],
        phase: Phase,
    ) -> Result<bool, MoveError> {
        let stored = index(listed);
        let mut uids = Uids::new();
        note_uids(&mut uids, listed);
        let is_due = |original: &Object, uids: &Uids| match stored.get(&original.key()) {
            // Its finalizers and its protection are gone, and the copy must keep them.
            _ if original.is_leaving() || original.is_vanishing() => false,
            Some(stored) => stored.is_moving() && !copy::is_current(original, stored, uids),
            None => true,
        };

        let due = originals
            .iter()
            .filter(|original| is_due(original, &uids))
            .count();
        if due > 0 {
            (self.report)(&Progress::Copying(due));
        }
        for level in levels(originals) {
            let mut requests = Vec::new();
            for original in level.into_iter().filter(|original| is_due(original, &uids)) {
                let stored = stored.get(&original.key()).copied();
                requests.push(self.update_copy(original, stored, &uids, phase));
            }
            let copies = in_batches(requests).await?;
            note_uids(&mut uids, &copies);
        }

        if due > 0 || listed.iter().any(Object::is_pausing) {
            self.await_pause(&self.target, self.timeout).await?;
        }
        Ok(due == 0)
    }

    async fn update_copy(
        &self,
        original: &Object,
        stored: Option<&Object>,
        uids: &Uids,
        phase: Phase,
    ) -> Result<Object, MoveError> {
        let target = &self.target;
        let mut stored = match stored {
            Some(stored) => stored.clone(),
            None => target.create(&copy::initial(original)).await?,
        };
        // After the handover, whoever deletes an original only means to tidy up the source.
        if original.is_deleting() && !stored.is_deleting() && phase == Phase::Copying {
            target
                .force_delete(&stored, &original.lasting_finalizers())
                .await?;
            stored = target.get(&stored).await?;
        }

        stored = target
            .replace(&copy::complete(original, &stored, uids))
            .await?;
        if original.kind.has_controller() {
            stored = target
                .replace_status(&copy::with_status(original, &stored))
                .await?;
        }
        let annotations = json!({MOVING: pause_request(original), MOVED_FROM: original.revision()});
        target.annotate(&stored, annotations).await
    }

    async fn remove<'a>(
        &self,
        api: &Api,
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> Result<(), MoveError> {
        let objects: Vec<&Object> = objects.into_iter().collect();
        if !objects.is_empty() {
            (self.report)(&Progress::Removing(api.side, objects.len()));
        }
        remove_quietly(api, objects).await
    }

    /// Waits until the manager has answered every request to pause.
    async fn await_pause(&self, api: &Api, timeout: Duration) -> Result<(), MoveError> {
        let start = Instant::now();
        let mut has_reported = false;
        loop {
            let mut waiting = api.list(Kind::has_controller).await?;
            waiting.retain(Object::is_pausing);
            if waiting.is_empty() {
                return Ok(());
            }
            if start.elapsed() >= timeout {
                return Err(MoveError::NotPaused {
                    side: api.side,
                    objects: titles(&waiting),
                    timeout,
                });
            }
            if start.elapsed() >= QUIET_WAIT && !has_reported {
                (self.report)(&Progress::WaitingForManager(api.side, titles(&waiting)));
                has_reported = true;
            }
            sleep((start.elapsed() / 2).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
        }
    }
}

/// Makes passes until one finds nothing to do.
async fn repeat<F>(pass: impl Fn() -> F) -> Result<(), MoveError>
where
    F: Future<Output = Result<bool, MoveError>>,
{
    let mut failure = MoveError::KeepsChanging;
    for _ in 0..MAX_PASSES {
        failure = match pass().await {
            Ok(true) => return Ok(()),
            Ok(false) => MoveError::KeepsChanging,
            Err(error) if error.is_outdated() => error,
            Err(error) => return Err(error),
        };
    }
    Err(failure)
}

/// Removes objects without their servers, dependents first. It stops at one that has changed.
async fn remove_quietly<'a>(
    api: &Api,
    objects: impl IntoIterator<Item = &'a Object>,
) -> Result<(), MoveError> {
    for level in levels(objects).iter().rev() {
        let requests = level.iter().map(|object| api.force_delete(object, &[]));
        in_batches(requests.collect()).await?;
    }
    Ok(())
}

async fn moving(api: &Api) -> Result<Vec<Object>, MoveError> {
    let mut objects = api.list(|_| true).await?;
    objects.retain(Object::is_moving);
    Ok(objects)
}

/// No controller would answer for an object of a kind that has none.
fn pause_request(object: &Object) -> &'static str {
    if object.kind.has_controller() {
        REQUESTED
    } else {
        PAUSED
    }
}

fn note_uids(uids: &mut Uids, copies: &[Object]) {
    for copy in copies {
        if let Some(original) = copy.original_uid() {
            uids.insert(original.to_owned(), copy.uid().to_owned());
        }
    }
}

fn index(objects: &[Object]) -> BTreeMap<(Kind, &str), &Object> {
    objects
        .iter()
        .map(|object| (object.key(), object))
        .collect()
}

fn titles(objects: &[Object]) -> Vec<String> {
    objects.iter().map(Object::to_string).collect()
}
