//! Writes that a controller is sure to see in its caches before it acts again.

use super::{merge_patch, write_error::WriteError};
use crate::{
    cache::{Cache, Cached, Key, RawObject, version_of},
    leader::LeaseDeadline,
    live::requests,
};
use futures::{FutureExt, future::BoxFuture};
use kube::{
    Client, Resource, ResourceExt,
    api::{
        DeleteParams, GetParams, ListParams, ObjectList, Patch, PatchParams, PostParams,
        Preconditions,
    },
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

/// Longer than the API server works on a request, so that a write cannot land after we have given
/// up on it.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);
const RETRY_PERIOD: Duration = Duration::from_secs(1);

/// Writes to the API server, and remembers each write until a cache shows it.
///
/// A cache lags behind the server, so a controller that read one right after a write could repeat
/// that write. To prevent that, each reconcile gets a `Writer`, and its object is not reconciled
/// again until the caches show everything that the `Writer` wrote. If a write gets no clear answer,
/// the manager first asks the server what became of it.
///
/// Each method takes the [`Cache`] of the kind, and writes to the cluster that this cache watches.
/// Updates and deletes carry the resourceVersion that was observed, and fail with
/// [`WriteError::Outdated`] if the object has changed since. All writes fail once the manager's
/// Lease has run out.
///
/// Within one reconcile the caches may still lag. Go on with the object that a write returns, or
/// call [`settle`](Self::settle).
///
/// # Example
///
/// ```
/// use slipway_operator::k8s_openapi::api::core::v1::ConfigMap;
/// use slipway_operator::{Cache, WriteError, Writer, kube::ResourceExt};
///
/// async fn add_label(
///     writer: &Writer,
///     config_maps: &Cache<ConfigMap>,
///     observed: &ConfigMap,
/// ) -> Result<ConfigMap, WriteError> {
///     let mut desired = observed.clone();
///     desired.labels_mut().insert("seen".to_owned(), "true".to_owned());
///     // This sends nothing if the label was there already.
///     writer.update(config_maps, observed, &desired).await
/// }
/// ```
pub struct Writer {
    pub(super) field_manager: Arc<str>,
    lease_deadline: LeaseDeadline,
    /// Each future ends when a cache shows the result of one write.
    expectations: Mutex<Vec<BoxFuture<'static, ()>>>,
    written_versions: Mutex<Vec<String>>,
}

/// The part of an object that a patch changes.
#[derive(Clone, Copy)]
enum Part {
    Status,
    AllButStatus,
}

impl Writer {
    /// A writer for work outside a reconcile. A controller is given its own.
    ///
    /// This one knows of no Lease, so [`require_lease`](Self::require_lease) always passes.
    pub fn new(field_manager: impl Into<Arc<str>>) -> Self {
        Self::under_lease(field_manager.into(), LeaseDeadline::default())
    }

    pub(super) fn under_lease(field_manager: Arc<str>, lease_deadline: LeaseDeadline) -> Self {
        Self {
            field_manager,
            lease_deadline,
            expectations: Mutex::default(),
            written_versions: Mutex::default(),
        }
    }

    /// Creates an object, and returns it as the server stored it.
    ///
    /// Give it a `name` and not only a `generateName`. If the reply is lost, the name is the only
    /// way to find out whether the object exists.
    pub async fn create<K: Cached>(&self, cache: &Cache<K>, object: &K) -> Result<K, WriteError> {
        self.require_lease()?;
        let params = PostParams {
            field_manager: Some(self.field_manager.to_string()),
            dry_run: false,
        };
        let body = serde_json::to_vec(object).map_err(WriteError::unanswered)?;
        let request = requests::<K>(Key::of(object).namespace()).create(&params, body);
        self.write(cache, object, request).await
    }

    /// Writes what differs between `observed` and `desired`, apart from the status, and returns the
    /// object as the server stored it.
    ///
    /// It sends a merge patch, so fields that `K` does not know are left alone. If nothing differs,
    /// nothing is sent.
    pub async fn update<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
        desired: &K,
    ) -> Result<K, WriteError> {
        self.patch(cache, observed, desired, Part::AllButStatus)
            .await
    }

    /// As [`update`](Self::update), for the status alone.
    pub async fn update_status<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
        desired: &K,
    ) -> Result<K, WriteError> {
        self.patch(cache, observed, desired, Part::Status).await
    }

    /// Deletes an object, unless it has changed since it was observed. The garbage collector
    /// deletes its dependents in the background.
    pub async fn delete<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
    ) -> Result<(), WriteError> {
        self.require_lease()?;
        let key = Key::of(observed);
        let uid = observed.uid();
        let params = DeleteParams::background().preconditions(Preconditions {
            uid: uid.clone(),
            resource_version: observed.resource_version(),
        });
        let request = requests::<K>(key.namespace()).delete(key.name(), &params);
        if let Err(error) = send(cache, request).await {
            return Err(self.handle_failure(cache, observed, error).await);
        }

        let shows_deletion = move |cached: Option<&K>| match cached {
            Some(cached) => cached.uid() != uid || cached.meta().deletion_timestamp.is_some(),
            None => true,
        };
        self.add_expectation(cache.clone().wait_for_object(key, shows_deletion));
        Ok(())
    }

    /// Fails as outdated unless the server still has the object as it was observed.
    ///
    /// Use it before a step that carries no resourceVersion of this object, such as a call to a
    /// cloud.
    pub async fn require_current<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
    ) -> Result<(), WriteError> {
        let key = Key::of(observed);
        let live = live_version(cache, &key).await?;
        self.require_lease()?;
        if live == observed.resource_version() {
            return Ok(());
        }
        self.add_expectation(wait_for_cache(cache, key, observed.uid(), live));
        Err(WriteError::Outdated)
    }

    /// Fails as outdated if, under this label selector, the server has newer objects than the cache
    /// has seen. An empty `namespace` means all.
    ///
    /// Two watches keep no order between them. Use it before a step that must not overtake a change
    /// to another kind. It vouches for the cache as it is now, and not for what was read earlier,
    /// so read again afterwards.
    pub async fn require_fresh<K: Cached>(
        &self,
        cache: &Cache<K>,
        namespace: &str,
        labels: &str,
    ) -> Result<(), WriteError> {
        let params = ListParams::default().labels(labels);
        let reply = send(cache, requests::<K>(namespace).list_metadata(&params)).await?;
        let live: ObjectList<RawObject> =
            serde_json::from_str(&reply).map_err(WriteError::unanswered)?;

        let newest_unseen = live
            .iter()
            .filter(|object| cached_version(cache, &Key::of(*object)) < version_of(*object))
            .max_by_key(|object| version_of(*object));
        let Some(newest_unseen) = newest_unseen else {
            return Ok(());
        };

        // An object that does not decode never shows in the cache, though the watch has passed it.
        let version = newest_unseen.resource_version().unwrap_or_default();
        if cache.has_reached(&version) {
            return Ok(());
        }
        self.add_expectation(cache.wait_for_version(&version));
        Err(WriteError::Outdated)
    }

    /// Fails if this manager's Lease has run out, so that another may be leading.
    ///
    /// Writes to Kubernetes check this by themselves. Call it just before changing anything else,
    /// such as a cloud.
    pub fn require_lease(&self) -> Result<(), WriteError> {
        self.lease_deadline.check().map_err(WriteError::unanswered)
    }

    /// Waits until the cache has every change that the server has made so far, to any object of its
    /// kind.
    ///
    /// A watch whose connection has died goes unnoticed for a while. Call this before acting on bad
    /// news from a cache. It lists the metadata of every object, so it is not cheap.
    pub async fn refresh<K: Cached>(&self, cache: &Cache<K>) -> Result<(), WriteError> {
        match self.require_fresh(cache, "", "").await {
            Ok(()) | Err(WriteError::Outdated) => {}
            Err(error) => return Err(error),
        }
        self.settle().await;
        Ok(())
    }

    /// Waits until the caches show every write so far, and returns the resourceVersions that those
    /// writes made.
    ///
    /// The manager calls this after each reconcile. Call it earlier to read a write back from a
    /// cache within the same reconcile.
    pub async fn settle(&self) -> Vec<String> {
        let expectations = std::mem::take(&mut *self.expectations.lock());
        for expectation in expectations {
            expectation.await;
        }
        self.written_versions.lock().clone()
    }

    async fn patch<K: Cached>(
        &self,
        cache: &Cache<K>,
        observed: &K,
        desired: &K,
        part: Part,
    ) -> Result<K, WriteError> {
        let Some(patch) = patch_between(observed, desired, part)? else {
            return Ok(observed.clone());
        };
        self.require_lease()?;

        let params = PatchParams {
            field_manager: Some(self.field_manager.to_string()),
            ..PatchParams::default()
        };
        let key = Key::of(observed);
        let requests = requests::<K>(key.namespace());
        let request = match part {
            Part::Status => requests.patch_subresource("status", key.name(), &params, &patch),
            Part::AllButStatus => requests.patch(key.name(), &params, &patch),
        };
        self.write(cache, observed, request).await
    }

    /// Sends a create or a patch of `object`, and expects the cache to show the result.
    async fn write<K: Cached>(
        &self,
        cache: &Cache<K>,
        object: &K,
        request: BuiltRequest,
    ) -> Result<K, WriteError> {
        let written = match send(cache, request).await.and_then(read_reply) {
            Ok(written) => written,
            Err(error) => return Err(self.handle_failure(cache, object, error).await),
        };

        // Removing the last finalizer deletes the object, and the reply does not carry the
        // resourceVersion of that deletion.
        let is_gone = written.meta().deletion_grace_period_seconds == Some(0)
            && written.finalizers().is_empty();
        let version = written.resource_version().filter(|_| !is_gone);
        let key = Key::of(&written);
        self.add_expectation(wait_for_cache(cache, key, written.uid(), version));

        if let Some(version) = written.resource_version() {
            self.written_versions.lock().push(version);
        }
        written.decode().ok_or_else(WriteError::undecodable)
    }

    /// Returns the error to report for a failed write. If the write may have happened all the same,
    /// the next reconcile is made to wait until that is known.
    async fn handle_failure<K: Cached>(
        &self,
        cache: &Cache<K>,
        object: &K,
        error: WriteError,
    ) -> WriteError {
        // A webhook or a missing namespace can cause these codes too, so ask the server whether
        // the object really has changed.
        if error.is_conflict_or_not_found()
            && object.meta().uid.is_some()
            && let Err(WriteError::Outdated) = self.require_current(cache, object).await
        {
            return WriteError::Outdated;
        }

        if error.cache_may_be_behind() {
            let stop = cache.stop_token().clone();
            let check = wait_for_live_state(cache.clone(), Key::of(object), object.uid());
            self.add_expectation(async move {
                stop.run_until_cancelled(check).await;
            });
        }
        error
    }

    fn add_expectation(&self, expectation: impl Future<Output = ()> + Send + 'static) {
        self.expectations.lock().push(Box::pin(expectation));
    }
}

