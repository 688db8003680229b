//! Asks a server what it would do with a write, and leaves it as it was.

mod discovery;
mod dry_run;
mod real_writes;
mod replaying;
mod transport;

use crate::{Answer, Error, Subject};
use dry_run::DryRuns;
use kube::Client;
use serde_json::{Value, json};
use std::{
    num::NonZero,
    sync::atomic::{AtomicU64, Ordering},
};
use transport::Transport;

const DEFAULT_RATE: NonZero<u32> = NonZero::new(100).unwrap();

/// How to ask the old server. Start from `ServerOptions::default()`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerOptions {
    /// The most requests to send in a second. The default is 100.
    pub rate: NonZero<u32>,
    /// Whether the server is a scratch copy, on which objects may really be created and deleted.
    pub is_scratch: bool,
    /// The namespace for objects that name none. It must exist. The default is `default`.
    pub namespace: String,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            rate: DEFAULT_RATE,
            is_scratch: false,
            namespace: "default".to_owned(),
        }
    }
}

/// A server whose answers to writes are wanted.
///
/// A server in use gets only dry runs, and only of kinds for which it has shown that it honours
/// them. Any other write fails with [`Error::UnsafeDryRuns`]. A scratch copy gets real writes, each
/// to an object that is made for the purpose and deleted again.
pub struct Server {
    transport: Transport,
    role: Role,
    namespace: String,
    names_given: AtomicU64,
}

enum Role {
    InUse(Box<DryRuns>),
    Scratch,
    /// Our own control plane. Its dry runs need no proof, and it has no stored objects to update.
    Local,
}

impl Server {
    /// The old server. It makes no request yet.
    pub fn old(client: Client, options: &ServerOptions) -> Self {
        let role = if options.is_scratch {
            Role::Scratch
        } else {
            Role::InUse(Box::default())
        };
        Self {
            transport: Transport::new(client, Some(options.rate)),
            role,
            namespace: options.namespace.clone(),
            names_given: AtomicU64::default(),
        }
    }

    /// A throwaway API server on this machine, which is asked as fast as it answers.
    pub fn local(client: Client) -> Self {
        Self {
            transport: Transport::new(client, None),
            role: Role::Local,
            namespace: ServerOptions::default().namespace,
            names_given: AtomicU64::default(),
        }
    }

    /// Whether objects may really be created, so that any valid object can be updated.
    pub fn is_scratch(&self) -> bool {
        !matches!(self.role, Role::InUse(_))
    }

    /// The namespace for objects that name none.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// How many requests have been sent.
    pub fn requests_sent(&self) -> u64 {
        self.transport.sent()
    }

    /// Fails unless this kind can be asked about safely. Every write checks this too.
    pub async fn check(&self, subject: &Subject) -> Result<(), Error> {
        match &self.role {
            Role::InUse(dry_runs) => {
                let namespace = self.namespace_for(subject);
                dry_runs.check(&self.transport, subject, namespace).await
            }
            Role::Scratch | Role::Local => Ok(()),
        }
    }

    /// The answer to creating `object`. It is given a name and a namespace if it has none.
    pub async fn create(&self, subject: &Subject, object: &Value) -> Result<Answer, Error> {
        self.check(subject).await?;
        let object = self.named(subject, object);
        match &self.role {
            Role::InUse(dry_runs) => dry_runs.create(&self.transport, subject, object).await,
            Role::Local => self.transport.create(subject, &object, true).await,
            Role::Scratch => {
                let ask = async |created: &Value| Ok(Answer::Accepted(created.clone()));
                let answer = real_writes::with_object(&self.transport, subject, &object, ask);
                Ok(answer.await?.unwrap_or_else(Answer::Refused))
            }
        }
    }

    /// The answer to updating `base` as `edit` says, or `None` if there is no such object to update.
    ///
    /// On a server in use, `base` must be one of its [`stored`](Self::stored) objects. On any other
    /// it is created first, so its name must be free. `edit` is given the object as it is stored.
    pub async fn update(
        &self,
        subject: &Subject,
        base: &Value,
        edit: impl Fn(&mut Value),
    ) -> Result<Option<Answer>, Error> {
        self.check(subject).await?;
        if let Role::InUse(dry_runs) = &self.role {
            return dry_runs.update(&self.transport, subject, base, edit).await;
        }
        let base = self.named(subject, base);
        let ask =
            async |created: &Value| self.transport.update(subject, created, &edit, false).await;
        let answer = real_writes::with_object(&self.transport, subject, &base, ask);
        Ok(answer.await?.ok().flatten())
    }

    /// The object at each of the `versions`, or `None` if there is no such object.
    ///
    /// No dry run can show this. So `object` must be stored or is created, as for
    /// [`update`](Self::update). A version at which the server lacks it has a null.
    pub async fn views(
        &self,
        subject: &Subject,
        object: &Value,
        versions: &[&str],
    ) -> Result<Option<Vec<Value>>, Error> {
        let read = async |stored: &Value| {
            let mut views = Vec::new();
            for version in versions {
                let url = subject.resource.at_version(version).object_url(stored);
                views.push(self.transport.get(&url).await?.unwrap_or_default());
            }
            Ok(views)
        };
        if !self.is_scratch() {
            // Views of an object that changed or went between the reads would not belong together.
            let views: Vec<Value> = read(object).await?;
            let revision = &object["metadata"]["resourceVersion"];
            let is_current = |view: &Value| view["metadata"]["resourceVersion"] == *revision;
            return Ok(views.iter().all(is_current).then_some(views));
        }
        let object = self.named(subject, object);
        let views = real_writes::with_object(&self.transport, subject, &object, read);
        Ok(views.await?.ok())
    }

    /// Passes each stored object of the kind to `visit`, in every namespace.
    pub async fn stored(&self, subject: &Subject, visit: impl FnMut(Value)) -> Result<(), Error> {
        self.transport.list(subject, visit).await
    }

    fn namespace_for(&self, subject: &Subject) -> &str {
        if subject.is_namespaced {
            &self.namespace
        } else {
            ""
        }
    }

    fn named(&self, subject: &Subject, object: &Value) -> Value {
        let mut object = object.clone();
        if !object["metadata"].is_object() {
            object["metadata"] = json!({});
        }
        let metadata = &mut object["metadata"];
        if metadata["name"].is_null() {
            let number = self.names_given.fetch_add(1, Ordering::Relaxed);
            metadata["name"] = json!(format!("slipway-probe-{number}"));
        }
        if subject.is_namespaced && metadata["namespace"].is_null() {
            metadata["namespace"] = json!(self.namespace);
        }
        object
    }
}
