//! Answers admission reviews with a kind's defaults and rules.

mod request;
mod response;

use super::review::Rejection;
use crate::rewrite::is_unchanged;
use json_patch::Patch;
use kube::core::admission::Operation;
use request::{AdmissionRequest, Objects};
use response::reply;
use serde::Deserialize;
use serde_json::Value;
use slipway_core::{
    Fault, Kind, LookedUp, StoredObject,
    admission::{ManagedFields, Request, Verdict},
};

/// How far a review has come.
pub(super) enum ReviewOutcome {
    Answered(Vec<u8>),
    /// The kind's own rules allow this deletion. The registration's deletion check, which may read
    /// other objects, still has to be asked.
    Deleting(Box<Deletion>),
    /// This create or update can be validated once the registration's lookup is done.
    LookingUp(Box<Write>),
}

/// A create or an update that is waiting for the registration's lookup. Its objects are at the
/// stored version.
pub(super) struct Write {
    request: AdmissionRequest,
    pub(super) new: StoredObject,
    pub(super) stored: Option<StoredObject>,
}

impl Write {
    pub(super) fn answer(
        &self,
        kind: &Kind,
        looked_up: Option<&LookedUp>,
    ) -> Result<Vec<u8>, Rejection> {
        let verdict = match self.request.objects()? {
            Ok(objects) => {
                kind.validate(Request::new(objects.new, objects.stored).with_looked_up(looked_up))
            }
            Err(unreadable) => unreadable.into(),
        };
        reply(kind, &self.request, &verdict, None)
    }
}

/// A deletion that is waiting for the registration's deletion check.
pub(super) struct Deletion {
    request: AdmissionRequest,
    /// The object to delete, at the stored version.
    pub(super) stored: StoredObject,
}

impl Deletion {
    pub(super) fn answer(&self, kind: &Kind, refusal: Option<Fault>) -> Result<Vec<u8>, Rejection> {
        let verdict = refusal.map(Verdict::from).unwrap_or_default();
        reply(kind, &self.request, &verdict, None)
    }
}

/// Answers with the object's defaults as a JSON patch. `controller` is the field manager of the
/// operator's own controllers.
pub(super) fn mutate(kind: &Kind, controller: &str, body: &str) -> Result<Vec<u8>, Rejection> {
    let of_stored = if kind.finishes_applies() {
        ManagedFields::Keep
    } else {
        ManagedFields::Skip
    };
    let request = AdmissionRequest::parse(body, ManagedFields::Keep, of_stored)?;
    if request.operation == Operation::Delete || request.subresource().is_some() {
        return reply(kind, &request, &Verdict::default(), None);
    }

    let patch = match request.objects()? {
        Ok(objects) => default_patch(kind, objects, &request, controller),
        Err(unreadable) => Err(unreadable.into()),
    };
    match patch {
        Ok(patch) => reply(kind, &request, &Verdict::default(), Some(patch)),
        Err(refusal) => reply(kind, &request, &refusal, None),
    }
}

fn default_patch(
    kind: &Kind,
    objects: Objects<'_>,
    request: &AdmissionRequest,
    controller: &str,
) -> Result<Patch, Verdict> {
    let write = Request::new(objects.new, objects.stored)
        .by_controller(request.is_from(controller))
        .by_field_manager(request.field_manager());
    let mut mutated = if is_plain_rewrite(request, objects) {
        objects.new.clone()
    } else {
        kind.mutate(write)?
    };
    if let Some(rewrite) = request.rewrite()
        && let Some(stored) = objects.stored
    {
        rewrite.set_managed_fields(kind, &mut mutated, stored);
    }
    Ok(json_patch::diff(objects.new, &mutated))
}

/// Whether an install is only having the object stored again. A new default would raise its
/// generation, and a new rule could keep it at the old version for ever.
fn is_plain_rewrite(request: &AdmissionRequest, objects: Objects<'_>) -> bool {
    request.rewrite().is_some()
        && objects
            .stored
            .is_some_and(|stored| is_unchanged(objects.new, stored))
}

/// Answers with the faults of a create, an update, a scaling or a deletion.
pub(super) fn validate(
    kind: &Kind,
    controller: &str,
    has_lookup: bool,
    body: &str,
) -> Result<ReviewOutcome, Rejection> {
    let request = AdmissionRequest::parse(body, ManagedFields::Skip, ManagedFields::Skip)?;
    if request.operation == Operation::Delete {
        return validate_delete(kind, request);
    }

    let verdict = match request.objects()? {
        Err(unreadable) => unreadable.into(),
        Ok(scales) if request.subresource() == Some("scale") => {
            let stored_replicas = scales.stored.map_or(0, replicas);
            kind.validate_scale(request.version()?, replicas(scales.new), stored_replicas)
        }
        Ok(objects) if is_plain_rewrite(&request, objects) => Verdict::default(),
        Ok(objects) => {
            if has_lookup
                && !request.is_from(controller)
                && let Some(new) = at_stored_version(kind, objects.new)
            {
                let stored = objects
                    .stored
                    .and_then(|stored| at_stored_version(kind, stored));
                return Ok(ReviewOutcome::LookingUp(Box::new(Write {
                    request,
                    new,
                    stored,
                })));
            }
            let write = Request::new(objects.new, objects.stored);
            kind.validate(write.by_controller(request.is_from(controller)))
        }
    };
    reply(kind, &request, &verdict, None).map(ReviewOutcome::Answered)
}

fn validate_delete(kind: &Kind, request: AdmissionRequest) -> Result<ReviewOutcome, Rejection> {
    // That an object cannot be read is no reason to keep it.
    let Ok(object) = request.old_object()? else {
        return reply(kind, &request, &Verdict::default(), None).map(ReviewOutcome::Answered);
    };

    let verdict = kind.validate_delete(object);
    if verdict.is_allowed()
        && let Some(stored) = at_stored_version(kind, object)
    {
        return Ok(ReviewOutcome::Deleting(Box::new(Deletion {
            request,
            stored,
        })));
    }
    reply(kind, &request, &verdict, None).map(ReviewOutcome::Answered)
}

fn at_stored_version(kind: &Kind, object: &Value) -> Option<StoredObject> {
    let stored_version = kind.versions().next()?;
    let object = kind.convert(object, stored_version).ok()?;
    StoredObject::deserialize(object).ok()
}

/// The count in a `Scale`, which the API server leaves out when it is zero.
fn replicas(scale: &Value) -> i64 {
    scale["spec"]["replicas"].as_i64().unwrap_or(0)
}
