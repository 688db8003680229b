//! Tests that a machine provider does what the controller relies on, against a real cluster.

mod driver;
mod violation;

pub use violation::Violation;

use crate::{Error, Progress, Providers, Remote, Secrets, Server, Workload, remote::Authorization};
use driver::Driver;
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use serde_json::json;
use slipway_api::v1beta1::Machine;
use slipway_core::{Opaque, Path};
use slipway_operator::Cache;
use std::{sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;
use violation::require;

/// The key of the label and of the taint that the suite's Machines ask for on their Nodes.
const MARKER: &str = "conformance";
/// How often to look for a server's Node, or for a server in a list.
const POLL_PERIOD: Duration = Duration::from_millis(200);

/// The conformance suite for a [`MachineActuator`](crate::MachineActuator), or for a provider in
/// any language.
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
/// - `list`, if the provider has it, shows a server for as long as that exists.
///
/// The servers are real. The suite stops at the first violation, and then tries to delete them. The
/// Machines exist only in memory.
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
    /// The cluster that the provider works in, and that the Nodes join. No manager may have the
    /// same provider compiled in there.
    pub client: Client,
    /// The Machines' namespace.
    pub namespace: String,
    /// The Machines' provider configuration.
    pub config: Opaque,
    /// The Machines' Kubernetes version. The default is none.
    pub version: Option<String>,
    /// How long one step may stay pending or keep failing. The default is five minutes.
    pub step_timeout: Duration,
    /// Whether the servers become Nodes, as those in a mock of a cloud do not. The default is true.
    pub expects_nodes: bool,
    /// Is called with each rule that has held. The default does nothing.
    pub on_pass: Box<dyn Fn(&str) + Send + Sync>,
    /// Cancel this to end the run early. It still deletes its servers.
    pub interruption: CancellationToken,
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
            expects_nodes: true,
            on_pass: Box::new(|_| {}),
            interruption: CancellationToken::new(),
        }
    }

    /// Runs the suite. `start` makes the providers, as a manager does when it starts, and is called
    /// again for every call. The first provider that claims the configuration is tested.
    pub async fn run(&self, start: impl Fn() -> Providers + Sync) -> Result<(), Violation> {
        self.run_with(&start, None).await
    }

    /// Runs the suite through the protocol. It also checks that the provider is ready, refuses a
    /// caller without its token, does not take an unknown kind for a missing server, and makes no
    /// second server for a repeated `create`.
    pub async fn run_remote(&self, remote: Remote) -> Result<(), Violation> {
        let remote = Arc::new(remote);
        let rule = "the provider is ready";
        let probed = remote.probe().await;
        probed.map_err(|not_ready| Violation::new(rule, not_ready.message))?;
        (self.on_pass)(rule);

        let rule = "a caller without the token gets 401";
        for (authorization, what) in [
            (Authorization::None, "no Authorization header"),
            (Authorization::Other("Bearer"), "an empty token"),
            (Authorization::Other("Bearer wrong"), "a wrong token"),
        ] {
            let is_refused = remote.refuses(authorization).await;
            if !is_refused.map_err(|error| Violation::new(rule, error))? {
                return Err(Violation::new(rule, format!("it takes {what}")));
            }
        }
        (self.on_pass)(rule);

        let providers = Providers::default().with_remote(&remote);
        self.run_with(&|| providers.clone(), Some(&remote)).await
    }

    async fn run_with(
        &self,
        start: &(dyn Fn() -> Providers + Sync),
        remote: Option<&Remote>,
    ) -> Result<(), Violation> {
        let stop = CancellationToken::new();
        let nodes = Cache::start(self.client.clone(), stop.clone());
        let _stop_on_return = stop.drop_guard();
        if tokio::time::timeout(self.step_timeout, nodes.synced())
            .await
            .is_err()
        {
            return Err(Violation::new("the suite can list Nodes", "no list came"));
        }
        let run = Run {
            suite: self,
            remote,
            driver: Driver {
                client: &self.client,
                config: &self.config,
                step_timeout: self.step_timeout,
                start,
                workload: Workload::new(nodes),
                secrets: Secrets::new(self.client.clone()),
                reported: Default::default(),
            },
        };

        let machines = self.unless_interrupted(run.prepare()).await?;
        let mut result = self
            .unless_interrupted(run.build_and_destroy(&machines))
            .await;
        for machine in &machines {
            if let Err(left) = run.driver.clean_up(machine).await {
                let note = format!(
                    "{} may still have a server: {}",
                    machine.name_any(),
                    left.detail
                );
                result = Err(match result {
                    Ok(()) => Violation::new(left.rule, note),
                    Err(first) => Violation::new(first.rule, format!("{}; {note}", first.detail)),
                });
            }
        }
        result
    }

    async fn unless_interrupted<T>(
        &self,
        steps: impl Future<Output = Result<T, Violation>>,
    ) -> Result<T, Violation> {
        let result = self.interruption.run_until_cancelled(steps).await;
        result.unwrap_or_else(|| {
            Err(Violation::new(
                "the suite runs to its end",
                "it was interrupted",
            ))
        })
    }
}

