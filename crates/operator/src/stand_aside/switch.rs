//! Whether the operator stands aside at this moment.

use tokio::sync::watch;

/// Whether the operator stands aside for a predecessor's controllers. Clones share the answer.
///
/// Give one to [`Operator::can_stand_aside`](crate::Operator::can_stand_aside), and the manager
/// keeps it up to date. It is off wherever no manager runs, such as in offline validation.
///
/// ```
/// use slipway_operator::{Context, Controller, Operator, Registration, StandAside, core::Kind};
///
/// fn greeter<C: Controller>(kind: Kind, make_controller: fn(&Context) -> C) -> Operator {
///     let stand_aside = StandAside::default();
///     let switch = stand_aside.clone();
///     let greetings = Registration::new(kind)
///         .controller(move |context| switch.idle_while_on(context, make_controller(context)));
///     Operator::new("greeter")
///         .needs_migration_from("v1alpha1")
///         .can_stand_aside(stand_aside, |objects| objects.next().is_none())
///         .register(greetings)
/// }
/// ```
#[derive(Clone, Debug, Default)]
pub struct StandAside(
    /// `None` until the manager has read the CRDs.
    watch::Sender<Option<bool>>,
);

impl StandAside {
    /// Whether the operator stands aside. A manager answers no admission call before it knows.
    pub fn is_on(&self) -> bool {
        *self.0.borrow() == Some(true)
    }

    /// Waits until the manager has read the CRDs.
    pub(crate) async fn known(&self) {
        self.subscribe().wait_for(Option::is_some).await.ok();
    }

    pub(crate) fn set(&self, is_on: bool) {
        self.0
            .send_if_modified(|state| state.replace(is_on) != Some(is_on));
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Option<bool>> {
        self.0.subscribe()
    }
}
