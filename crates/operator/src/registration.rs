//! One kind of an operator, with its controller and its rights.

use crate::{
    cache::Cached,
    control::{Context, Controller, ControllerFuture, prepare},
};
use futures::{FutureExt, future::BoxFuture};
use kube::{Client, Resource};
use slipway_core::{Fault, Kind, LookedUp, StoredObject};
use std::sync::Arc;

/// One kind of an [`Operator`](crate::Operator), with its controller and that controller's rights.
///
/// The CRD, the webhook routes and configurations, and the RBAC rules all derive from it. The
/// manager gets no right that is not registered. A controller that caches another kind needs
/// [`owns`](Self::owns) or [`permits`](Self::permits) for it, or that cache never gets its first
/// list and no controller starts.
///
/// # Example
///
/// ```
/// use slipway_operator::k8s_openapi::api::core::v1::ConfigMap;
/// use slipway_operator::{Context, Controller, Permission, Registration, core::Kind};
///
/// fn greetings<C: Controller>(kind: Kind, make_controller: fn(&Context) -> C) -> Registration {
///     Registration::new(kind)
///         .controller(make_controller)
///         .owns::<ConfigMap>()
///         .permits([Permission::new("", "secrets", &["get"])])
///         .writable_by_users()
/// }
/// ```
pub struct Registration {
    pub(crate) kind: Arc<Kind>,
    pub(crate) controller: Option<ControllerFactory>,
    pub(crate) deletion_check: Option<DeletionCheck>,
    pub(crate) lookup: Option<Lookup>,
    pub(crate) permissions: Vec<Permission>,
    /// Named CEL expressions, each true of requests that need no admission.
    pub(crate) exemptions: Vec<(String, String)>,
    /// Named CEL expressions, each true of requests that need no mutating call.
    pub(crate) default_exemptions: Vec<(String, String)>,
    pub(crate) users_may_read: bool,
    pub(crate) users_may_write: bool,
}

/// Makes the controller, given the context and the name for its logs and metrics.
type ControllerFactory = Box<dyn FnOnce(&Context, String) -> ControllerFuture + Send + Sync>;

/// Returns why an object may not be deleted, if there is a reason.
pub(crate) type DeletionCheck = Arc<
    dyn Fn(Client, &StoredObject) -> BoxFuture<'static, kube::Result<Option<Fault>>> + Send + Sync,
>;

/// Finds out what validation needs to know of an object, given the one that it replaces, if any.
pub(crate) type Lookup = Arc<
    dyn Fn(Client, &StoredObject, Option<&StoredObject>) -> BoxFuture<'static, Option<LookedUp>>
        + Send
        + Sync,
>;

/// One RBAC rule: the verbs that may be used on a resource.
///
/// Give it to [`Registration::permits`] or [`Operator::role`](crate::Operator::role). It holds in
/// every namespace, unless it is limited to one.
#[derive(Clone, Debug)]
pub struct Permission {
    pub(crate) group: String,
    pub(crate) resource: String,
    pub(crate) verbs: Vec<&'static str>,
    pub(crate) namespace: Option<String>,
}

impl Permission {
    /// `resource` is a plural, such as `pods`, or a subresource, such as `pods/eviction`. The core
    /// group is `""`.
    pub fn new(group: &str, resource: &str, verbs: &[&'static str]) -> Self {
        Self {
            group: group.to_owned(),
            resource: resource.to_owned(),
            verbs: verbs.to_vec(),
            namespace: None,
        }
    }

    /// Limits it to one namespace, which must exist.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.to_owned()),
            ..self
        }
    }
}

impl Registration {
    /// Serves the kind's CRD and webhooks. The manager may read its objects.
    pub fn new(kind: Kind) -> Self {
        let read = Permission::new(kind.group(), kind.plural(), &["get", "list", "watch"]);
        Self {
            kind: Arc::new(kind),
            controller: None,
            deletion_check: None,
            lookup: None,
            permissions: vec![read],
            exemptions: Vec::new(),
            default_exemptions: Vec::new(),
            users_may_read: false,
            users_may_write: false,
        }
    }

    /// Adds the kind's controller, with the rights to update the kind's objects and their status,
    /// and to record events.
    ///
    /// The manager calls `make` once, on each replica that has this controller switched on.
    pub fn controller<C: Controller>(
        mut self,
        make: impl FnOnce(&Context) -> C + Send + Sync + 'static,
    ) -> Self {
        self.controller = Some(Box::new(|context, name| {
            prepare(make(context), name, context)
        }));

        let group = self.kind.group();
        let plural = self.kind.plural();
        let mut implied = vec![
            Permission::new(group, plural, &["patch"]),
            // Some clusters require this right on the owner before they accept an owner reference
            // with `blockOwnerDeletion`.
            Permission::new(group, &format!("{plural}/finalizers"), &["update"]),
            Permission::new("", "events", &["create"]),
        ];
        if self.kind.has_status() {
            let status = format!("{plural}/status");
            implied.push(Permission::new(group, &status, &["patch"]));
        }
        self.permits(implied)
    }

