//! Clients of different versions share one object on a real API server, and a model says what each
//! must see. The test here is of Slipway's kinds, and [`three_versions`] is of computed steps.
//!
//! `SLIPWAY_HISTORIES` sets the number of histories for each kind, and `SLIPWAY_SEED` the seed of
//! the first.

mod document;
mod driver;
mod fields;
mod history;
mod model;
mod reader;
mod regressions;
mod runner;
mod three_versions;

use crate::harness::*;
use history::{Step, Verb};

#[tokio::test]
async fn generated_histories_agree_with_the_model() {
    let (site, _manager) = Site::installed(&["--controllers=none"]).await;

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
    for seed in runner::seeds(5) {
        for subject in &subjects {
            cases.push((
                subject,
                runner::replay(seed),
                history::generate(subject, seed),
            ));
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

    let checks = cases.into_iter().map(|(subject, title, steps)| {
        let title = format!("{} ({title})", subject.kind.name);
        let site = &site;
        runner::check(title, steps, async move |steps: &[Step]| {
            driver::run(site, subject, steps).await
        })
    });
    runner::assert_all_pass(checks).await;
}
