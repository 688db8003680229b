//! Writes a kind's `learned.rs`.

use crate::code::{
    comments::{comment, markdown},
    literals::{json, string, strings},
};
use serde_json::Value;
use slipway_core::field_rules::{Check, Rule};
use slipway_parity::LearnedKind;

/// `learned` is `None` if no server was asked.
pub(super) fn file(kind: &str, learned: Option<&LearnedKind>) -> String {
    let summary = match learned {
        Some(_) => format!("The rules of `{kind}` that the old server was seen to have."),
        None => {
            format!("No server was asked for the rules of `{kind}`. The README says how to ask.")
        }
    };
    let mut file = comment("//!", &markdown(&summary));
    file += "\nuse slipway_framework::prelude::*;\n\n";

    let notes = learned.map_or(&[][..], |learned| &learned.notes);
    if !notes.is_empty() {
        file += "// What no rule here says, and `rules.rs` may have to:\n//\n";
        let prefix = format!("{kind}: ");
        for note in notes {
            let note = note.strip_prefix(&prefix).unwrap_or(note);
            file += &comment("//  ", note).replacen("//  ", "// -", 1);
        }
        file += "\n";
    }

    file += "pub(crate) fn rules() -> FieldRules {\n    FieldRules::new()\n";
    for rule in learned.iter().flat_map(|learned| &learned.rules) {
        file += &format!("        {}\n", call(rule));
    }
    file + "}\n"
}

/// The call on `FieldRules` that states the rule.
fn call(rule: &Rule) -> String {
    let (method, argument) = match &rule.check {
        Check::Default(value @ (Value::Null | Value::Array(_) | Value::Object(_))) => (
            "defaults_to",
            Some(format!("serde_json::json!({})", json(value))),
        ),
        Check::Default(scalar) => ("defaults_to", Some(json(scalar))),
        Check::Required => ("required", None),
        Check::NotEmpty => ("not_empty", None),
        Check::Enum(values) => ("one_of", Some(strings(values))),
        Check::Format(format, _) => ("format", Some(format!("Format::{format:?}"))),
        Check::Pattern(pattern) => ("pattern", Some(string(pattern.as_str()))),
        Check::MinLength(limit) => ("min_length", Some(limit.to_string())),
        Check::MaxLength(limit) => ("max_length", Some(limit.to_string())),
        Check::MaxItems(limit) => ("max_items", Some(limit.to_string())),
        Check::Minimum(limit) => ("minimum", Some(limit.to_string())),
        Check::Maximum(limit) => ("maximum", Some(limit.to_string())),
        Check::AnySet(names) => ("any_set", Some(strings(names))),
        Check::AnyNotEmpty(names) => ("any_not_empty", Some(strings(names))),
        Check::Exclusive(names) => ("exclusive", Some(strings(names))),
        Check::Needs(names) => ("needs", Some(strings(names))),
        Check::ValueNeeds(value, names) => {
            let arguments = format!("{}, {}", string(value), strings(names));
            ("value_needs", Some(arguments))
        }
        Check::Immutable => ("immutable", None),
        Check::FixedOnceSet => ("fixed_once_set", None),
    };
    let field = string(&rule.field.to_string());
    match argument {
        Some(argument) => format!(".{method}({field}, {argument})"),
        None => format!(".{method}({field})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use slipway_core::{FieldRules, Format};

    /// The calls are compiled and also kept as text, so each written call is one that compiles.
    macro_rules! assert_written_back {
        ($($calls:tt)*) => {
            let table = FieldRules::new() $($calls)*;
            let written: String = table.rules().iter().map(call).collect();
            let compact = |code: &str| code.replace(char::is_whitespace, "");
            assert_eq!(compact(&written), compact(stringify!($($calls)*)));
        };
    }

    #[test]
    fn every_rule_is_written_as_the_call_that_makes_it() {
        assert_written_back! {
            .defaults_to("spec.a[*].b", "\"quoted\"\n\u{202e}")
            .defaults_to("spec.a", -1)
            .defaults_to("spec.a", 5000000000_i64)
            .defaults_to("spec.a", serde_json::json!({"b": [true, null, 0.5]}))
            .required("spec.a")
            .not_empty("spec.a")
            .one_of("spec.a", ["b", "c"])
            .format("spec.a", Format::DnsLabel)
            .pattern("spec.a", "^\\d+$")
            .min_length("spec.a", 1)
            .max_length("spec.a", 2)
            .max_items("spec.a", 3)
            .minimum("spec.a", -4)
            .maximum("spec.a", 5000000000)
            .any_set("", ["a", "b"])
            .any_not_empty("spec", ["a", "b"])
            .exclusive("spec", ["a", "b"])
            .needs("spec.a", ["b"])
            .value_needs("spec.a", "on", ["b"])
            .immutable("spec.a")
            .fixed_once_set("spec.a")
        }
    }
}
