//! The Cluster controller: shared infrastructure, and taking everything down in order.

mod execute;
mod plan;
mod status;

#[cfg(test)]
mod tests;

pub(crate) use plan::{is_being_dismantled, is_built};

use crate::{
    Settings,
    claim::{Binding, Claim},
    crds::is_crd_deleted,
    fleet::{Fleet, is_paused},
    metadata::{is_deleting, namespace_of},
    report::{Wait, is_outdated},
    workloads::{Link, Workloads, secret_name},
};
use execute::Outcome;
use jiff::Timestamp;
use kube::Client;
use plan::{Members, Observed};
use slipway_api::v1beta1::Cluster;
use slipway_operator::{
    Cache, Cached, Context, Controller, Key, Next, Queue, ReconcileError, Writer,
};
use status::Reach;
use std::sync::Arc;

pub(crate) struct Clusters {
    client: Client,
    fleet: Fleet,
    workloads: Workloads,
    settings: Settings,
}

impl Controller for Clusters {
    type Object = Cluster;

    async fn reconcile(
        &self,
        cluster: Arc<Cluster>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let is_crd_deleted =
            is_deleting(&*cluster) && is_crd_deleted::<Cluster>(&self.client).await?;
        let observed = self.observe(cluster.clone(), is_crd_deleted);
        let mut status = cluster.status.clone().unwrap_or_default();
        let (wait, result) = match self
            .execute(plan::plan(&observed), &cluster, &mut status, writer)
            .await
        {
            Ok(Outcome::Rewritten) => return Ok(Next::ON_CHANGE),
            Ok(Outcome::Settled) => (None, Ok(())),
            Ok(Outcome::Waiting(wait)) => (Some(wait), Ok(())),
            Err(error) if is_outdated(&error) => return Err(error),
            Err(error) => (Some(Wait::retrying(&error)), Err(error)),
        };

        let status = status::derive(&observed, status, wait.as_ref(), Timestamp::now());
        let event = status::event(cluster.status.as_ref(), &status);
        writer
            .update_status(
                &self.fleet.clusters,
                &cluster,
                &Cluster {
                    status: Some(status),
                    ..Cluster::clone(&cluster)
                },
            )
            .await?;
        if let Some((type_, reason, message)) = event {
            writer
                .event(&self.fleet.clusters, &cluster, type_, &reason, &message)
                .await;
        }
        result.map(|()| wait.map_or(Next::ON_CHANGE, |wait| wait.next))
    }

    fn watch(&self, queue: &Queue) {
        self.follow(&self.fleet.deployments, queue, is_deleting);
        self.follow(&self.fleet.sets, queue, is_deleting);
        self.follow(&self.fleet.machines, queue, is_deleting);
        self.follow(&self.fleet.classes, queue, |cluster| {
            cluster.spec.provider.class_ref.is_some()
        });
        let queue = queue.clone();
        self.workloads
            .on_change(move |cluster, _| queue.add(cluster.clone()));
    }
}

impl Clusters {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            client: context.client().clone(),
            fleet: Fleet::new(context),
            workloads: Workloads::new(context),
            settings,
        }
    }

    /// On any change in `cache`, queues the Clusters of that namespace that `care`.
    fn follow<K: Cached>(&self, cache: &Cache<K>, queue: &Queue, care: fn(&Cluster) -> bool) {
        let fleet = self.fleet.clone();
        let queue = queue.clone();
        cache.on_change(move |old, new| {
            let neighbours = new
                .or(old)
                .map(|object| fleet.clusters.in_namespace(namespace_of(object)));
            fleet.queue_surveys(
                &queue,
                neighbours
                    .iter()
                    .flatten()
                    .filter(|it| care(it))
                    .map(|it| Key::of(&**it)),
            );
        });
    }

    fn observe(&self, cluster: Arc<Cluster>, is_crd_deleted: bool) -> Observed {
        let fleet = &self.fleet;
        let providers = self.settings.providers.clusters();
        let mut binding = Binding::of(
            &*cluster,
            &cluster.spec.provider,
            &fleet.classes,
            providers,
            &self.settings.foreign_providers,
        );
        // A Cluster cannot be replaced as a Machine can, so its provider follows edits to an inline configuration.
        if let (Binding::Claimed(claim), Some(config), false) = (
            &binding,
            &cluster.spec.provider.config,
            is_deleting(&*cluster),
        ) && claim.config != *config
            && claim
                .provider(providers)
                .is_ok_and(|provider| provider.claims(config) && provider.accepts(config).is_ok())
        {
            binding = Binding::Claimable(Claim {
                provider: claim.provider.clone(),
                config: config.clone(),
            });
        }

        let mut members = Members::default();
        if is_deleting(&*cluster) {
            let namespace = namespace_of(&*cluster);
            let name = &cluster.metadata.name;
            members.deployments = fleet.deployments.in_namespace(namespace);
            members
                .deployments
                .retain(|deployment| fleet.cluster_of_deployment(deployment) == *name);
            members.sets = fleet.sets.in_namespace(namespace);
            members
                .sets
                .retain(|set| fleet.cluster_of_set(set) == *name);
            let machines = fleet.machines.each(fleet.machines.keys_in(namespace));
            members.machines = machines
                .filter(|machine| fleet.cluster_of_machine(machine) == *name)
                .collect();
        }
        Observed {
            is_paused: is_paused(&*cluster),
            reach: self.reach(&cluster),
            is_namespace_deleted: fleet.namespaces.is_terminating(namespace_of(&*cluster)),
            cluster,
            binding,
            members,
            is_crd_deleted,
        }
    }

    fn reach(&self, cluster: &Cluster) -> Reach {
        let key = Key::of(cluster);
        match self.workloads.link(&key) {
            Link::Connecting => Reach::Unknown,
            Link::Up(_) => Reach::Up,
            Link::Unreachable(reason) => Reach::Down(reason),
            Link::NoSecret if self.fleet.is_remote(&key) => {
                Reach::Down(format!("the Secret {} is gone", secret_name(&key)))
            }
            Link::NoSecret => Reach::Local,
        }
    }
}
