//! Namespaces, which matter once they are being deleted.

use k8s_openapi::api::core::v1 as core;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::{Deserialize, Serialize};
use slipway_operator::{Cache, Context, Key};
use slipway_provider::Secrets;

use crate::metadata::is_deleting;

#[derive(Resource, Clone, Debug, Deserialize, Serialize)]
#[resource(inherit = core::Namespace)]
pub(crate) struct Namespace {
    metadata: ObjectMeta,
}

#[derive(Clone)]
pub(crate) struct Namespaces(Cache<Namespace>);

impl Namespaces {
    pub(crate) fn new(context: &Context) -> Self {
        Self(context.cache())
    }

    pub(crate) fn is_terminating(&self, name: &str) -> bool {
        self.0
            .get(&Key::new("", name))
            .is_some_and(|namespace| is_deleting(&*namespace))
    }

    /// Calls `listener` with the name of each namespace whose deletion begins.
    pub(crate) fn on_termination(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.0.on_change(move |old, new| {
            if let Some(namespace) =
                new.filter(|new| is_deleting(*new) && !old.is_some_and(is_deleting))
            {
                listener(&namespace.name_any());
            }
        });
    }
}

/// The manager's copies of the providers' Secrets, which last as long as their namespace.
pub(crate) fn secrets(context: &Context) -> Secrets {
    context.shared(|| {
        let secrets = Secrets::new(context.client().clone());
        let copies = secrets.clone();
        context.cache::<Namespace>().on_change(move |old, new| {
            if let Some(gone) = old.filter(|old| old.uid() != new.and_then(ResourceExt::uid)) {
                copies.forget(&gone.name_any());
            }
        });
        secrets
    })
}
