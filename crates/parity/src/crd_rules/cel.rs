//! Translates the rules that no schema keyword can say into CEL.
//!
//! It uses only what the first release with CEL rules has, so no optional types.

use crate::{Shape, Subject};
use slipway_core::{
    Location, Segment,
    field_rules::{Check, Rule},
};

/// The names that Kubernetes escapes in a rule.
const RESERVED: [&str; 21] = [
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];

/// An entry of `x-kubernetes-validations`, and the place whose schema gets it.
pub(super) struct Cel {
    pub(super) at: Location,
    pub(super) expression: String,
    pub(super) message: String,
}

/// Returns `None` for a rule that is a keyword.
pub(super) fn translate(subject: &Subject, rule: &Rule) -> Option<Cel> {
    let Rule { field, check } = rule;
    let filled = |parent: &Location, names: &[String]| -> Vec<String> {
        let names = names.iter();
        names
            .map(|name| is_filled(subject, &parent.field(name)))
            .collect()
    };
    let name = field.name().unwrap_or_default();

    let (at, expression) = match check {
        Check::AnySet(names) => {
            let tests = names
                .iter()
                .map(|name| format!("has(self.{})", escaped(name)));
            (field.clone(), tests.collect::<Vec<_>>().join(" || "))
        }
        Check::AnyNotEmpty(names) => (field.clone(), filled(field, names).join(" || ")),
        Check::Exclusive(names) => {
            let counts = filled(field, names)
                .into_iter()
                .map(|test| format!("({test} ? 1 : 0)"));
            (
                field.clone(),
                counts.collect::<Vec<_>>().join(" + ") + " <= 1",
            )
        }
        Check::Needs(names) => {
            let needed = filled(&field.parent(), names).join(" || ");
            (
                field.parent(),
                format!("!({}) || {needed}", is_filled(subject, field)),
            )
        }
        Check::ValueNeeds(value, names) => {
            let needed = filled(&field.parent(), names).join(" || ");
            let own = format!("self.{}", escaped(name));
            // A JSON string is a CEL string too.
            let value = serde_json::json!(value);
            (
                field.parent(),
                format!("!has({own}) || {own} != {value} || {needed}"),
            )
        }
        Check::Immutable | Check::FixedOnceSet => unchanged(subject, rule),
        _ => return None,
    };
    let message = match Location(field.below(&at)?.to_vec()) {
        _ if at == *field => check.to_string(),
        below if below.0.len() == 1 => format!("{name} {check}"),
        below => format!("{below} {check}"),
    };
    Some(Cel {
        at,
        expression,
        message,
    })
}

/// Whether a field of `self` is set and not empty.
fn is_filled(subject: &Subject, field: &Location) -> String {
    let value = format!("self.{}", escaped(field.name().unwrap_or_default()));
    match subject.shape_at(field) {
        Shape::Text | Shape::List if zero(subject, field).is_some() => {
            format!("has({value}) && size({value}) > 0")
        }
        Shape::Boolean => format!("has({value}) && {value}"),
        Shape::Integer => format!("has({value}) && {value} != 0"),
        Shape::Number => format!("has({value}) && {value} != 0.0"),
        Shape::IntOrText => {
            format!("has({value}) && string({value}) != '0' && string({value}) != ''")
        }
        _ => format!("has({value})"),
    }
}

/// The value that Go takes for unset, if the field's type has a literal for it.
fn zero(subject: &Subject, field: &Location) -> Option<&'static str> {
    match subject.shape_at(field) {
        // To CEL a string with a format may be a timestamp or bytes.
        Shape::Text if subject.schema_at(field)["format"].is_null() => Some("''"),
        Shape::Integer => Some("0"),
        Shape::Number => Some("0.0"),
        Shape::Boolean => Some("false"),
        Shape::List => Some("[]"),
        Shape::Map => Some("{}"),
        _ => None,
    }
}

