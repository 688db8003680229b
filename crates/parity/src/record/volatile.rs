//! Finds the values that the server makes anew each time, and puts placeholders in their place.

use crate::{
    Error, Server, Subject,
    cases::{Question, Suite},
    compare::{differences, pattern_of},
    disguise::scalars,
    outcome::{Outcome, any, any_type, compared_part},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use slipway_core::Location;
use std::collections::BTreeSet;

/// A time that is this close to ours was read from the server's clock.
const CLOCK_TOLERANCE: SignedDuration = SignedDuration::from_hours(24);

/// The `suites` are those of one kind.
pub(super) async fn mask(server: &Server, suites: &mut [Suite]) -> Result<(), Error> {
    let mut patterns = BTreeSet::new();
    for suite in suites.iter() {
        patterns.extend(find(server, suite).await?);
    }
    for base in suites.iter_mut().flat_map(|suite| &mut suite.bases) {
        for case in &mut base.cases {
            let Outcome::Accepted(answer) = &mut case.old else {
                continue;
            };
            let request = case.question.request(&base.object);
            let mut sent = scalars(&request);
            sent.extend(scalars(&base.object));
            for pattern in &patterns {
                let found = pattern.find_in(answer).into_iter();
                let made =
                    found.filter(|(_, value)| !sent.contains(value) && any_type(value).is_none());
                let masks: Vec<_> = made.map(|(place, value)| (place, any(value))).collect();
                for (place, placeholder) in masks {
                    place.set(answer, Some(placeholder));
                }
            }
        }
    }
    Ok(())
}

/// Repeats one create for each place at which the server set something.
async fn find(server: &Server, suite: &Suite) -> Result<BTreeSet<Location>, Error> {
    let subject = &suite.subject;
    let mut tried = BTreeSet::new();
    let mut volatile = BTreeSet::new();
    for base in &suite.bases {
        for case in &base.cases {
            let is_create = matches!(case.question, Question::Create(_));
            let Some(first) = case.old.accepted().filter(|_| is_create) else {
                continue;
            };
            let request = case.question.request(&base.object);
            let mut set = differences(&compared_part(subject, &request), first);
            set.retain(|place| tried.insert(pattern(subject, place)));
            if set.is_empty() {
                continue;
            }

            // Two answers within a second may well have the same time.
            set.retain(|place| place.get(first).is_some_and(is_now));
            let second = Outcome::of(subject, &server.create(subject, &request).await?);
            set.extend(differences(first, second.accepted().unwrap_or(first)));
            volatile.extend(set.iter().map(|place| pattern(subject, place)));
        }
    }
    Ok(volatile)
}

/// Each label and each annotation has a meaning of its own.
fn pattern(subject: &Subject, place: &Location) -> Location {
    if place.is_in("metadata") {
        place.clone()
    } else {
        pattern_of(subject, place)
    }
}

fn is_now(value: &Value) -> bool {
    let time = value
        .as_str()
        .and_then(|text| text.parse::<Timestamp>().ok());
    time.is_some_and(|time| time.duration_until(Timestamp::now()).abs() < CLOCK_TOLERANCE)
}
