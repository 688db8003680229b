//! What applying would change.

use crate::{
    client_side,
    context::Context,
    error::ApplyError,
    json::text,
    options::{DryRun, Options},
    outcome::Change,
    write,
};
use serde_json::{Value, json};

const MASK: &str = "***";

/// An object as it is, and as it would be after an apply.
///
/// Both are safe to print: a Secret's values are masked. `managedFields` and the last-applied
/// annotation are left out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Difference {
    /// A name for it, such as `apps.v1.Deployment.default.web`.
    pub label: String,
    /// The object as it is. `None` if it does not exist.
    pub live: Option<Value>,
    /// The object as it would be after the apply.
    pub merged: Value,
    /// The server's warnings, and ours.
    pub warnings: Vec<String>,
}

pub(crate) async fn compare(context: &Context, object: &Value) -> Result<Difference, ApplyError> {
    let target = context.target(object).await?;
    let mut live = context.live(&target).await?;

    let mut result = write::apply(context, &target, Some(DryRun::Server)).await;
    if let Err(error) = &result {
        // A new object gets a 404 if its namespace is one that the same input would create.
        let lacks_namespace = live.is_none() && error.code() == Some(404);
        if lacks_namespace || matches!(error, ApplyError::NoDryRun) {
            result = write::apply(context, &target, Some(DryRun::Client)).await;
        }
    }
    let applied = result?;

    let mut merged = applied.object;
    if applied.change == Change::ServerSideApplied {
        // A dry run cannot take over from a client-side apply, so its result still has the fields
        // that a takeover would remove.
        client_side::remove_dropped_fields(context, &target, &mut merged).await?;
    }

    if let Some(live) = &mut live {
        hide_apply_metadata(live, &context.options);
    }
    hide_apply_metadata(&mut merged, &context.options);
    if target.is_secret() {
        let before = live.clone().unwrap_or_default();
        if let Some(live) = &mut live {
            mask_secret(live, &merged, "*** (before)");
        }
        mask_secret(&mut merged, &before, "*** (after)");
    }

    let label = format!(
        "{}.{}.{}.{}",
        target.resource.api_version.replace('/', "."),
        target.resource.kind,
        text(&target.object["metadata"]["namespace"]),
        applied.name
    );
    Ok(Difference {
        label,
        live,
        merged,
        warnings: applied.warnings,
    })
}

/// Removes `managedFields`, and the last-applied annotation, which repeats the whole manifest and
/// so a Secret's values too.
fn hide_apply_metadata(object: &mut Value, options: &Options) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else {
        return;
    };
    metadata.remove("managedFields");
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove(&options.last_applied_annotation);
        annotations.remove(Options::KUBECTL_LAST_APPLIED);
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
}

/// Masks a Secret's values. Those that differ in `other` become `changed_mask`, so that the diff
/// still shows which values change.
fn mask_secret(secret: &mut Value, other: &Value, changed_mask: &str) {
    for field in ["data", "stringData"] {
        match secret.get_mut(field) {
            Some(Value::Object(values)) => {
                for (key, value) in values {
                    mask_value(value, other[field].get(key), changed_mask);
                }
            }
            Some(malformed) => *malformed = json!(MASK),
            None => {}
        }
    }

    // An annotation that holds JSON may be another tool's copy of the manifest, with its values.
    if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
        for (key, value) in annotations {
            if text(value).starts_with('{') {
                mask_value(
                    value,
                    other["metadata"]["annotations"].get(key),
                    changed_mask,
                );
            }
        }
    }
}

fn mask_value(value: &mut Value, other: Option<&Value>, changed_mask: &str) {
    let has_changed = other.is_some_and(|other| other != value);
    *value = json!(if has_changed { changed_mask } else { MASK });
}
