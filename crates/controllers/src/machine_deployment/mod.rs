//! The MachineDeployment controller: one set for each revision, sized so that the newest takes over safely.

mod members;
mod pinning;
pub(crate) mod plan;
pub(crate) mod revisions;
mod sizing;
mod status;
mod template;

#[cfg(test)]
mod tests;

use crate::{
    Settings,
    ancestors::Ancestors,
    debounce,
    fleet::{Fleet, children, orphans, parent, queue_all},
    metadata::{is_deleting, namespace_of},
    ownership::{controller_key, controller_of},
    placement::Placement,
    pool::{records, restore::awaits_adoption, teardown},
    report::{Wait, is_outdated},
    skew::Skew,
};
use jiff::Timestamp;
use kube::ResourceExt;
use plan::{Observed, Plan};
use slipway_api::{
    v1beta1::{MachineDeployment, MachineSet},
    well_known::annotation,
};
use slipway_operator::{
    Context, Controller, EventType, Key, Next, Queue, ReconcileError, WriteError, Writer, describe,
};
use std::{sync::Arc, time::Duration};

pub(crate) struct MachineDeployments {
    fleet: Fleet,
    skew: Skew,
}

impl Controller for MachineDeployments {
    type Object = MachineDeployment;
    const REVISITS_OWN_WRITES: bool = false;

    async fn reconcile(
        &self,
        deployment: Arc<MachineDeployment>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        if is_deleting(&*deployment) {
            return self.tear_down(deployment, writer).await;
        }
        let now = Timestamp::now();
        let observed = self.observe(deployment.clone());
        let mut plan = plan::plan(&observed, now);
        let recorded = self.write_records(&observed, &plan, writer).await?;
        let result = self.execute(&recorded, &plan, writer).await;

        let written = match &result {
            Ok(written) => written,
            Err(error) if is_outdated(error) => return result.map(|_| Next::ON_CHANGE),
            Err(error) => {
                plan.failure = Some(Wait::new("RequestFailed", describe(&**error)));
                &recorded
            }
        };
        let (status, mut next) = status::derive(&observed, &plan, now);
        // A busy server keeps many reconciles waiting below, and each has decoded a whole pool.
        drop((observed, plan));
        // Admission has added defaults to our own write, or the sets have a new placement to copy.
        if written.metadata.generation != deployment.metadata.generation
            || Placement::of(written) != Placement::of(&*deployment)
        {
            next = Next::after(Duration::ZERO);
        }
        writer
            .update_status(
                &self.fleet.deployments,
                written,
                &MachineDeployment {
                    status: Some(status),
                    ..written.clone()
                },
            )
            .await?;
        result.map(|_| next)
    }

    fn watch(&self, queue: &Queue) {
        self.fleet.follow_clusters(&self.fleet.deployments, queue);

        let deployments = self.fleet.deployments.clone();
        let waiting = queue.clone();
        self.fleet.sets.on_change(move |old, new| {
            for set in old.into_iter().chain(new) {
                match controller_key::<MachineDeployment>(set) {
                    // A set has let its Machines' changes gather already.
                    Some(deployment) => waiting.add_after(deployment, debounce::COALESCE / 10),
                    None if controller_of(set).is_none() => {
                        queue_all(&waiting, deployments.in_namespace(namespace_of(set)))
                    }
                    None => {}
                }
            }
        });

        // Most of this comes sooner through a set's status. Marks and some changes of health do not.
        let Fleet {
            sets, deployments, ..
        } = self.fleet.clone();
        let waiting = queue.clone();
        self.fleet.machines.on_change(move |old, new| {
            let owners = old
                .into_iter()
                .chain(new.filter(|_| old.is_some()))
                .filter_map(|machine| parent(&sets, machine));
            for deployment in owners.filter_map(|set| parent(&deployments, &*set)) {
                let unsettled = deployment
                    .status
                    .as_ref()
                    .and_then(|status| status.unavailable_replicas)
                    .unwrap_or(0);
                waiting.add_after(
                    Key::of(&*deployment),
                    2 * debounce::for_pool(deployment.spec.replicas(), unsettled, old, new),
                );
            }
        });
    }

    fn is_bulk(&self, deployment: &MachineDeployment) -> bool {
        let updated = deployment
            .status
            .as_ref()
            .and_then(|status| status.updated_replicas);
        updated.is_some_and(|updated| {
            !debounce::is_small_work(deployment.spec.replicas().saturating_sub(updated))
        })
    }
}

impl MachineDeployments {
    pub(crate) fn new(context: &Context, settings: Settings) -> Self {
        Self {
            fleet: Fleet::new(context),
            skew: Skew::new(context, settings),
        }
    }

