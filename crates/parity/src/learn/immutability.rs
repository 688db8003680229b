//! Infers which fields are immutable from the updates that were tried.

use super::{
    defaults::Rewrite,
    updates::{Change, Edit, Outcome},
};
use crate::{Cause, Shape, Subject, explore::messages};
use slipway_core::{
    Location, Segment,
    field_rules::{Check, Rule},
};
use std::collections::BTreeMap;

/// How servers say that a field can never change. Other refusals of an update may depend on the
/// object's state, or on the direction of the change.
const PHRASES: [&str; 7] = [
    "immutable",
    "not change",
    "not be changed",
    "not be modified",
    "not be updated",
    "not update",
    "updates to",
];

const EXCEPTIONS: [&str; 3] = ["other than", "except", "only"];

/// `rewritten` are the fields that the server fills in or changes. It compares objects after it has
/// done that, and a rule that compared those fields as they are sent would refuse more.
pub(super) fn infer(
    subject: &Subject,
    changes: &[Change],
    rewritten: &BTreeMap<Location, Rewrite>,
) -> Vec<Rule> {
    // Each place that the server names, and whether it says that there are exceptions.
    let mut roots = BTreeMap::new();
    for change in changes {
        if let Outcome::Refused { at, cause } = &change.outcome
            && says(cause, &PHRASES)
        {
            let names_ancestor = !at.0.is_empty() && change.field.below(at).is_some();
            let root = if names_ancestor { at } else { &change.field };
            *roots.entry(root).or_default() |= says(cause, &EXCEPTIONS);
        }
    }

    let mut rules = Vec::new();
    for (root, has_exceptions) in &roots {
        let is_inner = roots
            .keys()
            .any(|other| other != root && root.below(other).is_some());
        // Of a field in an item, nothing says how the server pairs old items with new ones.
        if is_inner || root.0.contains(&Segment::Each) {
            continue;
        }
        let mut splitter = Splitter {
            subject,
            changes,
            rewritten,
            root,
            has_exceptions: *has_exceptions,
        };
        splitter.has_exceptions |= splitter.has_change(root, is_made);
        splitter.add_rules(root, &mut rules);
    }
    rules
}

fn says(cause: &Cause, phrases: &[&str]) -> bool {
    let complaint = messages::complaint(cause).to_lowercase();
    phrases.iter().any(|phrase| complaint.contains(phrase))
}

struct Splitter<'a> {
    subject: &'a Subject,
    changes: &'a [Change],
    rewritten: &'a BTreeMap<Location, Rewrite>,
    root: &'a Location,
    /// Whether something under the root may change. It need not be among the `changes`.
    has_exceptions: bool,
}

impl Splitter<'_> {
    /// Adds a rule for each of the largest parts of `part` that hold no exception.
    fn add_rules(&self, part: &Location, rules: &mut Vec<Rule>) {
        let is_within = |field: &Location| field.below(part).is_some();
        let is_rewritten = self.rewritten.keys().any(is_within);
        let shape = self.subject.shape_at(part);
        let rule = |check| Rule {
            field: part.clone(),
            check,
        };

        // That a field cannot be replaced does not say that it cannot be set for the first time.
        let is_whole = part != self.root
            || shape == Shape::Struct
            || (self.refuses(part, Edit::Add) && self.refuses(part, Edit::Remove));
        // Where the server lets something change, each other field needs a refusal of its own.
        let is_confirmed =
            !self.has_exceptions || (shape.is_scalar() && self.has_change(part, is_refused));
        let is_constant = !self.has_change(part, |change| !is_refused(change));

        if is_constant && !is_rewritten && is_confirmed && is_whole {
            rules.push(rule(Check::Immutable));
        } else if shape.is_scalar() || (is_constant && !is_rewritten && is_confirmed) {
            let is_replaced = |change: &Change| change.edit == Edit::Replace && !is_refused(change);
            let is_normalized = self.rewritten.get(part) == Some(&Rewrite::Changes);
            if self.refuses(part, Edit::Replace)
                && !self.has_change(part, is_replaced)
                && !is_normalized
            {
                rules.push(rule(Check::FixedOnceSet));
            }
        } else if !self.rewritten.contains_key(part)
            && !self
                .changes
                .iter()
                .any(|change| change.field == *part && is_made(change))
        {
            for name in self.subject.field_names(part) {
                self.add_rules(&part.field(name), rules);
            }
            // A list with exceptions may be free to grow.
            if shape == Shape::List && !self.has_exceptions {
                self.add_rules(&part.join(Segment::Each), rules);
            }
        }
    }

    fn has_change(&self, within: &Location, test: impl Fn(&Change) -> bool) -> bool {
        let mut changes = self.changes.iter();
        changes.any(|change| change.field.below(within).is_some() && test(change))
    }

    fn refuses(&self, field: &Location, edit: Edit) -> bool {
        self.has_change(field, |change| change.edit == edit && is_refused(change))
    }
}

