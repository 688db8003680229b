//! The members of a ControlPlane: starting one, changing it in place, and taking one over.

use crate::{
    agent::Agent,
    claim::{Claims, free_hosts},
    config::Config,
    execute::{preparation_id, prepare_script},
    member_plan::{self, Action, Goal},
    plan::Step,
    report::{Job, Owner},
};
use futures::{FutureExt, future::BoxFuture};
use kube::{Api, Client, ResourceExt};
use slipway_api::{v1beta1::Host, well_known::annotation};
use slipway_core::{LabelSelector, Opaque};
use slipway_operator::Key;
use slipway_provider::{
    Error, InPlaceChange, JobState, MachineRequest, Node, ServerAccess,
    bootstrap::{MemberSetup, parse_version},
};
use std::sync::Arc;

pub(crate) struct Members;

impl ServerAccess for Members {
    fn has_spare<'a>(
        &'a self,
        config: &'a Opaque,
        management: &'a Client,
        namespace: &'a str,
    ) -> BoxFuture<'a, Result<bool, Error>> {
        async move {
            let config: Config =
                serde_json::from_str(config.without_nulls().as_json()).map_err(Error::retryable)?;
            let hosts = Api::namespaced(management.clone(), namespace);
            Ok(!free_hosts(&hosts, &config.host_selector).await?.is_empty())
        }
        .boxed()
    }

    fn member_state<'a>(
        &'a self,
        request: MachineRequest<'a>,
    ) -> BoxFuture<'a, Result<JobState, Error>> {
        async move {
            let (host, provider_id) = claimed_host(request).await?;
            let agent = Agent::connect(request, &host, &provider_id).await?;
            let state = member_plan::member_state(&agent.inspect().await?);
            Ok(on_host(&host, state))
        }
        .boxed()
    }

    fn start_member<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
        setup: &'a MemberSetup<'a>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        async move {
            let (host, provider_id) = claimed_host(request).await?;
            if !decode(config)?.host_selector.matches(host.labels()) {
                let name = host.name_any();
                return Err(Error::retryable(format!(
                    "its Host {name} does not match the ControlPlane's selector, and gets no keys"
                )));
            }
            let archive = setup.archive(&host.spec.join)?;
            let agent = Agent::connect(request, &host, &provider_id).await?;
            agent.start_member(&archive).await
        }
        .boxed()
    }

    fn change_in_place<'a>(
        &'a self,
        request: MachineRequest<'a>,
        change: &'a InPlaceChange<'a>,
        may_start: bool,
    ) -> BoxFuture<'a, Result<JobState, Error>> {
        async move {
            let (host, provider_id) = claimed_host(request).await?;
            let agent = Agent::connect(request, &host, &provider_id).await?;
            let state = advance_change(&agent, &host, change, may_start).await?;
            Ok(on_host(&host, state))
        }
        .boxed()
    }
}

fn decode(config: &Opaque) -> Result<Config, Error> {
    serde_json::from_str(config.without_nulls().as_json()).map_err(Error::retryable)
}

async fn advance_change(
    agent: &Agent<'_>,
    host: &Host,
    change: &InPlaceChange<'_>,
    may_start: bool,
) -> Result<JobState, Error> {
    let version = change.version.and_then(parse_version);
    let script = prepare_script(host).filter(|_| version.is_some());
    let preparation = script
        .as_deref()
        .map(|script| preparation_id(script, version.as_ref()));
    let goal = Goal {
        id: &change.id,
        preparation: preparation.as_deref(),
        version: version.as_ref(),
    };

    let job = match member_plan::to_change(&agent.inspect().await?, &goal) {
        Action::Report(state) => return Ok(state),
        Action::Start(_) if !may_start => return Ok(JobState::NotStarted),
        Action::Start(job) => job,
    };
    let (argument, file) = match job {
        Job::Prepare => (preparation.as_deref(), script.as_deref()),
        _ => (Some(change.id.as_str()), change.patches_directory),
    };
    agent
        .start(job, argument.unwrap_or_default(), file.unwrap_or_default())
        .await?;
    Ok(member_plan::running(job))
}

/// The free Hosts that have the name or an address of the Node that the Machine is to take over.
pub(crate) async fn hosts_of_node(
    request: MachineRequest<'_>,
    selector: &LabelSelector,
) -> Result<Vec<Host>, Error> {
    let node = named_node(request)?;
    let mut hosts = Claims::of(request)?.free_hosts(selector).await?;
    hosts.retain(|host| {
        let mut addresses = node.status.addresses.iter();
        host.name_any() == node.name_any()
            || addresses.any(|of_node| of_node.address == host.spec.address)
    });
    Ok(hosts)
}

/// Marks a running member's server as the Machine's, and links the Node. Nothing on it restarts.
pub(crate) async fn take_over(request: MachineRequest<'_>) -> Result<Step, Error> {
    let (host, provider_id) = claimed_host(request).await?;
    let node = named_node(request)?;
    let name = node.name_any();

    let agent = Agent::connect(request, &host, &provider_id).await?;
    agent.adopt(&name).await?;
    if agent.inspect().await?.owner != Owner::Us {
        let why = format!("the server does not run the etcd member {name}");
        return Ok(Step::Blocked(why));
    }

    let mut linked = Node::clone(&node);
    linked.annotations_mut().insert(
        annotation::NODE_MACHINE.to_owned(),
        request.key().to_string(),
    );
    let nodes = request.workload()?.nodes();
    request.writer.update(nodes, &node, &linked).await?;
    Ok(Step::Done)
}

fn named_node(request: MachineRequest<'_>) -> Result<Arc<Node>, Error> {
    let name = request.machine.spec.node_name(request.key().name());
    let node = request.workload()?.nodes().get(&Key::new("", &name));
    node.ok_or_else(|| Error::retryable(format!("there is no Node {name}")))
}

/// The Machine's Host, and the ID that the server records as its owner.
async fn claimed_host(request: MachineRequest<'_>) -> Result<(Host, String), Error> {
    let claims = Claims::of(request)?;
    let Some(host) = claims.current().await? else {
        return Err(Error::retryable("its Host was taken away"));
    };
    let provider_id = claims.provider_id(&host.name_any());
    Ok((host, provider_id))
}

fn on_host(host: &Host, state: JobState) -> JobState {
    let name = host.name_any();
    match state {
        JobState::Running(what) => JobState::Running(format!("Host {name}: {what}")),
        JobState::Failed(why) => JobState::Failed(format!("Host {name}: {why}")),
        state => state,
    }
}
