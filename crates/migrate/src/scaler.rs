//! Stops the old controllers for a run, and starts them again for a rollback. It also restarts
//! workloads whose watches would stay with the old server.

use crate::{
    api::{Api, ignore_not_found},
    console::Console,
    error::{Error, NotReadyError, PreconditionError},
    object::{items, name, namespace_url, text},
    old_controller::OldController,
    state::{State, StateStore},
    wait,
};
use jiff::Timestamp;
use serde_json::{Value, json};
use slipway_apply::escaped;
use std::{sync::Arc, time::Duration};

/// Scales the old controllers' workloads.
pub(crate) struct Scaler {
    api: Api,
    console: Arc<dyn Console>,
    timeout: Duration,
}

impl Scaler {
    pub(crate) fn new(api: Api, console: Arc<dyn Console>, timeout: Duration) -> Self {
        Self {
            api,
            console,
            timeout,
        }
    }

    /// Stops `workloads` and those that an earlier run named, and waits until their Pods are gone.
    ///
    /// Each replica count is saved before any is changed, so that a rollback can restore it.
    pub(crate) async fn scale_down(
        &self,
        workloads: &[OldController],
        state: &mut State,
        store: &StateStore,
    ) -> Result<(), Error> {
        for workload in workloads {
            if !state.has_scaled_down(workload) {
                let replicas = self.replicas(workload).await?;
                state.scaled_down.push((workload.clone(), replicas));
                let phase = state.phase;
                store.save(state, phase).await?;
            }
        }

        for (workload, _) in &state.scaled_down {
            self.console.progress(&format!("Scaling down {workload}"));
            if let Some(scale) = self.set_replicas(workload, 0).await? {
                let selector = text(&scale["status"]["selector"]);
                self.wait_until_stopped(workload, selector).await?;
            }
        }
        Ok(())
    }

    /// Gives each workload the replicas that it had.
    pub(crate) async fn scale_up(&self, workloads: &[(OldController, i64)]) -> Result<(), Error> {
        for (workload, replicas) in workloads {
            let line = match self.set_replicas(workload, *replicas).await? {
                Some(_) => format!("Scaled {workload} back to {replicas}"),
                None => format!("warning: {workload} is gone, so it was not started again"),
            };
            self.console.progress(&line);
        }
        Ok(())
    }

    /// Replaces each workload's Pods, as `kubectl rollout restart` does.
    pub(crate) async fn restart(&self, workloads: &[OldController]) -> Result<(), Error> {
        let now = format!("{:.0}", Timestamp::now());
        let metadata = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": now}});
        let patch = json!({"spec": {"template": {"metadata": metadata}}});
        for workload in workloads {
            let line = match ignore_not_found(self.api.patch(&workload.url(), &patch).await)? {
                Some(_) => format!("Restarting {workload}"),
                None => format!("warning: {workload} is gone, so it was not restarted"),
            };
            self.console.progress(&line);
        }
        Ok(())
    }

    async fn replicas(&self, workload: &OldController) -> Result<i64, Error> {
        let Some(scale) = self.api.get(&workload.scale_url()).await? else {
            let workload = workload.to_string();
            return Err(PreconditionError::NoSuchController { workload }.into());
        };
        Ok(scale["spec"]["replicas"].as_i64().unwrap_or(0))
    }

    /// Returns the new Scale, or `None` if the workload is gone.
    async fn set_replicas(
        &self,
        workload: &OldController,
        replicas: i64,
    ) -> Result<Option<Value>, Error> {
        let patch = json!({"spec": {"replicas": replicas}});
        ignore_not_found(self.api.patch(&workload.scale_url(), &patch).await)
    }

    async fn wait_until_stopped(
        &self,
        workload: &OldController,
        selector: &str,
    ) -> Result<(), Error> {
        let namespace = namespace_url(workload.namespace());
        let url = format!("{namespace}/pods?labelSelector={}", escaped(selector));
        wait::until(self.timeout, &format!("{workload} to stop"), async || {
            let pods = self.api.get_or_null(&url).await?;
            for pod in items(&pods["items"]) {
                if !matches!(text(&pod["status"]["phase"]), "Failed" | "Succeeded") {
                    let pod = name(pod).to_owned();
                    return Err(NotReadyError::PodRunning { pod }.into());
                }
            }
            Ok(())
        })
        .await
    }
}
