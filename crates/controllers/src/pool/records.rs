//! What a pool writes on itself before it makes or adopts a member.

use super::autoscaler;
use crate::{metadata::has_finalizer, placement::Placement};
use kube::ResourceExt;
use slipway_api::{
    restore::identity,
    v1beta1::MachineTemplate,
    well_known::{annotation, finalizer},
};

/// The pool with its finalizer, identity, placement and hints for the autoscaler, or `None` if it has them already.
///
/// A pool that is paused, or waits for its members after a restore, gets only the finalizer. `placement` is what to
/// record.
pub(crate) fn updated<K: ResourceExt + Clone>(
    pool: &K,
    template: &MachineTemplate,
    is_waiting: bool,
    placement: Option<&Placement>,
) -> Option<K> {
    let mut desired = pool.clone();
    if !has_finalizer(pool, finalizer::POOL) {
        desired.finalizers_mut().push(finalizer::POOL.to_owned());
    }
    if !is_waiting {
        desired
            .annotations_mut()
            .insert(annotation::IDENTITY.to_owned(), identity(pool));
        set_placement(&mut desired, placement);
        autoscaler::annotate(&mut desired, template);
    }
    (desired.meta() != pool.meta()).then_some(desired)
}

pub(crate) fn set_placement(pool: &mut impl ResourceExt, placement: Option<&Placement>) {
    match placement {
        Some(placement) => placement.record(pool),
        None => {
            pool.annotations_mut().remove(annotation::PLACEMENT);
        }
    }
}
