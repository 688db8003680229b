//! What `protect` and `paused` on an ancestor mean for a deletion.
//!
//! Admission refuses to delete what is under a protected object. Where it could not, because the
//! annotation came later or the webhooks were off, the controllers block the deletion by the same
//! rule.

use crate::{
    ancestors::Ancestors,
    deletion_request::is_requested,
    machine_deployment::revisions::matches_template,
    metadata::{is_deleting, is_orphaning},
    report::Wait,
    self_management,
};
use kube::{Client, Resource, ResourceExt};
use slipway_api::{
    v1beta1::{ControlPlane, Machine, MachineDeployment, MachineSet},
    well_known::annotation::{ABANDON, CONFIRM_DELETION, PAUSED, PROTECT},
};
use slipway_core::{Fault, Path, has_marker};

/// The reason in a condition that reports a protected object.
pub(crate) const PROTECTED: &str = "Protected";

pub(crate) fn is_protected(object: &impl Resource) -> bool {
    has_marker(object, PROTECT)
}

/// Whether somebody has allowed this object to be deleted, though an ancestor is protected.
pub(crate) fn is_confirmed(object: &impl Resource) -> bool {
    has_marker(object, CONFIRM_DELETION)
}

/// What a deleted object waits for while it has `protect` itself.
pub(crate) fn own_protection() -> Wait {
    let message = format!(
        "it has the annotation {PROTECT}; remove that to let the deletion go on, or annotate it \
         {ABANDON} to keep its servers"
    );
    Wait::new(PROTECTED, message)
}

/// What a deleted object waits for while `protector` is above it.
pub(crate) fn inherited_protection(protector: &str) -> Wait {
    let explanation = explain_protection(protector);
    let message = format!("{explanation}, or {ABANDON} to keep its servers");
    Wait::new(PROTECTED, message)
}

fn explain_protection(protector: &str) -> String {
    format!(
        "{protector} has the annotation {PROTECT}; remove that, or annotate this object \
         {CONFIRM_DELETION} to delete it"
    )
}

/// What the rules need to know of one ancestor.
struct Ancestor {
    /// Its kind and name, for a message.
    title: String,
    is_protected: bool,
    is_paused: bool,
    is_deleting: bool,
    has_abandon: bool,
    /// Whether it is being deleted with `confirm-deletion`, which then covers everything under it.
    is_confirmed_deletion: bool,
}

impl Ancestor {
    fn new<K: Resource<DynamicType = ()>>(object: &K) -> Self {
        Self {
            title: format!("the {} {:?}", K::kind(&()), object.name_any()),
            is_protected: is_protected(object),
            is_paused: has_marker(object, PAUSED),
            is_deleting: is_deleting(object),
            has_abandon: has_marker(object, ABANDON),
            is_confirmed_deletion: is_deleting(object) && is_confirmed(object),
        }
    }
}

impl Ancestors {
    /// The kind and name of the nearest protected ancestor, unless a nearer one is being deleted
    /// with confirmation.
    pub(crate) fn protector(&self) -> Option<String> {
        let decisive = self
            .nearest_first()
            .find(|ancestor| ancestor.is_protected || ancestor.is_confirmed_deletion)?;
        decisive.is_protected.then_some(decisive.title)
    }

    /// What a deleted object waits for while an ancestor is paused.
    pub(crate) fn pause(&self) -> Option<Wait> {
        let paused = self.nearest_first().find(|ancestor| ancestor.is_paused)?;
        let title = paused.title;
        let message = format!("nothing is destroyed while {title} has the annotation {PAUSED}");
        Some(Wait::new("Paused", message))
    }

    /// Whether an ancestor with the `abandon` annotation is being deleted. Every server under it is
    /// then kept.
    pub(crate) fn is_abandoning(&self) -> bool {
        self.nearest_first().any(|ancestor| {
            ancestor.has_abandon && (ancestor.is_deleting || self.is_namespace_deleted)
        })
    }

    /// Whether an object that is orphaned here would still be deleted, along with its Cluster or
    /// its namespace.
    pub(crate) fn are_orphans_deleted(&self) -> bool {
        let cluster_deletes_them = self.cluster.as_deref().is_some_and(|cluster| {
            is_deleting(cluster) && !is_orphaning(cluster) && !has_marker(cluster, ABANDON)
        });
        self.is_namespace_deleted || cluster_deletes_them
    }

    /// As [`protector`](Self::protector), for a Machine. An old Machine of an OnDelete rollout has
    /// none, since the rollout goes on only when somebody deletes it.
    pub(crate) fn protector_of_machine(&self) -> Option<String> {
        if self.is_old_set_of_on_delete_rollout() {
            return None;
        }
        self.protector()
    }

