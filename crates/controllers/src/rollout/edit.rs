//! The patches that steer a rollout. Each names the resourceVersion that it was worked out from.

use super::{Error, Revision};
use jiff::{SignedDuration, Timestamp};
use kube::{ResourceExt, api::Patch};
use serde_json::{Value, json};
use slipway_api::{Policy, kinds, v1beta1::MachineDeployment, well_known::annotation};

/// A change to a deployment.
#[derive(Debug)]
#[non_exhaustive]
pub struct Edit {
    /// The change at v1beta1.
    pub patch: Patch<Value>,
    /// The same change at v1alpha1, to send if it is refused as invalid. An old template may be valid only there.
    pub lenient_patch: Option<Patch<Value>>,
}

impl Edit {
    /// Whether it may be worked out again after a conflict. A rollback must not overwrite an edit that nobody saw.
    pub fn outlasts(&self, seen: &MachineDeployment, newer: &MachineDeployment) -> bool {
        let cause =
            |it: &MachineDeployment| it.annotations().get(annotation::CHANGE_CAUSE).cloned();
        let is_untouched = seen.spec.template == newer.spec.template && cause(seen) == cause(newer);
        seen.uid() == newer.uid() && (is_untouched || matches!(self.patch, Patch::Merge(_)))
    }
}

/// Holds back changes to the template.
pub fn pause(deployment: &MachineDeployment) -> Result<Edit, Error> {
    (!deployment.spec.is_paused())
        .then(|| merge(deployment, json!({"paused": true})))
        .ok_or(Error::AlreadyPaused)
}

/// Ends a pause.
pub fn resume(deployment: &MachineDeployment) -> Result<Edit, Error> {
    deployment
        .spec
        .is_paused()
        .then(|| merge(deployment, json!({"paused": null})))
        .ok_or(Error::NotPaused)
}

/// Replaces every Machine.
pub fn restart(deployment: &MachineDeployment, now: Timestamp) -> Result<Edit, Error> {
    if deployment.spec.is_paused() {
        return Err(Error::Paused);
    }
    // The stamp keeps its fraction of a second, and differs from the last even if the clock has not moved.
    let is_taken = deployment
        .spec
        .template
        .metadata
        .annotations
        .get(annotation::RESTARTED_AT)
        == Some(&now.to_string());
    let stamp = now
        .checked_add(SignedDuration::from_nanos(is_taken.into()))
        .unwrap_or(now);
    Ok(merge(
        deployment,
        json!({"template": {"metadata": {"annotations": {annotation::RESTARTED_AT: stamp}}}}),
    ))
}

/// Restores a revision's template, change cause and class configuration. `None` if the deployment has that template already.
pub fn undo(deployment: &MachineDeployment, to: &Revision) -> Result<Option<Edit>, Error> {
    if deployment.spec.is_paused() {
        return Err(Error::Paused);
    } else if deployment.spec.template == to.template {
        return Ok(None);
    }
    let mut desired = deployment.clone();
    desired.spec.template = to.template.clone();
    match &to.change_cause {
        Some(cause) => desired
            .annotations_mut()
            .insert(annotation::CHANGE_CAUSE.to_owned(), cause.clone()),
        None => desired.annotations_mut().remove(annotation::CHANGE_CAUSE),
    };
    if !to.is_current {
        desired
            .annotations_mut()
            .insert(annotation::ROLLED_BACK_TO.to_owned(), to.set.clone());
    }
    let desired = json!(desired);
    let old = kinds::machine_deployment(&Policy::default())
        .convert(&desired, "v1alpha1")
        .map_err(unpatchable)?;
    Ok(Some(Edit {
        patch: replace_template(&desired)?,
        lenient_patch: Some(replace_template(&old)?),
    }))
}

fn merge(deployment: &MachineDeployment, spec: Value) -> Edit {
    let patch =
        json!({"metadata": {"resourceVersion": deployment.resource_version()}, "spec": spec});
    Edit {
        patch: Patch::Merge(patch),
        lenient_patch: None,
    }
}

/// A merge patch would mix two provider configurations, and take a null in one for a removal.
fn replace_template(desired: &Value) -> Result<Patch<Value>, Error> {
    let set = |path| json!({"op": "add", "path": path, "value": desired.pointer(path).unwrap_or(&json!({}))});
    let steps = [
        "/metadata/resourceVersion",
        "/metadata/annotations",
        "/spec/template",
    ]
    .map(set);
    serde_json::from_value(json!(steps))
        .map(Patch::Json)
        .map_err(unpatchable)
}

fn unpatchable(error: impl std::fmt::Display) -> Error {
    Error::Unpatchable(error.to_string())
}
