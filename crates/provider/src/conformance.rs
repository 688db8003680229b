//! Tests that a machine provider does what the controller relies on, against a real cluster.

use crate::{Error, MachineProvider, MachineRequest, Progress, Providers, Server, Workload};
use kube::{Client, ResourceExt};
use serde_json::json;
use slipway_api::v1beta1::Machine;
use slipway_core::{Opaque, Path};
use slipway_operator::{Cache, Writer};
use std::{fmt::Debug, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// The key of the label and of the taint that the suite's Machines ask for on their Nodes.
const MARKER: &str = "conformance";
/// The pause after a retryable error.
const RETRY_PERIOD: Duration = Duration::from_secs(1);
/// How often to look for a server's Node.
const NODE_POLL_PERIOD: Duration = Duration::from_millis(200);

/// The conformance suite for a [`MachineActuator`](crate::MachineActuator).
///
/// It builds two servers, for Machines named `conformance-a` and `conformance-b`, and destroys
/// them. Every call goes to a new instance of the provider, as if the manager had just restarted.
/// It checks that:
///
/// - `find` sees no server before `create`, sees it at once afterwards, and none after `delete`.
/// - Each Machine gets a server of its own, whose provider ID is set and never changes.
/// - Exactly one Node joins with that ID, and has the Machine's labels and taints from the start.
/// - A Machine that is restored, with a new UID and no status, finds its server.
/// - `delete` is done if there is no server, and leaves other Machines' servers alone.
///
/// The servers are real. The suite stops at the first violation and does not clean up after it, and
/// it leaves the deletion of Nodes to the provider. The Machines exist only in memory.
///
/// ```no_run
/// use slipway_provider::{Conformance, Providers, Simulated, Violation, kube::Client};
///
/// async fn check(client: Client) -> Result<(), Violation> {
///     let config = serde_json::json!({"kind": "SimulatedMachine"});
///     let mut suite = Conformance::new(client, "default", config.into());
///     suite.version = Some("1.34.3".to_owned());
///     suite.run(|| Simulated::add_to(Providers::default())).await
/// }
/// ```
#[non_exhaustive]
pub struct Conformance {
    /// The cluster that the provider works in, and that the Nodes join. No manager may be running
    /// the same provider there.
    pub client: Client,
    /// The Machines' namespace.
    pub namespace: String,
    /// The Machines' provider configuration.
    pub config: Opaque,
    /// The Machines' Kubernetes version. The default is none.
    pub version: Option<String>,
    /// How long one step may stay pending or keep failing. The default is five minutes.
    pub step_timeout: Duration,
}

/// The first rule that a provider broke in the [`Conformance`] suite.
#[derive(Debug, thiserror::Error)]
#[error("{rule}: {detail}")]
#[non_exhaustive]
pub struct Violation {
    /// What must hold.
    pub rule: &'static str,
    /// What happened instead.
    pub detail: String,
}

impl Conformance {
    /// The suite for Machines with this namespace and provider configuration.
    pub fn new(client: Client, namespace: &str, config: Opaque) -> Self {
        Self {
            client,
            namespace: namespace.to_owned(),
            config,
            version: None,
            step_timeout: Duration::from_secs(300),
        }
    }

    /// Runs the suite. `start` makes the providers, as a manager does when it starts, and is called
    /// again for every call. The first provider that claims the configuration is tested.
    pub async fn run(&self, start: impl Fn() -> Providers + Sync) -> Result<(), Violation> {
        let stop = CancellationToken::new();
        let nodes = Cache::start(self.client.clone(), stop.clone());
        let _stop_on_return = stop.drop_guard();
        nodes.synced().await;
        let run = Run {
            suite: self,
            start: &start,
            workload: Workload::new(nodes),
        };

        let faults = run.provider()?.check(&self.config, &Path::new("config"));
        require("the configuration is valid", faults.is_empty(), faults)?;

        let first = self.machine("conformance-a", "1")?;
        run.expect_found("there is no server before create", &first, None)
            .await?;
        run.destroy("deleting what was never made is done", &first)
            .await?;

        let second = self.machine("conformance-b", "2")?;
        let first_server = run.build(&first).await?;
        let second_server = run.build(&second).await?;
        let are_distinct = first_server.provider_id != second_server.provider_id;
        require(
            "each Machine gets a server of its own",
            are_distinct,
            &first_server,
        )?;

        let restored = self.machine("conformance-a", "3")?;
        let rule = "a Machine with a new UID and no status finds its server";
        run.expect_found(rule, &restored, Some(&first_server))
            .await?;
        let rebuilt = run.build(&restored).await?;
        let is_same = rebuilt.provider_id == first_server.provider_id;
        require("a finished server stays the same", is_same, rebuilt)?;

        run.destroy("a server can be deleted", &restored).await?;
        run.expect_found("a deleted server is not found", &restored, None)
            .await?;
        run.destroy("deleting twice is done", &restored).await?;

        let rule = "deleting one server leaves the other";
        run.expect_found(rule, &second, Some(&second_server))
            .await?;
        run.destroy("a server can be deleted", &second).await
    }

    fn machine(&self, name: &str, uid: &str) -> Result<Machine, Violation> {
        let machine = json!({
            "metadata": {"namespace": self.namespace, "name": name, "uid": uid},
            "spec": {
                "version": self.version,
                "provider": {"config": self.config},
                "node": {
                    "labels": {MARKER: "yes"},
                    "taints": [{"key": MARKER, "effect": "NoSchedule"}],
                },
            },
        });
        serde_json::from_str(&machine.to_string()).map_err(|error| Violation {
            rule: "the Machine decodes",
            detail: error.to_string(),
        })
    }
}

/// One run of the suite.
struct Run<'a> {
    suite: &'a Conformance,
    start: &'a (dyn Fn() -> Providers + Sync),
    workload: Workload,
}

