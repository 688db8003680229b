//! The provider's calls. `create` claims a Host, `finish` joins it, and `delete` resets it.

use crate::{
    claim::Claims,
    config::Config,
    execute::{advance_join, advance_leave},
    members::{Members, hosts_of_node, take_over},
    plan::Step,
};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use slipway_api::{
    records::control_plane_of,
    restore::former_owners,
    v1beta1::{Host, Machine},
    well_known::{GROUP, annotation},
};
use slipway_core::{Fault, Path, has_marker};
use slipway_operator::Permission;
use slipway_provider::{
    Actuator, Error, MachineActuator, MachineRequest, Progress, Server, ServerAccess, bootstrap,
};
use std::time::Duration;

pub(crate) const NAME: &str = "ssh";
/// How often to look at a job that is running on a server.
const JOB_POLL: Duration = Duration::from_secs(1);
/// How often to look for a free Host.
const HOST_POLL: Duration = Duration::from_secs(5);
/// How often to try a server that needs time or an admin.
const BLOCKED_POLL: Duration = Duration::from_secs(10);

pub(crate) struct SshMachines;

impl Actuator for SshMachines {
    const NAME: &str = NAME;
    const KIND: &str = "SshMachine";
    type Config = Config;

    fn validate(&self, config: &Config, path: &Path) -> Vec<Fault> {
        config.host_selector.check(&path.field("hostSelector"))
    }

    fn check_node_name(&self, name: &str) -> Option<&'static str> {
        bootstrap::check_node_name(name)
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
        let mut host = claims.current().await?;
        if host.is_none()
            && let Some(id) = request.machine.spec.provider_id()
            && may_reclaim(request.machine)
        {
            host = claims.reclaim(id).await?;
        }
        Ok(host.map(|host| server(request, &claims, &host)))
    }

    async fn create(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<Server>, Error> {
        if let Some(why) = bootstrap::check_machine(request.machine) {
            return Err(Error::invalid(why));
        }

        let claims = Claims::of(request)?;
        let selector = &config.host_selector;
        let (candidates, lack) = if is_adopted(request.machine) {
            (
                hosts_of_node(request, selector).await?,
                "no free Host matches its selector and has the name or an address of its Node",
            )
        } else {
            (
                claims.free_hosts(selector).await?,
                "no free Host matches its selector",
            )
        };
        match claims.claim_one_of(candidates).await? {
            Some(host) => Ok(Progress::Done(server(request, &claims, &host))),
            None => Ok(Progress::pending(HOST_POLL, lack)),
        }
    }

    async fn finish(
        &self,
        _: &Config,
        request: MachineRequest<'_>,
        server: Server,
    ) -> Result<Progress<Server>, Error> {
        // A server whose Node exists has joined. This is how a restored Machine leaves its running
        // server alone.
        let has_node = match request.workload() {
            Ok(workload) => !workload.nodes_with_id(&server.provider_id).is_empty(),
            // The first member has no cluster yet.
            Err(_) if control_plane_of(request.machine).is_some() => false,
            Err(error) => return Err(error),
        };
        if has_node {
            return Ok(Progress::Done(server));
        }

        let Some(host) = Claims::of(request)?.current().await? else {
            return Err(Error::retryable("its Host was taken away"));
        };
        let step = if is_adopted(request.machine) {
            take_over(request).await
        } else {
            advance_join(request, &host, &server.provider_id).await
        };
        let step = step.unwrap_or_else(|error| Step::Blocked(error.to_string()));
        Ok(progress(&host, step, server))
    }

    fn server_access(&self) -> Option<&dyn ServerAccess> {
        Some(&Members)
    }

    async fn delete(
        &self,
        config: &Config,
        request: MachineRequest<'_>,
    ) -> Result<Progress<()>, Error> {
        let claims = Claims::of(request)?;
        let Some(host) = claims.current().await? else {
            return Ok(Progress::Done(()));
        };
        if has_marker(request.machine, annotation::SKIP_RESET) {
            claims.mark_stranded(&host).await?;
            return Ok(Progress::Done(()));
        }

        let has_timed_out = has_reset_timed_out(request.machine, config);
        let step = advance_leave(request, &host, &claims.provider_id(&host.name_any()))
            .await
            .unwrap_or_else(|error| Step::Blocked(error.to_string()));
        match step {
            Step::Done => claims.release(&host).await?,
            Step::MarkStranded => claims.mark_stranded(&host).await?,
            Step::Blocked(_) if has_timed_out => claims.mark_stranded(&host).await?,
            Step::Blocked(why) => {
                let why = format!(
                    "{why}; to go on without a reset, annotate the Machine {}",
                    annotation::SKIP_RESET
                );
                return Ok(progress(&host, Step::Blocked(why), ()));
            }
            step => return Ok(progress(&host, step, ())),
        }
        Ok(Progress::Done(()))
    }
}

/// Whether a Machine that has no Host may claim the one that its provider ID names.
///
/// A Machine that is being deleted has released its Host itself, and must not take it back. The
/// exception is one that was restored from a backup and has not found its Host yet.
fn may_reclaim(machine: &Machine) -> bool {
    if machine.metadata.deletion_timestamp.is_none() {
        return true;
    }
    let status = machine.status.as_ref();
    let has_found_host = status.is_some_and(|status| status.confirmed_provider_id.is_some());
    former_owners(machine).is_some() && !has_found_host
}

fn has_reset_timed_out(machine: &Machine, config: &Config) -> bool {
    let Some(deleted) = &machine.metadata.deletion_timestamp else {
        return false;
    };
    let seconds = Timestamp::now().duration_since(deleted.0).as_secs();
    config
        .reset_timeout_seconds
        .is_some_and(|limit| seconds >= limit.into())
}

fn is_adopted(machine: &Machine) -> bool {
    control_plane_of(machine).is_some() && has_marker(machine, annotation::ADOPTED_MEMBER)
}

/// An adopted member reports no ID, since its Node has another or none. An annotation links them.
fn server(request: MachineRequest<'_>, claims: &Claims<'_>, host: &Host) -> Server {
    let name = host.name_any();
    let mut server = Server::new(claims.provider_id(&name));
    if is_adopted(request.machine) {
        server.provider_id.clear();
    }
    server.status = Some(json!({"host": name}).into());
    server
}

/// Tells the controller what is left to wait for after a step. `result` is returned if nothing is.
fn progress<T>(host: &Host, step: Step, result: T) -> Progress<T> {
    let (retry_after, message) = match step {
        Step::Done => return Progress::Done(result),
        Step::Blocked(why) => (BLOCKED_POLL, why),
        Step::Await(job) => (JOB_POLL, format!("waiting for {}", job.description())),
        _ => (Duration::ZERO, "starting".to_owned()),
    };
    Progress::pending(retry_after, format!("Host {}: {message}", host.name_any()))
}