/// One run of the suite.
struct Run<'a> {
    suite: &'a Conformance,
    remote: Option<&'a Remote>,
    driver: Driver<'a>,
}

impl Run<'_> {
    /// Makes the two Machines, and changes nothing. A server that exists already is not the suite's
    /// to destroy.
    async fn prepare(&self) -> Result<[Machine; 2], Violation> {
        let config = &self.suite.config;
        let faults = self.driver.provider()?.check(config, &Path::new("config"));
        if let Some(fault) = faults.first() {
            return Err(Violation::new("the configuration is valid", fault));
        }

        let description = self.driver.describe(&self.suite.namespace).await?;
        let zones = &description.failure_domains;
        let machines = [
            self.machine("conformance-a", zones.first())?,
            self.machine("conformance-b", zones.last())?,
        ];
        let rule = "there is no server before create";
        for machine in &machines {
            self.expect_found(rule, machine, None).await?;
        }
        self.pass(rule);

        if let Some(remote) = self.remote {
            self.expect_unknown_kind_refused(remote, &machines[0])
                .await?;
        }
        Ok(machines)
    }

    async fn build_and_destroy(&self, [first, second]: &[Machine; 2]) -> Result<(), Violation> {
        self.destroy("deleting what was never made is done", first)
            .await?;

        let first_server = self.build(first).await?;
        let second_server = self.build(second).await?;
        let rule = "each Machine gets a server of its own";
        require(
            rule,
            first_server.provider_id != second_server.provider_id,
            &first_server,
        )?;
        self.pass(rule);
        self.expect_joined(first, &first_server).await?;
        self.expect_joined(second, &second_server).await?;
        self.expect_listed("list shows a server", first, &first_server, true)
            .await?;

        let restored = self.machine(&first.name_any(), first.spec.failure_domain.as_ref())?;
        let rule = "a Machine with a new UID and no status finds its server";
        self.expect_found(rule, &restored, Some(&first_server))
            .await?;
        let finished = self.driver.finish(&restored, &first_server).await?;
        require(
            rule,
            finished.provider_id == first_server.provider_id,
            finished,
        )?;
        self.pass(rule);

        self.destroy("a server can be deleted", &restored).await?;
        self.expect_found("a deleted server is not found", &restored, None)
            .await?;
        self.destroy("deleting twice is done", &restored).await?;
        self.expect_listed("list drops a deleted server", first, &first_server, false)
            .await?;

        let rule = "deleting one server leaves the other";
        self.expect_found(rule, second, Some(&second_server))
            .await?;
        self.pass(rule);
        Ok(())
    }

    /// Creates and finishes the Machine's server.
    async fn build(&self, machine: &Machine) -> Result<Server, Violation> {
        let created = self.driver.create(machine).await?;
        if self.remote.is_some() {
            let rule = "a repeated create makes no second server";
            let again = self.driver.create_again(rule, machine, &created).await?;
            require(
                rule,
                again.provider_id == created.provider_id,
                [&created, &again],
            )?;
        }
        self.expect_found(
            "find sees what create made, at once",
            machine,
            Some(&created),
        )
        .await?;

        let finished = self.driver.finish(machine, &created).await?;
        let id = &finished.provider_id;
        let is_stable = !id.is_empty() && *id == created.provider_id;
        require(
            "a server's ID is set and never changes",
            is_stable,
            &finished,
        )?;
        self.pass(&format!("{} has the server {id}", machine.name_any()));
        Ok(finished)
    }

    async fn destroy(&self, rule: &'static str, machine: &Machine) -> Result<(), Violation> {
        self.driver.delete(rule, machine).await?;
        self.pass(rule);
        Ok(())
    }

    async fn expect_found(
        &self,
        rule: &'static str,
        machine: &Machine,
        expected: Option<&Server>,
    ) -> Result<(), Violation> {
        let found = self.driver.find(rule, machine).await?;
        let found_id = found.as_ref().map(|server| &server.provider_id);
        let expected_id = expected.map(|server| &server.provider_id);
        require(rule, found_id == expected_id, &found)
    }

    async fn expect_unknown_kind_refused(
        &self,
        remote: &Remote,
        machine: &Machine,
    ) -> Result<(), Violation> {
        let rule = "an unknown kind gets an error";
        let mut config = self.suite.config.to_value();
        config["kind"] = json!("KindFromALaterRelease");
        let config = Opaque::from(config);
        let found = self
            .driver
            .call(machine, async |_, request| {
                remote.find_server(&config, request).await
            })
            .await?;
        let is_repeated = matches!(found, Err(Error::Retryable(_) | Error::Throttled { .. }));
        require(rule, is_repeated, found)?;
        self.pass(rule);
        Ok(())
    }

    async fn expect_joined(&self, machine: &Machine, server: &Server) -> Result<(), Violation> {
        if !self.suite.expects_nodes {
            return Ok(());
        }
        let rule = "one Node has the server's ID";
        let node = self
            .driver
            .until_done(rule, machine, async |_, _| {
                let nodes = self.driver.workload.nodes_with_id(&server.provider_id);
                Ok(match nodes.as_slice() {
                    [node] => Progress::Done(node.clone()),
                    _ => Progress::pending(POLL_PERIOD, format!("{} do", nodes.len())),
                })
            })
            .await?;

        // The controller would add them too, but by then Pods may have been scheduled there.
        let has_taint = node.spec.taints.iter().any(|taint| taint.key == MARKER);
        let has_label = node.labels().contains_key(MARKER);
        require(
            "a Node joins with its labels and taints",
            has_taint && has_label,
            &node,
        )?;
        self.pass(&format!(
            "the Node {} has joined, with its labels and taints",
            node.name_any()
        ));
        Ok(())
    }

    /// A cloud's lists may lag, so this waits.
    async fn expect_listed(
        &self,
        rule: &'static str,
        machine: &Machine,
        server: &Server,
        is_expected: bool,
    ) -> Result<(), Violation> {
        let scope = self.driver.scope(&self.suite.namespace);
        let has_list = self
            .driver
            .until_done(rule, machine, async |provider, request| {
                let Some(servers) = provider.list(scope).await? else {
                    return Ok(Progress::Done(false));
                };
                let is_listed = servers.iter().any(|listed| {
                    listed.provider_id == server.provider_id
                        && listed.namespace == request.key().namespace()
                        && listed.name == request.key().name()
                });
                if is_listed == is_expected {
                    return Ok(Progress::Done(true));
                }
                Ok(Progress::pending(
                    5 * POLL_PERIOD,
                    format!("got {servers:?}"),
                ))
            })
            .await?;
        if has_list {
            self.pass(rule);
        }
        Ok(())
    }

    /// A Machine with a new UID, since a cloud may remember that as a key of an earlier create.
    fn machine(&self, name: &str, zone: Option<&String>) -> Result<Machine, Violation> {
        let suite = self.suite;
        let machine = json!({
            "metadata": {
                "namespace": suite.namespace,
                "name": name,
                "uid": format!("{:032x}", fastrand::u128(..)),
                "creationTimestamp": Timestamp::now().to_string(),
            },
            "spec": {
                "version": suite.version,
                "failureDomain": zone,
                "provider": {"config": suite.config},
                "node": {
                    "labels": {MARKER: "yes"},
                    "taints": [{"key": MARKER, "effect": "NoSchedule"}],
                },
            },
        });
        serde_json::from_value(machine)
            .map_err(|error| Violation::new("the Machine decodes", error))
    }

    fn pass(&self, what: &str) {
        (self.suite.on_pass)(what);
    }
}
