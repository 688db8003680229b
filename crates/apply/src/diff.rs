//! What applying would change.

use crate::{Applier, ApplyError, Change, DryRun, Options, order::batches};
use serde_json::{Value, json};

/// An object as it is and as it would be. Both are fit to show: a Secret's values are masked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// A name for it, such as `apps.v1.Deployment.default.web`.
    pub label: String,
    /// `None` if it does not exist.
    pub live: Option<Value>,
    /// After the apply.
    pub merged: Value,
    /// The server's warnings, and ours.
    pub warnings: Vec<String>,
}

impl Applier {
    /// Compares by a dry run on the server. Where that is not safe or not yet possible, it merges here instead, and
    /// so without the server's defaults. The outcomes are in the objects' order.
    pub async fn diff(&self, objects: &[Value]) -> Vec<Result<Difference, ApplyError>> {
        self.each(objects, batches(objects), |object| self.diff_object(object))
            .await
    }

    async fn diff_object(&self, object: &Value) -> Result<Difference, ApplyError> {
        let target = self.target(object).await?;
        let mut live = self.live(&target).await?;
        let applied = match self.apply_target(&target, Some(DryRun::Server)).await {
            // The 404 is for a namespace that the same input would create.
            Err(error)
                if matches!(error, ApplyError::NoDryRun)
                    || (live.is_none() && error.code() == Some(404)) =>
            {
                self.apply_target(&target, Some(DryRun::Client)).await?
            }
            applied => applied?,
        };
        let mut merged = applied.object;
        if applied.change == Change::ServerSideApplied {
            // A dry run cannot take over from client-side apply, so the fields that that would remove are still there.
            self.drop_abandoned(&target, &mut merged).await?;
        }

        for object in live.iter_mut().chain([&mut merged]) {
            hide_bookkeeping(object, &self.options);
        }
        if target.is_secret() {
            mask(live.as_mut().unwrap_or(&mut json!({})), &mut merged);
        }
        let namespace = target.object["metadata"]["namespace"]
            .as_str()
            .unwrap_or_default();
        let label = format!(
            "{}.{}.{namespace}.{}",
            target.resource.api_version.replace('/', "."),
            target.resource.kind,
            applied.name
        );
        Ok(Difference {
            label,
            live,
            merged,
            warnings: applied.warnings,
        })
    }
}

/// The last-applied annotation repeats the whole manifest, a Secret's values included.
fn hide_bookkeeping(object: &mut Value, options: &Options) {
    let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return;
    };
    metadata.remove("managedFields");
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| {
            *key != options.last_applied_annotation && key != Options::KUBECTL_LAST_APPLIED
        });
    }
    metadata.retain(|field, value| field != "annotations" || *value != json!({}));
}

/// Shows only whether each value changes.
fn mask(live: &mut Value, merged: &mut Value) {
    let before = live.clone();
    let after = merged.clone();
    for (object, other, changed) in [
        (live, after, "*** (before)"),
        (merged, before, "*** (after)"),
    ] {
        let masked = |value: &Value, other: Option<&Value>| {
            json!(if other.is_some_and(|other| other != value) {
                changed
            } else {
                "***"
            })
        };
        for field in ["data", "stringData"] {
            match object.get_mut(field) {
                Some(Value::Object(values)) => values
                    .iter_mut()
                    .for_each(|(key, value)| *value = masked(value, other[field].get(key))),
                Some(malformed) => *malformed = json!("***"),
                None => {}
            }
        }
        // Another tool's own last-applied annotation would give the values away too.
        let annotations = object
            .pointer_mut("/metadata/annotations")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flatten();
        annotations
            .filter(|(_, text)| text.as_str().is_some_and(|text| text.starts_with('{')))
            .for_each(|(key, text)| {
                *text = masked(text, other["metadata"]["annotations"].get(key))
            });
    }
}