/// The merge patch for one part of an object, with the observed resourceVersion as a precondition.
/// `None` if that part is the same in both.
fn patch_between<K: Cached>(
    observed: &K,
    desired: &K,
    part: Part,
) -> Result<Option<Patch<Value>>, WriteError> {
    let old = serde_json::to_value(observed).map_err(WriteError::unanswered)?;
    let new = serde_json::to_value(desired).map_err(WriteError::unanswered)?;
    let mut changes = merge_patch::between(&old, &new);
    changes.retain(|field, _| match part {
        Part::Status => field == "status",
        Part::AllButStatus => field != "status",
    });
    if changes.is_empty() {
        return Ok(None);
    }

    let mut patch = Value::from(changes);
    patch["metadata"]["resourceVersion"] = json!(observed.resource_version());
    Ok(Some(Patch::Merge(patch)))
}

/// The resourceVersion that the cache has for an object, or 0 if it has none.
fn cached_version<K: Cached>(cache: &Cache<K>, key: &Key) -> u64 {
    cache.get(key).map_or(0, |cached| version_of(&*cached))
}

/// Asks the server what became of a write that got no clear answer, and waits until the cache shows
/// the same.
async fn wait_for_live_state<K: Cached>(cache: Cache<K>, key: Key, uid: Option<String>) {
    // An object with only a `generateName` cannot be looked up.
    if key.name().is_empty() {
        return;
    }
    let version = loop {
        match live_version(&cache, &key).await {
            Ok(version) => break version,
            Err(_) => sleep(RETRY_PERIOD).await,
        }
    };
    wait_for_cache(&cache, key, uid, version).await;
}

