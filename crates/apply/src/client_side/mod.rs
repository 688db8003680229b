//! Client-side apply: a three-way merge of the last applied manifest, the new one and the live
//! object.

mod identity;
mod last_applied;
mod merge;

use crate::{
    context::{Context, MAX_ATTEMPTS},
    error::ApplyError,
    managed_fields,
    openapi::Schema,
    options::DryRun,
    outcome::{Applied, Change},
    stored_form,
    target::Target,
};
use serde_json::{Value, json};

/// The metadata that only the server sets, although an exported manifest has it too.
const SERVER_METADATA: [&str; 6] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

pub(crate) async fn apply(
    context: &Context,
    target: &Target,
    name: &str,
    dry_run: Option<DryRun>,
) -> Result<Applied, ApplyError> {
    let desired = last_applied::annotate(&target.object, &context.options)?;
    let url = target.url_of(name);
    let mut attempt = 1;
    loop {
        let result = match context.server.get(&url).await? {
            None => context.create(target, desired.clone(), dry_run).await,
            Some(live) => patch(context, target, &url, &live, &desired, dry_run).await,
        };
        match result {
            Err(error) if error.code() == Some(409) && attempt < MAX_ATTEMPTS => attempt += 1,
            result => return result,
        }
    }
}

/// Removes from `live` what an earlier client-side apply set and the target no longer has.
pub(crate) async fn remove_dropped_fields(
    context: &Context,
    target: &Target,
    live: &mut Value,
) -> Result<(), ApplyError> {
    let options = &context.options;
    let last = last_applied::read(live, options)?;
    if !last.is_object() {
        return Ok(());
    }

    let document = context.openapi_document(&target.resource).await?;
    let schema = Schema::for_merging(&document, &target.resource);
    let desired = stored_form::of(&last_applied::annotate(&target.object, options)?);
    let managed_by_others = managed_fields::fields_of_other_managers(live, options);

    let original = live.clone();
    merge::remove_dropped(&last, &desired, live, &managed_by_others, schema);
    restore_server_metadata(&original, live);
    Ok(())
}

async fn patch(
    context: &Context,
    target: &Target,
    url: &str,
    live: &Value,
    desired: &Value,
    dry_run: Option<DryRun>,
) -> Result<Applied, ApplyError> {
    let merged = merge_with_live(context, target, live, desired).await?;
    if merged == *live {
        return Ok(target.outcome(Change::Unchanged, merged));
    }
    if dry_run == Some(DryRun::Client) {
        return Ok(target.outcome(Change::Configured, merged));
    }

    let patch = json_patch::diff(live, &merged);
    let operations = patch.iter().map(|operation| json!(operation)).collect();
    let url = format!("{url}{}", context.write_query(dry_run));
    let reply = context
        .server
        .patch_unless_changed(&url, live, operations)
        .await?;

    // The server's defaults may put back all that the merge took out.
    let change = if reply.body == *live {
        Change::Unchanged
    } else {
        Change::Configured
    };
    Ok(target.outcome(change, reply.body))
}

async fn merge_with_live(
    context: &Context,
    target: &Target,
    live: &Value,
    desired: &Value,
) -> Result<Value, ApplyError> {
    let document = context.openapi_document(&target.resource).await?;
    let schema = Schema::for_merging(&document, &target.resource);

    let mut last = last_applied::read(live, &context.options)?;
    // A server-side apply leaves no annotation. When we fall back from one, its managed fields say
    // what was last applied. Without them the merge would remove nothing.
    if last.is_null() && !context.options.client_side {
        last = managed_fields::applied_server_side(live, &context.options);
    }

    let mut merged = merge::merge(&last, &stored_form::of(desired), live, schema);
    restore_server_metadata(live, &mut merged);
    Ok(merged)
}

fn restore_server_metadata(live: &Value, merged: &mut Value) {
    let Some(metadata) = merged["metadata"].as_object_mut() else {
        return;
    };
    for field in SERVER_METADATA {
        if let Some(value) = live["metadata"].get(field) {
            metadata.insert(field.to_owned(), value.clone());
        }
    }
}
