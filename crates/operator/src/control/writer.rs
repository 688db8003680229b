//! Writes that a controller is sure to see in its caches before it acts again.

use super::{gathering::UnderWay, merge_patch, right_of_way::RightOfWay};
use crate::{
    Cache, Cached, Key,
    cache::{Unread, version_number},
    leader::LeaseDeadline,
    live::requests,
};
use futures::future::BoxFuture;
use kube::{
    Client, Resource, ResourceExt,
    api::{
        DeleteParams, GetParams, ListParams, ObjectList, Patch, PatchParams, PostParams,
        Preconditions,
    },
    core::Status,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// Longer than the API server works on a request, so that a write cannot land after we have given up on it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);

/// One reconcile's way to write. Each write goes to the cluster that its cache watches.
pub struct Writer {
    pub(super) field_manager: Arc<str>,
    /// Each ends when a cache shows the result of one write.
    unseen: Mutex<Vec<BoxFuture<'static, ()>>>,
    written_versions: Mutex<Vec<String>>,
    pub(super) lease_deadline: LeaseDeadline,
    pub(super) right_of_way: RightOfWay,
    /// From a check until the next reply. Giving way then would leave time for the check to go stale.
    has_just_checked: AtomicBool,
}

/// Why a write failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// The object changed or went away since it was read. It calls for a new plan, and is not worth a log line.
    #[error("the object has changed since it was read")]
    Outdated,
    /// The server said no.
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// No usable answer came, so the write may or may not have happened.
    #[error("the request failed")]
    Unanswered(#[source] super::ReconcileError),
}

impl WriteError {
    /// Whether planning again from newer state is all that it calls for.
    pub fn is_outdated(&self) -> bool {
        matches!(self, Self::Outdated)
    }

    fn unanswered(error: impl Into<super::ReconcileError>) -> Self {
        Self::Unanswered(error.into())
    }

    fn undecodable() -> Self {
        Self::unanswered("the server's reply does not decode")
    }

    /// Whether the server may now hold something that the cache does not.
    fn leaves_doubt(&self) -> bool {
        !matches!(self, Self::Refused(status) if status.code < 500 && !status.is_already_exists())
    }
}

impl Writer {
    /// A writer for work outside a reconcile. A controller is given its own.
    pub fn new(field_manager: impl Into<Arc<str>>) -> Self {
        Self {
            field_manager: field_manager.into(),
            unseen: Mutex::default(),
            written_versions: Mutex::default(),
            lease_deadline: LeaseDeadline::default(),
            right_of_way: RightOfWay::default(),
            has_just_checked: AtomicBool::default(),
        }
    }

    /// Creates an object. Give it a name and not only a prefix, or a lost reply cannot be checked on.
    pub async fn create<K: Cached>(&self, cache: &Cache<K>, object: &K) -> Result<K, WriteError> {
        let params = PostParams {
            field_manager: Some(self.field_manager.to_string()),
            dry_run: false,
        };
        self.await_turn().await?;
        let body = serde_json::to_vec(object).map_err(WriteError::unanswered)?;
        let result = self
            .write(
                cache,
                requests::<K>(Key::of(object).namespace()).create(&params, body),
            )
            .await;
        self.track(cache, object, result).await
    }

    /// Writes what differs between the two, apart from status, unless the object has changed since it was observed.
    ///
    /// Fields that `K` does not know are left alone. If nothing differs, nothing is sent.
    pub async fn update<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
        desired: &K,
    ) -> Result<K, WriteError> {
        self.patch(cache, observed, desired, false).await
    }

    /// As [`update`](Self::update), for the status alone.
    pub async fn update_status<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
        desired: &K,
    ) -> Result<K, WriteError> {
        self.patch(cache, observed, desired, true).await
    }

    /// Deletes an object, unless it has changed since it was observed. Its dependents follow in the background.
    pub async fn delete<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
    ) -> Result<(), WriteError> {
        self.await_turn().await?;
        let key = Key::of(observed);
        let uid = observed.uid();
        let preconditions = Preconditions {
            uid: uid.clone(),
            resource_version: observed.resource_version(),
        };
        let params = DeleteParams::background().preconditions(preconditions);
        match self
            .write(
                cache,
                requests::<K>(key.namespace()).delete(key.name(), &params),
            )
            .await
        {
            Ok(_) => {
                let leaving =
                    move |now: &K| now.uid() != uid || now.meta().deletion_timestamp.is_some();
                self.await_later(
                    cache
                        .clone()
                        .shows(key, move |now| now.is_none_or(&leaving)),
                );
                Ok(())
            }
            Err(error) => Err(self.track_failure(cache, observed, error).await),
        }
    }

    /// Fails as outdated unless the server still has the object as it was observed.
    pub async fn require_current<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
    ) -> Result<(), WriteError> {
        self.right_of_way.give_way().await;
        let live = live_version(cache, &Key::of(observed)).await?;
        self.require_lease()?;
        if live == observed.resource_version() {
            self.has_just_checked.store(true, Relaxed);
            return Ok(());
        }
        self.await_later(shown(
            cache.clone(),
            Key::of(observed),
            observed.uid(),
            live,
        ));
        Err(WriteError::Outdated)
    }

    /// Fails as outdated if the server has newer objects under this selector than the cache has seen.
    ///
    /// Two watches keep no order between them. Use it before a step that must not overtake another kind's change.
    pub async fn require_fresh<K: Cached>(
        &self,
        cache: &Cache<K>,
        namespace: &str,
        labels: &str,
    ) -> Result<(), WriteError> {
        let request = requests::<K>(namespace).list_metadata(&ListParams::default().labels(labels));
        let live: ObjectList<Unread> =
            serde_json::from_str(&send(cache, request).await?).map_err(WriteError::unanswered)?;
        let version = |version: Option<String>| version.as_deref().map_or(0, version_number);
        let unseen = live.iter().filter(|object| {
            let cached = cache
                .get(&Key::of(*object))
                .and_then(|cached| cached.resource_version());
            version(cached) < version(object.resource_version())
        });
        let newest = unseen
            .map(ResourceExt::resource_version)
            .max_by_key(|newest| version(newest.clone()));
        let Some(newest) = newest else { return Ok(()) };
        let mut reached = Box::pin(cache.reached(newest.as_deref()));
        // An object that does not decode never shows in the cache, though the watch has passed it.
        if futures::poll!(&mut reached).is_ready() {
            return Ok(());
        }
        self.await_later(reached);
        Err(WriteError::Outdated)
    }

    /// Fails if this manager's Lease has run out, so that another may be leading.
    ///
    /// Writes to Kubernetes check this by themselves. Call it just before changing anything else, such as a cloud.
    pub fn require_lease(&self) -> Result<(), WriteError> {
        self.lease_deadline.check().map_err(WriteError::unanswered)
    }

    /// Waits until the cache has every change that the server has made so far, to any object of its kind.
    ///
    /// A watch whose connection has died goes unnoticed for a while. Call this before acting on bad news from a cache.
    pub async fn refresh<K: Cached>(&self, cache: &Cache<K>) -> Result<(), WriteError> {
        match self.require_fresh(cache, "", "").await {
            Ok(()) | Err(WriteError::Outdated) => {}
            Err(error) => return Err(error),
        }
        self.settle().await;
        Ok(())
    }

    /// Waits until the caches show every write so far, and returns the resourceVersions that those made.
    pub async fn settle(&self) -> Vec<String> {
        let unseen = std::mem::take(&mut *self.unseen.lock());
        for write in unseen {
            write.await;
        }
        self.written_versions.lock().clone()
    }

    async fn patch<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
        desired: &K,
        status: bool,
    ) -> Result<K, WriteError> {
        let to_json = |object: &K| serde_json::to_value(object).map_err(WriteError::unanswered);
        let mut changes = merge_patch::between(&to_json(observed)?, &to_json(desired)?);
        changes.retain(|field, _| (field == "status") == status);
        if changes.is_empty() {
            return Ok(observed.clone());
        }
        self.await_turn().await?;
        let mut patch = Value::from(changes);
        patch["metadata"]["resourceVersion"] = json!(observed.resource_version());
        let params = PatchParams {
            field_manager: Some(self.field_manager.to_string()),
            ..PatchParams::default()
        };
        let key = Key::of(observed);
        let patch = Patch::Merge(patch);
        let request = match status {
            true => requests::<K>(key.namespace()).patch_subresource(
                "status",
                key.name(),
                &params,
                &patch,
            ),
            false => requests::<K>(key.namespace()).patch(key.name(), &params, &patch),
        };
        let result = self.write(cache, request).await;
        self.track(cache, observed, result).await
    }

    async fn write<K: Cached>(
        &self,
        cache: &Cache<K>,
        request: Prepared,
    ) -> Result<String, WriteError> {
        let result = send(cache, request).await;
        self.has_just_checked.store(false, Relaxed);
        result
    }

    async fn track<K: Cached>(
        &self,
        cache: &Cache<K>,
        sent: &K,
        result: Result<String, WriteError>,
    ) -> Result<K, WriteError> {
        let written = match result.and_then(read_reply) {
            Ok(written) => written,
            Err(error) => return Err(self.track_failure(cache, sent, error).await),
        };
        // Removing the last finalizer deletes the object, and the reply does not carry the deletion's version.
        let is_gone = written.meta().deletion_grace_period_seconds == Some(0)
            && written.finalizers().is_empty();
        let version = written.resource_version().filter(|_| !is_gone);
        self.await_later(shown(
            cache.clone(),
            Key::of(&written),
            written.uid(),
            version,
        ));
        self.written_versions
            .lock()
            .extend(written.resource_version());
        written.decode().ok_or_else(WriteError::undecodable)
    }

    async fn track_failure<K: Cached>(
        &self,
        cache: &Cache<K>,
        sent: &K,
        error: WriteError,
    ) -> WriteError {
        let is_clash = matches!(&error, WriteError::Refused(status) if status.is_conflict() || status.is_not_found());
        // A webhook or a missing namespace gives those same answers, so only the object can tell.
        if is_clash
            && sent.meta().uid.is_some()
            && self
                .require_current(cache, sent)
                .await
                .is_err_and(|it| it.is_outdated())
        {
            return WriteError::Outdated;
        }
        if error.leaves_doubt() {
            let stop = cache.stopper().clone();
            let check = catch_up(cache.clone(), Key::of(sent), sent.uid());
            self.await_later(
                async move { stop.run_until_cancelled(check).await.unwrap_or_default() },
            );
        }
        error
    }

    async fn await_turn(&self) -> Result<(), WriteError> {
        if !self.has_just_checked.load(Relaxed) {
            self.right_of_way.give_way().await;
        }
        self.require_lease()
    }

    fn await_later(&self, seen: impl Future<Output = ()> + Send + 'static) {
        self.unseen.lock().push(Box::pin(seen));
    }
}

