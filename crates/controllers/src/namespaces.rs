//! Namespaces, which the controllers watch for their deletion and for one label.

use crate::metadata::is_deleting;
use k8s_openapi::api::core::v1 as core;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::{Deserialize, Serialize};
use slipway_api::records::may_join;
use slipway_operator::{Cache, Context, Key};
use slipway_provider::Secrets;

/// A Namespace, with only its metadata.
#[derive(Resource, Clone, Debug, Deserialize, Serialize)]
#[resource(inherit = core::Namespace)]
pub(crate) struct Namespace {
    metadata: ObjectMeta,
}

/// The cache of Namespaces.
#[derive(Clone)]
pub(crate) struct Namespaces(Cache<Namespace>);

impl Namespaces {
    pub(crate) fn new(context: &Context) -> Self {
        Self(context.cache())
    }

    pub(crate) fn exists(&self, name: &str) -> bool {
        self.0.get(&Key::new("", name)).is_some()
    }

    /// Whether an admin trusts the namespace's users with a token for the manager's own cluster.
    pub(crate) fn may_join(&self, name: &str) -> bool {
        self.0
            .get(&Key::new("", name))
            .is_some_and(|namespace| may_join(&*namespace))
    }

    /// Calls `listener` with the name of each namespace that gains or loses that trust.
    pub(crate) fn on_trust_change(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.0.on_change(move |old, new| {
            if let Some(namespace) = new.filter(|new| may_join(*new) != old.is_some_and(may_join)) {
                listener(&namespace.name_any());
            }
        });
    }

    pub(crate) fn is_terminating(&self, name: &str) -> bool {
        self.0
            .get(&Key::new("", name))
            .is_some_and(|namespace| is_deleting(&*namespace))
    }

    /// Calls `listener` with the name of each namespace whose deletion begins.
    pub(crate) fn on_termination(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.0.on_change(move |old, new| {
            if let Some(namespace) = new
                && is_deleting(namespace)
                && !old.is_some_and(is_deleting)
            {
                listener(&namespace.name_any());
            }
        });
    }
}

/// The manager's copies of the providers' Secrets.
///
/// A namespace's deletion removes its Secrets before its Machines, which still need them. So the
/// copies are kept until the namespace itself is gone.
pub(crate) fn secrets(context: &Context) -> Secrets {
    context.shared(|| {
        let secrets = Secrets::new(context.client().clone());
        let copies = secrets.clone();
        context.cache::<Namespace>().on_change(move |old, new| {
            if let Some(old) = old
                && old.uid() != new.and_then(ResourceExt::uid)
            {
                copies.forget(&old.name_any());
            }
        });
        secrets
    })
}
