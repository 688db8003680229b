//! Applies one object, on the server's side where the server can do that, and else on the client's.

use crate::{
    client_side,
    context::{Context, MAX_ATTEMPTS, ServedBy},
    error::{ApplyError, describe_unknown_fields},
    kept_fields::FieldsToKeep,
    openapi::Schema,
    options::{DryRun, UnknownFields},
    outcome::Applied,
    server_side, stored_form,
    target::Target,
    warnings,
};

/// Before this minor version, server-side apply does not remove every field that leaves a manifest.
const RELIABLE_SERVER_SIDE_SINCE: u32 = 20;
/// Before this minor version, the server silently drops an unknown field.
const FIELD_VALIDATION_SINCE: u32 = 25;

pub(crate) async fn apply(
    context: &Context,
    target: &Target,
    dry_run: Option<DryRun>,
) -> Result<Applied, ApplyError> {
    let requests = write_keeping_fields(context, target, dry_run);
    let result = context.with_warnings(requests).await;
    if target.is_secret() {
        result.map_err(ApplyError::without_values)
    } else {
        result
    }
}

/// Copies the fields that must stay as they are from the live object, and writes the result. It
/// starts again if the live object changes in between.
async fn write_keeping_fields(
    context: &Context,
    target: &Target,
    dry_run: Option<DryRun>,
) -> Result<Applied, ApplyError> {
    let options = &context.options;
    let digest_annotation = options.ca_digest_annotation.as_deref();
    let fields_to_keep = FieldsToKeep::of(&target.object, &options.kept_fields, digest_annotation);
    if fields_to_keep.is_empty() {
        return write(context, target, dry_run).await;
    }

    let mut attempt = 1;
    loop {
        let live = context.live(target).await?;
        let mut object = stored_form::of(&target.object);
        fields_to_keep.copy_into(&mut object, live.as_ref());
        let adjusted = Target {
            resource: target.resource.clone(),
            object,
            resource_version: live.map(|live| live["metadata"]["resourceVersion"].clone()),
        };

        match write(context, &adjusted, dry_run).await {
            Err(ApplyError::Refused(status)) if status.is_conflict() && attempt < MAX_ATTEMPTS => {
                attempt += 1;
            }
            result => return result,
        }
    }
}

async fn write(
    context: &Context,
    target: &Target,
    dry_run: Option<DryRun>,
) -> Result<Applied, ApplyError> {
    if dry_run == Some(DryRun::Server) && !context.honours_dry_run(&target.resource).await? {
        return Err(ApplyError::NoDryRun);
    }
    check_unknown_fields(context, target, dry_run).await?;

    let Some(name) = target.name() else {
        return context.create(target, target.object.clone(), dry_run).await;
    };
    let is_client_side = context.options.client_side
        || context.minor_version < RELIABLE_SERVER_SIDE_SINCE
        || dry_run == Some(DryRun::Client);
    if !is_client_side {
        match server_side::apply(context, target, name, dry_run).await {
            // An old aggregated server does not know the media type of an apply.
            Err(error) if error.code() == Some(415) => {}
            Err(error) if server_side::is_list_key_error(&error) => warnings::note(format!(
                "{name}: a list repeats or omits a key, so it is applied on the client's side"
            )),
            result => return result,
        }
    }
    client_side::apply(context, target, name, dry_run).await
}

/// Looks for unknown fields in the OpenAPI schema, in the cases where the server will not.
async fn check_unknown_fields(
    context: &Context,
    target: &Target,
    dry_run: Option<DryRun>,
) -> Result<(), ApplyError> {
    let resource = &target.resource;
    let server_checks = context.minor_version >= FIELD_VALIDATION_SINCE
        && dry_run != Some(DryRun::Client)
        && context.served_by(&resource.api_version).await? != ServedBy::Aggregated;
    if server_checks {
        return Ok(());
    }

    let document = context.openapi_document(resource).await?;
    let paths = Schema::of(&document, resource).unknown_fields(&target.object, "");
    if context.options.unknown_fields == UnknownFields::Refuse && !paths.is_empty() {
        return Err(ApplyError::UnknownFields { paths });
    }
    for message in describe_unknown_fields(&paths) {
        warnings::note(message);
    }
    Ok(())
}
