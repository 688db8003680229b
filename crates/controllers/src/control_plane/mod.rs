//! The ControlPlane controller: a cluster's keys, its first member, and every later change to etcd's
//! membership.
//!
//! A reconcile establishes the [`prerequisites`], reads etcd and the caches ([`observe`]), picks one step
//! ([`plan`], with [`join_plan`] and [`quorum`]), carries it out ([`execute`]), and writes the
//! [`status`]. The Machine controller builds and destroys the servers. This one alone starts kubeadm
//! on them, and holds their deletion with two hooks until they have left etcd.

mod addons;
mod attention;
mod etcd;
mod execute;
mod executor;
mod gauges;
mod hand_over;
mod in_place;
mod join_plan;
mod keys;
mod kubeadm;
mod kubeconfig;
mod observe;
mod plan;
mod prerequisites;
mod quorum;
mod record;
mod secrets;
mod services;
mod state;
mod static_pods;
mod status;
mod step;
mod teardown;
mod template;

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub(crate) use gauges::export as export_gauges;

use crate::{
    Settings,
    metadata::{is_deleting, namespace_of},
    report::{Reporter, Wait, is_outdated},
};
use executor::Executor;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use observe::Observed;
use prerequisites::Missing;
use services::Services;
use slipway_api::{
    records::control_plane_of,
    v1beta1::{ControlPlane, ControlPlaneStatus},
};
use slipway_operator::{Context, Controller, Key, Next, Queue, ReconcileError, Writer};
use std::{sync::Arc, time::Duration};
use step::Step;

/// No watch shows etcd, a server or a Secret, so they are polled: this often at rest,
const RESTING_PERIOD: Duration = Duration::from_secs(30);
/// this often while something is wrong that time alone may not mend,
const BLOCKED_PERIOD: Duration = Duration::from_secs(5);
/// and this often while a member comes, goes or changes.
const BUSY_PERIOD: Duration = Duration::from_secs(1);

/// The controller for ControlPlanes.
pub(crate) struct ControlPlanes(Services);

/// What a reconcile has come to.
enum Progress {
    /// It took a step, so the next reconcile follows at once and says what is left.
    Stepped,
    Waiting(Wait),
    Ready,
    Gone,
}

impl Controller for ControlPlanes {
    type Object = ControlPlane;
    // A server whose every answer differs would otherwise cause an endless run of status writes.
    const REVISITS_OWN_WRITES: bool = false;

    async fn reconcile(
        &self,
        stored: Arc<ControlPlane>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let fleet = &self.0.fleet;
        let mut control_plane = ControlPlane::clone(&stored);
        let mut status = stored.status.clone().unwrap_or_default();

        let next = if fleet.is_paused(&*stored, || stored.metadata.name.clone()) {
            report_pause(&mut status, &stored);
            Next::ON_CHANGE
        } else {
            let progress = self.advance(&mut control_plane, &mut status, writer).await;
            let (wait, period) = match progress {
                Ok(Progress::Gone) => return Ok(Next::ON_CHANGE),
                Ok(Progress::Ready) => (None, RESTING_PERIOD),
                Ok(Progress::Stepped) => (Some(progressing(&status)), Duration::ZERO),
                Ok(Progress::Waiting(wait)) => {
                    let period = poll_period(&wait);
                    (Some(wait), period)
                }
                Err(error) if is_outdated(&error) => return Err(error),
                // A backoff of minutes would hold up a repair, so a failure is polled like a wait.
                Err(error) => (Some(Wait::retrying(&error)), BLOCKED_PERIOD),
            };
            status::conclude(&mut status, &stored, wait.as_ref(), Timestamp::now());
            Next::after(period)
        };

        let mut desired = control_plane.clone();
        desired.status = Some(status);
        let cache = &fleet.control_planes;
        writer
            .update_status(cache, &control_plane, &desired)
            .await?;
        Ok(next)
    }

