//! Server-side apply.

use crate::{
    Applied, Applier, ApplyError, Change, DryRun,
    owners::{has_client_side_owner, inherited, is_only_with_client_side},
    server::Reply,
    target::Target,
};
use http::Method;
use kube::core::Status;
use serde_json::{Value, json};

const APPLY_PATCH: &str = "application/apply-patch+yaml";
/// A step is redone when somebody else writes in between.
const ATTEMPTS: usize = 10;

impl Applier {
    pub(crate) async fn apply_server_side(
        &self,
        target: &Target,
        name: &str,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        let (url, object) = (target.url_of(name), self.without_bookkeeping(&target.object));
        let before = if self.options.report_changes { self.server.get(&url).await? } else { None };
        // The apply comes before the takeover, so that one which is refused has written nothing.
        let mut reply = self.apply_over_client_side(&url, &object, dry_run).await?;
        let mut attempts = 0..ATTEMPTS;
        // A field that a client-side apply set has that apply as its owner, so leaving it out has not removed it.
        while dry_run.is_none() && has_client_side_owner(&reply.body, &self.options) {
            if attempts.next().is_none() {
                let warning = "it kept changing, so fields that only a client-side apply set remain; apply it again";
                reply.warnings.push(format!("{name}: {warning}"));
                break;
            }
            self.take_over(&url, &reply.body).await?;
            reply = self.apply_over_client_side(&url, &object, dry_run).await?;
        }
        let change = match before {
            _ if !self.options.report_changes => Change::ServerSideApplied,
            Some(before) if before == reply.body => Change::Unchanged,
            _ if reply.is_created => Change::Created,
            _ => Change::Configured,
        };
        Ok(target.outcome(change, reply.body, reply.warnings))
    }

    /// An exported object has fields that would be refused, or would tie the apply to a past revision.
    fn without_bookkeeping(&self, object: &Value) -> Value {
        let mut object = object.clone();
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            for field in ["creationTimestamp", "managedFields", "resourceVersion", "selfLink", "uid"] {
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
            match self.server.send(Method::PATCH, &url, APPLY_PATCH, object).await {
                Err(ApplyError::Refused(status)) if has_field_conflict(&status) => Err(ApplyError::Conflict(status)),
                result => result,
            }
        };
        let mut result = send(object, self.options.force_conflicts).await;
        for _ in 0..ATTEMPTS {
            if !result.as_ref().is_err_and(|error| error.code() == Some(409)) {
                break;
            }
            let live = self.server.get(url).await?;
            let Some(live) = live.filter(|live| has_client_side_owner(live, &self.options)) else { break };
            // Both requests are tied to one revision, so that the force takes no field that has just changed hands.
            let mut pinned = object.clone();
            pinned["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            result = match send(&pinned, self.options.force_conflicts).await {
                Err(ApplyError::Conflict(status)) if is_only_with_client_side(&status, &live, &self.options) => {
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
        match self.server.patch_unless_changed(url, live, vec![step]).await {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}

fn has_field_conflict(status: &Status) -> bool {
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "FieldManagerConflict")
}
