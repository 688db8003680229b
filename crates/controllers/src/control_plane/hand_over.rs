//! Sends the joining Machine's server the cluster's keys, and so starts kubeadm on it.

use super::{
    executor::{Executor, Outcome},
    join_plan::JOINING,
    keys::Purpose,
    kubeadm,
    observe::Observed,
    record::Stage,
};
use crate::{claim::call, report::Wait};
use futures::future::select_ok;
use jiff::{SignedDuration, Timestamp};
use slipway_api::v1beta1::{ApiEndpoint, Cluster, ControlPlaneSpec, Machine};
use slipway_core::Opaque;
use slipway_operator::{Key, ReconcileError};
use slipway_provider::bootstrap::{
    ClusterInfo, Delivery, HandOver, MemberRole, MemberSetup, token,
};
use std::time::Duration;
use tokio::time::timeout;

/// The most time between the record of a deadline and the start of kubeadm, which the deadline
/// allows for.
const START_SECONDS: u8 = 15;

/// The spec's endpoint, or else the first that the Cluster's provider reports.
pub(super) fn endpoint<'a>(
    spec: &'a ControlPlaneSpec,
    cluster: &'a Cluster,
) -> Option<&'a ApiEndpoint> {
    let reported = cluster
        .status
        .as_ref()
        .and_then(|status| status.api_endpoints.first());
    spec.endpoint.as_ref().or(reported)
}

pub(super) async fn execute(executor: &mut Executor<'_>) -> Outcome {
    let observed = executor.observed;
    let record = &observed.state.record;
    let name = &record
        .joining
        .as_ref()
        .ok_or("no Machine is joining")?
        .machine;
    let machine = observed.machine(name)?;
    let waiting = |what: &str| Ok(Some(Wait::new(JOINING, format!("{name}: {what}"))));

    // What decides who gets the keys comes from the ControlPlane, since others may edit a Machine.
    let spec = &observed.control_plane.spec;
    let config = spec.provider.config.as_ref().ok_or("it has no config")?;

    let provider = executor.services.provider_of(machine)?;
    let Some(access) = provider.server_access() else {
        let delivery = match connect(observed, machine, config).await {
            Ok(delivery) => delivery,
            Err(_) if record.has_handed_over() => return waiting("waiting for kubeadm"),
            Err(why) => return waiting(&format!("waiting for its server to boot ({why})")),
        };
        let settings = spec
            .bootstrap
            .as_ref()
            .map(|bootstrap| bootstrap.join.clone());
        let archive = setup(observed, machine)
            .await?
            .archive(&settings.unwrap_or_default())?;
        record_deadline(executor).await?;
        executor.writer.require_lease()?;
        delivery.send(&archive).await?;
        return waiting("waiting for kubeadm");
    };

    // Without a word from the server, each try would only put the deadline off.
    if observed.state.join_job.is_none() {
        return waiting("its server does not answer");
    }
    let setup = setup(observed, machine).await?;
    record_deadline(executor).await?;
    let writer = executor.writer;
    let request = executor
        .services
        .request(machine, &observed.cluster, None, writer);
    let started = call(writer, access.start_member(config, request, &setup));
    timeout(Duration::from_secs(START_SECONDS.into()), started).await??;
    waiting("waiting for kubeadm")
}

/// Connects to whichever of the server's addresses answers first.
async fn connect(
    observed: &Observed,
    machine: &Machine,
    config: &Opaque,
) -> Result<Delivery, String> {
    let ca = observed.keys.get(Purpose::Cluster);
    let bootstrap = observed.control_plane.spec.bootstrap.as_deref();
    let hand_over = HandOver::new(&ca.private, &Key::of(machine), config, bootstrap);
    let hand_over = hand_over.map_err(|error| error.to_string())?;

    let addresses = machine.status.iter().flat_map(|status| &status.addresses);
    let attempts: Vec<_> = addresses
        .filter(|address| address.type_ != "Hostname")
        .map(|address| Box::pin(hand_over.connect(&address.address)))
        .collect();
    if attempts.is_empty() {
        return Err("its provider reports no address".to_owned());
    }
    match select_ok(attempts).await {
        Ok((delivery, _)) => Ok(delivery),
        Err(error) => Err(format!("port 2379: {}", error.kind())),
    }
}

async fn setup<'a>(
    observed: &'a Observed,
    machine: &'a Machine,
) -> Result<MemberSetup<'a>, ReconcileError> {
    let spec = &observed.control_plane.spec;
    let role = if observed.state.record.stage == Stage::Running {
        let client = observed.connection()?.workload.client();
        kubeadm::configure(client, spec).await?;
        MemberRole::Later {
            cluster: ClusterInfo::read(client).await?,
            token: token::create_lasting(client, &Key::of(machine), join_time(observed)).await?,
        }
    } else {
        let endpoint = endpoint(spec, &observed.cluster).ok_or("it has no endpoint")?;
        MemberRole::First {
            documents: kubeadm::init_documents(spec, &observed.cluster, endpoint),
            skip_phases: spec.kubeadm.skip_phases.clone(),
        }
    };
    Ok(MemberSetup {
        machine,
        role,
        keys: observed.keys.files(),
        patches_directory: spec.kubeadm.patches_directory(),
        timeout_seconds: spec.join_timeout_seconds(),
    })
}

/// How long from now kubeadm may be running.
fn join_time(observed: &Observed) -> SignedDuration {
    let seconds = i64::from(observed.state.join_timeout_seconds) + i64::from(START_SECONDS);
    SignedDuration::from_secs(seconds)
}

async fn record_deadline(executor: &mut Executor<'_>) -> Result<(), ReconcileError> {
    let deadline = Timestamp::now().checked_add(join_time(executor.observed))?;
    let recorded = executor.record(|record| {
        if let Some(joining) = &mut record.joining {
            joining.deadline = joining.deadline.max(Some(deadline));
        }
    });
    Ok(recorded.await?)
}
