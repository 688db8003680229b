//! Takes one step on a server: inspects it, plans, and starts the job that the plan asks for.

use crate::{
    agent::Agent,
    plan::{self, Step},
    report::{Job, Report},
};
use semver::Version;
use slipway_api::{records::control_plane_of, v1beta1::Host};
use slipway_operator::Key;
use slipway_provider::{
    Error, MachineRequest,
    bootstrap::{ClusterInfo, Join, parse_version, script, sha256, token},
};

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
        // Its ControlPlane starts kubeadm, when etcd is ready for a new member.
        Step::Join if control_plane_of(request.machine).is_some() => Ok(Step::Done),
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
            agent
                .start(Job::Reset, host.spec.join.cri_socket(), "")
                .await?;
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
    let name = request.machine.spec.node_name(request.key().name());
    if workload.nodes().get(&Key::new("", &name)).is_some() {
        return Ok(Step::Blocked(format!("another server is the Node {name}")));
    }

    // The settings are the Host's. Nothing of the Machine's `bootstrap` may reach its server.
    let settings = &host.spec.join;
    let join = Join {
        machine: request.machine,
        provider_id,
        settings,
        cluster: &ClusterInfo::read(workload.client()).await?,
        token: &token::create_for_one_join(workload.client(), provider_id).await?,
    };
    let configuration = join.configuration(report.kubeadm.as_ref()).to_string();
    agent
        .start(Job::Join, settings.cri_socket(), &configuration)
        .await?;
    Ok(Step::Await(Job::Join))
}

pub(crate) fn prepare_script(host: &Host) -> Option<String> {
    let text = host.spec.prepare_script.as_deref()?;
    (!text.trim().is_empty()).then(|| script(text))
}

/// Identifies a run of the prepare script, so that a new script or version makes it run again.
/// `agent.sh` also reads the version from it.
pub(crate) fn preparation_id(script: &str, version: Option<&Version>) -> String {
    let version = version.map(Version::to_string).unwrap_or_default();
    format!("{}:{version}", sha256(script.as_bytes()))
}
