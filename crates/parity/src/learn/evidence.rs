//! All that a server has answered about one kind, as the test of every rule.

use crate::explore::Trial;
use serde_json::Value;
use slipway_core::{FieldRules, field_rules::Rule};
use std::sync::Arc;

pub(super) struct Evidence {
    trials: Vec<Arc<Trial>>,
}

impl Evidence {
    pub(super) fn new(mut trials: Vec<Arc<Trial>>) -> Self {
        trials.sort_by_cached_key(|trial| {
            let text = trial.request.to_string();
            (text.len(), text)
        });
        trials.dedup_by(|one, other| one.request == other.request);
        Self { trials }
    }

    /// Each accepted request with the server's reply, the smallest first.
    pub(super) fn accepted(&self) -> impl Iterator<Item = (&Value, &Value)> {
        let trials = self.trials.iter();
        trials.filter_map(|trial| Some((&trial.request, trial.answer.accepted()?)))
    }

    /// The requests that the server refused, the smallest first.
    pub(super) fn refused(&self) -> impl Iterator<Item = &Trial> {
        let trials = self.trials.iter().map(Arc::as_ref);
        trials.filter(|trial| !trial.answer.is_accepted())
    }

    pub(super) fn into_accepted(mut self) -> Vec<Arc<Trial>> {
        self.trials.retain(|trial| trial.answer.is_accepted());
        self.trials
    }

    /// The `defaults`, and those of the `checks` that refuse no accepted request once it has them.
    pub(super) fn unrefuted(&self, defaults: Vec<Rule>, mut checks: Vec<Rule>) -> Vec<Rule> {
        let table = FieldRules::from(defaults.clone());
        for (request, reply) in self.accepted() {
            let mut defaulted = request.clone();
            table.apply_defaults(&mut defaulted);
            // A client sends back what it was given.
            checks
                .retain(|rule| rule.faults(&defaulted).is_empty() && rule.faults(reply).is_empty());
        }
        [defaults, checks].concat()
    }
}
