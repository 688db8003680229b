//! The provider's calls: each looks at the server, and takes one step.

use crate::{
    Ssh,
    agent::{Agent, Report, release},
    claim::Claims,
    digest::sha256,
    join::{Invitation, cri_socket, node_name},
    plan::{self, Step},
    session::Session,
};
use jiff::Timestamp;
use kube::ResourceExt;
use serde::Deserialize;
use serde_json::json;
use slipway_api::{
    restore::former_owners,
    v1beta1::Host,
    well_known::{GROUP, annotation},
};
use slipway_core::{Fault, LabelSelector, Path, has_marker, names::check_subdomain};
use slipway_operator::{Key, Permission};
use slipway_provider::{Actuator, Error, MachineActuator, MachineRequest, Progress, Server};
use std::time::Duration;

const NAME_TOO_LONG: &str =
    "the Node's name may have at most 63 characters, to fit its label kubernetes.io/hostname";
const JOB_POLL: Duration = Duration::from_secs(2);
const BLOCKED_POLL: Duration = Duration::from_secs(10);

pub(crate) struct SshMachines;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// Without it, any Host of the namespace will do.
    host_selector: LabelSelector,
    /// How long after its deletion a Machine stops trying to reset its server. Without it, never.
    reset_timeout_seconds: Option<u32>,
}

impl Actuator for SshMachines {
    const NAME: &str = Ssh::NAME;
    const KIND: &str = "SshMachine";
    type Config = Config;

    fn validate(&self, config: &Config, path: &Path) -> Vec<Fault> {
        config.host_selector.check(&path.field("hostSelector"))
    }

    /// The kubelet puts the name in a label, and could never register.
    fn check_node_name(&self, name: &str) -> Option<&'static str> {
        (name.len() > 63).then_some(NAME_TOO_LONG)
    }

    fn permissions(&self) -> Vec<Permission> {
        vec![
            Permission::new(GROUP, "hosts", &["get", "list", "patch"]),
            Permission::new("", "secrets", &["get"]),
            Permission::new("", "configmaps", &["get"]),
            Permission::new("", "secrets", &["create"]).in_namespace("kube-system"),
        ]
    }
}

impl MachineActuator for SshMachines {
    async fn find(&self, _: &Config, request: MachineRequest<'_>) -> Result<Option<Server>, Error> {
        let claims = Claims::of(request)?;
        let machine = request.machine;
        // A deleted Machine has given its Host back, unless it came from a backup and has not met that Host yet.
        let has_met_host = machine
            .status
            .as_ref()
            .is_some_and(|status| status.confirmed_provider_id.is_some());
        let may_regain = machine.metadata.deletion_timestamp.is_none()
            || (former_owners(machine).is_some() && !has_met_host);
        match (claims.held().await?, machine.spec.provider_id()) {
            (Some(host), _) => Ok(Some(server(&claims, &host))),
            (None, Some(id)) if may_regain => {
                Ok(claims.regain(id).await?.map(|host| server(&claims, &host)))
            }
            (None, _) => Ok(None),
        }
    }

    async fn create(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        let spec = &request.machine.spec;
        let flaw = match spec
            .version
            .as_deref()
            .filter(|version| !version.is_empty())
        {
            _ if spec.is_control_plane() => "the SSH provider joins workers only",
            Some(version) if release(version).is_none() => {
                "the version must have three numbers, such as 1.34.3"
            }
            _ if check_subdomain(Path::default(), &node_name(request.machine)).is_some() => {
                "the Node's name must be a DNS name"
            }
            _ if self.check_node_name(&node_name(request.machine)).is_some() => NAME_TOO_LONG,
            _ => {
                let claims = Claims::of(request)?;
                let none_free =
                    Progress::pending(BLOCKED_POLL / 2, "no free Host matches its selector");
                return Ok(claims
                    .take_one(&config.host_selector)
                    .await?
                    .map_or(none_free, |host| Progress::Done(server(&claims, &host))));
            }
        };
        Err(Error::terminal("InvalidConfiguration", flaw))
    }

    async fn finish(
        &self,
        _: &Config,
        request: MachineRequest<'_>,
        server: Server,
    ) -> Result<Progress<Server>, Error> {
        // This is how a restored Machine finds its server at work, and leaves it alone.
        if !request
            .workload()?
            .nodes_with_id(&server.provider_id)
            .is_empty()
        {
            return Ok(Progress::Done(server));
        }
        let host = Claims::of(request)?
            .held()
            .await?
            .ok_or_else(|| Error::retryable("its Host was taken away"))?;
        let step = advance_join(request, &host, &server.provider_id).await;
        Ok(progress(
            &host,
            step.unwrap_or_else(|error| Step::Blocked(error.to_string())),
            server,
        ))
    }