    fn nearest_first(&self) -> impl Iterator<Item = Ancestor> {
        let set = self.set.as_deref().map(Ancestor::new);
        let deployment = self.deployment.as_deref().map(Ancestor::new);
        let cluster = self.cluster.as_deref().map(Ancestor::new);
        let control_plane = self.control_plane.as_deref().map(Ancestor::new);
        [set, deployment, control_plane, cluster]
            .into_iter()
            .flatten()
    }

    fn is_old_set_of_on_delete_rollout(&self) -> bool {
        let Some(set) = self.set.as_deref() else {
            return false;
        };
        let Some(deployment) = self.deployment.as_deref() else {
            return false;
        };
        if is_deleting(set) || is_deleting(deployment) || self.is_namespace_deleted {
            return false;
        }
        deployment.spec.strategy.is_on_delete() && !matches_template(set, deployment)
    }
}

/// Whether a person, the Machine's set or a health check asked for this very Machine to be deleted.
pub(crate) fn is_deletion_intended(machine: &Machine) -> bool {
    is_confirmed(machine) || is_requested(machine)
}

/// Why admission refuses to delete this Machine, if it does.
pub(crate) async fn check_machine(client: Client, machine: Machine) -> kube::Result<Option<Fault>> {
    if is_deleting(&machine) || is_deletion_intended(&machine) {
        return Ok(None);
    }
    let ancestors = Ancestors::of_machine(&client, &machine).await?;
    Ok(ancestors.protector_of_machine().map(refusal))
}

/// Why admission refuses to delete this set, if it does.
pub(crate) async fn check_set(client: Client, set: MachineSet) -> kube::Result<Option<Fault>> {
    // A protected deployment must still be able to delete the empty sets of its old revisions.
    let is_empty = set.spec.replicas() == 0
        && set.status.as_ref().and_then(|status| status.replicas) == Some(0);
    if is_deleting(&set) || is_confirmed(&set) || is_empty {
        return Ok(None);
    }
    let ancestors = Ancestors::of_set(&client, &set).await?;
    Ok(ancestors.protector().map(refusal))
}

/// Why admission refuses to delete this deployment, if it does.
pub(crate) async fn check_deployment(
    client: Client,
    deployment: MachineDeployment,
) -> kube::Result<Option<Fault>> {
    if is_deleting(&deployment) || is_confirmed(&deployment) {
        return Ok(None);
    }
    let ancestors = Ancestors::of_deployment(&client, &deployment).await?;
    Ok(ancestors.protector().map(refusal))
}

/// Why admission refuses to delete this ControlPlane, if it does.
pub(crate) async fn check_control_plane(
    client: Client,
    control_plane: ControlPlane,
) -> kube::Result<Option<Fault>> {
    if !is_deleting(&control_plane) && !is_confirmed(&control_plane) {
        let ancestors = Ancestors::of_control_plane(&client, &control_plane).await?;
        if let Some(protector) = ancestors.protector() {
            return Ok(Some(refusal(protector)));
        }
    }
    self_management::check_deletion(client, control_plane).await
}

fn refusal(protector: String) -> Fault {
    Fault::forbidden(Path::new("metadata"), explain_protection(&protector))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;
    use serde_json::{Value, json};
    use std::sync::Arc;

    #[test]
    fn the_nearest_protection_counts_unless_a_confirmed_deletion_lies_below_it() {
        let plain = || json!({});
        let protected = || annotated(PROTECT, "");
        let confirmed = || annotated(CONFIRM_DELETION, "");
        let cases: [([Value; 3], Option<&str>); 6] = [
            ([plain(), plain(), plain()], None),
            ([plain(), plain(), annotated(PROTECT, "false")], None),
            (
                [plain(), protected(), protected()],
                Some(r#"the MachineDeployment "d""#),
            ),
            (
                [plain(), confirmed(), protected()],
                Some(r#"the Cluster "c""#),
            ),
            ([plain(), merged(confirmed(), deleted()), protected()], None),
            (
                [protected(), merged(confirmed(), deleted()), plain()],
                Some(r#"the MachineSet "s""#),
            ),
        ];
        for ([set, deployment, cluster], expected) in cases {
            let ancestors = Ancestors {
                set: Some(Arc::new(object("s", set))),
                deployment: Some(Arc::new(object("d", deployment))),
                cluster: Some(Arc::new(object("c", cluster))),
                ..Ancestors::default()
            };
            assert_eq!(ancestors.protector().as_deref(), expected);
        }
    }
}
