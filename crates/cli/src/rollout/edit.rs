//! The patches that pause, resume, restart and undo a rollout.

use super::{error::Error, history::Revision};
use jiff::{SignedDuration, Timestamp};
use kube::{ResourceExt, api::Patch};
use serde_json::{Value, json};
use slipway_api::{Policy, kinds, v1beta1::MachineDeployment, well_known::annotation};

/// A change to a deployment, as the patches to send.
///
/// Each patch carries the resourceVersion that it was planned from, so the server answers 409 if
/// the deployment has changed since. [`Edit::can_retry`] says what to do then.
#[derive(Debug)]
#[non_exhaustive]
pub struct Edit {
    /// The change at v1beta1.
    pub patch: Patch<Value>,
    /// The same change at v1alpha1, to send if `patch` is refused as invalid. An old template may
    /// be valid only at that version.
    pub v1alpha1_patch: Option<Patch<Value>>,
}

impl Edit {
    /// Whether an edit that was planned from `seen` may be planned again from `newer`, after a
    /// conflict. A rollback must not overwrite a template that the user has not seen.
    pub fn can_retry(&self, seen: &MachineDeployment, newer: &MachineDeployment) -> bool {
        let is_rollback = !matches!(self.patch, Patch::Merge(_));
        let was_edited = seen.spec.template != newer.spec.template
            || seen.annotations().get(annotation::CHANGE_CAUSE)
                != newer.annotations().get(annotation::CHANGE_CAUSE);
        seen.uid() == newer.uid() && !(is_rollback && was_edited)
    }
}

/// Pauses the rollout, so that changes to the template replace no Machines.
pub fn pause(deployment: &MachineDeployment) -> Result<Edit, Error> {
    if deployment.spec.is_paused() {
        return Err(Error::AlreadyPaused);
    }
    Ok(merge_into_spec(deployment, json!({"paused": true})))
}

/// Ends a pause.
pub fn resume(deployment: &MachineDeployment) -> Result<Edit, Error> {
    if !deployment.spec.is_paused() {
        return Err(Error::NotPaused);
    }
    Ok(merge_into_spec(deployment, json!({"paused": null})))
}

/// Replaces every Machine, by writing the time into the template.
pub fn restart(deployment: &MachineDeployment, now: Timestamp) -> Result<Edit, Error> {
    if deployment.spec.is_paused() {
        return Err(Error::Paused);
    }

    // The time must differ from that of the last restart, even if the clock has not moved. For the
    // same reason it keeps its fraction of a second.
    let annotations = &deployment.spec.template.metadata.annotations;
    let mut time = now;
    if annotations.get(annotation::RESTARTED_AT) == Some(&now.to_string()) {
        time = now
            .checked_add(SignedDuration::from_nanos(1))
            .unwrap_or(now);
    }
    let template = json!({"metadata": {"annotations": {annotation::RESTARTED_AT: time}}});
    Ok(merge_into_spec(deployment, json!({"template": template})))
}

/// Restores a revision's template, change cause and class configuration. Returns `None` if the
/// deployment has that template already.
pub fn undo(deployment: &MachineDeployment, to: &Revision) -> Result<Option<Edit>, Error> {
    if deployment.spec.is_paused() {
        return Err(Error::Paused);
    }
    if deployment.spec.template == to.template {
        return Ok(None);
    }

    let mut desired = deployment.clone();
    desired.spec.template = to.template.clone();
    let annotations = desired.annotations_mut();
    if let Some(cause) = &to.change_cause {
        annotations.insert(annotation::CHANGE_CAUSE.to_owned(), cause.clone());
    } else {
        annotations.remove(annotation::CHANGE_CAUSE);
    }
    if !to.is_current {
        annotations.insert(annotation::ROLLED_BACK_TO.to_owned(), to.set.clone());
    }

    let desired = json!(desired);
    let at_v1alpha1 = kinds::machine_deployment(&Policy::default())
        .convert(&desired, "v1alpha1")
        .map_err(Error::Conversion)?;
    Ok(Some(Edit {
        patch: replace_template(&desired)?,
        v1alpha1_patch: Some(replace_template(&at_v1alpha1)?),
    }))
}

fn merge_into_spec(deployment: &MachineDeployment, spec: Value) -> Edit {
    let metadata = json!({"resourceVersion": deployment.resource_version()});
    Edit {
        patch: Patch::Merge(json!({"metadata": metadata, "spec": spec})),
        v1alpha1_patch: None,
    }
}

/// A JSON patch that replaces the template and the annotations whole. A merge patch would mix the
/// two provider configurations, and would take a null in the new one for a removal.
fn replace_template(desired: &Value) -> Result<Patch<Value>, Error> {
    let mut operations = Vec::new();
    for path in [
        "/metadata/resourceVersion",
        "/metadata/annotations",
        "/spec/template",
    ] {
        let value = desired.pointer(path).cloned().unwrap_or(json!({}));
        operations.push(json!({"op": "add", "path": path, "value": value}));
    }
    let patch = serde_json::from_value(operations.into()).map_err(Error::InvalidPatch)?;
    Ok(Patch::Json(patch))
}
