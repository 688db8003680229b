//! What a cache needs of its objects.

use kube::Resource;
use serde::{Serialize, de::DeserializeOwned};
use std::fmt::Debug;

/// A type that a [`Cache`](crate::Cache) can hold. Every kind with a static type is one.
///
/// The type may leave out the fields that nobody reads, which saves memory. Updates through a
/// [`Writer`](crate::Writer) leave those fields alone.
pub trait Cached:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Cached for K where
    K: Resource<DynamicType = ()>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}
