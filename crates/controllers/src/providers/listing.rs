//! Decides when a provider is asked for its servers, and with which namespaces' Secrets.

use super::{
    leaks::{self, InUse, Listing},
    registry::{Change, Registry, claimed_by},
};
use crate::{fleet::Fleet, metadata::namespace_of, namespaces};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use slipway_api::{records::claimant, v1beta1::ProviderStatus};
use slipway_operator::{Context, Key, Next, Queue};
use slipway_provider::{NamespaceRequest, Remote, Secrets};
use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

const LIST_PERIOD: Duration = Duration::from_secs(300);
/// The least time between two listings, however fast Machines go.
const MIN_LIST_SPACING: Duration = Duration::from_secs(10);
/// How soon after a Machine has gone the servers are listed. A burst of deletions causes one list.
const LIST_DELAY: Duration = Duration::from_secs(3);
const PARALLEL_LISTS: usize = 4;

/// When a provider's servers were last listed.
#[derive(Clone, Copy)]
struct Listed {
    at: Instant,
    /// Whether a Machine has gone since or has come to a new namespace, or the listing was throttled.
    is_outdated: bool,
}

impl Listed {
    fn due(self) -> Instant {
        if self.is_outdated {
            self.at + MIN_LIST_SPACING
        } else {
            self.at + LIST_PERIOD
        }
    }
}

pub(super) struct Lister {
    registry: Registry,
    fleet: Fleet,
    secrets: Secrets,
    /// A manager that watches one namespace would take every other's servers for leaked.
    sees_every_machine: bool,
    /// By provider. Removing an entry has its servers listed again.
    listed: Arc<Mutex<HashMap<String, Listed>>>,
}

impl Lister {
    pub(super) fn new(context: &Context, registry: Registry) -> Self {
        Self {
            registry,
            fleet: Fleet::new(context),
            secrets: namespaces::secrets(context),
            sees_every_machine: context.watched_namespace().is_none(),
            listed: Arc::default(),
        }
    }

    /// Has the servers listed soon after the Provider is edited, after a Machine has gone, and after
    /// one has come to a new namespace.
    pub(super) fn watch(&self, queue: Queue) {
        let listed = self.listed.clone();
        self.registry.on_change(move |provider, change| {
            if change == Change::Edited {
                listed.lock().remove(provider);
            }
        });
        if !self.sees_every_machine {
            return;
        }

        let providers = self.registry.objects.clone();
        let listed = self.listed.clone();
        self.fleet.machines.on_change(move |old, new| {
            let Some(machine) = new.or(old).filter(|_| providers.count() > 0) else {
                return;
            };
            let key = Key::new("", &claimant(machine).unwrap_or_default());
            let Some(provider) = providers.get(&key) else {
                return;
            };
            let mut known = provider.status.iter().flat_map(|status| &status.namespaces);
            let is_in_new_namespace = !provider.spec.secrets.is_empty()
                && !known.any(|name| name == namespace_of(machine));
            if new.is_none() || is_in_new_namespace {
                if let Some(last) = listed.lock().get_mut(key.name()) {
                    last.is_outdated = true;
                }
                queue.add_after(key, LIST_DELAY);
            }
        });
    }

    /// Notes the namespaces that the provider is at work in. Their last Machine may leak its server.
    pub(super) fn record_namespaces(&self, remote: &Remote, status: &mut ProviderStatus) {
        if self.sees_every_machine {
            let mut names = self.namespaces_in_use(remote);
            names.extend(
                status
                    .namespaces
                    .drain(..)
                    .filter(|name| self.fleet.namespaces.exists(name)),
            );
            status.namespaces = names.into_iter().collect();
        }
    }

    /// Has the provider's servers listed in its next reconcile.
    pub(super) fn forget(&self, remote: &Remote) {
        self.listed.lock().remove(remote.name());
    }

    /// When the next listing is due.
    pub(super) fn next(&self, remote: &Remote) -> Next {
        let due = self.listed.lock().get(remote.name()).map(|last| last.due());
        let left = due.map(|due| due.saturating_duration_since(Instant::now()));
        Next::after(left.unwrap_or_default())
    }

