//! What the histories of every kind share: seeds, shrinking, and reading the server's answers.

use crate::harness::*;
use futures::{StreamExt, stream};
use std::ops::Range;

const CONCURRENT_HISTORIES: usize = 4;
const FAILURES_SHOWN: usize = 4;

pub struct Failure {
    pub step: usize,
    pub problem: String,
    /// One line for each write so far.
    pub requests: Vec<String>,
}

/// The seeds to run, unless the environment asks for others.
pub fn seeds(count: u64) -> Range<u64> {
    let first = setting("SLIPWAY_SEED", 0);
    first..first + setting("SLIPWAY_HISTORIES", count)
}

/// The settings that run one seed again.
pub fn replay(seed: u64) -> String {
    format!("SLIPWAY_SEED={seed} SLIPWAY_HISTORIES=1")
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

/// Runs one history. If it fails, describes it without the steps that the failure does not need.
pub async fn check<Step: Clone>(
    title: String,
    mut steps: Vec<Step>,
    run: impl AsyncFn(&[Step]) -> Result<(), Failure>,
) -> Option<String> {
    let mut failure = run(&steps).await.err()?;
    steps.truncate(failure.step + 1);
    // The first step makes the object, so it stays.
    for index in (1..failure.step).rev() {
        let shorter: Vec<Step> = [&steps[..index], &steps[index + 1..]].concat();
        if let Err(again) = run(&shorter).await {
            steps = shorter;
            failure = again;
        }
    }
    let requests = failure.requests.join("\n");
    Some(format!("{title}: {}\n{requests}", failure.problem))
}

/// Runs calls of [`check`] side by side, and panics with the first few failures.
pub async fn assert_all_pass(checks: impl Iterator<Item = impl Future<Output = Option<String>>>) {
    let failures: Vec<_> = stream::iter(checks)
        .buffer_unordered(CONCURRENT_HISTORIES)
        .filter_map(std::future::ready)
        .take(FAILURES_SHOWN)
        .collect()
        .await;
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// The managers that a 409 names, sorted, once for each field.
pub fn conflicting_managers(reply: &Reply) -> Vec<String> {
    let mut managers = Vec::new();
    for cause in items(&reply.body["details"]["causes"]) {
        let manager = text(&cause["message"]).split('"').nth(1);
        managers.push(manager.unwrap_or_default().to_owned());
    }
    managers.sort();
    managers
}
