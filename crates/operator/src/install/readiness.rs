//! Waits for an installation's Pods and webhooks, and says what keeps them.

use super::InstallError;
use crate::{Installation, Operator, describe};
use k8s_openapi::api::{apps::v1 as apps, autoscaling::v1::ScaleSpec, core::v1 as core};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ListParams, ObjectMeta},
};
use serde::Deserialize;
use serde_json::{Value, json};
use slipway_core::Kind;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// A new Pod's Service refuses some connections for a second or two.
const ANSWERS_IN_A_ROW: usize = 4;
const PAUSE: Duration = Duration::from_millis(500);

/// Without its template, since decoding a Pod's spec takes half a megabyte of code.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = apps::Deployment)]
struct Deployment {
    metadata: ObjectMeta,
    spec: ScaleSpec,
    status: Option<apps::DeploymentStatus>,
}

#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = core::Pod)]
struct Pod {
    metadata: ObjectMeta,
    status: Option<core::PodStatus>,
}

impl Operator {
    /// Waits until the manager's Deployment, if it has one, has rolled out, and the API server gets answers from its
    /// webhooks. `on_wait` is told of each new obstacle.
    ///
    /// The future borrows nothing, so the operator can be [run](Self::run) meanwhile.
    pub fn await_ready<F: FnMut(&str)>(
        &self,
        client: &Client,
        installation: &Installation,
        patience: Duration,
        on_wait: F,
    ) -> impl Future<Output = Result<(), InstallError>> + use<F> {
        let probe = Probe {
            client: client.clone(),
            namespace: installation.pods_namespace().map(str::to_owned),
            deployment: self.manager_name(),
            pods: format!("{}={}", crate::manifests::NAME_LABEL, self.name),
            dry_run: self
                .kinds()
                .next()
                .map(|kind| dry_run(kind, installation.namespace())),
        };
        probe.repeat(patience, on_wait)
    }
}

struct Probe {
    client: Client,
    /// Where the Pods are, if there are any.
    namespace: Option<String>,
    deployment: String,
    pods: String,
    dry_run: Option<(String, Value)>,
}

impl Probe {
    async fn repeat(
        self,
        patience: Duration,
        mut on_wait: impl FnMut(&str),
    ) -> Result<(), InstallError> {
        let started = Instant::now();
        let mut answers = 0;
        let mut last = String::new();
        while answers < ANSWERS_IN_A_ROW {
            match self
                .obstacle()
                .await
                .unwrap_or_else(|error| Some(describe(&error)))
            {
                None => answers += 1,
                Some(obstacle) if started.elapsed() >= patience => {
                    return Err(InstallError::NotReady(obstacle));
                }
                Some(obstacle) => {
                    if obstacle != last {
                        on_wait(&obstacle);
                    }
                    answers = 0;
                    last = obstacle;
                }
            }
            sleep(if self.namespace.is_some() {
                PAUSE
            } else {
                PAUSE / 5
            })
            .await;
        }
        Ok(())
    }

    async fn obstacle(&self) -> kube::Result<Option<String>> {
        if let Some(namespace) = &self.namespace {
            let deployment = Api::<Deployment>::namespaced(self.client.clone(), namespace)
                .get(&self.deployment)
                .await?;
            if let Some(lag) = rollout_lag(&deployment) {
                let ours = ListParams::default().labels(&self.pods);
                let pods = Api::<Pod>::namespaced(self.client.clone(), namespace)
                    .list(&ours)
                    .await?;
                return Ok(Some(pods.iter().find_map(trouble).unwrap_or(lag)));
            }
        }
        let Some((url, object)) = &self.dry_run else {
            return Ok(None);
        };
        let request = http::Request::post(url)
            .header("content-type", "application/json")
            .body(object.to_string().into_bytes());
        match self
            .client
            .request_text(request.map_err(kube::Error::HttpError)?)
            .await
        {
            // The mutating webhook has passed an object that is then found invalid.
            Err(kube::Error::Api(status)) if status.is_invalid() => Ok(None),
            Err(kube::Error::Api(status)) if status.message.contains("denied the request") => {
                Ok(None)
            }
            answer => answer.map(|_| None),
        }
    }
}

/// The URL and the body of a create that stores nothing. At the oldest version, it may need conversion too.
fn dry_run(kind: &Kind, namespace: &str) -> (String, Value) {
    let version = format!(
        "{}/{}",
        kind.group(),
        kind.versions().last().unwrap_or_default()
    );
    let scope = if kind.crd().spec.scope == "Cluster" {
        String::new()
    } else {
        format!("/namespaces/{namespace}")
    };
    let object =
        json!({"apiVersion": version, "kind": kind.name(), "metadata": {"generateName": "probe-"}});
    (
        format!("/apis/{version}{scope}/{}?dryRun=All", kind.plural()),
        object,
    )
}

fn rollout_lag(deployment: &Deployment) -> Option<String> {
    let wanted = deployment.spec.replicas.unwrap_or(1);
    let status = deployment.status.clone().unwrap_or_default();
    let counts = [
        status.replicas,
        status.updated_replicas,
        status.available_replicas,
    ]
    .map(|count| count.unwrap_or(0));
    match status
        .conditions
        .iter()
        .flatten()
        .find(|it| it.type_ == "ReplicaFailure" && it.status == "True")
    {
        Some(failure) => failure.message.clone(),
        None if status.observed_generation < deployment.metadata.generation => {
            Some("no controller has looked at the Deployment yet".to_owned())
        }
        None => (counts != [wanted; 3]).then(|| {
            format!(
                "{} of {wanted} Pods are up to date, and {} available",
                counts[1], counts[2]
            )
        }),
    }
}

fn trouble(pod: &Pod) -> Option<String> {
    let name = pod.name_any();
    let status = pod
        .status
        .as_ref()
        .filter(|_| pod.metadata.deletion_timestamp.is_none())?;
    let unscheduled = status
        .conditions
        .iter()
        .flatten()
        .find(|it| it.type_ == "PodScheduled" && it.status == "False");
    let container = status
        .container_statuses
        .iter()
        .flatten()
        .find(|container| !container.ready);
    let why = match (
        unscheduled,
        container.and_then(|it| it.state.as_ref()?.waiting.as_ref()),
    ) {
        (Some(condition), _) => format!(
            "cannot be scheduled: {}",
            condition.message.as_deref().unwrap_or_default()
        ),
        (_, Some(waiting)) => {
            format!(
                "waits in {}",
                Vec::from_iter(waiting.reason.iter().chain(&waiting.message).cloned()).join(": ")
            )
        }
        _ => container.map(|_| "runs but is not ready; see its log".to_owned())?,
    };
    Some(format!("the Pod {name} {why}"))
}
