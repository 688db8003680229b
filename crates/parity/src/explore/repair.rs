//! Edits a refused object until the server accepts it.
//!
//! This is a depth-first search. It follows an edit that changes the server's complaints for the
//! better, and keeps one that changes them for the worse as a last resort.

use super::{
    messages,
    moves::{Move, Moves},
    prober::{Prober, Trial},
};
use crate::Error;
use serde_json::Value;
use slipway_core::Location;
use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    vec,
};

/// Only the first causes of a refusal get moves. The others get theirs once these are gone.
const MAX_CAUSES: usize = 3;

/// The faults of an object, each as its field and its complaint.
type Complaints = BTreeSet<(String, String)>;

/// A refused object, and the moves that are left to try on it.
struct State {
    trial: Arc<Trial>,
    complaints: Complaints,
    moves: vec::IntoIter<Move>,
}

/// Returns a valid object near `object` for which `goal` is true, if it finds one in `budget` tries.
///
/// `focus` is the place that made the object doubtful.
pub(crate) async fn repair(
    prober: &Prober<'_>,
    object: &Value,
    focus: &Location,
    goal: impl Fn(&Value) -> bool,
    mut budget: usize,
) -> Result<Option<Value>, Error> {
    let trial = prober.ask(object).await?;
    if trial.answer.is_accepted() {
        return Ok(Some(object.clone()));
    }
    let first = State::new(prober, trial, focus);
    let mut seen = BTreeSet::from([first.complaints.clone()]);
    let mut tried = BTreeSet::from([object.to_string()]);
    let mut states = VecDeque::from([first]);

    while let Some(state) = states.back_mut().filter(|_| budget > 0) {
        let Some(edit) = state.moves.next() else {
            states.pop_back();
            continue;
        };
        let candidate = edit.apply_to(&state.trial.request);
        if !goal(&candidate) || !tried.insert(candidate.to_string()) {
            continue;
        }

        budget -= 1;
        let trial = prober.ask(&candidate).await?;
        if trial.answer.is_accepted() {
            return Ok(Some(candidate));
        }
        let next = State::new(prober, trial, &edit.location);
        if !seen.insert(next.complaints.clone()) {
            continue;
        }
        if next.improves_on(state, prober, &edit.location) {
            states.push_back(next);
        } else {
            states.push_front(next);
        }
    }
    Ok(None)
}

impl State {
    fn new(prober: &Prober<'_>, trial: Arc<Trial>, focus: &Location) -> Self {
        let causes = trial.answer.causes();
        let vocabulary = prober.vocabulary();
        let mut moves = Moves {
            subject: prober.subject,
            vocabulary: &vocabulary,
            object: &trial.request,
            found: Vec::new(),
        };
        for cause in causes.iter().take(MAX_CAUSES) {
            moves.answer(cause, focus);
        }
        let complaints = causes
            .iter()
            .map(|cause| (cause.field.clone(), messages::complaint(cause).to_owned()));
        Self {
            complaints: complaints.collect(),
            moves: moves.found.into_iter(),
            trial,
        }
    }

    /// Whether a complaint is gone, and there are no more than before outside what was `edited`.
    ///
    /// A struct that was missing brings the complaints about all its fields, which is progress.
    fn improves_on(&self, before: &Self, prober: &Prober<'_>, edited: &Location) -> bool {
        let outside = self.trial.answer.causes().iter().filter(|cause| {
            let at = messages::locate(prober.subject, &self.trial.request, cause);
            at.below(edited).is_none()
        });
        !self.complaints.is_superset(&before.complaints)
            && outside.count() <= before.trial.answer.causes().len()
    }
}
