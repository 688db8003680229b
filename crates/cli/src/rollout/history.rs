//! The revisions that a deployment's sets keep.

use super::error::{DecodeSetError, Error};
use crate::decode::decode;
use kube::ResourceExt;
use serde_json::value::RawValue;
use slipway_api::{
    v1beta1::{MachineDeployment, MachineSet, MachineTemplate},
    well_known::{annotation, label},
};
use slipway_controllers::inspect;
use slipway_core::Opaque;
use std::sync::Arc;

/// A deployment's revisions. Each is kept by a MachineSet, and is gone once that set is deleted.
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
    /// Whether the deployment's template asks for the same servers as this revision.
    pub is_current: bool,
    /// Why it was made, from the change-cause annotation.
    pub change_cause: Option<String>,
    /// The template as the deployment had it, without the set's hash label.
    pub template: MachineTemplate,
    /// The configuration that its MachineClass had when its Machines were built. That is recorded
    /// only if the revision used a class, and had Machines when it was superseded.
    pub class_config: Option<Opaque>,
}

/// Decodes a listed set. The error names the set, and says what is wrong with it.
pub fn decode_set(json: &RawValue) -> Result<MachineSet, DecodeSetError> {
    match decode::<MachineSet>(json) {
        (set, None) => Ok(set),
        (set, Some(cause)) => Err(DecodeSetError {
            name: set.name_any(),
            cause,
        }),
    }
}

impl History {
    /// Builds a deployment's history from the sets of its namespace. It ignores the sets that the
    /// deployment does not control, and those that are being deleted.
    pub fn new(deployment: &MachineDeployment, sets: impl IntoIterator<Item = MachineSet>) -> Self {
        let uid = deployment.uid().unwrap_or_default();
        let mut sets: Vec<Arc<MachineSet>> = sets
            .into_iter()
            .filter(|set| inspect::controller_of(set).is_some_and(|owner| owner.uid == uid))
            .filter(|set| set.metadata.deletion_timestamp.is_none())
            .map(Arc::new)
            .collect();
        sets.sort_by(|left, right| inspect::age_order(left).cmp(&inspect::age_order(right)));

        let current = inspect::current_set(deployment, &sets);
        let revisions = sets.iter().map(|set| Revision {
            number: inspect::revision(set),
            set: set.name_any(),
            is_current: current.is_some_and(|current| Arc::ptr_eq(current, set)),
            change_cause: set.annotations().get(annotation::CHANGE_CAUSE).cloned(),
            template: deployment_template(deployment, set),
            class_config: inspect::pinned_config(set).cloned(),
        });
        Self(revisions.collect())
    }

    /// All the revisions, oldest first.
    pub fn revisions(&self) -> &[Revision] {
        &self.0
    }

    /// The revision with this number. 0 stands for the previous one.
    pub fn get(&self, number: u64) -> Result<&Revision, Error> {
        let mut newest_first = self.0.iter().rev();
        if number == 0 {
            // The second highest number would be wrong if the controller has not yet numbered the
            // latest edit.
            return newest_first
                .find(|revision| !revision.is_current)
                .ok_or(Error::NoHistory);
        }
        newest_first
            .find(|revision| revision.number == number)
            .ok_or(Error::NoSuchRevision(number))
    }
}

/// The set's template in the form that the deployment would hold it.
fn deployment_template(deployment: &MachineDeployment, set: &MachineSet) -> MachineTemplate {
    let mut template = inspect::revision_template(set);
    let labels = &mut template.metadata.labels;
    // A deployment whose template was copied from a set has a hash label of its own, which its
    // selector may need.
    if let Some(hash) = deployment
        .spec
        .template
        .metadata
        .labels
        .get(label::TEMPLATE_HASH)
    {
        labels.insert(label::TEMPLATE_HASH.to_owned(), hash.clone());
    } else {
        labels.remove(label::TEMPLATE_HASH);
    }
    template
}
