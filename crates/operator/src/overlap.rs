//! Keeps a manager of one namespace and a manager of all namespaces from working at the same time.
//!
//! They hold different Leases. Each takes its own and then looks at the other's, so at least one sees the overlap. The
//! manager of one namespace then gives way.

use crate::{
    describe,
    leader::{RETRY_PERIOD, Sighting},
};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client, ResourceExt, api::ListParams};
use std::collections::BTreeMap;
use tokio::time::sleep;
use tracing::{info, warn};

/// The names of a manager's Lease, and of those that overlap it.
#[derive(Clone)]
pub(crate) struct Scope {
    /// The Lease of a manager that serves every namespace.
    pub(crate) cluster_lease: String,
    pub(crate) watched_namespace: Option<String>,
}

impl Scope {
    pub(crate) fn lease(&self) -> String {
        match &self.watched_namespace {
            Some(namespace) => format!("{}.{namespace}", self.cluster_lease),
            None => self.cluster_lease.clone(),
        }
    }

    fn overlaps(&self, lease: &str) -> bool {
        match self.watched_namespace {
            Some(_) => lease == self.cluster_lease,
            None => lease
                .strip_prefix(&self.cluster_lease)
                .is_some_and(|rest| rest.starts_with('.')),
        }
    }
}

/// Follows the Leases that overlap one manager's.
pub(crate) struct Overlap {
    leases: Api<Lease>,
    scope: Scope,
    seen: BTreeMap<String, Sighting>,
}

impl Overlap {
    pub(crate) fn new(client: Client, namespace: &str, scope: Scope) -> Self {
        Self {
            leases: Api::namespaced(client, namespace),
            scope,
            seen: BTreeMap::new(),
        }
    }

    /// Whether this manager is the one to stop when there is an overlap.
    pub(crate) fn gives_way(&self) -> bool {
        self.scope.watched_namespace.is_some()
    }

    /// Waits until no overlapping Lease is held.
    pub(crate) async fn ended(&mut self) {
        let mut reported = None;
        while let Some(lease) = self.held_lease().await {
            if reported.as_ref() != Some(&lease) {
                info!(
                    lease,
                    "waiting for a manager whose namespaces overlap ours to stop"
                );
            }
            reported = Some(lease);
            sleep(RETRY_PERIOD).await;
        }
    }

    /// Waits until an overlapping Lease is held.
    pub(crate) async fn begun(&mut self) {
        while self.held_lease().await.is_none() {
            sleep(RETRY_PERIOD).await;
        }
    }

    /// The name of an overlapping Lease that is held. It retries until the server answers.
    pub(crate) async fn held_lease(&mut self) -> Option<String> {
        let leases = loop {
            match self.leases.list(&ListParams::default()).await {
                Ok(leases) => break leases,
                Err(error) => warn!(error = describe(&error), "could not list the Leases"),
            }
            sleep(RETRY_PERIOD).await;
        };
        let mut earlier = std::mem::take(&mut self.seen);
        for lease in leases {
            let name = lease.name_any();
            if self.scope.overlaps(&name) {
                let sighting = Sighting::new(lease, earlier.remove(&name));
                self.seen.insert(name, sighting);
            }
        }
        self.seen
            .iter()
            .find(|(_, sighting)| sighting.is_held())
            .map(|(name, _)| name.clone())
    }
}
