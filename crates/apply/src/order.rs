//! Which objects are applied first, and which may be applied concurrently.

use crate::{
    api_version::{CLUSTER_API_GROUP, split_api_version},
    json::text,
};
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};

/// The indexes of objects that are of one kind, and may be sent concurrently.
pub(crate) type Batch = Vec<usize>;

/// The kinds that other objects depend on, in the order in which they are applied.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Namespace,
    Crd,
    /// A Pod is refused if its ServiceAccount does not exist.
    ServiceAccount,
    Other,
}

/// Whether an object is a CustomResourceDefinition, at any version of `apiextensions.k8s.io`.
pub fn is_crd(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
        && text(&object["apiVersion"]).starts_with("apiextensions.k8s.io/")
}

pub(crate) fn is_namespace(object: &Value) -> bool {
    object["kind"] == "Namespace" && object["apiVersion"] == "v1"
}

/// Whether an object is a custom resource, judging by its group's name. A built-in group has no dot
/// in its name or ends in `.k8s.io`. Cluster API's group ends that way too, but is not built in.
pub(crate) fn is_custom(object: &Value) -> bool {
    let group = group(object);
    group == CLUSTER_API_GROUP || (group.contains('.') && !group.ends_with(".k8s.io"))
}

/// Sorts the objects into batches: by [`Rank`], and then by where each kind first appears. If an
/// object appears twice, the second copy goes in a later batch.
pub(crate) fn batches(objects: &[Value]) -> Vec<Batch> {
    let mut first_of_kind = HashMap::new();
    let mut copies: HashMap<_, usize> = HashMap::new();
    let mut batches: BTreeMap<_, Batch> = BTreeMap::new();
    for (index, object) in objects.iter().enumerate() {
        let kind = (group(object), object["kind"].as_str());
        let kind_index = *first_of_kind.entry(kind).or_insert(index);
        let namespace = &object["metadata"]["namespace"];
        let name = &object["metadata"]["name"];
        let earlier_copies = copies.entry((kind, namespace, name)).or_default();

        let key = (rank(object), kind_index, *earlier_copies);
        batches.entry(key).or_default().push(index);
        // Objects that have only a generateName are all distinct.
        if !name.is_null() {
            *earlier_copies += 1;
        }
    }
    batches.into_values().collect()
}

fn rank(object: &Value) -> Rank {
    if is_namespace(object) {
        Rank::Namespace
    } else if is_crd(object) {
        Rank::Crd
    } else if object["kind"] == "ServiceAccount" && group(object).is_empty() {
        Rank::ServiceAccount
    } else {
        Rank::Other
    }
}

fn group(object: &Value) -> &str {
    let (group, _version) = split_api_version(text(&object["apiVersion"]));
    group
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn namespaces_crds_and_accounts_go_first_and_a_second_copy_goes_later() {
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
        let objects = objects.map(|(version, kind, name)| {
 json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}})
 });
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
