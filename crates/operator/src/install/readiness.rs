//! Waits for an installation's Pods and webhooks, and says why they are not ready.

use super::error::InstallError;
use crate::{Installation, Operator, describe};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{Api, Client, ResourceExt, api::ListParams};
use serde_json::{Value, json};
use slipway_core::Kind;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// How many checks in a row must pass. A Service refuses some connections to a new Pod for a second
/// or two, so one success proves little.
const SUCCESS_THRESHOLD: usize = 4;
const POLL_PERIOD_IN_PODS: Duration = Duration::from_millis(500);
/// A manager at a URL has no Service in front of it, so there is nothing to wait out.
const POLL_PERIOD_AT_URL: Duration = Duration::from_millis(100);

impl Operator {
    /// Waits until the manager's Deployment, if it has one, has rolled out, and the API server gets
    /// answers from its webhooks.
    ///
    /// `on_wait` is called whenever the reason for waiting changes. The future borrows nothing, so
    /// the operator can be [run](Self::run) meanwhile.
    pub fn await_ready<F: FnMut(&str)>(
        &self,
        client: &Client,
        installation: &Installation,
        timeout: Duration,
        on_wait: F,
    ) -> impl Future<Output = Result<(), InstallError>> + use<F> {
        let first_kind = self.kinds().next();
        let probe = Probe {
            client: client.clone(),
            pods_namespace: installation.pods_namespace().map(str::to_owned),
            deployment_name: self.manager_name(),
            pod_selector: self.installed_objects(),
            dry_run: first_kind.map(|kind| DryRun::new(kind, installation.namespace())),
        };
        probe.poll_until_ready(timeout, on_wait)
    }
}

struct Probe {
    client: Client,
    /// `None` if the manager runs outside the cluster.
    pods_namespace: Option<String>,
    deployment_name: String,
    pod_selector: ListParams,
    /// `None` if the operator has no kinds.
    dry_run: Option<DryRun>,
}

impl Probe {
    async fn poll_until_ready(
        self,
        timeout: Duration,
        mut on_wait: impl FnMut(&str),
    ) -> Result<(), InstallError> {
        let period = match self.pods_namespace {
            Some(_) => POLL_PERIOD_IN_PODS,
            None => POLL_PERIOD_AT_URL,
        };
        let started = Instant::now();
        let mut successes = 0;
        let mut last_obstacle = String::new();

        while successes < SUCCESS_THRESHOLD {
            let checked = self.find_obstacle().await;
            if let Some(obstacle) = checked.unwrap_or_else(|error| Some(describe(&error))) {
                if started.elapsed() >= timeout {
                    return Err(InstallError::NotReady(obstacle));
                }
                if obstacle != last_obstacle {
                    on_wait(&obstacle);
                }
                successes = 0;
                last_obstacle = obstacle;
            } else {
                successes += 1;
            }
            sleep(period).await;
        }
        Ok(())
    }

    /// Returns why the installation is not ready, or `None` if it is.
    async fn find_obstacle(&self) -> kube::Result<Option<String>> {
        if let Some(namespace) = &self.pods_namespace {
            let deployments = Api::<Deployment>::namespaced(self.client.clone(), namespace);
            let deployment = deployments.get(&self.deployment_name).await?;
            if let Some(rollout_problem) = rollout_problem(&deployment) {
                // A Pod's status says more than the Deployment's, such as that a pull failed.
                let pods = Api::<Pod>::namespaced(self.client.clone(), namespace);
                let pods = pods.list(&self.pod_selector).await?;
                let pod_problem = pods.iter().find_map(pod_problem);
                return Ok(Some(pod_problem.unwrap_or(rollout_problem)));
            }
        }
        if let Some(dry_run) = &self.dry_run {
            dry_run.send(&self.client).await?;
        }
        Ok(None)
    }
}

/// A create that stores nothing, but makes the API server call the webhooks.
struct DryRun {
    url: String,
    object: Value,
}

impl DryRun {
    /// It uses a version other than the stored one, if there is any, to exercise conversion too.
    fn new(kind: &Kind, namespace: &str) -> Self {
        let version = kind.versions().last().unwrap_or_default();
        let api_version = format!("{}/{version}", kind.group());
        let scope = if kind.crd().spec.scope == "Cluster" {
            String::new()
        } else {
            format!("/namespaces/{namespace}")
        };
        Self {
            url: format!("/apis/{api_version}{scope}/{}?dryRun=All", kind.plural()),
            object: json!({
                "apiVersion": api_version,
                "kind": kind.name(),
                "metadata": {"generateName": "probe-"},
            }),
        }
    }

    /// Succeeds if the webhooks answered, whether or not they accepted the object.
    async fn send(&self, client: &Client) -> kube::Result<()> {
        let request = http::Request::post(&self.url)
            .header("content-type", "application/json")
            .body(self.object.to_string().into_bytes())
            .map_err(kube::Error::HttpError)?;
        match client.request_text(request).await {
            Ok(_) => Ok(()),
            // The object has no spec, so it may well be invalid. That is found only after the
            // mutating webhook has answered.
            Err(kube::Error::Api(status)) if status.is_invalid() => Ok(()),
            Err(kube::Error::Api(status)) if status.message.contains("denied the request") => {
                Ok(())
            }
            Err(error) => Err(error),
        }
    }
}

/// Why the Deployment has not finished its rollout, or `None` if it has.
fn rollout_problem(deployment: &Deployment) -> Option<String> {
    let status = deployment.status.clone().unwrap_or_default();
    for condition in status.conditions.unwrap_or_default() {
        if condition.type_ == "ReplicaFailure" && condition.status == "True" {
            return condition.message;
        }
    }
    if status.observed_generation < deployment.metadata.generation {
        return Some("no controller has looked at the Deployment yet".to_owned());
    }

    let spec = deployment.spec.as_ref();
    let wanted = spec.and_then(|spec| spec.replicas).unwrap_or(1);
    let total = status.replicas.unwrap_or(0);
    let updated = status.updated_replicas.unwrap_or(0);
    let available = status.available_replicas.unwrap_or(0);
    if total == wanted && updated == wanted && available == wanted {
        return None;
    }
    Some(format!(
        "{updated} of {wanted} Pods are up to date, and {available} available"
    ))
}

/// Why the Pod is not ready, or `None` if it is, or is being deleted.
fn pod_problem(pod: &Pod) -> Option<String> {
    if pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let name = pod.name_any();
    let status = pod.status.as_ref()?;

    for condition in status.conditions.as_deref().unwrap_or_default() {
        if condition.type_ == "PodScheduled" && condition.status == "False" {
            let message = condition.message.as_deref().unwrap_or_default();
            return Some(format!("the Pod {name} cannot be scheduled: {message}"));
        }
    }

    let containers = status.container_statuses.as_ref()?;
    let container = containers.iter().find(|container| !container.ready)?;
    if let Some(state) = &container.state
        && let Some(waiting) = &state.waiting
    {
        let details = [waiting.reason.as_deref(), waiting.message.as_deref()];
        let details: Vec<&str> = details.into_iter().flatten().collect();
        return Some(format!("the Pod {name} waits in {}", details.join(": ")));
    }
    Some(format!("the Pod {name} runs but is not ready; see its log"))
}
