//! A controller that does nothing while the operator stands aside.

use super::switch::StandAside;
use crate::{
    cache::Cache,
    control::{Bulkhead, Context, Controller, Next, Queue, ReconcileError, Writer},
};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

impl StandAside {
    /// Keeps `controller` from reconciling while this is on. When it goes off, every object is
    /// reconciled, with no restart of the manager.
    pub fn idle_while_on<C: Controller>(
        &self,
        context: &Context,
        controller: C,
    ) -> impl Controller<Object = C::Object> + use<C> {
        Idle {
            controller,
            stand_aside: self.clone(),
            cache: context.cache(),
            stopping: context.stopping(),
        }
    }
}

struct Idle<C: Controller> {
    controller: C,
    stand_aside: StandAside,
    cache: Cache<C::Object>,
    stopping: CancellationToken,
}

// A method that was not passed on would silently get its default.
#[deny(clippy::missing_trait_methods)]
impl<C: Controller> Controller for Idle<C> {
    type Object = C::Object;

    const REVISITS_OWN_WRITES: bool = C::REVISITS_OWN_WRITES;

    async fn reconcile(
        &self,
        object: Arc<Self::Object>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        self.stand_aside.known().await;
        if self.stand_aside.is_on() {
            return Ok(Next::ON_CHANGE);
        }
        self.controller.reconcile(object, writer).await
    }

    fn watch(&self, queue: &Queue) {
        self.controller.watch(queue);

        let mut state = self.stand_aside.subscribe();
        let cache = self.cache.clone();
        let queue = queue.clone();
        let queue_all_on_hand_over = async move {
            while state.changed().await.is_ok() {
                if *state.borrow_and_update() == Some(false) {
                    for key in cache.keys() {
                        queue.add(key);
                    }
                }
            }
        };
        let stopping = self.stopping.clone();
        tokio::spawn(stopping.run_until_cancelled_owned(queue_all_on_hand_over));
    }

    fn group(&self, object: &Self::Object) -> Option<String> {
        self.controller.group(object)
    }

    fn bulkhead(&self, object: &Self::Object) -> Option<Bulkhead> {
        self.controller.bulkhead(object)
    }

    fn is_bulk(&self, object: &Self::Object) -> bool {
        self.controller.is_bulk(object)
    }

    fn is_urgent(&self, new: &Self::Object) -> bool {
        self.controller.is_urgent(new)
    }
}