fn is_made(change: &Change) -> bool {
    matches!(change.outcome, Outcome::Made)
}

fn is_refused(change: &Change) -> bool {
    matches!(change.outcome, Outcome::Refused { .. })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// Each change is its field and its edit, and then `made`, `ignored`, or the field refused.
    fn rules(changes: &[(&str, Edit, &str)], message: &str) -> Vec<String> {
        let string = json!({"type": "string"});
        let item = json!({"type": "object", "properties": {"a": string, "b": string}});
        let spec = json!({"id": string, "list": {"type": "array", "items": item}});
        let spec = json!({"type": "object", "properties": spec});
        let subject = Subject::for_test(json!({"spec": spec}));

        let change = |(field, edit, outcome): &(&str, Edit, &str)| Change {
            field: Location::parse(field),
            edit: *edit,
            outcome: match *outcome {
                "made" => Outcome::Made,
                "ignored" => Outcome::Ignored,
                at => Outcome::Refused {
                    at: Location::parse(at),
                    cause: Cause {
                        field: at.to_owned(),
                        reason: String::new(),
                        message: message.to_owned(),
                    },
                },
            },
        };
        let changes: Vec<Change> = changes.iter().map(change).collect();
        let rules = infer(&subject, &changes, &BTreeMap::new());
        rules.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_rule_covers_what_the_server_names_but_for_what_it_lets_through() {
        let whole = ("spec.id", Edit::Replace, "spec");
        let own = |edit| ("spec.id", edit, "spec.id");
        let table: [(&[_], &[&str]); 5] = [
            (&[whole], &["spec is immutable"]),
            (
                &[whole, ("spec.list[*].b", Edit::Remove, "ignored")],
                &["spec.id is immutable", "spec.list[*].a is immutable"],
            ),
            (
                &[whole, ("spec.list[*].b", Edit::Replace, "made")],
                &["spec.id is immutable"],
            ),
            (
                &[own(Edit::Replace)],
                &["spec.id cannot change once it is set"],
            ),
            (
                &[own(Edit::Replace), own(Edit::Add), own(Edit::Remove)],
                &["spec.id is immutable"],
            ),
        ];
        for (changes, expected) in table {
            assert_eq!(rules(changes, "field is immutable"), expected);
        }
    }

    #[test]
    fn no_rule_covers_a_field_that_may_be_an_exception_or_that_is_in_a_free_list() {
        let whole = [("spec.id", Edit::Replace, "spec")];
        let message = "updates to fields other than 'list' are forbidden";
        assert_eq!(rules(&whole, message), ["spec.id is immutable"]);

        let in_item = [("spec.list[*].a", Edit::Replace, "spec.list[*].a")];
        assert_eq!(rules(&in_item, "field is immutable"), [""; 0]);
    }

    #[test]
    fn a_refusal_for_another_reason_makes_no_rule() {
        let changes = [("spec.id", Edit::Replace, "spec")];
        assert_eq!(rules(&changes, "an operation is in progress"), [""; 0]);
    }
}
