//! Collects the warnings of all the requests that one object takes, whether they succeed or not.

use std::cell::RefCell;

tokio::task_local! {
    static WARNINGS: RefCell<Vec<String>>;
}

/// Returns the output of `requests`, and each distinct warning that was noted while it ran.
pub(crate) async fn collect<T>(requests: impl Future<Output = T>) -> (T, Vec<String>) {
    let scoped = async {
        let output = requests.await;
        (output, WARNINGS.with(RefCell::take))
    };
    WARNINGS.scope(RefCell::default(), scoped).await
}

/// Adds a warning to the enclosing [`collect`]. Outside of one, as during discovery, the warning is
/// dropped.
pub(crate) fn note(warning: String) {
    let _ = WARNINGS.try_with(|warnings| {
        let mut warnings = warnings.borrow_mut();
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    });
}