    async fn delete(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<()>, Error> {
        let claims = Claims::of(request)?;
        let machine = request.machine;
        let Some(host) = claims.held().await? else {
            return Ok(Progress::Done(()));
        };
        if has_marker(machine, annotation::SKIP_RESET) {
            return claims.set_aside(&host).await.map(Progress::Done);
        }
        let deleted_for = machine
            .metadata
            .deletion_timestamp
            .as_ref()
            .map(|at| Timestamp::now().duration_since(at.0).as_secs());
        let is_overdue = deleted_for
            .zip(config.reset_timeout_seconds)
            .is_some_and(|(seconds, limit)| seconds >= limit.into());
        let step = advance_leave(request, &host, &claims.provider_id(&host.name_any())).await;
        let step = match step.unwrap_or_else(|error| Step::Blocked(error.to_string())) {
            Step::Done => claims.free(&host).await.map(|()| Step::Done)?,
            step if step == Step::SetAside || (is_overdue && matches!(step, Step::Blocked(_))) => {
                claims.set_aside(&host).await.map(|()| Step::Done)?
            }
            Step::Blocked(why) => Step::Blocked(format!(
                "{why}; to go on without a reset, annotate the Machine {}",
                annotation::SKIP_RESET
            )),
            step => step,
        };
        Ok(progress(&host, step, ()))
    }
}

fn server(claims: &Claims<'_>, host: &Host) -> Server {
    let mut server = Server::new(claims.provider_id(&host.name_any()));
    server.status = serde_json::from_str(&json!({"host": host.name_any()}).to_string()).ok();
    server
}

fn progress<T>(host: &Host, step: Step, result: T) -> Progress<T> {
    match step {
        Step::Done => Progress::Done(result),
        Step::Blocked(why) => {
            Progress::pending(BLOCKED_POLL, format!("Host {}: {why}", host.name_any()))
        }
        Step::Await(job) => Progress::pending(
            JOB_POLL,
            format!("Host {}: waiting for {job}", host.name_any()),
        ),
        _ => Progress::pending(
            Duration::ZERO,
            format!("Host {}: starting", host.name_any()),
        ),
    }
}

async fn visit<'a>(
    request: MachineRequest<'a>,
    host: &Host,
    provider_id: &str,
) -> Result<(Agent<'a>, Report), Error> {
    let session = Session::open(host, request).await?;
    let agent = Agent {
        writer: request.writer,
        session,
        needs_sudo: host.spec.login().user() != "root",
        provider_id: provider_id.to_owned(),
    };
    let report = agent.inspect().await?;
    Ok((agent, report))
}

/// Takes the next step, and returns what there is to wait for after it.
async fn advance_join(
    request: MachineRequest<'_>,
    host: &Host,
    provider_id: &str,
) -> Result<Step, Error> {
    let (agent, report) = visit(request, host, provider_id).await?;
    let machine = request.machine;
    let version = machine.spec.version.as_deref().and_then(release);
    let script = host
        .spec
        .prepare_script
        .as_deref()
        .filter(|script| !script.trim().is_empty())
        .map(runnable);
    let preparation = script.as_ref().map(|script| {
        format!(
            "{}:{}",
            sha256(script.as_bytes()),
            version
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default()
        )
    });
    match plan::to_join(&report, preparation.as_deref(), version.as_ref()) {
        Step::Prepare => {
            agent
                .run(
                    "prepare",
                    &preparation.unwrap_or_default(),
                    &script.unwrap_or_default(),
                )
                .await?;
            Ok(Step::Await("the prepare script"))
        }
        Step::Join => {
            let workload = request.workload()?;
            let name = node_name(machine);
            if workload.nodes().get(&Key::new("", &name)).is_some() {
                return Ok(Step::Blocked(format!("another server is the Node {name}")));
            }
            let invitation = Invitation::issue(workload.client(), provider_id).await?;
            let configuration =
                invitation.configuration(machine, &host.spec, provider_id, report.kubeadm.as_ref());
            agent
                .run("join", cri_socket(&host.spec), &configuration.to_string())
                .await?;
            Ok(Step::Await("kubeadm join"))
        }
        Step::Forget => agent.run("forget", "", "").await.map(|_| Step::Forget),
        step => Ok(step),
    }
}

async fn advance_leave(
    request: MachineRequest<'_>,
    host: &Host,
    provider_id: &str,
) -> Result<Step, Error> {
    let (agent, report) = visit(request, host, provider_id).await?;
    match plan::to_leave(&report) {
        Step::Reset => agent
            .run("reset", cri_socket(&host.spec), "")
            .await
            .map(|_| Step::Await("kubeadm reset")),
        Step::Forget => agent.run("forget", "", "").await.map(|_| Step::Done),
        step => Ok(step),
    }
}

/// A script may come from a Windows editor, and need not name its interpreter.
fn runnable(script: &str) -> String {
    let script = script.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if script.starts_with("#!") {
        script
    } else {
        format!("#!/bin/sh -e\n{script}")
    }
}