    fn watch(&self, queue: &Queue) {
        let fleet = &self.0.fleet;
        self.0.descriptions.follow(&fleet.control_planes, queue);

        let for_machines = queue.clone();
        fleet.machines.on_change(move |old, new| {
            for machine in old.into_iter().chain(new) {
                if let Some(name) = control_plane_of(machine) {
                    for_machines.add(Key::new(namespace_of(machine), name));
                }
            }
        });
        // A ControlPlane has the key of its Cluster.
        let for_clusters = queue.clone();
        fleet.clusters.on_change(move |old, new| {
            if let Some(cluster) = new.or(old) {
                for_clusters.add(Key::of(cluster));
            }
        });
        let queue = queue.clone();
        self.0
            .workloads
            .on_change(move |cluster, _| queue.add(cluster.clone()));
    }
}

impl ControlPlanes {
    pub(crate) fn new(context: &Context, settings: &Settings) -> Self {
        Self(Services::new(context, settings))
    }

    /// Takes one step. It keeps `control_plane` as the server has it, and fills in `status`.
    async fn advance(
        &self,
        control_plane: &mut ControlPlane,
        status: &mut ControlPlaneStatus,
        writer: &Writer,
    ) -> Result<Progress, ReconcileError> {
        let services = &self.0;
        if is_deleting(control_plane) {
            let wait = teardown::advance(services, control_plane, writer).await?;
            return Ok(wait.map_or(Progress::Gone, Progress::Waiting));
        }

        let found = match prerequisites::establish(services, control_plane).await {
            Ok(found) => found,
            Err(Missing::Other(wait)) => {
                status::describe_unobserved(status, control_plane, &wait, Timestamp::now());
                return Ok(Progress::Waiting(wait));
            }
            Err(Missing::Record(desired)) => {
                let cache = &services.fleet.control_planes;
                *control_plane = writer.update(cache, control_plane, &desired).await?;
                return Ok(Progress::Stepped);
            }
        };
        status.kubeconfig_expires = found.kubeconfig_expires.map(Time);
        self.keep_machines(control_plane, writer).await?;

        let observed = Observed::read(
            services,
            Arc::new(control_plane.clone()),
            found.cluster,
            found.keys,
            found.record,
            writer,
        );
        // Deadlines are held against the time before etcd was asked, so that its answer is the later.
        let now = Timestamp::now();
        let observed = observed.await?;
        status::describe(status, &observed, now);

        let step = plan::plan(&observed.state, now);
        if step == Step::NothingToDo {
            return Ok(Progress::Ready);
        }
        let mut executor = Executor {
            services,
            observed: &observed,
            writer,
            control_plane: control_plane.clone(),
        };
        let outcome = execute::execute(step, &mut executor).await;
        *control_plane = executor.control_plane;
        Ok(outcome?.map_or(Progress::Stepped, Progress::Waiting))
    }

    /// Gives its Machines back the owner and the hooks that a restore or an edit has taken.
    async fn keep_machines(
        &self,
        control_plane: &ControlPlane,
        writer: &Writer,
    ) -> Result<(), ReconcileError> {
        let fleet = &self.0.fleet;
        for machine in fleet.machines_of(control_plane) {
            let mut desired = (*machine).clone();
            template::make_member(control_plane, &mut desired);
            writer.update(&fleet.machines, &machine, &desired).await?;
        }
        writer.settle().await;
        Ok(())
    }
}

fn report_pause(status: &mut ControlPlaneStatus, control_plane: &ControlPlane) {
    for member in &mut status.members {
        member.unhealthy_since = None;
    }
    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation: control_plane.metadata.generation,
        now: Timestamp::now(),
    };
    reporter.paused(true);
}

fn progressing(status: &ControlPlaneStatus) -> Wait {
    let healthy = status.ready_replicas.unwrap_or(0);
    let current = status.up_to_date_replicas.unwrap_or(0);
    let message = format!("{healthy} members are healthy, and {current} up to date");
    Wait::new("Progressing", message)
}

fn poll_period(wait: &Wait) -> Duration {
    let busy = [join_plan::JOINING, plan::UNHEALTHY, in_place::REASON];
    if busy.contains(&wait.reason) {
        BUSY_PERIOD
    } else {
        BLOCKED_PERIOD
    }
}
