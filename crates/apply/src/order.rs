//! Which objects go first, and which may go at once.

use crate::{api_version::split_api_version, applier::GROUP_OF_2018};
use serde_json::Value;
use std::collections::HashMap;

/// Whether it is a CustomResourceDefinition, of any version.
pub fn is_crd(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
        && object["apiVersion"]
            .as_str()
            .is_some_and(|it| it.starts_with("apiextensions.k8s.io/"))
}

pub(crate) fn is_namespace(object: &Value) -> bool {
    object["kind"] == "Namespace" && object["apiVersion"] == "v1"
}

fn group(object: &Value) -> &str {
    split_api_version(object["apiVersion"].as_str().unwrap_or_default()).0
}

/// Kubernetes' own groups have no dot or end in `.k8s.io`, as by exception the Machines' group does.
pub(crate) fn is_custom(object: &Value) -> bool {
    let group = group(object);
    group == GROUP_OF_2018 || (group.contains('.') && !group.ends_with(".k8s.io"))
}

/// The objects' positions, in batches of one kind: namespaces, CRDs, the ServiceAccounts that Pods are refused without,
/// and then each kind in the order that it first appears. An object that repeats goes in a later batch.
pub(crate) fn batches(objects: &[Value]) -> Vec<Vec<usize>> {
    let mut first_seen = HashMap::new();
    let mut repeats = HashMap::new();
    let mut batches = std::collections::BTreeMap::<_, Vec<usize>>::new();
    for (index, object) in objects.iter().enumerate() {
        let kind = (group(object), object["kind"].as_str());
        let metadata = &object["metadata"];
        let seen: &mut usize = repeats
            .entry((kind, &metadata["namespace"], &metadata["name"]))
            .or_default();
        let rank = (
            !is_namespace(object),
            !is_crd(object),
            kind != ("", Some("ServiceAccount")),
            *first_seen.entry(kind).or_insert(index),
            *seen,
        );
        *seen += usize::from(!metadata["name"].is_null());
        batches.entry(rank).or_default().push(index);
    }
    batches.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn namespaces_crds_and_accounts_lead_and_a_repeat_waits_its_turn() {
        let objects = [
            ("v1", "Pod", "a"),
            ("v1", "ServiceAccount", "a"),
            ("v1", "ServiceAccount", "b"),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a"),
            ("v1", "Pod", "a"),
            ("v1", "Namespace", "a"),
            ("v1", "Service", "a"),
            ("serving.knative.dev/v1", "Service", "b"),
        ];
        let objects = objects
            .map(|(version, kind, name)| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}}));
        assert_eq!(
            batches(&objects),
            [
                vec![5],
                vec![3],
                vec![1, 2],
                vec![0],
                vec![4],
                vec![6],
                vec![7]
            ]
        );
    }
}
