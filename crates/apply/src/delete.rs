//! Deletes the objects that manifests name.

use crate::{
    context::Context,
    error::{ApplyError, causes},
    options::{DryRun, Options},
    order::{Batch, batches, is_crd, is_custom, is_namespace},
    outcome::{Applied, Change},
    rest_client::JSON,
    runner::{all_skipped, run_batches},
    wait,
};
use http::Method;
use serde_json::{Value, json};

type Outcome = Result<Applied, ApplyError>;

/// Batches that are all deleted before any of their objects is waited for.
///
/// A wait after each kind could last for ever: a PersistentVolumeClaim stays until its Pod is gone,
/// and the Pod's turn may come later.
struct Stage {
    batches: Vec<Batch>,
    /// Whether deleting these objects deletes others too, as deleting a CRD or a namespace does.
    cascades: bool,
}

pub(crate) async fn delete_all(context: &Context, objects: &[Value]) -> Vec<Outcome> {
    let options = &context.options;
    let mut in_use = Vec::new();
    if objects.len() > 1 && options.dry_run.is_none() {
        match check_all(context, objects).await {
            Ok(indexes) => in_use = indexes,
            Err(outcomes) => return outcomes,
        }
    }

    let deadline = wait::deadline(options);
    let mut outcomes = all_skipped(objects);
    for stage in stages(objects, &in_use, deadline.is_some()) {
        if must_stop_before(&stage, &outcomes, options) {
            break;
        }
        let delete = |object| delete_object(context, object, options.dry_run);
        let results = run_batches(options, objects, stage.batches, delete).await;

        for (index, mut result) in results.into_iter().enumerate() {
            if let Some(deadline) = deadline
                && let Ok(deleted) = &result
                && let Err(error) =
                    wait::until_gone(context, &objects[index], deleted, deadline).await
            {
                result = Err(error);
            }
            // The objects of the other stages come back as skipped, and keep their own outcomes.
            if !matches!(result, Err(ApplyError::Skipped)) {
                outcomes[index] = result;
            }
        }
    }
    outcomes
}

/// Tries every deletion as a dry run, and returns the indexes of the objects that are in use. If
/// any other object is refused, the error holds the outcomes of the whole call.
async fn check_all(context: &Context, objects: &[Value]) -> Result<Vec<usize>, Vec<Outcome>> {
    let check = |object| check_deletion(context, object);
    let checks = run_batches(&context.options, objects, batches(objects), check).await;

    let mut in_use = Vec::new();
    let mut outcomes = all_skipped(objects);
    let mut has_failed = false;
    for (index, check) in checks.into_iter().enumerate() {
        match check {
            Ok(()) => {}
            Err(error) if is_in_use(&error) => in_use.push(index),
            Err(error) => {
                has_failed = true;
                outcomes[index] = Err(error);
            }
        }
    }
    if has_failed {
        Err(outcomes)
    } else {
        Ok(in_use)
    }
}

/// Fails if a dry run shows that the object may not be deleted. It passes if no dry run can tell.
async fn check_deletion(context: &Context, object: &Value) -> Result<(), ApplyError> {
    match delete_object(context, object, Some(DryRun::Server)).await {
        Ok(_) | Err(ApplyError::NoDryRun | ApplyError::Unavailable { .. }) => Ok(()),
        Err(error) if error.is_absent() => Ok(()),
        // This is the API server's answer if a webhook has side effects.
        Err(ApplyError::Refused(status)) if status.message.contains("does not support dry run") => {
            Ok(())
        }
        Err(error) => Err(error),
    }
}

/// The order of deletion. If we will wait, custom resources get a stage of their own at the start.
///
/// CRDs and namespaces go last. Deleting one earlier would delete its objects too, even those that
/// could not have been deleted by themselves.
fn stages(objects: &[Value], in_use: &[usize], will_wait: bool) -> [Stage; 5] {
    let mut custom = Vec::new();
    let mut ordinary = Vec::new();
    let mut crds = Vec::new();
    let mut namespaces = Vec::new();
    for mut batch in batches(objects).into_iter().rev() {
        batch.retain(|index| !in_use.contains(index));
        let Some(&first) = batch.first() else {
            continue;
        };
        let object = &objects[first];
        if is_namespace(object) {
            namespaces.push(batch);
        } else if is_crd(object) {
            crds.push(batch);
        } else if will_wait && is_custom(object) {
            custom.push(batch);
        } else {
            ordinary.push(batch);
        }
    }
    let in_use = in_use.iter().rev().map(|&index| vec![index]).collect();

    let stage = |batches, cascades| Stage { batches, cascades };
    [
        stage(custom, false),
        stage(ordinary, false),
        stage(in_use, false),
        stage(crds, true),
        stage(namespaces, true),
    ]
}

/// Whether an error in an earlier stage keeps this one from running.
fn must_stop_before(stage: &Stage, outcomes: &[Outcome], options: &Options) -> bool {
    outcomes.iter().any(|outcome| match outcome {
        Ok(_) | Err(ApplyError::Skipped) => false,
        Err(_) if options.stop_on_error => true,
        // An API that is down must not keep its own APIService and server from being deleted.
        Err(ApplyError::Unavailable { .. }) => stage.cascades,
        Err(error) => !error.is_absent(),
    })
}

async fn delete_object(context: &Context, object: &Value, dry_run: Option<DryRun>) -> Outcome {
    let target = context.target(object).await?;
    let Some(name) = target.name() else {
        let message = "it has only a generateName, so there is no telling which object to delete";
        return Err(ApplyError::Invalid(message.to_owned()));
    };
    if dry_run == Some(DryRun::Server) && !context.honours_dry_run(&target.resource).await? {
        return Err(ApplyError::NoDryRun);
    }

    let (method, body) = match dry_run {
        None => (Method::DELETE, json!({"propagationPolicy": "Background"})),
        Some(DryRun::Server) => (
            Method::DELETE,
            json!({"propagationPolicy": "Background", "dryRun": ["All"]}),
        ),
        Some(DryRun::Client) => (Method::GET, Value::Null),
    };
    let url = target.url_of(name);
    let request = async {
        let reply = context.server.send(method, &url, JSON, &body).await?;
        Ok(target.outcome(Change::Deleted, reply.body))
    };
    context.with_warnings(request).await
}

/// Whether a deletion was refused only for fields of the object's spec, which is how a webhook says
/// that the object is in use.
fn is_in_use(error: &ApplyError) -> bool {
    let ApplyError::Refused(status) = error else {
        return false;
    };
    let causes = causes(status);
    !causes.is_empty() && causes.iter().all(|cause| cause.field.starts_with("spec."))
}
