//! What `protect` and `paused` on an ancestor mean for a deletion.
//!
//! Admission refuses to delete what is under a protected object. Where it could not, as when the annotation came later
//! or the webhooks were off, the controllers hold the deletion by the same rule.

use crate::{
    ancestors::Ancestors,
    deletion_request::is_requested,
    machine_deployment::revisions::is_of_template,
    metadata::{is_deleting, is_orphaning},
    report::Wait,
};
use kube::{Client, Resource, ResourceExt};
use slipway_api::{
    v1beta1::{Cluster, Machine, MachineDeployment, MachineSet},
    well_known::annotation::{ABANDON, CONFIRM_DELETION, PAUSED, PROTECT},
};
use slipway_core::{Fault, Path, has_marker};

pub(crate) const PROTECTED: &str = "Protected";

pub(crate) fn is_protected(object: &impl Resource) -> bool {
    has_marker(object, PROTECT)
}

pub(crate) fn is_confirmed(object: &impl Resource) -> bool {
    has_marker(object, CONFIRM_DELETION)
}

/// What a deleted object waits for while it has `protect` itself.
pub(crate) fn own_protection() -> Wait {
    let message = format!(
        "it has the annotation {PROTECT}; remove that to let the deletion go on, or annotate it {ABANDON} to keep what \
         it stands for"
    );
    Wait::new(PROTECTED, message)
}

/// What a deleted object waits for while `protector` is above it.
pub(crate) fn inherited_protection(protector: &str) -> Wait {
    Wait::new(
        PROTECTED,
        format!(
            "{}, or {ABANDON} to keep what it stands for",
            way_past(protector)
        ),
    )
}

fn way_past(protector: &str) -> String {
    format!(
        "{protector} has the annotation {PROTECT}; remove that, or annotate this object {CONFIRM_DELETION} to delete it"
    )
}

/// What the rules need to know of one ancestor.
struct Ancestor {
    title: String,
    is_protected: bool,
    is_paused: bool,
    is_deleting: bool,
    has_abandon: bool,
    /// Whether it is being deleted on someone's word, which then covers all that is under it.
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
    /// The nearest protected ancestor, in words.
    pub(crate) fn protector(&self) -> Option<String> {
        let decisive = self
            .upwards()
            .find(|ancestor| ancestor.is_protected || ancestor.is_confirmed_deletion)?;
        decisive.is_protected.then_some(decisive.title)
    }

    /// What a deleted object waits for while an ancestor is paused.
    pub(crate) fn pause(&self) -> Option<Wait> {
        let paused = self.upwards().find(|ancestor| ancestor.is_paused)?;
        Some(Wait::new(
            "Paused",
            format!(
                "nothing is destroyed while {} has the annotation {PAUSED}",
                paused.title
            ),
        ))
    }

    /// Whether an ancestor that is annotated to be abandoned is going. That keeps every server under it.
    pub(crate) fn is_abandoning(&self) -> bool {
        self.upwards().any(|ancestor| {
            ancestor.has_abandon && (ancestor.is_deleting || self.is_namespace_deleted)
        })
    }

    /// Whether an object that is set free here would be deleted all the same, with its Cluster or its namespace.
    pub(crate) fn are_orphans_deleted(&self) -> bool {
        let is_dismantled = |cluster: &Cluster| {
            is_deleting(cluster) && !is_orphaning(cluster) && !has_marker(cluster, ABANDON)
        };
        self.is_namespace_deleted || self.cluster.as_deref().is_some_and(is_dismantled)
    }

    /// The protected ancestor that keeps a Machine. None keeps one that an OnDelete rollout waits for someone to delete.
    pub(crate) fn protector_of_machine(&self) -> Option<String> {
        self.protector().filter(|_| !self.awaits_deletion())
    }

    fn upwards(&self) -> impl Iterator<Item = Ancestor> {
        let set = self.set.as_deref().map(Ancestor::new);
        let deployment = self.deployment.as_deref().map(Ancestor::new);
        [set, deployment, self.cluster.as_deref().map(Ancestor::new)]
            .into_iter()
            .flatten()
    }

    /// Whether deleting a Machine of this set is how its rollout goes on.
    fn awaits_deletion(&self) -> bool {
        let Some((set, deployment)) = self.set.as_deref().zip(self.deployment.as_deref()) else {
            return false;
        };
        let is_live = !is_deleting(set) && !is_deleting(deployment) && !self.is_namespace_deleted;
        is_live
            && deployment.spec.strategy.is_on_delete()
            && !is_of_template(set, &deployment.spec.template)
    }
}

/// Whether someone asked for this very Machine to go: a person, its set or a health check.
pub(crate) fn is_deletion_meant(machine: &Machine) -> bool {
    is_confirmed(machine) || is_requested(machine)
}

pub(crate) async fn check_machine(client: Client, machine: Machine) -> kube::Result<Option<Fault>> {
    if is_deleting(&machine) || is_deletion_meant(&machine) {
        return Ok(None);
    }
    Ok(Ancestors::of_machine(&client, &machine)
        .await?
        .protector_of_machine()
        .map(refusal))
}

pub(crate) async fn check_set(client: Client, set: MachineSet) -> kube::Result<Option<Fault>> {
    // A deployment trims its history of empty sets, protected or not.
    let is_empty = set.spec.replicas() == 0
        && set.status.as_ref().and_then(|status| status.replicas) == Some(0);
    if is_deleting(&set) || is_confirmed(&set) || is_empty {
        return Ok(None);
    }
    Ok(Ancestors::of_set(&client, &set)
        .await?
        .protector()
        .map(refusal))
}

pub(crate) async fn check_deployment(
    client: Client,
    deployment: MachineDeployment,
) -> kube::Result<Option<Fault>> {
    if is_deleting(&deployment) || is_confirmed(&deployment) {
        return Ok(None);
    }
    Ok(Ancestors::of_deployment(&client, &deployment)
        .await?
        .protector()
        .map(refusal))
}

fn refusal(protector: String) -> Fault {
    Fault::forbidden(Path::new("metadata"), way_past(&protector))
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
