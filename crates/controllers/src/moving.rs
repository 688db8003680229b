//! Keeps the controllers off the objects that `slipway move` is taking to another cluster.
//!
//! The move sets the annotation [`MOVING`] to `requested`, and the object's controller answers with
//! `paused`. An object is never reconciled twice at once, so the answer shows that the last real
//! reconcile has ended. In the cluster that the object arrives in, it shows that the caches have it.

use kube::{Resource, ResourceExt};
use slipway_api::well_known::{
    annotation::MOVING,
    moving::{PAUSED, REQUESTED},
};
use slipway_operator::{Bulkhead, Cache, Context, Controller, Next, Queue, ReconcileError, Writer};
use std::sync::Arc;

/// Whether a move has stopped the controllers from acting on the object.
pub fn is_moving(object: &impl Resource) -> bool {
    object.annotations().contains_key(MOVING)
}

/// Runs `controller` for every object that is not being moved.
pub(crate) fn unless_moving<C: Controller>(context: &Context, controller: C) -> UnlessMoving<C> {
    UnlessMoving {
        controller,
        cache: context.cache(),
    }
}

pub(crate) struct UnlessMoving<C: Controller> {
    controller: C,
    cache: Cache<C::Object>,
}

// A method that was not passed on would silently get its default.
#[deny(clippy::missing_trait_methods)]
impl<C: Controller> Controller for UnlessMoving<C> {
    type Object = C::Object;

    const REVISITS_OWN_WRITES: bool = C::REVISITS_OWN_WRITES;

    async fn reconcile(
        &self,
        object: Arc<Self::Object>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        let Some(state) = object.annotations().get(MOVING) else {
            return self.controller.reconcile(object, writer).await;
        };
        if state == REQUESTED {
            let mut paused = C::Object::clone(&object);
            paused
                .annotations_mut()
                .insert(MOVING.to_owned(), PAUSED.to_owned());
            writer.update(&self.cache, &object, &paused).await?;
        }
        Ok(Next::ON_CHANGE)
    }

    fn watch(&self, queue: &Queue) {
        self.controller.watch(queue);
    }

    fn group(&self, object: &Self::Object) -> Option<String> {
        self.controller.group(object)
    }

    /// The answer needs no provider, so it does not wait for the workers of one that hangs.
    fn bulkhead(&self, object: &Self::Object) -> Option<Bulkhead> {
        if is_moving(object) {
            return None;
        }
        self.controller.bulkhead(object)
    }

    fn is_bulk(&self, object: &Self::Object) -> bool {
        !is_moving(object) && self.controller.is_bulk(object)
    }

    fn is_urgent(&self, new: &Self::Object) -> bool {
        !is_moving(new) && self.controller.is_urgent(new)
    }
}
