//! Client-side apply: a three-way merge of the last applied manifest, the new one and the live object.

mod identity;
mod merge;

use crate::{
    Applied, Applier, ApplyError, Change, DryRun, Options,
    applier::ATTEMPTS,
    openapi::Schema,
    owners::{applied_server_side, others_claims},
    stored_form,
    target::Target,
};
use merge::{drop_abandoned, merge};
use serde_json::{Value, json};

impl Applier {
    pub(crate) async fn apply_client_side(
        &self,
        target: &Target,
        name: &str,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        let desired = self.with_last_applied(&target.object)?;
        let url = target.url_of(name);
        let mut attempts = 1..ATTEMPTS;
        loop {
            let result = match self.server.get(&url).await? {
                None => self.create(target, desired.clone(), dry_run).await,
                Some(live) => self.patch(target, &url, live, &desired, dry_run).await,
            };
            if !result
                .as_ref()
                .is_err_and(|error| error.code() == Some(409))
                || attempts.next().is_none()
            {
                return result;
            }
        }
    }

    async fn patch(
        &self,
        target: &Target,
        url: &str,
        live: Value,
        desired: &Value,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        let merged = self.merged(target, &live, desired).await?;
        if merged == live {
            return Ok(target.outcome(Change::Unchanged, merged));
        } else if dry_run == Some(DryRun::Client) {
            return Ok(target.outcome(Change::Configured, merged));
        }
        let steps = json_patch::diff(&live, &merged)
            .iter()
            .map(|step| json!(step))
            .collect();
        let reply = self
            .server
            .patch_unless_changed(&(url.to_owned() + &self.query(dry_run)), &live, steps)
            .await?;
        // The server may put back, as defaults, all that the merge took out.
        let change = if reply.body == live {
            Change::Unchanged
        } else {
            Change::Configured
        };
        Ok(target.outcome(change, reply.body))
    }

    /// Takes out of `live` what an earlier client-side apply set and the target no longer has.
    pub(crate) async fn drop_abandoned(
        &self,
        target: &Target,
        live: &mut Value,
    ) -> Result<(), ApplyError> {
        if let last @ Value::Object(_) = self.last_applied(live)? {
            let document = self
                .openapi
                .document(&self.server, &target.resource)
                .await?;
            let schema = Schema::for_merging(&document, &target.resource);
            let whole = live.clone();
            drop_abandoned(
                &last,
                &stored_form::of(&self.with_last_applied(&target.object)?),
                live,
                &others_claims(&whole, &self.options),
                schema,
            );
            keep_servers_fields(&whole, live);
        }
        Ok(())
    }

    fn last_applied(&self, live: &Value) -> Result<Value, ApplyError> {
        let key = &self.options.last_applied_annotation;
        let text = live["metadata"]["annotations"][key]
            .as_str()
            .filter(|text| !text.is_empty())
            .unwrap_or("null");
        let damaged = |_| {
            ApplyError::Invalid(format!(
                "the live object's annotation {key} is not JSON; remove it"
            ))
        };
        Ok(stored_form::of(
            &serde_json::from_str(text).map_err(damaged)?,
        ))
    }

    async fn merged(
        &self,
        target: &Target,
        live: &Value,
        desired: &Value,
    ) -> Result<Value, ApplyError> {
        let document = self
            .openapi
            .document(&self.server, &target.resource)
            .await?;
        let mut last = self.last_applied(live)?;
        // A server-side apply leaves no annotation, so falling back from one would otherwise remove nothing.
        if last.is_null() && !self.options.client_side {
            last = applied_server_side(live, &self.options);
        }
        let mut merged = merge(
            &last,
            &stored_form::of(desired),
            live,
            Schema::for_merging(&document, &target.resource),
        );
        keep_servers_fields(live, &mut merged);
        Ok(merged)
    }

    /// Writes the annotation byte for byte as kubectl does, so that neither tool sees a change in the other's.
    fn with_last_applied(&self, object: &Value) -> Result<Value, ApplyError> {
        let mut object = object.clone();
        let key = &self.options.last_applied_annotation;
        let annotations = match object["metadata"]["annotations"].take() {
            Value::Null => Default::default(),
            Value::Object(annotations) => annotations,
            _ => {
                return Err(ApplyError::Invalid(
                    "metadata.annotations: must be a map".to_owned(),
                ));
            }
        };
        object["metadata"]["annotations"] = annotations
            .into_iter()
            .filter(|(name, _)| name != key)
            .collect();
        let escape = |c: char| {
            if "<>&\u{2028}\u{2029}".contains(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.to_string()
            }
        };
        let mut record = object.clone();
        // The merge needs only the keys, and `kubectl describe` hides no annotation but kubectl's own.
        if object["kind"] == "Secret"
            && object["apiVersion"] == "v1"
            && key != Options::KUBECTL_LAST_APPLIED
        {
            let values = record
                .as_object_mut()
                .into_iter()
                .flatten()
                .filter(|(name, _)| ["data", "stringData"].contains(&name.as_str()));
            values
                .filter_map(|(_, values)| values.as_object_mut())
                .flat_map(|it| it.values_mut())
                .for_each(|it| *it = json!(""));
        }
        let text: String = record.to_string().chars().map(escape).collect();
        object["metadata"]["annotations"][key] = json!(text + "\n");
        // An exported manifest has these, and a server may refuse to create an object that does.
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|field, _| !["resourceVersion", "uid"].contains(&field.as_str()));
        }
        Ok(object)
    }
}

/// An exported manifest has these, but they are the server's.
fn keep_servers_fields(live: &Value, merged: &mut Value) {
    for field in [
        "creationTimestamp",
        "generation",
        "managedFields",
        "resourceVersion",
        "selfLink",
        "uid",
    ] {
        if let (Some(value), Some(metadata)) = (
            live["metadata"].get(field),
            merged["metadata"].as_object_mut(),
        ) {
            metadata.insert(field.to_owned(), value.clone());
        }
    }
}