/// Finds out what became of a write that got no clear answer, and waits until the cache knows it too.
async fn catch_up<K: Cached>(cache: Cache<K>, key: Key, uid: Option<String>) {
    while !key.name().is_empty() {
        match live_version(&cache, &key).await {
            Ok(version) => return shown(cache, key, uid, version).await,
            Err(_) => sleep(Duration::from_secs(1)).await,
        }
    }
}

/// Ends when the cache has come as far as `version` or, without one, no longer has the object.
fn shown<K: Cached>(
    cache: Cache<K>,
    key: Key,
    uid: Option<String>,
    version: Option<String>,
) -> BoxFuture<'static, ()> {
    match version {
        Some(version) => Box::pin(cache.reached(Some(&version))),
        None => Box::pin(cache.shows(key, move |now| now.is_none_or(|now| now.uid() != uid))),
    }
}

/// The object's resourceVersion on the server, if it is there.
async fn live_version<K: Cached>(
    cache: &Cache<K>,
    key: &Key,
) -> Result<Option<String>, WriteError> {
    match send(
        cache,
        requests::<K>(key.namespace()).get_metadata(key.name(), &GetParams::default()),
    )
    .await
    {
        Err(WriteError::Refused(status)) if status.is_not_found() => Ok(None),
        live => Ok(read_reply(live?)?.resource_version()),
    }
}

fn read_reply(json: String) -> Result<Unread, WriteError> {
    serde_json::from_str(&json).map_err(|_| WriteError::undecodable())
}

type Prepared = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// Boxed, so that every kind shares one copy of the code.
fn send<K: Cached>(
    cache: &Cache<K>,
    request: Prepared,
) -> BoxFuture<'_, Result<String, WriteError>> {
    Box::pin(exchange(cache.client(), cache.stopper(), request))
}

async fn exchange(
    client: &Client,
    stop: &CancellationToken,
    request: Prepared,
) -> Result<String, WriteError> {
    let _under_way = UnderWay::begin();
    let response = timeout(
        REQUEST_TIMEOUT,
        client.request_text(request.map_err(WriteError::unanswered)?),
    );
    let response = stop.run_until_cancelled(response).await;
    match response
        .ok_or_else(|| WriteError::unanswered("the connection was closed"))?
        .map_err(WriteError::unanswered)?
    {
        Ok(reply) => Ok(reply),
        Err(kube::Error::Api(status)) => Err(WriteError::Refused(status)),
        Err(error) => Err(WriteError::unanswered(error)),
    }
}
