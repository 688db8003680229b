//! Label selectors that can be stored malformed, and say what is wrong with them.

use crate::{Fault, Path, names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt};

const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

/// Picks objects by their labels. An object must meet every term.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
#[non_exhaustive]
pub struct LabelSelector {
    /// Labels that an object must have, with these values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Further tests on an object's labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

/// One test on one label.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Requirement {
    /// The label to test.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub operator: String,
    /// The values for In and NotIn. The other operators take none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

impl LabelSelector {
    /// Whether it has no terms, and so matches everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Whether an object with these labels is selected. An unknown operator selects nothing.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.match_labels
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value))
            && self
                .match_expressions
                .iter()
                .all(|requirement| requirement.matches(labels))
    }

    /// The label keys that it looks at.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.match_labels.keys().chain(
            self.match_expressions
                .iter()
                .map(|requirement| &requirement.key),
        )
    }

    /// Every fault in its syntax.
    pub fn check(&self, path: &Path) -> Vec<Fault> {
        let mut faults = names::check_labels(&path.field("matchLabels"), &self.match_labels);
        for (index, requirement) in self.match_expressions.iter().enumerate() {
            faults.extend(requirement.check(&path.field("matchExpressions").index(index)));
        }
        faults
    }
}

impl Requirement {
    fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let value = labels.get(&self.key);
        let listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator.as_str() {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => false,
        }
    }

    fn check(&self, path: &Path) -> Vec<Fault> {
        let values = path.field("values");
        let mut faults = Vec::from_iter(names::check_key(path.field("key"), &self.key));
        faults.extend(match (self.operator.as_str(), self.values.is_empty()) {
            ("In" | "NotIn", true) => {
                Some(Fault::required(values.clone(), "In and NotIn need values"))
            }
            ("Exists" | "DoesNotExist", false) => Some(
                Fault::forbidden(values.clone(), "Exists and DoesNotExist take no values")
                    .about(&self.values),
            ),
            (operator, _) if OPERATORS.contains(&operator) => None,
            (operator, _) => Some(Fault::unsupported(
                path.field("operator"),
                operator,
                &OPERATORS,
            )),
        });
        let numbered = self.values.iter().enumerate();
        faults.extend(
            numbered.filter_map(|(index, value)| names::check_value(values.index(index), value)),
        );
        faults
    }
}

/// The form that `kubectl --selector` and the scale subresource use.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self
            .match_labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        let expressions = self
            .match_expressions
            .iter()
            .map(|term| match term.operator.as_str() {
                "Exists" => term.key.clone(),
                "DoesNotExist" => format!("!{}", term.key),
                operator => format!(
                    "{} {} ({})",
                    term.key,
                    operator.to_lowercase(),
                    term.values.join(",")
                ),
            });
        f.write_str(&labels.chain(expressions).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn operators_match_and_print_as_in_kubernetes() {
        let labels = BTreeMap::from([("pool".to_owned(), "a".to_owned())]);
        for (key, operator, values, matches, text) in [
            ("pool", "In", vec!["a", "b"], true, "pool in (a,b)"),
            ("zone", "In", vec!["a"], false, "zone in (a)"),
            ("pool", "NotIn", vec!["a"], false, "pool notin (a)"),
            ("zone", "NotIn", vec!["a"], true, "zone notin (a)"),
            ("pool", "Exists", vec![], true, "pool"),
            ("pool", "DoesNotExist", vec![], false, "!pool"),
        ] {
            let term = json!({"key": key, "operator": operator, "values": values});
            let selector: LabelSelector =
                serde_json::from_value(json!({"matchExpressions": [term]})).unwrap();
            assert_eq!(
                (selector.matches(&labels), selector.to_string().as_str()),
                (matches, text)
            );
            assert_eq!(selector.check(&Path::default()), []);
        }
    }
}
