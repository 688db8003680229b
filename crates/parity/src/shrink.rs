//! Makes a report's requests smaller, by taking parts out and asking both sides again.

use crate::{
    Difference, Error, Recording, Report, Server, Subject, cases::Question, compare::Asked,
    outcome::Outcome, report::Example,
};
use futures::future::try_join_all;
use serde_json::Value;
use slipway_apply::json::{fields, items};
use slipway_core::{Location, Segment};
use std::collections::VecDeque;

/// How many smaller requests are tried for one difference.
const BUDGET: usize = 20;

/// Shrinks the request of each difference in a create. `old` is the server that was recorded.
pub async fn shrink(
    report: &mut Report,
    recording: &Recording,
    old: &Server,
    new: &Server,
) -> Result<(), Error> {
    let mut shrinks = Vec::new();
    for difference in &mut report.differences {
        let version = difference.example.as_ref().map(|example| &example.version);
        let mut subjects = recording.suites.iter().map(|suite| &suite.subject);
        let subject = subjects.find(|subject| {
            subject.resource.kind == difference.kind && Some(&subject.resource.version) == version
        });
        if let Some(subject) = subject {
            shrinks.push(shrink_one(difference, subject, old, new));
        }
    }
    if old.is_scratch() {
        // Real writes to one name must take turns.
        for shrink in shrinks {
            shrink.await?;
        }
    } else {
        try_join_all(shrinks).await?;
    }
    Ok(())
}

async fn shrink_one(
    difference: &mut Difference,
    subject: &Subject,
    old: &Server,
    new: &Server,
) -> Result<(), Error> {
    let Some(example) = &mut difference.example else {
        return Ok(());
    };
    let question = example.question.clone();
    if !matches!(question, Question::Create(_)) {
        return Ok(());
    }

    let edited = question.edit().map(|edit| &edit.location);
    let mut base = example.base.clone();
    let mut needed = Vec::new();
    for _ in 0..BUDGET {
        let mut parts = removable(&base, edited).into_iter();
        let Some(part) = parts.find(|part| !needed.contains(part)) else {
            break;
        };
        let mut smaller = base.clone();
        part.set(&mut smaller, None);
        let request = question.request(&smaller);
        let old = Outcome::of(subject, &old.create(subject, &request).await?);
        let new = Outcome::of(subject, &new.create(subject, &request).await?);
        let asked = Asked {
            subject,
            base: &smaller,
            question: &question,
            inherited: &[],
        };

        // The same words show that it is still the same difference.
        let mut findings = asked.compare(&old, &new).into_iter();
        match findings.find(|found| found.old == example.old && found.new == example.new) {
            Some(finding) => {
                *example = Example::new(subject, &smaller, &question, finding);
                base = smaller;
            }
            None => needed.push(part),
        }
    }
    Ok(())
}

/// The parts whose removal leaves the `edited` place where it is, the outermost first.
fn removable(base: &Value, edited: Option<&Location>) -> Vec<Location> {
    let mut parts = Vec::new();
    let mut parents = VecDeque::from([(Location::default(), base)]);
    while let Some((parent, value)) = parents.pop_front() {
        let named = fields(value).map(|(name, child)| (parent.field(name), child, true));
        let last = items(value).len().saturating_sub(1);
        let listed = items(value).iter().enumerate().map(|(index, child)| {
            (
                parent.join(Segment::Index(index)),
                child,
                index == last && index > 0,
            )
        });
        for (place, child, may_go) in named.chain(listed) {
            if ["apiVersion", "kind", "metadata"]
                .iter()
                .any(|name| place.is_in(name))
            {
                continue;
            }
            if may_go && !edited.is_some_and(|edited| edited.overlaps(&place)) {
                parts.push(place.clone());
            }
            parents.push_back((place, child));
        }
    }
    parts
}
