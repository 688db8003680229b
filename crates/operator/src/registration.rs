//! One kind of an operator, with its controller and its rights.

use crate::{
    Cached, MIGRATION_USER,
    control::{Context, Controller, Runner, prepare},
};
use futures::{FutureExt, future::BoxFuture};
use kube::{Client, Resource};
use slipway_core::{Fault, Kind, StoredObject};
use std::sync::Arc;

/// One kind, with its controller and what that may do.
pub struct Registration {
    pub(crate) kind: Arc<Kind>,
    pub(crate) controller: Option<ControllerFactory>,
    pub(crate) deletion_check: Option<DeletionCheck>,
    pub(crate) permissions: Vec<Permission>,
    /// Named CEL expressions, each true of requests that need no admission.
    pub(crate) exemptions: Vec<(String, String)>,
    /// The same, for those that need only validation.
    pub(crate) default_exemptions: Vec<(String, String)>,
    pub(crate) users_may_read: bool,
    pub(crate) users_may_write: bool,
}

type ControllerFactory = Box<dyn FnOnce(&Context, String) -> Runner + Send + Sync>;

pub(crate) type DeletionCheck = Arc<
    dyn Fn(Client, &StoredObject) -> BoxFuture<'static, kube::Result<Option<Fault>>> + Send + Sync,
>;

/// Verbs that the manager may use on resources, in every namespace unless it is limited to one.
#[derive(Clone, Debug)]
pub struct Permission {
    pub(crate) group: String,
    pub(crate) resource: String,
    pub(crate) verbs: Vec<&'static str>,
    pub(crate) namespace: Option<String>,
}

impl Permission {
    /// `resource` is a plural, with its subresource after a slash if it has one. The core group is `""`.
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
            permissions: vec![read],
            exemptions: vec![(
                "not-a-migration".to_owned(),
                format!("request.userInfo.username == '{MIGRATION_USER}'"),
            )],
            default_exemptions: Vec::new(),
            users_may_read: false,
            users_may_write: false,
        }
    }

    /// Adds the kind's controller, which may update its objects and their status, and record events.
    pub fn controller<C: Controller>(
        mut self,
        make: impl FnOnce(&Context) -> C + Send + Sync + 'static,
    ) -> Self {
        self.controller = Some(Box::new(|context, name| {
            prepare(make(context), name, context)
        }));
        let own = |suffix: &str, verb| {
            Permission::new(
                self.kind.group(),
                &format!("{}{suffix}", self.kind.plural()),
                &[verb],
            )
        };
        // Where owner references are policed, setting blockOwnerDeletion takes a right on the owner's finalizers.
        let mut implied = vec![
            own("", "patch"),
            own("/finalizers", "update"),
            Permission::new("", "events", &["create"]),
        ];
        implied.extend(self.kind.has_status().then(|| own("/status", "patch")));
        self.permits(implied)
    }

    /// Refuses to delete an object for which `check` finds a fault, or fails.
    ///
    /// Unlike a kind's deletion guard, it can read other objects, such as owners. Every replica runs it, also one that
    /// has no caches, so use [`live`](crate::live). `K` is the stored version. An object that does not decode may go.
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

    /// As [`readable_by_users`](Self::readable_by_users), and lets `edit` and `admin` write all but its status.
    pub fn writable_by_users(self) -> Self {
        Self {
            users_may_write: true,
            ..self.readable_by_users()
        }
    }

    /// Spares the API server the admission calls for which a CEL `expression` is true, where it has match conditions.
    ///
    /// Older servers call anyway, so it must hold only for requests that admission would allow unchanged.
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

    pub(crate) fn controller_name(&self) -> String {
        self.kind.name().to_lowercase()
    }
}

/// The name of a kind's CRD, which also ends its webhook paths.
pub(crate) fn crd_name(kind: &Kind) -> String {
    format!("{}.{}", kind.plural(), kind.group())
}
