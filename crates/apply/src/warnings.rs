//! Gathers the warnings of all the requests that one object takes, whether they succeed or not.

use std::cell::RefCell;

tokio::task_local! {
    static WARNINGS: RefCell<Vec<String>>;
}

/// Returns what `work` gives, and each distinct warning that was noted while it ran.
pub(crate) async fn gather<T>(work: impl Future<Output = T>) -> (T, Vec<String>) {
    WARNINGS
        .scope(RefCell::default(), async {
            (work.await, WARNINGS.with(RefCell::take))
        })
        .await
}

/// Outside [`gather`] it does nothing. Only reads happen there, such as discovery.
pub(crate) fn note(warning: String) {
    let add = |warnings: &RefCell<Vec<String>>| {
        if !warnings.borrow().contains(&warning) {
            warnings.borrow_mut().push(warning);
        }
    };
    WARNINGS.try_with(add).ok();
}
