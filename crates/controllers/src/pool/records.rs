//! What a pool writes on itself before it creates or adopts a member.

use super::{autoscaler, kinds::Pool};
use crate::{metadata::has_finalizer, placement::Placement, providers::Described};
use kube::ResourceExt;
use slipway_api::{
    restore::identity,
    well_known::{annotation, finalizer},
};
use slipway_operator::{Cache, WriteError, Writer};
use std::sync::Arc;

/// Gives the pool its finalizer, its identity, its placement and the hints for the autoscaler, and
/// returns it as it is afterwards. Nothing is sent if it has them already.
///
/// A pool that `is_waiting`, because it is paused or being restored, gets only the finalizer.
pub(crate) async fn write<P: Pool>(
    pools: &Cache<P>,
    pool: &Arc<P>,
    is_waiting: bool,
    placement: Option<&Placement>,
    described: &Described,
    writer: &Writer,
) -> Result<Arc<P>, WriteError> {
    let desired = with_records(&**pool, is_waiting, placement, described);
    if desired.meta() == pool.meta() {
        return Ok(pool.clone());
    }
    Ok(Arc::new(writer.update(pools, pool, &desired).await?))
}

fn with_records<P: Pool>(
    pool: &P,
    is_waiting: bool,
    placement: Option<&Placement>,
    described: &Described,
) -> P {
    let mut desired = pool.clone();
    if !has_finalizer(pool, finalizer::POOL) {
        desired.finalizers_mut().push(finalizer::POOL.to_owned());
    }
    if !is_waiting {
        desired
            .annotations_mut()
            .insert(annotation::IDENTITY.to_owned(), identity(pool));
        set_placement(&mut desired, placement);
        autoscaler::annotate(&mut desired, pool.template(), described);
    }
    desired
}

/// Records this placement, or removes the record.
pub(crate) fn set_placement(pool: &mut impl ResourceExt, placement: Option<&Placement>) {
    match placement {
        Some(placement) => placement.record(pool),
        None => {
            pool.annotations_mut().remove(annotation::PLACEMENT);
        }
    }
}
