//! The Provider controller, which reports whether a provider answers, and what it has leaked.

use super::{
    leaks::{self, Owners},
    registry::{Registry, claimed_by, is_ready},
    resolver::Registered,
};
use crate::{
    Settings,
    claim::claimant,
    fleet::Fleet,
    metadata::namespace_of,
    namespaces,
    report::{Reporter, Wait},
};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use slipway_api::{
    v1beta1::{ProviderStatus, RegisteredProvider},
    well_known::condition::SERVERS_LISTED,
};
use slipway_core::Condition;
use slipway_operator::{Context, Controller, Key, Next, Queue, ReconcileError, WriteError, Writer};
use slipway_provider::{NamespaceRequest, Remote, Secrets};
use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

const PROBE_PERIOD: Duration = Duration::from_secs(30);
/// How often a provider that is not ready is probed.
const RECOVERY_PERIOD: Duration = Duration::from_secs(2);
const LIST_PERIOD: Duration = Duration::from_secs(300);
/// How soon after a Machine has gone the servers are listed. A burst of deletions causes one list.
const LIST_DELAY: Duration = Duration::from_secs(3);
const PARALLEL_LISTS: usize = 4;

/// The controller for Providers.
pub(crate) struct Registrations {
    registry: Registry,
    fleet: Fleet,
    secrets: Secrets,
    /// A manager that watches one namespace would take every other's servers for leaked.
    sees_every_machine: bool,
    /// When each provider's servers were last listed. Removing an entry has them listed again.
    listed_at: Arc<Mutex<HashMap<String, Instant>>>,
}

impl Controller for Registrations {
    type Object = RegisteredProvider;
    const REVISITS_OWN_WRITES: bool = false;

    async fn reconcile(
        &self,
        provider: Arc<RegisteredProvider>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let current = self.registry.current();
        let Some(registered) = current.registered(&provider.name_any()) else {
            return Ok(Next::ON_CHANGE);
        };
        let in_use = self.namespaces_in_use(&provider);

        let obstacle = obstacle(registered).await;
        let mut status = provider.status.clone().unwrap_or_default();
        set_readiness(&mut status, provider.metadata.generation, obstacle);
        if self.sees_every_machine {
            status
                .namespaces
                .retain(|name| self.fleet.namespaces.exists(name));
            status.namespaces = in_use
                .iter()
                .chain(&status.namespaces)
                .cloned()
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect();
        }
        // This is written before the listing, which may be slow.
        let provider = self.write_status(&provider, status.clone(), writer).await?;

        if self.take_listing_turn(&provider) {
            self.refresh_secrets(&provider, &in_use).await?;
            if self.sees_every_machine && is_ready(&provider) {
                self.find_leaks(&registered.remote, &in_use, &mut status)
                    .await;
                self.write_status(&provider, status, writer).await?;
            }
        }
        Ok(Next::after(if is_ready(&provider) {
            PROBE_PERIOD
        } else {
            RECOVERY_PERIOD
        }))
    }

    fn watch(&self, queue: &Queue) {
        // A Provider that is edited or deleted may end another's conflict.
        let providers = self.registry.objects.clone();
        let listed_at = self.listed_at.clone();
        let all = queue.clone();
        self.registry.on_change(move |name| {
            listed_at.lock().remove(name);
            for key in providers.keys() {
                all.add(key);
            }
        });
        self.follow_machines(queue.clone());
    }
}

impl Registrations {
    pub(crate) fn new(context: &Context, settings: &Settings) -> Self {
        let registry = Registry::new(context, settings);
        export_gauges(context, &registry);
        Self {
            registry,
            fleet: Fleet::new(context),
            secrets: namespaces::secrets(context),
            sees_every_machine: context.watched_namespace().is_none(),
            listed_at: Arc::default(),
        }
    }

    /// Has the servers listed soon after a Machine has gone, or has come to a new namespace.
    fn follow_machines(&self, queue: Queue) {
        let providers = self.registry.objects.clone();
        let listed_at = self.listed_at.clone();
        self.fleet.machines.on_change(move |old, new| {
            let Some(machine) = new.or(old).filter(|_| providers.count() > 0) else {
                return;
            };
            let key = Key::new("", &claimant(machine).unwrap_or_default());
            let Some(provider) = providers.get(&key) else {
                return;
            };
            let is_known = |status: &ProviderStatus| {
                status
                    .namespaces
                    .iter()
                    .any(|name| name == namespace_of(machine))
            };
            let is_in_new_namespace = !provider.spec.secrets.is_empty()
                && !provider.status.as_ref().is_some_and(is_known);
            if new.is_none() || is_in_new_namespace {
                listed_at.lock().remove(key.name());
                queue.add_after(key, LIST_DELAY);
            }
        });
    }

    /// The namespaces whose Secrets the provider gets. Only claims count, and nothing that it says.
    fn namespaces_in_use(&self, provider: &RegisteredProvider) -> BTreeSet<String> {
        if provider.spec.secrets.is_empty() {
            return BTreeSet::new();
        }
        let name = provider.name_any();
        let machines = claimed_by(&self.fleet.machines, &name);
        let clusters = claimed_by(&self.fleet.clusters, &name);
        machines
            .iter()
            .chain(&clusters)
            .map(|key| key.namespace().to_owned())
            .collect()
    }