impl Run<'_> {
    /// A new instance of the provider.
    fn provider(&self) -> Result<Arc<dyn MachineProvider>, Violation> {
        let providers = (self.start)();
        let config = &self.suite.config;
        match providers
            .machines()
            .iter()
            .find(|provider| provider.claims(config))
        {
            Some(provider) => Ok(provider.clone()),
            None => Err(Violation {
                rule: "a provider claims the configuration",
                detail: "none does".to_owned(),
            }),
        }
    }

    /// Repeats a call, as the controller would, until it is done.
    async fn until_done<T>(
        &self,
        rule: &'static str,
        machine: &Machine,
        call: impl AsyncFn(&dyn MachineProvider, MachineRequest<'_>) -> Result<Progress<T>, Error>,
    ) -> Result<T, Violation> {
        let started = Instant::now();
        loop {
            let writer = Writer::new("conformance");
            let request = MachineRequest::new(machine, None, Some(&self.workload), &writer)
                .with_management_client(&self.suite.client);
            let outcome = call(&*self.provider()?, request).await;
            writer.settle().await;

            let (pause, detail) = match outcome {
                Ok(Progress::Done(result)) => return Ok(result),
                Ok(Progress::Pending {
                    retry_after,
                    message,
                }) => (retry_after, message),
                Err(Error::Retryable(message)) => (RETRY_PERIOD, message),
                Err(error) => {
                    let detail = error.to_string();
                    return Err(Violation { rule, detail });
                }
            };
            if started.elapsed() + pause > self.suite.step_timeout {
                return Err(Violation { rule, detail });
            }
            sleep(pause).await;
        }
    }

    async fn expect_found(
        &self,
        rule: &'static str,
        machine: &Machine,
        expected: Option<&Server>,
    ) -> Result<(), Violation> {
        let config = &self.suite.config;
        let found = self
            .until_done(rule, machine, async |provider, request| {
                provider.find(config, request).await.map(Progress::Done)
            })
            .await?;

        let found_id = found.as_ref().map(|server| &server.provider_id);
        let expected_id = expected.map(|server| &server.provider_id);
        require(rule, found_id == expected_id, &found)
    }

    /// Creates and finishes the Machine's server, and waits for its Node.
    async fn build(&self, machine: &Machine) -> Result<Server, Violation> {
        let config = &self.suite.config;
        let rule = "a server can be created";
        let created = self
            .until_done(rule, machine, async |provider, request| {
                match provider.find(config, request).await? {
                    Some(server) => Ok(Progress::Done(server)),
                    None => provider.create(config, request).await,
                }
            })
            .await?;
        let rule = "find sees what create made, at once";
        self.expect_found(rule, machine, Some(&created)).await?;

        let rule = "a server gets finished";
        let finished = self
            .until_done(rule, machine, async |provider, request| {
                provider.finish(config, request, created.clone()).await
            })
            .await?;
        let id = &finished.provider_id;
        let is_stable = !id.is_empty() && *id == created.provider_id;
        require(
            "a server's ID is set and never changes",
            is_stable,
            &finished,
        )?;

        self.expect_node(machine, id).await?;
        Ok(finished)
    }

    async fn expect_node(&self, machine: &Machine, provider_id: &str) -> Result<(), Violation> {
        let rule = "one Node has the server's ID";
        let node = self
            .until_done(rule, machine, async |_, _| {
                let nodes = self.workload.nodes_with_id(provider_id);
                Ok(match nodes.as_slice() {
                    [node] => Progress::Done(node.clone()),
                    _ => Progress::pending(NODE_POLL_PERIOD, format!("{} do", nodes.len())),
                })
            })
            .await?;

        // The controller would add them too, but by then Pods may have been scheduled there.
        let has_taint = node.spec.taints.iter().any(|taint| taint.key == MARKER);
        let has_label = node.labels().contains_key(MARKER);
        require(
            "a Node joins with its labels and taints",
            has_taint && has_label,
            node,
        )
    }

    async fn destroy(&self, rule: &'static str, machine: &Machine) -> Result<(), Violation> {
        self.until_done(rule, machine, async |provider, request| {
            provider.delete(&self.suite.config, request).await
        })
        .await
    }
}

fn require(rule: &'static str, holds: bool, seen: impl Debug) -> Result<(), Violation> {
    if holds {
        return Ok(());
    }
    let detail = format!("got {seen:?}");
    Err(Violation { rule, detail })
}
