//! The table in which an author states a kind's simple rules.

use super::{
    format::{Format, Pattern},
    rule::{Check, Rule},
};
use crate::{Fault, KindError, location::Location, schema::Schema};
use serde_json::Value;

/// Defaults and checks, stated field by field against the stored version.
///
/// A path is dotted, with `[*]` for each item of a list or value of a map. A rule applies wherever
/// the object that holds its field exists. As in Go, an empty string counts as unset, so only
/// [`not_empty`](Self::not_empty) refuses one.
///
/// ```
/// use serde_json::json;
/// use slipway_core::{FieldRules, Format};
///
/// let rules = FieldRules::new()
///     .required("spec.ports[*].name")
///     .format("spec.ports[*].name", Format::DnsLabel)
///     .defaults_to("spec.ports[*].protocol", "TCP")
///     .one_of("spec.ports[*].protocol", ["TCP", "UDP"]);
///
/// let mut object = json!({"spec": {"ports": [{}]}});
/// rules.apply_defaults(&mut object);
/// assert_eq!(object["spec"]["ports"][0]["protocol"], "TCP");
///
/// let faults = rules.faults(&object);
/// assert_eq!(faults[0].to_string(), "spec.ports[0].name: Required value: must be set");
/// ```
#[derive(Clone, Debug, Default)]
pub struct FieldRules(Vec<Rule>);

impl FieldRules {
    /// A table with no rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fills in the field where it is missing or null. Defaults apply in order, so state that of an
    /// object before those of its fields.
    pub fn defaults_to(self, field: &str, value: impl Into<Value>) -> Self {
        self.with(field, Check::Default(value.into()))
    }

    /// The field must be there, though it may be empty.
    pub fn required(self, field: &str) -> Self {
        self.with(field, Check::Required)
    }

    /// The string, list or map must not be empty, though it may be missing.
    pub fn not_empty(self, field: &str) -> Self {
        self.with(field, Check::NotEmpty)
    }

    /// The string must be one of `values`.
    pub fn one_of<const N: usize>(self, field: &str, values: [&str; N]) -> Self {
        self.with(field, Check::Enum(owned(&values)))
    }

    /// The string must have a well-known format.
    pub fn format(self, field: &str, format: Format) -> Self {
        // Fields of one format share its compiled pattern.
        let shared = self.0.iter().find_map(|rule| match &rule.check {
            Check::Format(other, pattern) if *other == format => Some(pattern.clone()),
            _ => None,
        });
        let pattern = shared.unwrap_or_else(|| format.pattern());
        self.with(field, Check::Format(format, pattern))
    }

    /// The string must match a regular expression. Use `^` and `$` to match all of it.
    pub fn pattern(self, field: &str, pattern: &str) -> Self {
        self.with(field, Check::Pattern(Pattern::new(pattern)))
    }

    /// The string must have at least this many characters.
    pub fn min_length(self, field: &str, limit: usize) -> Self {
        self.with(field, Check::MinLength(limit))
    }

    /// The string must have at most this many characters.
    pub fn max_length(self, field: &str, limit: usize) -> Self {
        self.with(field, Check::MaxLength(limit))
    }

    /// The list or map must have at most this many entries.
    pub fn max_items(self, field: &str, limit: usize) -> Self {
        self.with(field, Check::MaxItems(limit))
    }

    /// The number must be at least `limit`.
    pub fn minimum(self, field: &str, limit: i64) -> Self {
        self.with(field, Check::Minimum(limit))
    }

    /// The number must be at most `limit`.
    pub fn maximum(self, field: &str, limit: i64) -> Self {
        self.with(field, Check::Maximum(limit))
    }

    /// The object at `parent` must have one of these fields, which may be empty.
    pub fn any_set<const N: usize>(self, parent: &str, names: [&str; N]) -> Self {
        self.with(parent, Check::AnySet(owned(&names)))
    }

