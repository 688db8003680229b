//! Waits for an installation's Pods, and says what keeps them.

use super::InstallError;
use crate::{Installation, Operator, describe};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};
use kube::{Api, Client, ResourceExt, api::ListParams};
use serde_json::json;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// A new Pod's Service refuses some connections for a second or two.
const ANSWERS_IN_A_ROW: usize = 4;
const PAUSE: Duration = Duration::from_millis(500);

impl Operator {
    /// Waits until the manager's Deployment has rolled out and the API server gets answers from its webhooks.
    ///
    /// `on_wait` is told of each new obstacle. Without Pods in the installation, it returns at once.
    pub async fn await_ready(
        &self,
        client: &Client,
        installation: &Installation,
        patience: Duration,
        mut on_wait: impl FnMut(&str),
    ) -> Result<(), InstallError> {
        let Some(namespace) = installation.pods_namespace() else { return Ok(()) };
        let (started, mut answers, mut last) = (Instant::now(), 0, String::new());
        while answers < ANSWERS_IN_A_ROW {
            match self.obstacle(client, namespace).await.unwrap_or_else(|error| Some(describe(&error))) {
                None => answers += 1,
                Some(obstacle) if started.elapsed() >= patience => return Err(InstallError::NotReady(obstacle)),
                Some(obstacle) => {
                    if obstacle != last {
                        on_wait(&obstacle);
                    }
                    (answers, last) = (0, obstacle);
                }
            }
            sleep(PAUSE).await;
        }
        Ok(())
    }

    async fn obstacle(&self, client: &Client, namespace: &str) -> kube::Result<Option<String>> {
        let deployment = Api::<Deployment>::namespaced(client.clone(), namespace).get(&self.manager_name()).await?;
        if let Some(lag) = rollout_lag(&deployment) {
            let ours = ListParams::default().labels(&format!("{}={}", crate::manifests::NAME_LABEL, self.name));
            let pods = Api::<Pod>::namespaced(client.clone(), namespace).list(&ours).await?;
            return Ok(Some(pods.iter().find_map(trouble).unwrap_or(lag)));
        }
        let Some(kind) = self.kinds().next() else { return Ok(None) };
        let version = kind.versions().next().unwrap_or_default();
        let scope = if kind.crd().spec.scope == "Cluster" { String::new() } else { format!("/namespaces/{namespace}") };
        let url = format!("/apis/{}/{version}{scope}/{}?dryRun=All", kind.group(), kind.plural());
        let probe = json!({"apiVersion": format!("{}/{version}", kind.group()), "kind": kind.name(), "metadata": {"generateName": "probe-"}});
        let request =
            http::Request::post(url).header("content-type", "application/json").body(probe.to_string().into_bytes());
        match client.request_text(request.map_err(kube::Error::HttpError)?).await {
            // A refusal is an answer too.
            Err(kube::Error::Api(status)) if status.code < 500 => Ok(None),
            answer => answer.map(|_| None),
        }
    }
}

fn rollout_lag(deployment: &Deployment) -> Option<String> {
    let (wanted, status) =
        (deployment.spec.as_ref()?.replicas.unwrap_or(1), deployment.status.clone().unwrap_or_default());
    let counts = [status.replicas, status.updated_replicas, status.available_replicas].map(|count| count.unwrap_or(0));
    match status.conditions.iter().flatten().find(|it| it.type_ == "ReplicaFailure" && it.status == "True") {
        Some(failure) => failure.message.clone(),
        None if status.observed_generation < deployment.metadata.generation => {
            Some("no controller has looked at the Deployment yet".to_owned())
        }
        None => (counts != [wanted; 3])
            .then(|| format!("{} of {wanted} Pods are up to date, and {} available", counts[1], counts[2])),
    }
}

fn trouble(pod: &Pod) -> Option<String> {
    let (name, status) = (pod.name_any(), pod.status.as_ref().filter(|_| pod.metadata.deletion_timestamp.is_none())?);
    let unscheduled = status.conditions.iter().flatten().find(|it| it.type_ == "PodScheduled" && it.status == "False");
    let container = status.container_statuses.iter().flatten().find(|container| !container.ready);
    let why = match (unscheduled, container.and_then(|it| it.state.as_ref()?.waiting.as_ref())) {
        (Some(condition), _) => format!("cannot be scheduled: {}", condition.message.as_deref().unwrap_or_default()),
        (_, Some(waiting)) => {
            format!("waits in {}", Vec::from_iter(waiting.reason.iter().chain(&waiting.message).cloned()).join(": "))
        }
        _ => container.map(|_| "runs but is not ready; see its log".to_owned())?,
    };
    Some(format!("the Pod {name} {why}"))
}
