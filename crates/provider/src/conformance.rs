//! A suite that holds a machine provider to what the controller relies on, against a real cluster.

use crate::{Error, MachineProvider, MachineRequest, Progress, Providers, Server, Workload};
use kube::{Client, ResourceExt};
use serde_json::json;
use slipway_api::v1beta1::Machine;
use slipway_core::{Opaque, Path};
use slipway_operator::{Cache, Writer};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// The conformance suite. It builds two servers, and destroys them.
///
/// Every call goes to a new instance of the provider, as if the manager had restarted just before.
#[non_exhaustive]
pub struct Conformance {
    /// The cluster that the provider works in, and that Nodes join. No manager may be running that provider.
    pub client: Client,
    /// The Machines' namespace.
    pub namespace: String,
    /// The Machines' provider configuration.
    pub config: Opaque,
    /// The Machines' Kubernetes version.
    pub version: Option<String>,
    /// How long one step may take.
    pub patience: Duration,
}

/// The first rule that a provider broke.
#[derive(Debug, thiserror::Error)]
#[error("{rule}: {detail}")]
#[non_exhaustive]
pub struct Violation {
    /// What must hold.
    pub rule: &'static str,
    /// What happened instead.
    pub detail: String,
}

struct Trial<'a> {
    suite: &'a Conformance,
    start: &'a (dyn Fn() -> Providers + Sync),
    workload: Workload,
}

fn require(rule: &'static str, holds: bool, seen: impl std::fmt::Debug) -> Result<(), Violation> {
    if holds {
        Ok(())
    } else {
        Err(Violation {
            rule,
            detail: format!("got {seen:?}"),
        })
    }
}

impl Conformance {
    /// The suite for Machines of this configuration.
    pub fn new(client: Client, namespace: &str, config: Opaque) -> Self {
        Self {
            client,
            namespace: namespace.to_owned(),
            config,
            version: None,
            patience: Duration::from_secs(300),
        }
    }

    /// `start` makes the providers, as a manager's start does.
    pub async fn run(&self, start: impl Fn() -> Providers + Sync) -> Result<(), Violation> {
        let stop = CancellationToken::new();
        let nodes = Cache::start(self.client.clone(), stop.clone());
        let _stop_on_return = stop.drop_guard();
        nodes.synced().await;
        let trial = Trial {
            suite: self,
            start: &start,
            workload: Workload::new(nodes),
        };
        let faults = trial.provider()?.check(&self.config, &Path::new("config"));
        require("the configuration is valid", faults.is_empty(), faults)?;

        let one = self.machine("conformance-a", "1")?;
        let other = self.machine("conformance-b", "2")?;
        trial
            .expect_found("there is no server before create", &one, None)
            .await?;
        trial
            .destroy("deleting what was never made is done", &one)
            .await?;
        let server = trial.build(&one).await?;
        let neighbour = trial.build(&other).await?;
        require(
            "each Machine gets a server of its own",
            server.provider_id != neighbour.provider_id,
            &server,
        )?;

        let restored = self.machine("conformance-a", "3")?;
        trial
            .expect_found(
                "a Machine with a new UID and no status finds its server",
                &restored,
                Some(&server),
            )
            .await?;
        let again = trial.build(&restored).await?;
        require(
            "a finished server stays the same",
            again.provider_id == server.provider_id,
            again,
        )?;

        trial.destroy("a server can be deleted", &restored).await?;
        trial
            .expect_found("a deleted server is not found", &restored, None)
            .await?;
        trial.destroy("deleting twice is done", &restored).await?;
        trial
            .expect_found(
                "deleting one server leaves the other",
                &other,
                Some(&neighbour),
            )
            .await?;
        trial.destroy("a server can be deleted", &other).await
    }

    fn machine(&self, name: &str, uid: &str) -> Result<Machine, Violation> {
        let node = json!({"labels": {"conformance": "yes"}, "taints": [{"key": "conformance", "effect": "NoSchedule"}]});
        let spec =
            json!({"version": self.version, "provider": {"config": self.config}, "node": node});
        let machine = json!({"metadata": {"namespace": self.namespace, "name": name, "uid": uid}, "spec": spec});
        serde_json::from_str(&machine.to_string()).map_err(|it| Violation {
            rule: "the Machine decodes",
            detail: it.to_string(),
        })
    }
}

impl Trial<'_> {
    fn provider(&self) -> Result<Arc<dyn MachineProvider>, Violation> {
        let claimant = (self.start)()
            .machines()
            .iter()
            .find(|it| it.claims(&self.suite.config))
            .cloned();
        claimant.ok_or(Violation {
            rule: "a provider claims the configuration",
            detail: "none does".to_owned(),
        })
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
                .managed_in(&self.suite.client);
            let outcome = call(&*self.provider()?, request).await;
            writer.settle().await;
            let (pause, detail) = match outcome {
                Ok(Progress::Done(result)) => return Ok(result),
                Ok(Progress::Pending {
                    retry_after,
                    message,
                }) => (retry_after, message),
                Err(Error::Retryable(message)) => (Duration::from_secs(1), message),
                Err(error) => {
                    return Err(Violation {
                        rule,
                        detail: error.to_string(),
                    });
                }
            };
            if started.elapsed() + pause > self.suite.patience {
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
            .until_done(rule, machine, async |it, request| {
                it.find(config, request).await.map(Progress::Done)
            })
            .await?;
        require(
            rule,
            found.as_ref().map(|it| &it.provider_id) == expected.map(|it| &it.provider_id),
            found,
        )
    }

    async fn build(&self, machine: &Machine) -> Result<Server, Violation> {
        let config = &self.suite.config;
        let create =
            async |provider: &dyn MachineProvider, request: MachineRequest<'_>| match provider
                .find(config, request)
                .await?
            {
                Some(server) => Ok(Progress::Done(server)),
                None => provider.create(config, request).await,
            };
        let created = self
            .until_done("a server can be created", machine, create)
            .await?;
        self.expect_found(
            "find sees what create made, at once",
            machine,
            Some(&created),
        )
        .await?;
        let finished = self
            .until_done("a server gets finished", machine, async |it, request| {
                it.finish(config, request, created.clone()).await
            })
            .await?;
        require(
            "a server's ID is set and never changes",
            !created.provider_id.is_empty() && finished.provider_id == created.provider_id,
            &finished,
        )?;

        let has_joined = async |_: &dyn MachineProvider, _: MachineRequest<'_>| match &self
            .workload
            .nodes_with_id(&finished.provider_id)[..]
        {
            [node] => Ok(Progress::Done(node.clone())),
            nodes => Ok(Progress::pending(
                Duration::from_millis(200),
                format!("{} do", nodes.len()),
            )),
        };
        let node = self
            .until_done("one Node has the server's ID", machine, has_joined)
            .await?;
        // The controller would add them too, but by then Pods may have been scheduled there.
        let is_tainted = node
            .spec
            .taints
            .iter()
            .any(|taint| taint.key == "conformance");
        require(
            "a Node joins with its labels and taints",
            is_tainted && node.labels().contains_key("conformance"),
            node,
        )?;
        Ok(finished)
    }

    async fn destroy(&self, rule: &'static str, machine: &Machine) -> Result<(), Violation> {
        self.until_done(rule, machine, async |provider, request| {
            provider.delete(&self.suite.config, request).await
        })
        .await
    }
}
