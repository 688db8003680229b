//! Sends a recording's requests to the new side, and compares its answers.

use crate::{
    Error, Mismatch, Recording, Report, Server, Subject,
    cases::{Base, Case, Question, Suite, concurrency},
    compare::{Asked, Finding, differences},
    outcome::{Outcome, compared_part},
    report::Tally,
};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use slipway_apply::json::text;
use slipway_core::Location;
use std::collections::BTreeSet;

/// How a case's answers differ, or `None` if the new side could not be asked.
type Judgement = Option<Vec<Finding>>;

struct Replayer<'a> {
    new: &'a Server,
    subject: &'a Subject,
    /// Everything in the recording that the new side serves.
    served: &'a [&'a Subject],
}

/// Holds `new`, which must be a [local](Server::local) server, against a recording.
pub async fn replay(recording: &Recording, new: &Server) -> Result<Report, Error> {
    let mut served = Vec::new();
    let mut namespaces = BTreeSet::new();
    for suite in &recording.suites {
        if new.serves(&suite.subject).await? {
            served.push(&suite.subject);
        }
        for base in &suite.bases {
            namespaces.insert(text(&base.object["metadata"]["namespace"]));
        }
    }
    namespaces.remove("");
    for namespace in namespaces {
        new.create_namespace(namespace).await?;
    }

    let mut tally = Tally::new(recording);
    for Suite { subject, bases } in &recording.suites {
        let replayer = Replayer {
            new,
            subject,
            served: &served,
        };
        let width = concurrency(bases.iter().map(|base| &base.object));
        let mut replays = Vec::new();
        for base in bases {
            replays.push(replayer.base(base));
        }
        let judged: Vec<_> = stream::iter(replays).buffered(width).try_collect().await?;
        for (base, judgements) in bases.iter().zip(judged) {
            for (case, judgement) in judgements {
                tally.add(subject, base, &case.question, judgement);
            }
        }
    }
    Ok(tally.finish())
}

impl Replayer<'_> {
    async fn base<'b>(&self, base: &'b Base) -> Result<Vec<(&'b Case, Judgement)>, Error> {
        if self.at(&self.subject.resource.version).is_none() {
            let cases = base.cases.iter();
            return Ok(cases.map(|case| (case, Some(not_served()))).collect());
        }

        let is_create = |case: &&Case| matches!(case.question, Question::Create(_));
        let (creates, others): (Vec<_>, Vec<_>) = base.cases.iter().partition(is_create);
        let mut judged = Vec::new();
        for case in creates {
            let request = case.question.request(&base.object);
            let answer = self.new.create(self.subject, &request).await?;
            let new = Outcome::of(self.subject, &answer);
            judged.push((case, Some(judge(self.subject, base, case, &new, &[]))));
        }
        if others.is_empty() {
            return Ok(judged);
        }

        // If the new side refuses the base, one of the creates has said so.
        let Some(stored) = self.new.store(self.subject, &base.object).await? else {
            judged.extend(others.into_iter().map(|case| (case, None)));
            return Ok(judged);
        };
        let old = compared_part(self.subject, base.as_stored().unwrap_or(&base.object));
        let mut inherited = differences(&old, &compared_part(self.subject, &stored));
        inherited.retain(|place| !place.is_in("metadata"));
        for case in others {
            let judgement = self.ask(base, case, &stored, &inherited).await?;
            // A fault that the create of the same object shows too is one thing to do, not two.
            let twin = case.question.twin();
            let same = judged.iter().find(|(create, found)| {
                Some(&create.question) == twin.as_ref()
                    && verdict(found).is_some()
                    && verdict(found) == verdict(&judgement)
            });
            judged.push(same.cloned().unwrap_or((case, judgement)));
        }
        self.new.discard(self.subject, &stored).await?;
        Ok(judged)
    }

    /// Judges an update or a view of `stored`.
    async fn ask(
        &self,
        base: &Base,
        case: &Case,
        stored: &Value,
        inherited: &[Location],
    ) -> Result<Judgement, Error> {
        let Question::View(version) = &case.question else {
            let edit = |object: &mut Value| case.question.apply(object);
            let answer = self.new.try_update(self.subject, stored, edit).await?;
            let new = answer.map(|answer| Outcome::of(self.subject, &answer));
            return Ok(new.map(|new| judge(self.subject, base, case, &new, inherited)));
        };
        let Some(other) = self.at(version) else {
            return Ok(Some(not_served()));
        };
        // There is no telling where another version shows what already differs.
        if !inherited.is_empty() {
            return Ok(None);
        }
        let new = Outcome::of(other, &self.new.read(other, stored).await?);
        Ok(Some(judge(other, base, case, &new, &[])))
    }

    /// The kind at this version, if the new side serves it.
    fn at(&self, version: &str) -> Option<&Subject> {
        self.served.iter().copied().find(|other| {
            other.resource.kind == self.subject.resource.kind && other.resource.version == version
        })
    }
}

fn judge(
    subject: &Subject,
    base: &Base,
    case: &Case,
    new: &Outcome,
    inherited: &[Location],
) -> Vec<Finding> {
    let asked = Asked {
        subject,
        base: &base.object,
        question: &case.question,
        inherited,
    };
    asked.compare(&case.old, new)
}

/// The mismatch, if it is in whether or why the request is refused.
fn verdict(judgement: &Judgement) -> Option<Mismatch> {
    let first = judgement.as_ref()?.first()?;
    Some(first.mismatch).filter(|mismatch| !mismatch.is_in_values())
}

fn not_served() -> Vec<Finding> {
    vec![Finding {
        mismatch: Mismatch::NotServed,
        field: Location::default(),
        old: String::new(),
        new: String::new(),
    }]
}
