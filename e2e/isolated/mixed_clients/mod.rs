//! Clients of both versions share one object on a real API server, and a model says what each must
//! see.
//!
//! `SLIPWAY_HISTORIES` sets the number of histories for each kind, and `SLIPWAY_SEED` the seed of
//! the first.

mod document;
mod driver;
mod fields;
mod history;
mod model;
mod regressions;

use crate::harness::*;
use fields::Subject;
use futures::{StreamExt, stream};
use history::{Step, Verb};

const CONCURRENT_HISTORIES: usize = 4;
const FAILURES_SHOWN: usize = 4;

#[tokio::test]
async fn generated_histories_agree_with_the_model() {
    let (site, _manager) = Site::installed(&["--controllers=none"]).await;

    let first = setting("SLIPWAY_SEED", 0);
    let count = setting("SLIPWAY_HISTORIES", 5);
    let mut subjects = Vec::from(fields::subjects());
    // On 1.22 a class's config is managed as a whole, while the model gives each key its own field
    // managers.
    if site.minor() == 22 {
        subjects.retain(|subject| subject.kind != CLASS);
    }

    let machine = fields::machine();
    let mut cases = Vec::new();
    for (title, steps) in regressions::histories(&machine) {
        cases.push((&machine, title.to_owned(), steps));
    }
    for seed in first..first + count {
        for subject in &subjects {
            let replay = format!("SLIPWAY_SEED={seed} SLIPWAY_HISTORIES=1");
            cases.push((subject, replay, history::generate(subject, seed)));
        }
    }

    // Server-side apply is supported from 1.22 on. Before that, clients patch.
    if site.minor() < 22 {
        for (_, _, steps) in &mut cases {
            for step in steps {
                if matches!(step.verb, Verb::Apply { .. }) {
                    step.verb = Verb::Patch;
                }
            }
        }
    }

    let failures: Vec<_> = stream::iter(cases)
        .map(|(subject, title, steps)| check(&site, subject, title, steps))
        .buffer_unordered(CONCURRENT_HISTORIES)
        .filter_map(std::future::ready)
        .take(FAILURES_SHOWN)
        .collect()
        .await;
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

/// Runs one history. If it fails, describes it without the steps that the failure does not need.
async fn check(
    site: &Site,
    subject: &Subject,
    title: String,
    mut steps: Vec<Step>,
) -> Option<String> {
    let mut failure = driver::run(site, subject, &steps).await.err()?;
    steps.truncate(failure.step + 1);
    // The first step makes the object, so it stays.
    for index in (1..failure.step).rev() {
        let shorter: Vec<Step> = [&steps[..index], &steps[index + 1..]].concat();
        if let Err(again) = driver::run(site, subject, &shorter).await {
            steps = shorter;
            failure = again;
        }
    }
    Some(format!(
        "{} ({title}): {}\n{}",
        subject.kind.name,
        failure.problem,
        failure.requests.join("\n")
    ))
}
