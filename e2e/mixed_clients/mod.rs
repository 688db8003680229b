//! Clients of both versions share one object on a real API server, and a model says what each must see.
//!
//! `SLIPWAY_HISTORIES` sets the number of histories for each kind, and `SLIPWAY_SEED` the seed of the first.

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
    // There a class's config is owned as a whole, while the model gives each key its own owners.
    if site.minor() == 22 {
        subjects.retain(|subject| subject.kind != CLASS);
    }
    let generated = (first..first + count).flat_map(|seed| {
        let replay = format!("SLIPWAY_SEED={seed} SLIPWAY_HISTORIES=1");
        subjects
            .iter()
            .map(move |subject| (subject, replay.clone(), history::generate(subject, seed)))
    });
    let machine = fields::machine();
    let written =
        regressions::histories(&machine).map(|(title, steps)| (&machine, title.to_owned(), steps));
    // Server-side apply is promised from 1.22 on. Before that, clients patch.
    let cases = written
        .into_iter()
        .chain(generated)
        .map(|(subject, title, mut steps)| {
            let applies = steps
                .iter_mut()
                .filter(|step| matches!(step.verb, Verb::Apply { .. }));
            applies
                .filter(|_| site.minor() < 22)
                .for_each(|step| step.verb = Verb::Patch);
            (subject, title, steps)
        });
    let failures =
        stream::iter(cases).map(|(subject, title, steps)| check(&site, subject, title, steps));
    let failures = failures
        .buffer_unordered(CONCURRENT_HISTORIES)
        .filter_map(std::future::ready);
    let failures: Vec<_> = failures.take(FAILURES_SHOWN).collect().await;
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
