//! Server-side apply.

use crate::{
    Applied, Applier, ApplyError, Change, DryRun,
    applier::ATTEMPTS,
    owners::{has_client_side_owner, inherited, is_only_with_client_side},
    server::Reply,
    stored_form,
    target::Target,
    warnings,
};
use http::Method;
use kube::core::Status;
use serde_json::{Value, json};

const APPLY_PATCH: &str = "application/apply-patch+yaml";

impl Applier {
    pub(crate) async fn apply_server_side(
        &self,
        target: &Target,
        name: &str,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        let url = target.url_of(name);
        let mut object = self.without_bookkeeping(stored_form::of(&target.object));
        let before = match self.options.report_changes {
            true => self.server.get(&url).await?,
            // Whoever may not read a Secret may still apply it.
            false if target.is_secret() => self.server.get(&url).await.unwrap_or_default(),
            false => None,
        };
        if let Some(version) = &target.based_on {
            object["metadata"]["resourceVersion"] = version.clone();
        }
        // The apply comes before the takeover, so that one which is refused has written nothing.
        let mut reply = self.apply_over_client_side(&url, &object, dry_run).await?;
        if let Some(before) = before.as_ref().filter(|_| target.is_secret()) {
            let keys = stored_form::dropped_keys(before, &object, &self.options.field_manager);
            self.remove_keys(&url, &keys, &mut reply, dry_run).await?;
        }
        let mut attempts = 0..ATTEMPTS;
        // A field that a client-side apply set has that apply as its owner, so leaving it out has not removed it.
        while dry_run.is_none() && has_client_side_owner(&reply.body, &self.options) {
            if attempts.next().is_none() {
                let warning = "it kept changing, so fields that only a client-side apply set remain; apply it again";
                warnings::note(format!("{name}: {warning}"));
                break;
            }
            self.take_over(&url, &reply.body).await?;
            object["metadata"]
                .as_object_mut()
                .map(|metadata| metadata.remove("resourceVersion"));
            reply = self.apply_over_client_side(&url, &object, dry_run).await?;
        }
        let change = match before {
            _ if !self.options.report_changes => Change::ServerSideApplied,
            Some(before) if before == reply.body => Change::Unchanged,
            _ if reply.is_created => Change::Created,
            _ => Change::Configured,
        };
        Ok(target.outcome(change, reply.body))
    }

    async fn remove_keys(
        &self,
        url: &str,
        keys: &[String],
        secret: &mut Reply,
        dry_run: Option<DryRun>,
    ) -> Result<(), ApplyError> {
        if keys.is_empty() {
            return Ok(());
        }
        let patch = json!({"data": Value::from_iter(keys.iter().map(|key| (key, Value::Null)))});
        if dry_run.is_some() {
            json_patch::merge(&mut secret.body, &patch);
        } else {
            let url = format!("{url}{}", self.query(None));
            secret.body = self
                .server
                .send(Method::PATCH, &url, "application/merge-patch+json", &patch)
                .await?
                .body;
        }
        Ok(())
    }

    /// An exported object has fields that would be refused, or would tie the apply to a past revision.
    fn without_bookkeeping(&self, mut object: Value) -> Value {
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            for field in [
                "creationTimestamp",
                "managedFields",
                "resourceVersion",
                "selfLink",
                "uid",
            ] {
                metadata.remove(field);
            }
            if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
                annotations.remove(&self.options.last_applied_annotation);
            }
        }
        object
    }

    /// One write, which is forced if it conflicts with client-side applies alone.
    async fn apply_over_client_side(
        &self,
        url: &str,
        object: &Value,
        dry_run: Option<DryRun>,
    ) -> Result<Reply, ApplyError> {
        let send = async |object: &Value, force: bool| {
            let url = format!("{url}{}&force={force}", self.query(dry_run));
            match self
                .server
                .send(Method::PATCH, &url, APPLY_PATCH, object)
                .await
            {
                Err(ApplyError::Refused(status)) if has_field_conflict(&status) => {
                    Err(ApplyError::Conflict(status))
                }
                result => result,
            }
        };
        let mut result = send(object, self.options.force_conflicts).await;
        for _ in 0..ATTEMPTS {
            let is_pinned = object["metadata"].get("resourceVersion").is_some();
            // A stale revision is for the caller that pinned it to renew.
            if matches!(result, Err(ApplyError::Refused(_))) && is_pinned {
                break;
            }
            if !result
                .as_ref()
                .is_err_and(|error| error.code() == Some(409))
            {
                break;
            }
            let live = self.server.get(url).await?;
            let Some(live) = live.filter(|live| has_client_side_owner(live, &self.options)) else {
                break;
            };
            // Both requests are tied to one revision, so that the force takes no field that has just changed hands.
            let mut pinned = object.clone();
            pinned["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            result = match send(&pinned, self.options.force_conflicts).await {
                Err(ApplyError::Conflict(status))
                    if is_only_with_client_side(&status, &live, &self.options) =>
                {
                    send(&pinned, true).await
                }
                Err(conflict @ ApplyError::Conflict(_)) => return Err(conflict),
                result => result,
            };
        }
        result
    }

    async fn take_over(&self, url: &str, live: &Value) -> Result<(), ApplyError> {
        let step = json!({"op": "replace", "path": "/metadata/managedFields", "value": inherited(live, &self.options)});
        match self
            .server
            .patch_unless_changed(url, live, vec![step])
            .await
        {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}

fn has_field_conflict(status: &Status) -> bool {
    status
        .details
        .iter()
        .flat_map(|details| &details.causes)
        .any(|cause| cause.reason == "FieldManagerConflict")
}

/// Whether the server could not tell a list's items apart, as when a container names one variable twice.
///
/// The API itself allows that, and so does a client-side apply.
pub(crate) fn is_beyond_server_side(error: &ApplyError) -> bool {
    let ApplyError::Refused(status) = error else {
        return false;
    };
    let is_about_keys = [
        "duplicate entries for key",
        "omits key field",
        "omits all key fields",
    ];
    status.message.contains("failed to create typed")
        && is_about_keys
            .iter()
            .any(|words| status.message.contains(words))
}