    /// Refuses to delete an object for which `check` finds a fault, or fails.
    ///
    /// Unlike a kind's deletion guard, it can read other objects, such as owners. Every replica
    /// runs it, also one that has no caches, so read with [`live`](crate::live). It runs on the
    /// webhooks' threads, and must not block.
    ///
    /// `K` is the stored version. An object that does not decode as `K` may be deleted.
    pub fn checks_deletion<K, F>(
        self,
        check: impl Fn(Client, K) -> F + Send + Sync + 'static,
    ) -> Self
    where
        K: Cached,
        F: Future<Output = kube::Result<Option<Fault>>> + Send + 'static,
    {
        let erased = move |client: Client, stored: &StoredObject| match stored.decode() {
            Ok(object) => check(client, object).boxed(),
            Err(_) => async { Ok(None) }.boxed(),
        };
        Self {
            deletion_check: Some(Arc::new(erased)),
            ..self
        }
    }

    /// Finds something out before a create or an update is validated, since a validator cannot make
    /// requests. The validator gets the result from [`Faults::looked_up`](slipway_core::Faults::looked_up).
    ///
    /// `lookup` gets the object and, on an update, the one that it replaces. It is not called for the
    /// controllers' own writes. It runs as [`checks_deletion`](Self::checks_deletion) does, and must
    /// end well within the webhook's timeout.
    pub fn looks_up<K, T, F>(
        self,
        lookup: impl Fn(Client, K, Option<K>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        K: Cached,
        T: Send + Sync + 'static,
        F: Future<Output = Option<T>> + Send + 'static,
    {
        let erased = move |client: Client, new: &StoredObject, stored: Option<&StoredObject>| {
            let Ok(new) = new.decode() else {
                return async { None }.boxed();
            };
            let found = lookup(client, new, stored.and_then(|stored| stored.decode().ok()));
            async { Some(Arc::new(found.await?) as LookedUp) }.boxed()
        };
        Self {
            lookup: Some(Arc::new(erased)),
            ..self
        }
    }

    /// Lets the manager do more, for this kind's controller.
    pub fn permits(mut self, permissions: impl IntoIterator<Item = Permission>) -> Self {
        self.permissions.extend(permissions);
        self
    }

    /// Lets the manager cache, create, update and delete objects of another kind.
    pub fn owns<K: Resource<DynamicType = ()>>(self) -> Self {
        let verbs = ["get", "list", "watch", "create", "patch", "delete"];
        self.permits([Permission::new(&K::group(&()), &K::plural(&()), &verbs)])
    }

    /// Lets Kubernetes' own roles `view`, `edit` and `admin` read the kind.
    pub fn readable_by_users(self) -> Self {
        Self {
            users_may_read: true,
            ..self
        }
    }

    /// As [`readable_by_users`](Self::readable_by_users), and lets `edit` and `admin` write
    /// everything but the status.
    pub fn writable_by_users(self) -> Self {
        Self {
            users_may_write: true,
            ..self.readable_by_users()
        }
    }

    /// Tells the API server to skip the admission webhooks when a CEL `expression` is true. It
    /// becomes a match condition called `name`.
    ///
    /// Servers before Kubernetes 1.28 call the webhooks anyway, so the expression must hold only
    /// for requests that admission would allow unchanged.
    pub fn needs_no_admission_if(mut self, name: &str, expression: &str) -> Self {
        self.exemptions
            .push((name.to_owned(), expression.to_owned()));
        self
    }

    /// As [`needs_no_admission_if`](Self::needs_no_admission_if), for the mutating call alone.
    pub fn needs_no_defaults_if(mut self, name: &str, expression: &str) -> Self {
        self.default_exemptions
            .push((name.to_owned(), expression.to_owned()));
        self
    }

    pub(crate) fn without_controller(&self) -> Self {
        // A right that is limited to a namespace can be granted only where that exists.
        let mut permissions = self.permissions.clone();
        permissions.retain(|permission| permission.namespace.is_none());
        Self {
            kind: Arc::clone(&self.kind),
            controller: None,
            deletion_check: self.deletion_check.clone(),
            lookup: self.lookup.clone(),
            permissions,
            exemptions: self.exemptions.clone(),
            default_exemptions: self.default_exemptions.clone(),
            ..*self
        }
    }

    pub(crate) fn controller_name(&self) -> String {
        self.kind.name().to_lowercase()
    }
}

/// The name of a kind's CRD, which also ends its webhook paths.
pub(crate) fn crd_name(kind: &Kind) -> String {
    format!("{}.{}", kind.plural(), kind.group())
}
