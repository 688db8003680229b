//! Waits for an object of any kind, by the conventions that most kinds' statuses follow.

use crate::{Applied, Applier, ApplyError, applier::Host, target::Target};
use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Applier {
    pub(crate) async fn await_ready(
        &self,
        object: &Value,
        name: &str,
        deadline: Instant,
    ) -> Result<(), ApplyError> {
        let target = self.target(object).await?;
        let unready = |live: Option<&Value>| live.map_or(Some("it is gone".to_owned()), obstacle);
        if target.resource.has_status {
            self.poll(&target.url_of(name), deadline, unready)
                .await
                .map(drop)
        } else {
            Ok(())
        }
    }

    /// Waits until a namespace takes objects. One that is being deleted never will.
    pub(crate) async fn await_active(
        &self,
        namespace: &Target,
        applied: &Applied,
        deadline: Instant,
    ) -> Result<(), ApplyError> {
        let is_doomed = |live: &Value| live["metadata"]["deletionTimestamp"].is_string();
        let undecided = |live: Option<&Value>| {
            live.filter(|live| !is_doomed(live) && live["status"]["phase"] != "Active")
                .map(|_| "it is not active".to_owned())
        };
        let mut live = Some(applied.object.clone());
        if self.options.dry_run.is_none() && undecided(live.as_ref()).is_some() {
            live = self
                .poll(&namespace.url_of(&applied.name), deadline, undecided)
                .await?;
        }
        if live.as_ref().is_none_or(is_doomed) {
            let reason = "it is being deleted, with all that is in it; apply again once it is gone";
            return Err(ApplyError::Invalid(reason.to_owned()));
        }
        Ok(())
    }

    /// Waits until a CRD is established and its kind shows in discovery, which lags behind.
    pub(crate) async fn await_served(
        &self,
        crd: &Target,
        name: &str,
        deadline: Instant,
    ) -> Result<(), ApplyError> {
        let undecided = |live: Option<&Value>| {
            live.filter(|live| name_clash(live).is_none())
                .and_then(|live| {
                    (condition(live, "Established")["status"] != "True")
                        .then(|| "it is not established".to_owned())
                })
        };
        let live = self
            .poll(&crd.url_of(name), deadline, undecided)
            .await?
            .unwrap_or_default();
        if let Some(clash) = name_clash(&live) {
            return Err(ApplyError::Invalid(format!(
                "the server does not serve it: {clash}"
            )));
        }
        let spec = &live["spec"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for version in spec["versions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|version| version["served"] == true)
        {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            while let Err(error @ ApplyError::UnknownKind { .. }) = self
                .resolve(&api_version, &text(&spec["names"]["kind"]))
                .await
            {
                // An aggregated server has that version for now, and will never list the kind.
                if self.host(&api_version).await? == Host::Extension {
                    break;
                } else if Instant::now() > deadline {
                    return Err(error);
                }
                sleep(FIRST_PAUSE).await;
            }
        }
        Ok(())
    }

    /// Reads an object until `obstacle` finds nothing to wait for.
    pub(crate) async fn poll(
        &self,
        url: &str,
        deadline: Instant,
        obstacle: impl Fn(Option<&Value>) -> Option<String>,
    ) -> Result<Option<Value>, ApplyError> {
        let mut pause = FIRST_PAUSE;
        loop {
            let live = self.server.get(url).await?;
            match obstacle(live.as_ref()) {
                None => return Ok(live),
                Some(obstacle) if Instant::now() >= deadline => {
                    return Err(ApplyError::NotReady(obstacle));
                }
                Some(_) => sleep(pause).await,
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|condition| condition["type"] == type_)
        .unwrap_or(&Value::Null)
}

fn name_clash(crd: &Value) -> Option<&str> {
    Some(condition(crd, "NamesAccepted")).filter(|accepted| accepted["status"] == "False")?["message"].as_str()
}

/// Why an object that has a status subresource is not ready.
fn obstacle(object: &Value) -> Option<String> {
    let status = &object["status"];
    let generation = object["metadata"]["generation"].as_i64();
    // Kinds with a controller count generations. Those without may leave their status empty for good.
    let is_unseen = generation.is_some()
        && (status.is_null()
            || object["spec"]["replicas"].is_number() && status["observedGeneration"].is_null());
    if is_unseen
        || status["observedGeneration"]
            .as_i64()
            .is_some_and(|observed| Some(observed) < generation)
    {
        return Some("its controller has not reported on this generation".to_owned());
    }
    let verdict = ["Ready", "Available", "Established"]
        .into_iter()
        .map(|type_| condition(object, type_))
        .find(|it| !it.is_null());
    if let Some(verdict) =
        verdict.filter(|verdict| verdict["status"] != "True" && verdict["reason"] != "PodCompleted")
    {
        let text = |field: &str| verdict[field].as_str().unwrap_or_default();
        return Some(
            format!(
                "{} is {}: {} {}",
                text("type"),
                text("status"),
                text("reason"),
                text("message")
            )
            .trim_end()
            .to_owned(),
        );
    }
    // Available holds throughout a Deployment's rollout, so the counts decide.
    let wanted = object["spec"]["replicas"].as_i64()?;
    let count = |field: &str| status[field].as_i64();
    let ready = count("readyReplicas").unwrap_or(0).min(up_to_date(object));
    let is_vouched_for = verdict.is_some_and(|verdict| verdict["type"] == "Ready");
    let is_whole = ready >= wanted && count("replicas").unwrap_or(0) == wanted;
    (!is_vouched_for && !is_whole)
        .then(|| format!("{ready} of {wanted} replicas are up to date and ready"))
}

/// How many replicas need no update.
fn up_to_date(object: &Value) -> i64 {
    let strategy = &object["spec"]["updateStrategy"];
    let updated = object["status"]["updatedReplicas"].as_i64();
    match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        _ if strategy["type"] == "OnDelete" => i64::MAX,
        // These leave a zero out, where other kinds have no such count.
        (Some("apps/v1"), Some("Deployment" | "StatefulSet")) => updated
            .unwrap_or(0)
            .saturating_add(strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)),
        _ => updated.unwrap_or(i64::MAX),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn what_counts_as_ready() {
        let with = |type_, status| json!({"conditions": [{"type": type_, "status": status, "reason": "Why"}]});
        let counts = |all, updated| json!({"observedGeneration": 2, "replicas": all, "readyReplicas": all, "updatedReplicas": updated});
        for (replicas, status, expected) in [
            (None, json!(null), Some("has not reported")),
            (None, json!({"loadBalancer": {}}), None),
            (
                None,
                json!({"observedGeneration": 1}),
                Some("has not reported"),
            ),
            (None, with("Ready", "False"), Some("Ready is False: Why")),
            (None, with("Established", "True"), None),
            (Some(2), json!({}), Some("has not reported")),
            (Some(2), counts(3, 1), Some("1 of 2 replicas")),
            (Some(2), counts(2, 2), None),
        ] {
            let found = obstacle(
                &json!({"metadata": {"generation": 2}, "spec": {"replicas": replicas}, "status": status}),
            );
            assert!(
                found.is_some() == expected.is_some()
                    && found.iter().zip(expected).all(|(a, b)| a.contains(b)),
                "{status}: {found:?}"
            );
        }
    }

    #[test]
    fn a_rollout_that_has_not_begun_is_not_ready() {
        for (kind, strategy, expected) in [
            ("Deployment", json!(null), Some("0 of 2")),
            (
                "StatefulSet",
                json!({"rollingUpdate": {"partition": 1}}),
                Some("1 of 2"),
            ),
            (
                "StatefulSet",
                json!({"rollingUpdate": {"partition": 2}}),
                None,
            ),
            ("StatefulSet", json!({"type": "OnDelete"}), None),
            ("ReplicaSet", json!(null), None),
        ] {
            let status = json!({"observedGeneration": 2, "replicas": 2, "readyReplicas": 2});
            let spec = json!({"replicas": 2, "updateStrategy": strategy});
            let found = obstacle(
                &json!({"apiVersion": "apps/v1", "kind": kind, "spec": spec, "status": status}),
            );
            assert_eq!(
                found,
                expected.map(|it| format!("{it} replicas are up to date and ready")),
                "{kind}"
            );
        }
    }
}