/// Ends when the cache has come as far as `version`. Without a version, it ends when the cache no
/// longer has the object with this `uid`.
fn wait_for_cache<K: Cached>(
    cache: &Cache<K>,
    key: Key,
    uid: Option<String>,
    version: Option<String>,
) -> BoxFuture<'static, ()> {
    if let Some(version) = version {
        return cache.wait_for_version(&version).boxed();
    }
    let is_gone = move |cached: Option<&K>| cached.is_none_or(|cached| cached.uid() != uid);
    cache.clone().wait_for_object(key, is_gone).boxed()
}

/// The object's resourceVersion on the server, or `None` if the server does not have it.
async fn live_version<K: Cached>(
    cache: &Cache<K>,
    key: &Key,
) -> Result<Option<String>, WriteError> {
    let request = requests::<K>(key.namespace()).get_metadata(key.name(), &GetParams::default());
    match send(cache, request).await {
        Ok(reply) => Ok(read_reply(reply)?.resource_version()),
        Err(WriteError::Refused(status)) if status.is_not_found() => Ok(None),
        Err(error) => Err(error),
    }
}

fn read_reply(json: String) -> Result<RawObject, WriteError> {
    serde_json::from_str(&json).map_err(|_| WriteError::undecodable())
}

/// What kube's request builder returns.
type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// Sends a request to the cluster that `cache` watches. The future is boxed, so that all kinds
/// share one copy of its code.
fn send<K: Cached>(
    cache: &Cache<K>,
    request: BuiltRequest,
) -> BoxFuture<'_, Result<String, WriteError>> {
    Box::pin(send_with(cache.client(), cache.stop_token(), request))
}

async fn send_with(
    client: &Client,
    stop: &CancellationToken,
    request: BuiltRequest,
) -> Result<String, WriteError> {
    let request = request.map_err(WriteError::unanswered)?;
    let response = timeout(REQUEST_TIMEOUT, client.request_text(request));
    let Some(response) = stop.run_until_cancelled(response).await else {
        return Err(WriteError::unanswered("the connection was closed"));
    };
    match response {
        Ok(Ok(reply)) => Ok(reply),
        Ok(Err(kube::Error::Api(status))) => Err(WriteError::Refused(status)),
        Ok(Err(error)) => Err(WriteError::unanswered(error)),
        Err(elapsed) => Err(WriteError::unanswered(elapsed)),
    }
}