    /// The object at `parent` must have one of these fields, other than as `""`, `false`, 0 or `[]`.
    pub fn any_not_empty<const N: usize>(self, parent: &str, names: [&str; N]) -> Self {
        self.with(parent, Check::AnyNotEmpty(owned(&names)))
    }

    /// The object at `parent` may have only one of these fields, not counting empty ones.
    pub fn exclusive<const N: usize>(self, parent: &str, names: [&str; N]) -> Self {
        self.with(parent, Check::Exclusive(owned(&names)))
    }

    /// Unless the field is empty, one of these fields beside it must not be empty either.
    pub fn needs<const N: usize>(self, field: &str, names: [&str; N]) -> Self {
        self.with(field, Check::Needs(owned(&names)))
    }

    /// If the string is `value`, one of these fields beside it must not be empty.
    pub fn value_needs<const N: usize>(self, field: &str, value: &str, names: [&str; N]) -> Self {
        self.with(field, Check::ValueNeeds(value.to_owned(), owned(&names)))
    }

    /// An update must not set, change or remove the field. Adding or dropping empty values is no
    /// change.
    pub fn immutable(self, field: &str) -> Self {
        self.with(field, Check::Immutable)
    }

    /// An update may set or remove the field, but must not replace one value by another.
    pub fn fixed_once_set(self, field: &str) -> Self {
        self.with(field, Check::FixedOnceSet)
    }

    fn with(mut self, field: &str, check: Check) -> Self {
        let field = Location::parse(field);
        self.0.push(Rule { field, check });
        self
    }

    /// The rules, in the order in which they were stated.
    pub fn rules(&self) -> &[Rule] {
        &self.0
    }

    /// Fills in every default.
    pub fn apply_defaults(&self, object: &mut Value) {
        for rule in &self.0 {
            rule.apply_default(object);
        }
    }

    /// Every fault of an object that has its defaults.
    pub fn faults(&self, object: &Value) -> Vec<Fault> {
        self.0.iter().flat_map(|rule| rule.faults(object)).collect()
    }

    /// The immutable fields that an update from `stored` changes.
    pub fn change_faults(&self, object: &Value, stored: &Value) -> Vec<Fault> {
        let rules = self.0.iter();
        rules
            .filter_map(|rule| rule.change_fault(object, stored))
            .collect()
    }

    pub(crate) fn has_defaults(&self) -> bool {
        let mut rules = self.0.iter();
        rules.any(|rule| matches!(rule.check, Check::Default(_)))
    }

    /// Fails for a mistyped path, pattern or default, whose rule would never apply or never pass.
    pub(crate) fn check_against(&self, schema: &Schema) -> Result<(), KindError> {
        for Rule { field, check } in &self.0 {
            let mut named = vec![field.clone()];
            match check {
                Check::AnySet(names) | Check::AnyNotEmpty(names) | Check::Exclusive(names) => {
                    named.extend(names.iter().map(|name| field.field(name)));
                }
                Check::Needs(names) | Check::ValueNeeds(_, names) => {
                    named.extend(names.iter().map(|name| field.parent().field(name)));
                }
                Check::Default(value) => {
                    let has_wrong_type =
                        |own: &Schema| !own.violations(value).wrong_types.is_empty();
                    if schema.find(field).is_some_and(has_wrong_type) {
                        return Err(KindError::Default(field.to_string()));
                    }
                }
                Check::Pattern(pattern) => {
                    if let Some(reason) = pattern.error() {
                        let field = field.to_string();
                        return Err(KindError::Pattern { field, reason });
                    }
                }
                _ => {}
            }
            if let Some(unknown) = named.iter().find(|field| schema.find(field).is_none()) {
                return Err(KindError::UnknownField(unknown.to_string()));
            }
        }
        Ok(())
    }
}

impl From<Vec<Rule>> for FieldRules {
    fn from(rules: Vec<Rule>) -> Self {
        Self(rules)
    }
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| (*name).to_owned()).collect()
}
