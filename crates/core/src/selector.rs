//! Label selectors for use in a spec.
//!
//! k8s-openapi's type requires `key` and `operator`, so the API server would refuse a malformed
//! selector before admission could list every fault. These types decode whatever is missing.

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
        let has_labels = self
            .match_labels
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value));
        let meets_requirements = self
            .match_expressions
            .iter()
            .all(|requirement| requirement.matches(labels));
        has_labels && meets_requirements
    }

    /// The label keys that it looks at.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        let requirements = self.match_expressions.iter();
        let requirement_keys = requirements.map(|requirement| &requirement.key);
        self.match_labels.keys().chain(requirement_keys)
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
        let mut faults = Vec::new();
        faults.extend(names::check_key(path.field("key"), &self.key));
        faults.extend(self.check_operator(path));
        for (index, value) in self.values.iter().enumerate() {
            faults.extend(names::check_value(path.field("values").index(index), value));
        }
        faults
    }

    /// Checks that the operator is known, and that it has values only if it takes them.
    fn check_operator(&self, path: &Path) -> Option<Fault> {
        let values = path.field("values");
        match self.operator.as_str() {
            "In" | "NotIn" if self.values.is_empty() => {
                Some(Fault::required(values, "In and NotIn need values"))
            }
            "Exists" | "DoesNotExist" if !self.values.is_empty() => {
                let fault = Fault::forbidden(values, "Exists and DoesNotExist take no values");
                Some(fault.about(&self.values))
            }
            operator if OPERATORS.contains(&operator) => None,
            operator => {
                let path = path.field("operator");
                Some(Fault::unsupported(path, operator, &OPERATORS))
            }
        }
    }

    fn to_term(&self) -> String {
        match self.operator.as_str() {
            "Exists" => self.key.clone(),
            "DoesNotExist" => format!("!{}", self.key),
            operator => {
                let operator = operator.to_lowercase();
                format!("{} {operator} ({})", self.key, self.values.join(","))
            }
        }
    }
}

/// The form that `kubectl --selector` and the scale subresource use.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut terms = Vec::new();
        for (key, value) in &self.match_labels {
            terms.push(format!("{key}={value}"));
        }
        for requirement in &self.match_expressions {
            terms.push(requirement.to_term());
        }
        f.write_str(&terms.join(","))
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
            assert_eq!(selector.matches(&labels), matches, "{text}");
            assert_eq!(selector.to_string(), text);
            assert_eq!(selector.check(&Path::default()), []);
        }
    }
}
