//! The trait that an operator's author implements.

use super::{next::Next, queue::Queue, writer::Writer};
use crate::cache::Cached;
use std::sync::Arc;

/// Why a reconcile failed.
///
/// The object is tried again after a backoff, which doubles with each failure from 0.1 s to
/// 5 minutes. Other objects are not affected.
pub type ReconcileError = Box<dyn std::error::Error + Send + Sync>;

/// Workers that are set apart for the objects which depend on one outside service.
///
/// If that service hangs, it holds only these, and none of the controller's own.
#[derive(Clone, Debug, PartialEq)]
pub struct Bulkhead {
    /// Objects whose bulkheads have the same name share its workers.
    pub name: String,
    /// How many of them are reconciled at once.
    pub workers: usize,
}

/// Brings objects of one kind to their desired state.
///
/// Implement [`reconcile`](Self::reconcile), and give the controller to
/// [`Registration::controller`](crate::Registration::controller). The manager calls it for every
/// object at start, and again whenever the object changes. It is not told what changed: it should
/// compare what it sees with what it wants, and take the next step.
///
/// # Guarantees
///
/// - One object is never reconciled twice at once. Up to 16 different objects are, and 4 more if
///   they are urgent, apart from those in a [`Bulkhead`].
/// - An object is not reconciled again until the caches show everything that its last reconcile
///   wrote through the [`Writer`]. So a controller can count children in a cache, and create the
///   missing ones, without creating any twice.
/// - A panic counts as one failed reconcile.
///
/// An object that is gone is not reconciled. To clean up after one, give it a finalizer.
///
/// # Example
///
/// This controller keeps one ConfigMap for each `Greeting`.
///
/// ```
/// use slipway_operator::k8s_openapi::api::core::v1::ConfigMap;
/// use slipway_operator::kube::{CustomResource, ResourceExt};
/// use slipway_operator::{Cache, Controller, Key, Next, ObjectExt, Queue, ReconcileError, Writer};
/// use std::sync::Arc;
/// # use {schemars::JsonSchema, serde::{Deserialize, Serialize}};
///
/// #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
/// #[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced)]
/// struct GreetingSpec {
///     text: String,
/// }
///
/// struct Greeter {
///     config_maps: Cache<ConfigMap>,
/// }
///
/// impl Controller for Greeter {
///     type Object = Greeting;
///
///     async fn reconcile(
///         &self,
///         greeting: Arc<Greeting>,
///         writer: &Writer,
///     ) -> Result<Next, ReconcileError> {
///         if self.config_maps.get(&Key::of(&*greeting)).is_none() {
///             let map = ConfigMap {
///                 metadata: greeting.child_metadata(&greeting.name_any()),
///                 data: Some([("text".to_owned(), greeting.spec.text.clone())].into()),
///                 ..ConfigMap::default()
///             };
///             writer.create(&self.config_maps, &map).await?;
///         }
///         Ok(Next::ON_CHANGE)
///     }
///
///     fn watch(&self, queue: &Queue) {
///         // If somebody deletes the ConfigMap, its Greeting is reconciled again.
///         queue.follow_owned::<Greeting>(&self.config_maps);
///     }
/// }
/// ```
///
/// # Finalizers
///
/// This reconciler creates something outside the cluster, and deletes it before its object goes.
///
/// ```
/// # use slipway_operator::{Cache, Next, ReconcileError, Writer};
/// # type Bucket = slipway_operator::k8s_openapi::api::core::v1::ConfigMap;
/// # async fn delete_from_cloud(_: &Bucket) -> Result<(), ReconcileError> { Ok(()) }
/// # async fn ensure_in_cloud(_: &Bucket) -> Result<(), ReconcileError> { Ok(()) }
/// use slipway_operator::ObjectExt;
///
/// const FINALIZER: &str = "example.com/bucket";
///
/// async fn reconcile(
///     buckets: &Cache<Bucket>,
///     bucket: &Bucket,
///     writer: &Writer,
/// ) -> Result<Next, ReconcileError> {
///     if bucket.is_deleting() {
///         if bucket.has_finalizer(FINALIZER) {
///             writer.require_lease()?;
///             delete_from_cloud(bucket).await?;
///             writer.remove_finalizer(buckets, bucket, FINALIZER).await?;
///         }
///         return Ok(Next::ON_CHANGE);
///     }
///
///     // The finalizer goes on first, so that a crash cannot leak what is created next.
///     writer.add_finalizer(buckets, bucket, FINALIZER).await?;
///     writer.require_lease()?;
///     ensure_in_cloud(bucket).await?;
///     Ok(Next::ON_CHANGE)
/// }
/// ```
pub trait Controller: Send + Sync + 'static {
    /// The kind, at its stored version. Every change to an object queues it.
    type Object: Cached;

    /// Whether the controller's own writes to an object queue that object again.
    ///
    /// Set it to false if a reconcile is costly and leaves nothing to do, as when it sums up many
    /// children in the status. Changes by anybody else still queue the object.
    const REVISITS_OWN_WRITES: bool = true;

    /// Takes the next step for one object.
    ///
    /// The future is dropped if the manager stops or loses its Lease, so every step must be safe to
    /// repeat. Move blocking calls to `spawn_blocking`: they cannot stall the webhooks or the
    /// Lease, but all controllers and caches share a few threads.
    fn reconcile(
        &self,
        object: Arc<Self::Object>,
        writer: &Writer,
    ) -> impl Future<Output = Result<Next, ReconcileError>> + Send;

    /// Arranges for other events to queue objects. It is called once, before the first reconcile.
    ///
    /// Use [`Queue::follow_owned`] for children, and [`Cache::on_change`](crate::Cache::on_change)
    /// for anything else.
    fn watch(&self, _queue: &Queue) {}

    /// Names a group whose objects must not be reconciled at the same time.
    ///
    /// Each one sees in the caches what the one before it wrote, so they can share a budget.
    fn group(&self, _object: &Self::Object) -> Option<String> {
        None
    }

    /// The workers to reconcile this object on, if not the controller's own. It is asked each time
    /// that the object's turn comes, so it must be quick.
    fn bulkhead(&self, _object: &Self::Object) -> Option<Bulkhead> {
        None
    }

    /// A hint that reconciling this object would take many writes.
    ///
    /// Such an object waits behind ordinary changes, and at most 3 are reconciled at once, so that
    /// workers stay free for small jobs. It is asked each time that the object's turn comes.
    fn is_bulk(&self, _object: &Self::Object) -> bool {
        false
    }

    /// A hint that somebody is waiting for this object, which has just been created.
    ///
    /// For the next 10 s it goes to the front of the queue whenever it is queued, and may use one
    /// of 4 spare workers. It is called from the cache's watch, so it must be quick.
    fn is_urgent(&self, _new: &Self::Object) -> bool {
        false
    }
}