    async fn tear_down(
        &self,
        deployment: Arc<MachineDeployment>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let Fleet {
            deployments, sets, ..
        } = &self.fleet;
        let ancestors = Ancestors::of_deployment(sets.client(), &deployment).await?;
        let Some(wait) =
            teardown::advance(deployments, &deployment, sets, &ancestors, writer).await?
        else {
            return Ok(Next::ON_CHANGE);
        };
        let plan = Plan {
            wait: Some(wait),
            ..Plan::default()
        };
        let (status, _) =
            status::derive(&self.observe(deployment.clone()), &plan, Timestamp::now());
        let desired = MachineDeployment {
            status: Some(status),
            ..MachineDeployment::clone(&deployment)
        };
        writer
            .update_status(deployments, &deployment, &desired)
            .await?;
        Ok(Next::ON_CHANGE)
    }

    /// Returns the deployment as it is afterwards.
    async fn write_records(
        &self,
        observed: &Observed,
        plan: &Plan,
        writer: &Writer,
    ) -> Result<MachineDeployment, WriteError> {
        let deployment = &*observed.deployment;
        let sets = children(&self.fleet.sets, deployment);
        let placement =
            self.fleet
                .placement_to_record(deployment, &deployment.spec.template, &sets);
        match records::updated(
            deployment,
            &deployment.spec.template,
            plan.wait.is_some() || observed.is_paused,
            placement.as_ref(),
        ) {
            Some(desired) => {
                writer
                    .update(&self.fleet.deployments, deployment, &desired)
                    .await
            }
            None => Ok(deployment.clone()),
        }
    }

    fn observe(&self, deployment: Arc<MachineDeployment>) -> Observed {
        let fleet = &self.fleet;
        // A set that has yet to adopt its restored Machines must not be sized as if it had none.
        let restored: Vec<_> = orphans(&fleet.machines, namespace_of(&*deployment))
            .filter(|orphan| awaits_adoption(&**orphan) && !is_deleting(&**orphan))
            .collect();
        let with_machines = |set: Arc<MachineSet>| {
            let mut machines = children(&fleet.machines, &*set);
            machines.extend(
                restored
                    .iter()
                    .filter(|orphan| set.spec.selector.matches(orphan.labels()))
                    .cloned(),
            );
            (set, machines)
        };
        let class = deployment.spec.template.spec.provider.class_name();
        let class = class.and_then(|name| {
            fleet
                .classes
                .get(&Key::new(namespace_of(&*deployment), name))
        });
        Observed {
            class: class.and_then(|class| class.spec.config.clone()),
            sets: children(&fleet.sets, &*deployment)
                .into_iter()
                .map(with_machines)
                .collect(),
            neighbours: fleet.sets.in_namespace(namespace_of(&*deployment)),
            is_paused: fleet.is_paused(&*deployment, || fleet.cluster_of_deployment(&deployment)),
            skew: self.skew.of_deployment(&deployment),
            deployment,
        }
    }

    /// Returns the deployment as it is afterwards.
    async fn execute(
        &self,
        deployment: &MachineDeployment,
        plan: &Plan,
        writer: &Writer,
    ) -> Result<MachineDeployment, ReconcileError> {
        let Fleet {
            deployments,
            sets,
            machines,
            ..
        } = &self.fleet;
        let announce = async |reason, message: String| {
            writer
                .event(deployments, deployment, EventType::Normal, reason, &message)
                .await
        };
        if plan.adopts || plan.create.is_some() {
            // Owned by a deployment that was just deleted, a set would be collected as garbage, Machines and all.
            writer.require_current(deployments, deployment).await?;
        }
        if plan.is_scaled_down {
            // The autoscaler marks a Machine and then scales down. The mark may not be in the cache yet.
            writer
                .require_fresh(
                    machines,
                    namespace_of(deployment),
                    &deployment.spec.selector.to_string(),
                )
                .await?;
        }
        for (observed, desired) in &plan.updates {
            writer.update(sets, observed, desired).await?;
            let from = observed.spec.replicas();
            let to = desired.spec.replicas();
            if from != to {
                announce(
                    "ScalingMachineSet",
                    format!("scaled {} from {from} to {to}", desired.name_any()),
                )
                .await;
            }
        }
        if let Some(set) = &plan.create {
            writer.create(sets, set).await?;
            announce(
                "CreatedMachineSet",
                format!(
                    "created {} with {} replicas",
                    set.name_any(),
                    set.spec.replicas()
                ),
            )
            .await;
        }
        for set in &plan.deletes {
            writer.delete(sets, set).await?;
        }
        let mut desired = deployment.clone();
        if let Some(revision) = plan.revision {
            desired
                .annotations_mut()
                .insert(annotation::REVISION.to_owned(), revision.to_string());
        }
        if plan.has_left_rollback {
            desired.annotations_mut().remove(annotation::ROLLED_BACK_TO);
        }
        Ok(writer.update(deployments, deployment, &desired).await?)
    }
}
