//! The Provider controller, which reports whether a provider answers, and what it has leaked.

use super::{
    gauges,
    listing::Lister,
    registry::{Change, Registry, is_ready},
    resolver::Registered,
};
use crate::{
    Settings,
    report::{Reporter, Wait},
};
use jiff::Timestamp;
use kube::ResourceExt;
use parking_lot::Mutex;
use slipway_api::v1beta1::{ProviderStatus, RegisteredProvider};
use slipway_operator::{Context, Controller, Next, Queue, ReconcileError, WriteError, Writer};
use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

const PROBE_PERIOD: Duration = Duration::from_secs(30);
/// How often a provider that is not ready is probed.
const RECOVERY_PERIOD: Duration = Duration::from_secs(2);
/// The least time between two probes. Two managers that watch different namespaces may disagree
/// about a provider, and each one's status write wakes the other.
const MIN_PROBE_SPACING: Duration = Duration::from_secs(1);

pub(crate) struct ProviderController {
    registry: Registry,
    lister: Lister,
    probed_at: Mutex<HashMap<String, Instant>>,
}

impl Controller for ProviderController {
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
        if !self.take_probe_turn(provider.name_any()) {
            return Ok(Next::after(MIN_PROBE_SPACING));
        }

        let mut status = provider.status.clone().unwrap_or_default();
        set_readiness(
            &mut status,
            provider.metadata.generation,
            obstacle(registered).await,
        );
        let remote = &registered.remote;
        self.lister.record_namespaces(remote, &mut status);
        // This is written before the listing, which may be slow.
        let written = self.write_status(&provider, status.clone(), writer).await?;
        let answers = is_ready(&written);
        if answers && !is_ready(&provider) {
            self.lister.forget(remote);
        }

        self.lister
            .list_if_due(remote, answers, &mut status)
            .await?;
        self.write_status(&written, status, writer).await?;
        let period = if answers {
            PROBE_PERIOD
        } else {
            RECOVERY_PERIOD
        };
        Ok(Next::after(period).or(self.lister.next(remote)))
    }

    fn watch(&self, queue: &Queue) {
        self.lister.watch(queue.clone());

        // A Provider that is edited or deleted may end another's conflict.
        let providers = self.registry.objects.clone();
        let queue = queue.clone();
        self.registry.on_change(move |_, change| {
            if change == Change::Edited {
                for key in providers.keys() {
                    queue.add(key);
                }
            }
        });
    }
}

impl ProviderController {
    pub(crate) fn new(context: &Context, settings: &Settings) -> Self {
        let registry = Registry::new(context, settings);
        gauges::export(context, &registry);
        Self {
            lister: Lister::new(context, registry.clone()),
            registry,
            probed_at: Mutex::default(),
        }
    }

    fn take_probe_turn(&self, provider: String) -> bool {
        let mut probed_at = self.probed_at.lock();
        probed_at.retain(|_, time| time.elapsed() < MIN_PROBE_SPACING);
        if probed_at.contains_key(&provider) {
            return false;
        }
        probed_at.insert(provider, Instant::now());
        true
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
