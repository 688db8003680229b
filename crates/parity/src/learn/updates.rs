//! Tries to change each field of an existing object.

use super::inquiry::Inquiry;
use crate::{Answer, Cause, Error, Shape, explore::messages};
use futures::future::try_join_all;
use serde_json::Value;
use slipway_core::{Location, field_rules::is_empty};

/// In how many objects each field is changed. What may change can depend on an object's state.
const MAX_OBJECTS: usize = 2;
/// How many values are tried to find one with which the object could be created.
const MAX_VALUES: usize = 3;

/// An update of one field to something that would be valid in a new object.
#[derive(Debug)]
pub(super) struct Change {
    pub(super) field: Location,
    pub(super) edit: Edit,
    pub(super) outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Edit {
    Add,
    Replace,
    Remove,
}

#[derive(Debug)]
pub(super) enum Outcome {
    Made,
    /// The server accepted the update, and the field stayed as it was.
    Ignored,
    /// `at` is the pattern that the server named.
    Refused {
        at: Location,
        cause: Cause,
    },
}

/// A server in use can update only its stored objects. A scratch copy can update any example.
pub(super) async fn try_changes(inquiry: &Inquiry<'_>) -> Result<Vec<Change>, Error> {
    let server = inquiry.prober.server;
    let mut candidates: Vec<&Value> = inquiry.stored.iter().collect();
    if server.is_scratch() {
        candidates = inquiry.examples.all().collect();
    }
    // A server may refuse even to leave an object as it is, which says nothing of any field.
    let mut bases = Vec::new();
    for base in candidates {
        let answer = server
            .update(inquiry.subject, base, |_unchanged| {})
            .await?;
        bases.extend(answer.filter(Answer::is_accepted).map(|_| base));
    }

    let mut fields = inquiry.subject.patterns();
    fields.retain(|pattern| inquiry.site_of(pattern).is_some());
    let by_field = fields
        .iter()
        .map(|field| change_field(inquiry, &bases, field));
    Ok(try_join_all(by_field)
        .await?
        .into_iter()
        .flatten()
        .collect())
}

async fn change_field(
    inquiry: &Inquiry<'_>,
    bases: &[&Value],
    field: &Location,
) -> Result<Vec<Change>, Error> {
    let mut values = inquiry.accepted_at(field);
    values.retain(|value| !is_empty(value));
    values.sort_by_cached_key(|value| (value.to_string().len(), value.to_string()));
    values.dedup();
    let has_parts = matches!(inquiry.subject.shape_at(field), Shape::Struct);

    let mut changes: Vec<Change> = Vec::new();
    for base in bases {
        let is_wanted =
            |edit| changes.iter().filter(|change| change.edit == edit).count() < MAX_OBJECTS;
        let mut attempts = Vec::new();
        let mut found = field.find_in(base).into_iter();
        if let Some((place, current)) = found.find(|(_, value)| !is_empty(value)) {
            if !has_parts && is_wanted(Edit::Replace) {
                // A number may be free to grow and not to shrink, so both ends are tried.
                let others = values.iter().filter(|value| *value != current);
                attempts.push((
                    Edit::Replace,
                    place.clone(),
                    others.clone().map(Some).collect(),
                ));
                if current.is_number() {
                    attempts.push((
                        Edit::Replace,
                        place.clone(),
                        others.rev().map(Some).collect(),
                    ));
                }
            }
            if field.name().is_some() && is_wanted(Edit::Remove) {
                attempts.push((Edit::Remove, place, vec![None]));
            }
        } else if let Some(name) = field.name().filter(|_| is_wanted(Edit::Add))
            && let Some((parent, _)) = field.parent().find_in(base).first()
        {
            attempts.push((
                Edit::Add,
                parent.field(name),
                values.iter().map(Some).collect(),
            ));
        }

        for (edit, place, values) in attempts {
            if let Some(outcome) = attempt(inquiry, base, &place, &values).await? {
                let field = field.clone();
                changes.push(Change {
                    field,
                    edit,
                    outcome,
                });
            }
        }
    }
    Ok(changes)
}

/// Updates the place to the first of the `values` with which the object could be created.
async fn attempt(
    inquiry: &Inquiry<'_>,
    base: &Value,
    place: &Location,
    values: &[Option<&Value>],
) -> Result<Option<Outcome>, Error> {
    let subject = inquiry.subject;
    for value in values.iter().take(MAX_VALUES) {
        let edit = |object: &mut Value| place.set(object, value.cloned());
        let mut content = subject.content_of(base);
        edit(&mut content);
        // An edit that a default undoes is no change.
        let trial = inquiry.prober.ask(&content).await?;
        if trial
            .answer
            .accepted()
            .is_none_or(|reply| place.get(reply) == place.get(base))
        {
            continue;
        }
        return Ok(
            match inquiry.prober.server.update(subject, base, edit).await? {
                Some(Answer::Accepted(reply)) if place.get(&reply) == place.get(base) => {
                    Some(Outcome::Ignored)
                }
                Some(Answer::Accepted(_)) => Some(Outcome::Made),
                Some(answer) => answer.causes().first().map(|cause| Outcome::Refused {
                    at: messages::locate(subject, &content, cause).pattern(),
                    cause: cause.clone(),
                }),
                None => None,
            },
        );
    }
    Ok(None)
}
