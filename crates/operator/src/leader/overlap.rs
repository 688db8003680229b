//! Keeps a manager of one namespace and a manager of all namespaces from working at the same time.
//!
//! They hold different Leases. Each takes its own and then looks at the other's, so at least one
//! sees the overlap. The manager of one namespace then steps down.

use super::{elector::RETRY_PERIOD, observed::ObservedLease};
use crate::messages::describe;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client, ResourceExt, api::ListParams};
use std::collections::BTreeMap;
use tokio::time::sleep;
use tracing::{info, warn};

/// Which namespaces a manager serves, and so which Lease it takes.
pub(crate) struct Scope {
    /// The Lease of a manager that serves every namespace.
    pub(crate) cluster_lease: String,
    pub(crate) watched_namespace: Option<String>,
}

impl Scope {
    pub(crate) fn lease_name(&self) -> String {
        match &self.watched_namespace {
            Some(namespace) => format!("{}.{namespace}", self.cluster_lease),
            None => self.cluster_lease.clone(),
        }
    }

    /// Whether the holder of another Lease would serve some of the same namespaces.
    fn overlaps(&self, lease_name: &str) -> bool {
        match self.watched_namespace {
            Some(_) => lease_name == self.cluster_lease,
            None => lease_name
                .strip_prefix(&self.cluster_lease)
                .is_some_and(|rest| rest.starts_with('.')),
        }
    }
}

/// Polls the Leases that overlap one manager's.
pub(crate) struct Overlap {
    leases: Api<Lease>,
    scope: Scope,
    observed: BTreeMap<String, ObservedLease>,
}

impl Overlap {
    pub(crate) fn new(client: Client, namespace: &str, scope: Scope) -> Self {
        Self {
            leases: Api::namespaced(client, namespace),
            scope,
            observed: BTreeMap::new(),
        }
    }

    /// Whether this manager is the one to stop when there is an overlap.
    pub(crate) fn must_step_down(&self) -> bool {
        self.scope.watched_namespace.is_some()
    }

    /// Waits until no overlapping Lease is held.
    pub(crate) async fn wait_for_end(&mut self) {
        let mut logged = None;
        while let Some(lease) = self.held_lease().await {
            if logged.as_ref() != Some(&lease) {
                info!(
                    lease,
                    "waiting for a manager whose namespaces overlap ours to stop"
                );
            }
            logged = Some(lease);
            sleep(RETRY_PERIOD).await;
        }
    }

    /// Waits until an overlapping Lease is held.
    pub(crate) async fn wait_for_start(&mut self) {
        while self.held_lease().await.is_none() {
            sleep(RETRY_PERIOD).await;
        }
    }

    /// The name of an overlapping Lease that is held, if there is one.
    pub(crate) async fn held_lease(&mut self) -> Option<String> {
        let leases = self.list_leases().await;

        let mut previous = std::mem::take(&mut self.observed);
        for lease in leases {
            let name = lease.name_any();
            if self.scope.overlaps(&name) {
                let observed = ObservedLease::new(lease, previous.remove(&name));
                self.observed.insert(name, observed);
            }
        }

        self.observed
            .iter()
            .find(|(_, lease)| lease.has_live_holder())
            .map(|(name, _)| name.clone())
    }

    /// Retries until the server answers.
    async fn list_leases(&self) -> Vec<Lease> {
        loop {
            match self.leases.list(&ListParams::default()).await {
                Ok(list) => return list.items,
                Err(error) => warn!(error = describe(&error), "could not list the Leases"),
            }
            sleep(RETRY_PERIOD).await;
        }
    }
}
