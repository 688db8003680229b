//! The kinds of pool.
//!
//! A new kind implements [`Pool`] and gets a variant in [`PoolKind`]. The gauges, the check before
//! an uninstall and the check whether an object's owners still exist then cover it.

use crate::{
    fleet::Fleet,
    metadata::is_deleting,
    ownership::{controller_of, live_owner},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Client;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineSet, MachineTemplate},
    well_known::{annotation::PROTECT, condition::STALLED},
};
use slipway_core::{Conditions, has_marker};
use slipway_operator::{Cached, Key, live};
use std::collections::BTreeMap;

/// An object that keeps a number of Machines of one template.
pub(crate) trait Pool: Cached {
    fn template(&self) -> &MachineTemplate;

    /// Whether its selector matches these labels.
    fn selects(&self, labels: &BTreeMap<String, String>) -> bool;

    /// Its `spec.replicas`, or the default.
    fn desired_replicas(&self) -> i32;

    /// Whether `spec.replicas` is set, and zero.
    fn is_scaled_to_zero(&self) -> bool;

    fn available_replicas(&self) -> Option<i32>;

    fn conditions(&self) -> Option<&Conditions>;
}

impl Pool for MachineDeployment {
    fn template(&self) -> &MachineTemplate {
        &self.spec.template
    }

    fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.spec.selector.matches(labels)
    }

    fn desired_replicas(&self) -> i32 {
        self.spec.replicas()
    }

    fn is_scaled_to_zero(&self) -> bool {
        self.spec.replicas == Some(0)
    }

    fn available_replicas(&self) -> Option<i32> {
        self.status.as_ref()?.available_replicas
    }

    fn conditions(&self) -> Option<&Conditions> {
        Some(&self.status.as_ref()?.conditions)
    }
}

impl Pool for MachineSet {
    fn template(&self) -> &MachineTemplate {
        &self.spec.template
    }

    fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.spec.selector.matches(labels)
    }

    fn desired_replicas(&self) -> i32 {
        self.spec.replicas()
    }

    fn is_scaled_to_zero(&self) -> bool {
        self.spec.replicas == Some(0)
    }

    fn available_replicas(&self) -> Option<i32> {
        self.status.as_ref()?.available_replicas
    }

    fn conditions(&self) -> Option<&Conditions> {
        Some(&self.status.as_ref()?.conditions)
    }
}

/// A kind of pool, for code that goes through all of them or starts from an owner reference.
#[derive(Clone, Copy)]
pub(crate) enum PoolKind {
    MachineDeployment,
    MachineSet,
}

impl PoolKind {
    pub(crate) const ALL: [Self; 2] = [Self::MachineDeployment, Self::MachineSet];

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::MachineDeployment => "MachineDeployment",
            Self::MachineSet => "MachineSet",
        }
    }

    /// Asks the server whether the pool that `owner` refers to exists.
    pub(crate) async fn exists(
        self,
        client: &Client,
        namespace: &str,
        owner: &OwnerReference,
    ) -> kube::Result<bool> {
        Ok(match self {
            Self::MachineDeployment => live_owner::<MachineDeployment>(client, namespace, owner)
                .await?
                .is_some(),
            Self::MachineSet => live_owner::<MachineSet>(client, namespace, owner)
                .await?
                .is_some(),
        })
    }

    /// Asks the server for this kind's pools, in all namespaces.
    pub(crate) async fn list(self, client: &Client) -> kube::Result<Vec<PoolSummary>> {
        match self {
            Self::MachineDeployment => list::<MachineDeployment>(client).await,
            Self::MachineSet => list::<MachineSet>(client).await,
        }
    }

    /// This kind's cached pools that are not part of another pool, each with its Cluster's name.
    pub(crate) fn top_level(self, fleet: &Fleet) -> Vec<(PoolSummary, Option<String>)> {
        let mut pools = Vec::new();
        match self {
            Self::MachineDeployment => {
                for deployment in fleet.deployments.all() {
                    let cluster = fleet.cluster_of_deployment(&deployment);
                    pools.push((PoolSummary::of(&*deployment), cluster));
                }
            }
            Self::MachineSet => {
                for set in fleet.sets.all() {
                    if controller_of(&*set).is_none() {
                        pools.push((PoolSummary::of(&*set), fleet.cluster_of_set(&set)));
                    }
                }
            }
        }
        pools
    }
}

/// The state of a pool of any kind.
pub(crate) struct PoolSummary {
    pub(crate) key: Key,
    pub(crate) desired: i32,
    pub(crate) available: i32,
    pub(crate) is_scaled_to_zero: bool,
    pub(crate) is_deleting: bool,
    pub(crate) is_protected: bool,
    pub(crate) is_stalled: bool,
}

impl PoolSummary {
    fn of(pool: &impl Pool) -> Self {
        Self {
            key: Key::of(pool),
            desired: pool.desired_replicas(),
            available: pool.available_replicas().unwrap_or(0),
            is_scaled_to_zero: pool.is_scaled_to_zero(),
            is_deleting: is_deleting(pool),
            is_protected: has_marker(pool, PROTECT),
            is_stalled: pool
                .conditions()
                .is_some_and(|conditions| conditions.is_true(STALLED)),
        }
    }
}

async fn list<P: Pool>(client: &Client) -> kube::Result<Vec<PoolSummary>> {
    let pools: Vec<P> = live::list(client, "").await?;
    Ok(pools.iter().map(PoolSummary::of).collect())
}