    fn take_listing_turn(&self, provider: &RegisteredProvider) -> bool {
        let mut listed_at = self.listed_at.lock();
        let last = listed_at.get(&provider.name_any());
        if last.is_some_and(|last| last.elapsed() < LIST_PERIOD) {
            return false;
        }
        listed_at.insert(provider.name_any(), Instant::now());
        true
    }

    /// Reads the declared Secrets, so that the manager has a copy of each.
    ///
    /// A running Machine never needs them. Its deletion does, and by then the deletion of its
    /// namespace may have removed them.
    async fn refresh_secrets(
        &self,
        provider: &RegisteredProvider,
        namespaces: &BTreeSet<String>,
    ) -> kube::Result<()> {
        for namespace in namespaces {
            for name in &provider.spec.secrets {
                self.secrets.get(&Key::new(namespace, name)).await?;
            }
        }
        Ok(())
    }

    async fn find_leaks(
        &self,
        remote: &Remote,
        in_use: &BTreeSet<String>,
        status: &mut ProviderStatus,
    ) {
        let scopes = if remote.spec().secrets.is_empty() {
            vec![String::new()]
        } else {
            status.namespaces.clone()
        };

        let mut owners = Owners::default();
        self.add_owners(remote, &mut owners);
        let list = |namespace: String| async move {
            remote
                .list(NamespaceRequest::new(&namespace, &self.secrets))
                .await
                .map_err(|error| (namespace.clone(), error))
        };
        let answers: Vec<_> = stream::iter(scopes)
            .map(list)
            .buffered(PARALLEL_LISTS)
            .collect()
            .await;
        self.add_owners(remote, &mut owners);

        let mut servers: Option<Vec<_>> = None;
        let mut failures = Vec::new();
        for answer in answers {
            match answer {
                Ok(Some(listed)) => servers.get_or_insert_default().extend(listed),
                Ok(None) => {}
                Err(failure) => failures.push(failure),
            }
        }

        let was_listed = servers.is_some();
        let leaked = owners.leaked(servers.unwrap_or_default());
        // A namespace is forgotten once nothing of the provider's is left there.
        status.namespaces.retain(|name| {
            in_use.contains(name)
                || leaked.iter().any(|server| server.namespace == *name)
                || failures.iter().any(|(namespace, _)| namespace == name)
        });
        let listing = match failures.first() {
            Some((namespace, error)) if namespace.is_empty() => {
                Condition::new(SERVERS_LISTED, false, "ListFailed", error.to_string())
            }
            Some((namespace, error)) => Condition::new(
                SERVERS_LISTED,
                false,
                "ListFailed",
                format!("in {namespace}: {error}"),
            ),
            None if was_listed => Condition::new(SERVERS_LISTED, true, "Listed", ""),
            None => {
                status.conditions.remove(SERVERS_LISTED);
                status.leaked_servers.clear();
                status.leaked_server_count = None;
                return;
            }
        };
        if was_listed {
            leaks::record(status, leaked, failures.is_empty());
        }
        status
            .conditions
            .set(listing, status.observed_generation, Timestamp::now());
    }

    fn add_owners(&self, remote: &Remote, owners: &mut Owners) {
        let machines = &self.fleet.machines;
        for machine in machines.each(claimed_by(machines, remote.name())) {
            owners.add(&machine);
        }
    }

    async fn write_status(
        &self,
        provider: &RegisteredProvider,
        status: ProviderStatus,
        writer: &Writer,
    ) -> Result<RegisteredProvider, WriteError> {
        let desired = RegisteredProvider {
            status: Some(status),
            ..provider.clone()
        };
        writer
            .update_status(&self.registry.objects, provider, &desired)
            .await
    }
}

/// Why the provider is not ready. One with a conflict is probed too, since it may have Machines.
async fn obstacle(registered: &Registered) -> Option<Wait> {
    let probed = registered.remote.probe().await;
    match &registered.conflict {
        Some(conflict) => Some(Wait::new("Conflict", &**conflict)),
        None => probed
            .err()
            .map(|not_ready| Wait::new(not_ready.reason, not_ready.message)),
    }
}

fn set_readiness(status: &mut ProviderStatus, generation: Option<i64>, obstacle: Option<Wait>) {
    status.observed_generation = generation;
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation,
        now: Timestamp::now(),
    };
    reporter.stalled(obstacle.as_ref().filter(|wait| wait.is_stalled()));
    reporter.ready(obstacle);
}

fn export_gauges(context: &Context, registry: &Registry) {
    let export = |name, help, value: fn(&RegisteredProvider) -> Option<i64>| {
        let providers = registry.objects.clone();
        context.gauge(name, help, ["provider"], move || {
            let series = |provider: &Arc<RegisteredProvider>| {
                Some(([provider.name_any()], value(provider)?))
            };
            providers.all().iter().filter_map(series).collect()
        });
    };
    export(
        "provider_ready",
        "Whether a registered provider answers",
        |provider| Some(is_ready(provider).into()),
    );
    export(
        "provider_leaked_servers",
        "A registered provider's servers that no Machine has",
        |provider| provider.status.as_ref()?.leaked_server_count.map(i64::from),
    );
}
