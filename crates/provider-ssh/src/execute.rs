//! Takes one step on a server: inspects it, plans, and starts the job that the plan asks for.

use crate::{
    agent::Agent,
    digest::sha256,
    join::{Discovery, cri_socket, node_name},
    plan::{self, Step},
    report::{Job, Report, parse_version},
};
use semver::Version;
use slipway_api::v1beta1::Host;
use slipway_operator::Key;
use slipway_provider::{Error, MachineRequest};

/// Takes the next step towards joining the cluster. Returns what there is to wait for after it.
pub(crate) async fn advance_join(
    request: MachineRequest<'_>,
    host: &Host,
    provider_id: &str,
) -> Result<Step, Error> {
    let agent = Agent::connect(request, host, provider_id).await?;
    let report = agent.inspect().await?;

    let version = request
        .machine
        .spec
        .version
        .as_deref()
        .and_then(parse_version);
    let script = prepare_script(host);
    let preparation = script
        .as_deref()
        .map(|script| preparation_id(script, version.as_ref()));

    match plan::to_join(&report, preparation.as_deref(), version.as_ref()) {
        Step::Prepare => {
            let preparation = preparation.unwrap_or_default();
            let script = script.unwrap_or_default();
            agent.start(Job::Prepare, &preparation, &script).await?;
            Ok(Step::Await(Job::Prepare))
        }
        Step::Join => start_join(&agent, request, host, provider_id, &report).await,
        Step::RemoveState => {
            agent.remove_state().await?;
            Ok(Step::RemoveState)
        }
        step => Ok(step),
    }
}

/// Takes the next step towards leaving the cluster. Returns what there is to wait for after it.
pub(crate) async fn advance_leave(
    request: MachineRequest<'_>,
    host: &Host,
    provider_id: &str,
) -> Result<Step, Error> {
    let agent = Agent::connect(request, host, provider_id).await?;
    let report = agent.inspect().await?;

    match plan::to_leave(&report) {
        Step::Reset => {
            agent.start(Job::Reset, cri_socket(&host.spec), "").await?;
            Ok(Step::Await(Job::Reset))
        }
        Step::RemoveState => {
            agent.remove_state().await?;
            Ok(Step::Done)
        }
        step => Ok(step),
    }
}

async fn start_join(
    agent: &Agent<'_>,
    request: MachineRequest<'_>,
    host: &Host,
    provider_id: &str,
    report: &Report,
) -> Result<Step, Error> {
    let workload = request.workload()?;
    let name = node_name(request.machine);
    if workload.nodes().get(&Key::new("", &name)).is_some() {
        return Ok(Step::Blocked(format!("another server is the Node {name}")));
    }

    let discovery = Discovery::create(workload.client(), provider_id).await?;
    let kubeadm = report.kubeadm.as_ref();
    let configuration = discovery.configuration(request.machine, &host.spec, provider_id, kubeadm);
    agent
        .start(
            Job::Join,
            cri_socket(&host.spec),
            &configuration.to_string(),
        )
        .await?;
    Ok(Step::Await(Job::Join))
}

/// The Host's prepare script, in a form that can be run. It may have been written in a Windows
/// editor, and need not name its interpreter.
fn prepare_script(host: &Host) -> Option<String> {
    let script = host.spec.prepare_script.as_deref()?;
    if script.trim().is_empty() {
        return None;
    }
    let script = script.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if script.starts_with("#!") {
        Some(script)
    } else {
        Some(format!("#!/bin/sh -e\n{script}"))
    }
}

/// Identifies a run of the prepare script, so that a new script or version makes it run again.
/// `agent.sh` also reads the version from it.
fn preparation_id(script: &str, version: Option<&Version>) -> String {
    let version = version.map(Version::to_string).unwrap_or_default();
    format!("{}:{version}", sha256(script.as_bytes()))
}
