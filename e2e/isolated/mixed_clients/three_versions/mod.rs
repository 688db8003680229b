//! Histories of a Relay, a kind with three versions, a computed split, and steps within a list.

mod document;
mod driver;
mod fields;
mod history;
mod model;
mod regressions;
mod views;

use super::{history::Verb, runner};
use crate::harness::*;
use history::Step;

#[tokio::test]
async fn generated_histories_agree_with_the_model() {
    let mut cases = Vec::new();
    for (title, steps) in regressions::histories() {
        cases.push((title.to_owned(), steps));
    }
    for seed in runner::seeds(6) {
        cases.push((runner::replay(seed), history::generate(seed)));
    }

    // Up to 1.22 at least, the API server hides the stored object's managedFields from admission,
    // which then cannot finish a prune. Clients patch there.
    if cluster_minor() <= 22 {
        for step in cases.iter_mut().flat_map(|(_, steps)| steps) {
            if matches!(step.verb, Verb::Apply { .. }) {
                step.verb = Verb::Patch;
            }
        }
    }

    let checks = cases.into_iter().map(|(title, steps)| {
        runner::check(title, steps, async |steps: &[Step]| {
            driver::run(steps).await
        })
    });
    runner::assert_all_pass(checks).await;
}
