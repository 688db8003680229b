//! Runs an operation on many objects, several at a time.

use crate::{error::ApplyError, options::Options, order::Batch};
use futures::{StreamExt, stream};
use serde_json::Value;
use std::sync::atomic::{AtomicBool, Ordering};

const CONCURRENCY: usize = 16;

/// Works through the batches one after another, and through each batch concurrently.
///
/// The outcomes are in the order of `objects`. An object that is in no batch, or that is not tried
/// because of an earlier error, gets [`ApplyError::Skipped`].
pub(crate) async fn run_batches<'a, T, F>(
    options: &Options,
    objects: &'a [Value],
    batches: Vec<Batch>,
    operation: impl Fn(&'a Value) -> F,
) -> Vec<Result<T, ApplyError>>
where
    F: Future<Output = Result<T, ApplyError>>,
{
    let mut outcomes = all_skipped(objects);
    let is_unreachable = AtomicBool::new(false);
    for batch in batches {
        let mut calls = Vec::new();
        for &index in &batch {
            calls.push(unless_unreachable(
                operation(&objects[index]),
                &is_unreachable,
            ));
        }
        let results: Vec<_> = stream::iter(calls).buffered(CONCURRENCY).collect().await;

        let has_failed = results.iter().any(Result::is_err);
        for (index, result) in batch.into_iter().zip(results) {
            outcomes[index] = result;
        }
        if has_failed && options.stop_on_error {
            break;
        }
    }
    outcomes
}

/// The outcomes before any object has been tried.
pub(crate) fn all_skipped<T>(objects: &[Value]) -> Vec<Result<T, ApplyError>> {
    objects.iter().map(|_| Err(ApplyError::Skipped)).collect()
}

/// Skips the call if an earlier one found the server unreachable, so that the objects do not each
/// wait for a timeout of their own.
async fn unless_unreachable<T>(
    call: impl Future<Output = Result<T, ApplyError>>,
    is_unreachable: &AtomicBool,
) -> Result<T, ApplyError> {
    if is_unreachable.load(Ordering::Relaxed) {
        return Err(ApplyError::Skipped);
    }
    let result = call.await;
    if matches!(result, Err(ApplyError::Unreachable(_))) {
        is_unreachable.store(true, Ordering::Relaxed);
    }
    result
}
