//! The old controllers that the admin asks to have stopped.

use crate::{
    Error, Migration, Phase,
    api::{escaped, found},
    object::{items, name, text},
    state::State,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{fmt, str::FromStr};

/// A Deployment or a StatefulSet. It is written `NAMESPACE/NAME`, or `statefulset/NAMESPACE/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct OldController {
    kind: String,
    namespace: String,
    name: String,
}

impl FromStr for OldController {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts: Vec<&str> = text.split('/').collect();
        let (kind, namespace, name) = match parts[..] {
            [namespace, name] | ["deployment" | "deploy", namespace, name] => {
                ("deployment", namespace, name)
            }
            ["statefulset" | "sts", namespace, name] => ("statefulset", namespace, name),
            _ => ("", "", ""),
        };
        if [namespace, name]
            .iter()
            .any(|part| slipway_core::names::check_subdomain(Default::default(), part).is_some())
        {
            return Err(Error::Unfit(format!(
                "{text:?} is not NAMESPACE/NAME, or statefulset/NAMESPACE/NAME"
            )));
        }
        Ok(Self {
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        })
    }
}

impl fmt::Display for OldController {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.kind, self.namespace, self.name)
    }
}

impl OldController {
    pub(crate) fn of(object: &Value) -> Self {
        let kind = text(&object["kind"]).to_lowercase();
        let namespace = crate::object::namespace(object).to_owned();
        Self {
            kind,
            namespace,
            name: name(object).to_owned(),
        }
    }

    pub(crate) fn plural(&self) -> String {
        format!("{}s", self.kind)
    }

    fn scale_url(&self) -> String {
        format!(
            "/apis/apps/v1/namespaces/{}/{}/{}/scale",
            escaped(&self.namespace),
            escaped(&self.plural()),
            escaped(&self.name)
        )
    }
}

impl Migration {
    /// Records each count before it is lost, and waits until the Pods are gone.
    pub(crate) async fn scale_down(&self, state: &mut State) -> Result<(), Error> {
        for workload in &self.options.scale_down {
            if state.scaled_down.iter().all(|(known, _)| known != workload) {
                let scale = self.admin.get(&workload.scale_url()).await?;
                let scale = scale
                    .ok_or_else(|| Error::Unfit(format!("there is no {workload} to scale down")))?;
                state.scaled_down.push((
                    workload.clone(),
                    scale["spec"]["replicas"].as_i64().unwrap_or(0),
                ));
                let phase: Phase = state.phase;
                self.save(state, phase).await?;
            }
        }
        for (workload, _) in &state.scaled_down {
            self.say(format!("Scaling down {workload}"));
            let Some(scale) = self.scale(workload, 0).await? else {
                continue;
            };
            let selector = escaped(text(&scale["status"]["selector"]));
            let url = format!(
                "/api/v1/namespaces/{}/pods?labelSelector={selector}",
                escaped(&workload.namespace)
            );
            let are_gone = async || {
                let pods = self.admin.get(&url).await?.unwrap_or_default();
                let has_ended =
                    |pod: &Value| ["Failed", "Succeeded"].contains(&text(&pod["status"]["phase"]));
                let running = items(&pods["items"]).iter().find(|pod| !has_ended(pod));
                running.map_or(Ok(()), |pod| {
                    Err(Error::Unfit(format!("the Pod {} still exists", name(pod))))
                })
            };
            self.until(&format!("{workload} to stop"), are_gone).await?;
        }
        Ok(())
    }

    pub(crate) async fn scale_up(&self, state: &State) -> Result<(), Error> {
        for (workload, replicas) in &state.scaled_down {
            match self.scale(workload, *replicas).await? {
                Some(_) => self.say(format!("Scaled {workload} back to {replicas}")),
                None => self.say(format!(
                    "warning: {workload} is gone, so it was not started again"
                )),
            }
        }
        Ok(())
    }

    async fn scale(&self, workload: &OldController, replicas: i64) -> Result<Option<Value>, Error> {
        found(
            self.admin
                .patch(
                    &workload.scale_url(),
                    &json!({"spec": {"replicas": replicas}}),
                )
                .await,
        )
    }
}
