//! Server-side apply, and its takeover of the fields that a client-side apply set earlier.

use crate::{
    context::{Context, MAX_ATTEMPTS},
    error::{ApplyError, causes},
    json::remove_field,
    managed_fields,
    options::{DryRun, Options},
    outcome::{Applied, Change},
    rest_client::Reply,
    stored_form,
    target::Target,
    warnings,
};
use http::Method;
use kube::core::Status;
use serde_json::{Value, json};

const APPLY_PATCH: &str = "application/apply-patch+yaml";
const MERGE_PATCH: &str = "application/merge-patch+json";

pub(crate) async fn apply(
    context: &Context,
    target: &Target,
    name: &str,
    dry_run: Option<DryRun>,
) -> Result<Applied, ApplyError> {
    let options = &context.options;
    let url = target.url_of(name);
    let before = if options.report_changes {
        context.server.get(&url).await?
    } else if target.is_secret() {
        // Ignore errors: a user who may not read a Secret may still be allowed to apply it.
        context.server.get(&url).await.unwrap_or_default()
    } else {
        None
    };

    let mut object = stored_form::of(&target.object);
    remove_exported_metadata(&mut object, options);
    if let Some(version) = &target.resource_version {
        object["metadata"]["resourceVersion"] = version.clone();
    }

    // Apply before the takeover, so that nothing has been written if the apply is refused.
    let requests = Requests {
        context,
        url,
        dry_run,
    };
    let mut reply = requests.apply_over_client_side(&object).await?;
    if target.is_secret()
        && let Some(before) = &before
    {
        let keys = stored_form::dropped_keys(before, &object, &options.field_manager);
        requests.remove_secret_keys(&keys, &mut reply.body).await?;
    }
    if dry_run.is_none() {
        reply = requests.take_over_and_reapply(name, object, reply).await?;
    }

    let change = if !options.report_changes {
        Change::ServerSideApplied
    } else if before.as_ref() == Some(&reply.body) {
        Change::Unchanged
    } else if reply.is_created {
        Change::Created
    } else {
        Change::Configured
    };
    Ok(target.outcome(change, reply.body))
}

/// The requests about one object.
struct Requests<'a> {
    context: &'a Context,
    url: String,
    dry_run: Option<DryRun>,
}

impl Requests<'_> {
    /// Applies the object, and forces the apply if it conflicts only with client-side applies.
    async fn apply_over_client_side(&self, object: &Value) -> Result<Reply, ApplyError> {
        let options = &self.context.options;
        let has_resource_version = object["metadata"].get("resourceVersion").is_some();
        let mut result = self.send_apply(object, options.force_conflicts).await;
        for _ in 0..MAX_ATTEMPTS {
            match &result {
                // If the caller's resourceVersion is stale, the caller must read the object again.
                Err(ApplyError::Refused(_)) if has_resource_version => break,
                Err(error) if error.code() == Some(409) => {}
                _ => break,
            }
            let Some(live) = self.context.server.get(&self.url).await? else {
                break;
            };
            if !managed_fields::has_client_side_entry(&live, options) {
                break;
            }

            // Send both requests with one resourceVersion, so that the forced one cannot take a
            // field that another manager has just set.
            let mut pinned = object.clone();
            pinned["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            result = self.send_apply(&pinned, options.force_conflicts).await;
            if let Err(ApplyError::Conflict(status)) = &result {
                if !managed_fields::conflicts_only_with_client_side(status, &live, options) {
                    break;
                }
                result = self.send_apply(&pinned, true).await;
            }
        }
        result
    }

    async fn send_apply(&self, object: &Value, force: bool) -> Result<Reply, ApplyError> {
        let query = self.context.write_query(self.dry_run);
        let url = format!("{}{query}&force={force}", self.url);
        match self
            .context
            .server
            .send(Method::PATCH, &url, APPLY_PATCH, object)
            .await
        {
            Err(ApplyError::Refused(status)) if has_field_conflict(&status) => {
                Err(ApplyError::Conflict(status))
            }
            result => result,
        }
    }

    /// Removes keys from a Secret's data, and updates `secret` to match.
    async fn remove_secret_keys(
        &self,
        keys: &[String],
        secret: &mut Value,
    ) -> Result<(), ApplyError> {
        if keys.is_empty() {
            return Ok(());
        }
        let removals: Value = keys.iter().map(|key| (key, Value::Null)).collect();
        let patch = json!({"data": removals});
        if self.dry_run.is_some() {
            json_patch::merge(secret, &patch);
            return Ok(());
        }

        let url = format!("{}{}", self.url, self.context.write_query(None));
        let reply = self
            .context
            .server
            .send(Method::PATCH, &url, MERGE_PATCH, &patch)
            .await?;
        *secret = reply.body;
        Ok(())
    }

    /// Removes the fields that a client-side apply set and `object` lacks.
    ///
    /// Such a field has the client-side apply as its manager, so our apply has left it in place. We
    /// become its manager and apply again. `reply` is the answer to the first apply.
    async fn take_over_and_reapply(
        &self,
        name: &str,
        mut object: Value,
        mut reply: Reply,
    ) -> Result<Reply, ApplyError> {
        remove_field(&mut object["metadata"], "resourceVersion");
        let mut attempts = 0;
        while managed_fields::has_client_side_entry(&reply.body, &self.context.options) {
            if attempts == MAX_ATTEMPTS {
                warnings::note(format!(
                    "{name}: it kept changing, so fields that only a client-side apply set \
                     remain; apply it again"
                ));
                break;
            }
            attempts += 1;
            self.take_over(&reply.body).await?;
            reply = self.apply_over_client_side(&object).await?;
        }
        Ok(reply)
    }

    /// Rewrites `managedFields`. A conflict is no error, since the caller checks and tries again.
    async fn take_over(&self, live: &Value) -> Result<(), ApplyError> {
        let entries = managed_fields::after_takeover(live, &self.context.options);
        let replace = json!({"op": "replace", "path": "/metadata/managedFields", "value": entries});
        let server = &self.context.server;
        match server
            .patch_unless_changed(&self.url, live, vec![replace])
            .await
        {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}

/// A manifest that was exported from a cluster has metadata that the server would refuse, or that
/// would tie the apply to an old resourceVersion.
fn remove_exported_metadata(object: &mut Value, options: &Options) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else {
        return;
    };
    for field in [
        "creationTimestamp",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    ] {
        metadata.remove(field);
    }
    if let Some(annotations) = metadata.get_mut("annotations") {
        remove_field(annotations, &options.last_applied_annotation);
    }
}

fn has_field_conflict(status: &Status) -> bool {
    causes(status)
        .iter()
        .any(|cause| cause.reason == "FieldManagerConflict")
}

/// Whether server-side apply failed because it could not tell a list's items apart, as when a
/// container sets one variable twice. The API itself allows that, and so does a client-side apply.
pub(crate) fn is_list_key_error(error: &ApplyError) -> bool {
    let ApplyError::Refused(status) = error else {
        return false;
    };
    let phrases = [
        "duplicate entries for key",
        "omits key field",
        "omits all key fields",
    ];
    status.message.contains("failed to create typed")
        && phrases.iter().any(|phrase| status.message.contains(phrase))
}
