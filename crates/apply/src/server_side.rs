//! Server-side apply, and taking an object over from client-side apply.

use crate::{Applied, Applier, ApplyError, Change, DryRun, Options, target::Target};
use http::Method;
use serde_json::{Value, json};

const APPLY_PATCH: &str = "application/apply-patch+yaml";
const KUBECTL: &str = "kubectl-client-side-apply";
/// One to learn of client-side owners, one to apply as them, and a few for writes that get in between.
const ATTEMPTS: usize = 5;

impl Applier {
    pub(crate) async fn apply_server_side(
        &self,
        target: &Target,
        name: &str,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        let url = target.url_of(name);
        let before = if self.options.report_changes { self.server.get(&url).await? } else { None };
        let mut object = target.object.clone();
        // An exported object has these. They would be refused, or tie the apply to a past revision.
        let is_servers =
            |field: &str| ["managedFields", "resourceVersion", "uid", "creationTimestamp"].contains(&field);
        object["metadata"]
            .as_object_mut()
            .into_iter()
            .for_each(|metadata| metadata.retain(|field, _| !is_servers(field)));
        if let Some(Value::Object(annotations)) = object["metadata"].get_mut("annotations") {
            annotations.remove(&self.options.last_applied_annotation);
        }

        let (mut force, mut attempts) = (self.options.force_conflicts, 1..ATTEMPTS);
        let reply = loop {
            let query = format!("{}&force={force}", self.query(dry_run));
            let result = self.server.send(Method::PATCH, &(url.clone() + &query), APPLY_PATCH, &object).await;
            // A field that a client-side apply set has that apply as its owner, so leaving it out would not remove it.
            let live = match &result {
                _ if attempts.next().is_none() => None,
                Ok(reply) => {
                    Some(reply.body.clone()).filter(|live| dry_run.is_none() && self.has_client_side_owner(live))
                }
                Err(error) if error.code() == Some(409) => {
                    self.server.get(&url).await?.filter(|live| self.has_client_side_owner(live))
                }
                Err(_) => None,
            };
            match (live, result) {
                (Some(live), _) if dry_run.is_none() => self.take_over(&url, &live).await?,
                (Some(live), Err(error)) if !force && self.would_inherit_every_conflict(&error, &live) => force = true,
                (_, Err(ApplyError::Refused(status))) if has_field_conflict(&status) => {
                    return Err(ApplyError::Conflict(status));
                }
                (_, result) => break result?,
            }
        };
        let change = match before {
            _ if !self.options.report_changes => Change::ServerSideApplied,
            Some(before) if before == reply.body => Change::Unchanged,
            _ if reply.is_created => Change::Created,
            _ => Change::Configured,
        };
        Ok(target.outcome(change, reply.body, reply.warnings))
    }

    fn has_client_side_owner(&self, live: &Value) -> bool {
        entries(live).any(|entry| is_client_side(entry, &self.options))
    }

    /// A dry run may not move owners, so it forces the conflicts that moving them would end.
    fn would_inherit_every_conflict(&self, error: &ApplyError, live: &Value) -> bool {
        let ApplyError::Refused(status) = error else { return false };
        let owners: Vec<String> =
            entries(live).filter(|it| is_client_side(it, &self.options)).map(|it| it["manager"].to_string()).collect();
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        causes.all(|cause| owners.iter().any(|owner| cause.message.contains(owner)))
    }

    async fn take_over(&self, url: &str, live: &Value) -> Result<(), ApplyError> {
        let step = json!({"op": "replace", "path": "/metadata/managedFields", "value": inherited(live, &self.options)});
        match self.server.patch_unless_changed(url, live, vec![step]).await {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}

fn has_field_conflict(status: &kube::core::Status) -> bool {
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "FieldManagerConflict")
}

fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten()
}

fn is_client_side(entry: &Value, options: &Options) -> bool {
    let owns = |key: &str| entry["fieldsV1"]["f:metadata"]["f:annotations"][format!("f:{key}")].is_object();
    let is_applier =
        entry["manager"] == KUBECTL || owns(&options.last_applied_annotation) || owns(Options::KUBECTL_LAST_APPLIED);
    is_applier && entry["operation"] == "Update" && entry["subresource"].is_null()
}

/// The object's owners, with the fields of client-side applies given to our own apply.
fn inherited(live: &Value, options: &Options) -> Vec<Value> {
    let is_ours = |it: &Value| {
        it["manager"] == options.field_manager && it["operation"] == "Apply" && it["subresource"].is_null()
    };
    let (theirs, mut others): (Vec<Value>, Vec<Value>) =
        entries(live).cloned().partition(|it| is_client_side(it, options));
    let ours = others.iter().position(is_ours).map(|index| others.remove(index));
    let Some(mut heir) = theirs.first().cloned() else { return others };
    // An entry describes one version. What we own at another, the coming apply claims again.
    for entry in theirs.iter().chain(&ours).filter(|entry| entry["apiVersion"] == theirs[0]["apiVersion"]) {
        unite(&mut heir["fieldsV1"], &entry["fieldsV1"]);
    }
    (heir["manager"], heir["operation"]) = (json!(options.field_manager), json!("Apply"));
    others.insert(0, heir);
    others
}

/// In a set of fields, an empty object claims a field, and so does `.` among the fields below it.
fn unite(set: &mut Value, other: &Value) {
    let (Some(fields), Some(others)) = (set.as_object_mut(), other.as_object()) else { return };
    if fields.is_empty() != others.is_empty() {
        fields.insert(".".to_owned(), json!({}));
    }
    for (key, below) in others {
        unite(fields.entry(key).or_insert_with(|| below.clone()), below);
    }
}
