//! Waits for objects to be ready, or to be gone.

use crate::{
    context::{Context, ServedBy},
    error::ApplyError,
    json::{items, text},
    options::Options,
    outcome::Applied,
    readiness::{condition, why_not_ready},
    target::Target,
};
use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const MIN_INTERVAL: Duration = Duration::from_millis(20);
const MAX_INTERVAL: Duration = Duration::from_secs(1);
/// How long a namespace or a CRD may take until it accepts objects.
const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(60);
/// Longer timeouts are cut to a year, so that adding one to the clock cannot overflow.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// When to give up a wait that starts now. `None` if the options ask for no wait, or for a dry run.
pub(crate) fn deadline(options: &Options) -> Option<Instant> {
    if options.dry_run.is_some() {
        return None;
    }
    Some(Instant::now() + options.wait?.min(MAX_TIMEOUT))
}

/// Waits until an applied object is ready. A kind without a status subresource is ready at once.
pub(crate) async fn until_ready(
    context: &Context,
    object: &Value,
    name: &str,
    deadline: Instant,
) -> Result<(), ApplyError> {
    let target = context.target(object).await?;
    if target.resource.has_subresource("status") {
        let why_wait = |live: Option<&Value>| match live {
            Some(live) => why_not_ready(live),
            None => Some("it is gone".to_owned()),
        };
        poll(context, &target.url_of(name), deadline, why_wait).await?;
    }
    Ok(())
}

/// Waits until a deleted object is gone, or another object has taken its name.
pub(crate) async fn until_gone(
    context: &Context,
    object: &Value,
    deleted: &Applied,
    deadline: Instant,
) -> Result<(), ApplyError> {
    // The answer to a deletion is the object if it still exists, and a Status if it went at once.
    let uid = &deleted.object["metadata"]["uid"];
    if uid.is_null() {
        return Ok(());
    }

    let why_wait = |live: Option<&Value>| {
        let metadata = &live?["metadata"];
        if metadata["uid"] != *uid {
            return None;
        }
        match metadata.get("finalizers") {
            Some(finalizers) => Some(format!("it is held by {finalizers}")),
            None => Some("it still exists".to_owned()),
        }
    };
    let target = context.target(object).await?;
    poll(context, &target.url_of(&deleted.name), deadline, why_wait).await?;
    Ok(())
}

/// Waits until a namespace accepts objects. It fails for one that is being deleted.
pub(crate) async fn until_namespace_is_active(
    context: &Context,
    namespace: &Target,
    applied: &Applied,
) -> Result<(), ApplyError> {
    let why_wait = |live: Option<&Value>| {
        let live = live?;
        let is_pending = !is_deleting(live) && live["status"]["phase"] != "Active";
        is_pending.then(|| "it is not active".to_owned())
    };
    let mut live = Some(applied.object.clone());
    if context.options.dry_run.is_none() && why_wait(live.as_ref()).is_some() {
        let deadline = Instant::now() + ESTABLISH_TIMEOUT;
        live = poll(
            context,
            &namespace.url_of(&applied.name),
            deadline,
            why_wait,
        )
        .await?;
    }

    if live.as_ref().is_none_or(is_deleting) {
        return Err(ApplyError::NamespaceTerminating);
    }
    Ok(())
}

/// Waits until a CRD is established, and then until discovery, which lags behind, lists its kind.
pub(crate) async fn until_crd_is_served(
    context: &Context,
    crd: &Target,
    name: &str,
) -> Result<(), ApplyError> {
    let deadline = Instant::now() + ESTABLISH_TIMEOUT;
    let why_wait = |live: Option<&Value>| {
        let live = live?;
        let is_pending =
            name_conflict(live).is_none() && condition(live, "Established")["status"] != "True";
        is_pending.then(|| "it is not established".to_owned())
    };
    let Some(live) = poll(context, &crd.url_of(name), deadline, why_wait).await? else {
        return Ok(());
    };
    if let Some(conflict) = name_conflict(&live) {
        let message = conflict.to_owned();
        return Err(ApplyError::CrdNameConflict { message });
    }

    let spec = &live["spec"];
    let kind = text(&spec["names"]["kind"]);
    for version in items(&spec["versions"]) {
        if version["served"] == true {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            until_discovered(context, &api_version, kind, deadline).await?;
        }
    }
    Ok(())
}

async fn until_discovered(
    context: &Context,
    api_version: &str,
    kind: &str,
    deadline: Instant,
) -> Result<(), ApplyError> {
    while let Err(error @ ApplyError::UnknownKind { .. }) = context.resolve(api_version, kind).await
    {
        // While an aggregated server has this version, discovery will never list the CRD's kind.
        if context.served_by(api_version).await? == ServedBy::Aggregated {
            break;
        }
        if Instant::now() > deadline {
            return Err(error);
        }
        sleep(MIN_INTERVAL).await;
    }
    Ok(())
}

/// Reads an object until `why_wait` gives no reason to wait, and returns it as it then is.
async fn poll(
    context: &Context,
    url: &str,
    deadline: Instant,
    why_wait: impl Fn(Option<&Value>) -> Option<String>,
) -> Result<Option<Value>, ApplyError> {
    let mut interval = MIN_INTERVAL;
    loop {
        let live = context.server.get(url).await?;
        let Some(reason) = why_wait(live.as_ref()) else {
            return Ok(live);
        };
        if Instant::now() >= deadline {
            return Err(ApplyError::NotReady(reason));
        }
        sleep(interval).await;
        interval = (interval * 2).min(MAX_INTERVAL);
    }
}

fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// The server's message, if a CRD's names conflict with another's.
fn name_conflict(crd: &Value) -> Option<&str> {
    let accepted = condition(crd, "NamesAccepted");
    if accepted["status"] == "False" {
        accepted["message"].as_str()
    } else {
        None
    }
}