/// An API server pairs old and new values only outside lists, so the rule sits on the struct above
/// the first one.
fn unchanged(subject: &Subject, rule: &Rule) -> (Location, String) {
    let field = &rule.field;
    let outside_lists = field
        .0
        .iter()
        .take_while(|segment| **segment != Segment::Each);
    let outside_lists = Location(outside_lists.cloned().collect());

    if outside_lists == *field
        && (rule.check == Check::FixedOnceSet || subject.shape_at(field) == Shape::Struct)
    {
        let expression = match zero(subject, field) {
            Some(zero) => format!("self == oldSelf || self == {zero} || oldSelf == {zero}"),
            None => "self == oldSelf".to_owned(),
        };
        return (field.clone(), expression);
    }
    let at = outside_lists.parent();
    let new = projection(subject, field, at.0.len(), "self");
    let old = projection(subject, field, at.0.len(), "oldSelf");
    let mut expression = format!("{new} == {old}");
    if rule.check == Check::FixedOnceSet {
        let zero = zero(subject, field).unwrap_or("[]");
        // CEL cannot pair the items up, so one that lacks the field lets the update through.
        let lists = field
            .0
            .iter()
            .filter(|segment| **segment == Segment::Each)
            .count();
        let [new, old] = [new, old].map(|values| contains(&values, zero, lists));
        expression = format!("{new} || {old} || {expression}");
    }
    (at, expression)
}

/// Whether `value` is in `lists`, which are nested `depth` deep.
fn contains(lists: &str, value: &str, depth: usize) -> String {
    if depth <= 1 {
        return format!("{value} in {lists}");
    }
    let inner = format!("list{depth}");
    format!(
        "{lists}.exists({inner}, {})",
        contains(&inner, value, depth - 1)
    )
}

/// An expression for all that `variable`, which is `depth` segments into `field`, has at that field.
fn projection(subject: &Subject, field: &Location, depth: usize, variable: &str) -> String {
    let mut value = variable.to_owned();
    let mut guards = Vec::new();
    let mut rest = field.0.iter().enumerate().skip(depth);
    let (result, fallback) = loop {
        match rest.next() {
            Some((_, Segment::Field(name))) => {
                value = format!("{value}.{}", escaped(name));
                guards.push(format!("has({value})"));
            }
            Some((index, _)) => {
                let item = format!("item{index}");
                let inner = projection(subject, field, index + 1, &item);
                break (format!("{value}.map({item}, {inner})"), "[]");
            }
            None => match zero(subject, field) {
                Some(zero) => break (value, zero),
                None => break (format!("[{value}]"), "[]"),
            },
        }
    };
    if guards.is_empty() {
        return result;
    }
    format!("({} ? {result} : {fallback})", guards.join(" && "))
}

fn escaped(name: &str) -> String {
    if RESERVED.contains(&name) {
        return format!("__{name}__");
    }
    name.replace("__", "__underscores__")
        .replace('-', "__dash__")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;
    use slipway_core::FieldRules;

    #[test]
    fn each_rule_is_an_expression_on_the_nearest_struct() {
        let item = json!({"type": "object", "properties": {"max-size": {"type": "integer"}}});
        let spec = json!({
            "namespace": {"type": "string"},
            "list": {"type": "array", "items": item},
            "ref": item,
        });
        let subject = Subject::for_test(json!({"spec": {"type": "object", "properties": spec}}));
        let rules = FieldRules::new()
            .needs("spec.ref", ["namespace"])
            .exclusive("spec", ["list", "ref"])
            .immutable("spec.ref")
            .immutable("spec.list[*].max-size")
            .required("spec.ref");

        let line =
            |rule| translate(&subject, rule).map(|cel| format!("{}: {}", cel.at, cel.expression));
        let sizes = |root| {
            format!(
                "(has({root}.list) ? {root}.list.map(item2, \
                 (has(item2.max__dash__size) ? item2.max__dash__size : 0)) : [])"
            )
        };
        assert_eq!(
            rules.rules().iter().filter_map(line).collect::<Vec<_>>(),
            [
                "spec: !(has(self.ref)) || has(self.__namespace__) && size(self.__namespace__) > 0",
                "spec: (has(self.list) && size(self.list) > 0 ? 1 : 0) + (has(self.ref) ? 1 : 0) <= 1",
                "spec.ref: self == oldSelf",
                &format!("spec: {} == {}", sizes("self"), sizes("oldSelf")),
            ]
        );
    }
}
