//! Puts the questions about one base to the old server.

use super::bases::Start;
use crate::{
    Answer, Error, Server, Subject,
    cases::{Base, Case, Edit, Question},
    outcome::{Outcome, compared_part},
};
use futures::future::try_join_all;
use serde_json::Value;
use slipway_apply::json::remove_field;
use std::sync::atomic::{AtomicBool, Ordering};

struct Asker<'a> {
    server: &'a Server,
    subject: &'a Subject,
    versions: &'a [Subject],
    start: &'a Start,
}

/// A question that the server cannot answer, such as one about an object that has gone, is left out.
pub(super) async fn about(
    server: &Server,
    subject: &Subject,
    versions: &[Subject],
    start: Start,
    questions: Vec<Question>,
) -> Result<Base, Error> {
    let asker = Asker {
        server,
        subject,
        versions,
        start: &start,
    };
    let mut outcomes = Vec::new();
    // Real writes to one name must take turns.
    let width = if server.is_scratch() { 1 } else { usize::MAX };
    for batch in questions.chunks(width) {
        let mut asks = Vec::new();
        for question in batch {
            asks.push(asker.ask(question));
        }
        outcomes.extend(try_join_all(asks).await?);
    }

    let answered = questions.into_iter().zip(outcomes);
    let cases = answered.filter_map(|(question, old)| {
        Some(Case {
            question,
            old: old?,
        })
    });
    let mut cases: Vec<Case> = cases.collect();

    // A server that refuses a stored object unchanged, as for the spacing of raw JSON in it, does so
    // for a reason that no copy has.
    let is_stuck =
        |case: &Case| case.question == Question::Update(None) && case.old.accepted().is_none();
    if start.stored.is_some() && cases.iter().any(is_stuck) {
        cases.retain(|case| !matches!(case.question, Question::Update(_)));
    }
    Ok(Base {
        object: start.object,
        origin: start.origin,
        cases,
    })
}

impl Asker<'_> {
    async fn ask(&self, question: &Question) -> Result<Option<Outcome>, Error> {
        match question {
            Question::Create(_) => {
                let request = question.request(&self.start.object);
                let answer = self.server.create(self.subject, &request).await?;
                let is_taken = matches!(&answer, Answer::Refused(refusal) if refusal.code == 409);
                Ok((!is_taken).then(|| Outcome::of(self.subject, &answer)))
            }
            Question::Update(edit) => self.update(edit.as_ref()).await,
            Question::View(version) => self.view(version).await,
        }
    }

    /// The edit goes to the stored object, and the answer is kept as if it were about the base.
    async fn update(&self, edit: Option<&Edit>) -> Result<Option<Outcome>, Error> {
        let subject = self.subject;
        let disguise = self.start.disguise.as_ref();
        let shown = Question::Update(edit.cloned());
        let sent = match disguise {
            Some(disguise) => Question::Update(edit.map(|edit| disguise.reveal(subject, edit))),
            None => shown.clone(),
        };
        let target = self.target();
        let request = sent.request(target);
        if edit.is_some() && request == *target {
            return Ok(None);
        }

        // The object may have been edited since it was listed, and then is not the base any more.
        let has_moved = AtomicBool::new(false);
        let apply = |object: &mut Value| {
            let is_other = subject.content_of(object) != subject.content_of(target);
            if is_other && self.start.stored.is_some() {
                has_moved.store(true, Ordering::Relaxed);
            }
            sent.apply(object);
        };
        let answer = self.server.update(subject, target, apply).await?;
        let Some(answer) = answer.filter(|_| !has_moved.into_inner()) else {
            return Ok(None);
        };

        let content = |object: &Value| without_metadata(compared_part(subject, object));
        Ok(Some(match (Outcome::of(subject, &answer), disguise) {
            (Outcome::Accepted(object), None) => Outcome::Accepted(without_metadata(object)),
            (Outcome::Accepted(object), Some(disguise)) => Outcome::Accepted(disguise.mirror(
                &without_metadata(object),
                &content(&request),
                &content(&shown.request(&self.start.object)),
                &subject.schema,
            )),
            (Outcome::Refused(faults), Some(disguise)) => {
                let faults = faults.iter();
                let censored = faults.map(|fault| disguise.censor(subject, &request, fault));
                Outcome::Refused(censored.collect())
            }
            (refused, None) => refused,
        }))
    }

    async fn view(&self, version: &str) -> Result<Option<Outcome>, Error> {
        let mut versions = self.versions.iter();
        let Some(other) = versions.find(|other| other.resource.version == version) else {
            return Ok(None);
        };
        let views = self
            .server
            .views(self.subject, self.target(), &[version])
            .await?;
        let Some(mut view) = views.into_iter().flatten().find(Value::is_object) else {
            return Ok(None);
        };
        if let Some(disguise) = &self.start.disguise {
            view = disguise.apply(other, &view);
        }
        let view = without_metadata(compared_part(other, &view));
        Ok(Some(Outcome::Accepted(view)))
    }

    fn target(&self) -> &Value {
        self.start.stored.as_ref().unwrap_or(&self.start.object)
    }
}

fn without_metadata(mut object: Value) -> Value {
    remove_field(&mut object, "metadata");
    object
}