    /// The Secrets are read even if the provider is not ready, since the manager needs its copies.
    pub(super) async fn list_if_due(
        &self,
        remote: &Remote,
        is_ready: bool,
        status: &mut ProviderStatus,
    ) -> kube::Result<()> {
        let last = self.listed.lock().get(remote.name()).copied();
        if last.is_some_and(|last| Instant::now() < last.due()) {
            return Ok(());
        }
        let this = Listed {
            at: Instant::now(),
            is_outdated: false,
        };
        self.listed.lock().insert(remote.name().to_owned(), this);

        let in_use = self.namespaces_in_use(remote);
        let lacking = self
            .read_secrets(remote, in_use.iter().chain(&status.namespaces).collect())
            .await
            .inspect_err(|_| self.forget(remote))?;
        if !is_ready || !self.sees_every_machine {
            return Ok(());
        }
        // A team that has left takes its Secret along. What it is known to have leaked stays in view.
        let leaked = &status.leaked_servers;
        status.namespaces.retain(|name| {
            in_use.contains(name)
                || !lacking.contains(name)
                || leaked.iter().any(|server| server.namespace == *name)
        });

        let listing = self.list(remote, &status.namespaces).await;
        if listing.was_throttled()
            && let Some(this) = self.listed.lock().get_mut(remote.name())
        {
            this.is_outdated = true;
        }
        // A server may show up late, so a namespace is kept for a whole period after its last Machine.
        if last.is_some_and(|last| !last.is_outdated) {
            status
                .namespaces
                .retain(|name| in_use.contains(name) || listing.concerns(name));
        }
        leaks::record(status, listing, Timestamp::now());
        Ok(())
    }

    async fn list(&self, remote: &Remote, namespaces: &[String]) -> Listing {
        let scopes = if remote.spec().secrets.is_empty() {
            vec![String::new()]
        } else {
            namespaces.to_vec()
        };
        let list = |namespace: String| async move {
            let answer = remote
                .list(NamespaceRequest::new(&namespace, &self.secrets))
                .await;
            (namespace, answer)
        };

        let mut in_use = InUse::default();
        self.add_machines(remote, &mut in_use);
        let answers = stream::iter(scopes)
            .map(list)
            .buffered(PARALLEL_LISTS)
            .collect()
            .await;
        self.add_machines(remote, &mut in_use);
        Listing::new(answers, &in_use)
    }

    /// The namespaces whose Secrets the provider gets. Only claims count, and nothing that it says.
    fn namespaces_in_use(&self, remote: &Remote) -> BTreeSet<String> {
        if remote.spec().secrets.is_empty() {
            return BTreeSet::new();
        }
        let machines = claimed_by(&self.fleet.machines, remote.name());
        let clusters = claimed_by(&self.fleet.clusters, remote.name());
        machines
            .iter()
            .chain(&clusters)
            .map(|key| key.namespace().to_owned())
            .collect()
    }

    /// Reads the declared Secrets, and returns the namespaces that lack one.
    ///
    /// This also gives the manager a copy of each. A running Machine never needs them. Its deletion
    /// does, and by then the deletion of its namespace may have removed them.
    async fn read_secrets(
        &self,
        remote: &Remote,
        namespaces: BTreeSet<&String>,
    ) -> kube::Result<BTreeSet<String>> {
        let mut lacking = BTreeSet::new();
        for namespace in namespaces {
            for name in &remote.spec().secrets {
                if self
                    .secrets
                    .get(&Key::new(namespace, name))
                    .await?
                    .is_none()
                {
                    lacking.insert(namespace.clone());
                }
            }
        }
        Ok(lacking)
    }

    fn add_machines(&self, remote: &Remote, in_use: &mut InUse) {
        let machines = &self.fleet.machines;
        for machine in machines.each(claimed_by(machines, remote.name())) {
            in_use.add(&machine);
        }
    }
}
