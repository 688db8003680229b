//! The revisions that a deployment's sets keep.

use super::Error;
use crate::{
    machine_deployment::revisions::{
        age_order, current_set, pinned_config, revision, revision_template,
    },
    metadata::{is_deleting, uid_of},
    overview::decode,
    ownership::controller_of,
};
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineSet, MachineTemplate},
    well_known::{annotation, label},
};
use slipway_core::Opaque;
use std::sync::Arc;

/// A deployment's revisions.
#[derive(Debug)]
pub struct History(Vec<Revision>);

/// One template that a deployment has had.
#[derive(Debug)]
#[non_exhaustive]
pub struct Revision {
    /// Its number. A revision that is rolled back to gets a new one.
    pub number: u64,
    /// The name of the set that keeps it.
    pub set: String,
    /// Whether the deployment asks for its servers now.
    pub is_current: bool,
    /// Why it was made.
    pub change_cause: Option<String>,
    /// The template as the deployment had it, without the set's hash label.
    pub template: MachineTemplate,
    /// What its MachineClass said when its Machines were built, if it used one and had Machines when it was superseded.
    pub class_config: Option<Opaque>,
}

/// Decodes a listed set. The error names it, and says what is wrong.
pub fn read_set(json: &serde_json::value::RawValue) -> Result<MachineSet, String> {
    match decode::<MachineSet>(json) {
        (set, None) => Ok(set),
        (set, Some(fault)) => Err(format!("MachineSet {:?}: {fault}", set.name_any())),
    }
}

impl History {
    /// Picks the deployment's own from the sets of its namespace.
    pub fn new(deployment: &MachineDeployment, sets: impl IntoIterator<Item = MachineSet>) -> Self {
        let is_own = |set: &MachineSet| {
            controller_of(set).is_some_and(|owner| owner.uid == uid_of(deployment))
        };
        let mut sets = Vec::from_iter(
            sets.into_iter()
                .filter(|set| is_own(set) && !is_deleting(set))
                .map(Arc::new),
        );
        sets.sort_by(|a, b| age_order(a).cmp(&age_order(b)));
        let current = current_set(deployment, &sets);
        let describe = |set: &Arc<MachineSet>| {
            let mut template = revision_template(set);
            // A template that was copied from a set has a hash of its own, which its selector may need.
            match deployment
                .spec
                .template
                .metadata
                .labels
                .get(label::TEMPLATE_HASH)
            {
                Some(hash) => template
                    .metadata
                    .labels
                    .insert(label::TEMPLATE_HASH.to_owned(), hash.clone()),
                None => template.metadata.labels.remove(label::TEMPLATE_HASH),
            };
            Revision {
                number: revision(set),
                set: set.name_any(),
                is_current: current.is_some_and(|current| Arc::ptr_eq(current, set)),
                change_cause: set.annotations().get(annotation::CHANGE_CAUSE).cloned(),
                template,
                class_config: pinned_config(set).cloned(),
            }
        };
        Self(sets.iter().map(describe).collect())
    }

    /// All of them, oldest first.
    pub fn revisions(&self) -> &[Revision] {
        &self.0
    }

    /// The revision with this number. 0 stands for the previous one.
    pub fn get(&self, number: u64) -> Result<&Revision, Error> {
        let mut newest_first = self.0.iter().rev();
        match number {
            // Not the second highest number: the controller may not have numbered the latest edit yet.
            0 => newest_first
                .find(|it| !it.is_current)
                .ok_or(Error::NoHistory),
            _ => newest_first
                .find(|it| it.number == number)
                .ok_or(Error::NoSuchRevision(number)),
        }
    }
}
