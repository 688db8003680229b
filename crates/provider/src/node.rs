//! The part of a Node that Slipway reads.

use k8s_openapi::api::core::v1 as core;
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::{Deserialize, Deserializer, Serialize};
use serde_with::skip_serializing_none;
use slipway_api::{
    Inheritance,
    v1beta1::{Machine, NodeAddress, NodeCondition, Taint},
    well_known::{annotation, label},
};
use slipway_core::Path;
use slipway_operator::Key;

/// Taints that Kubernetes removes whenever they do not apply. If we copied one from a Machine, the
/// two of us would set and remove it for ever.
const MANAGED_TAINTS: [&str; 9] = [
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
];

/// A Kubernetes Node, with only the fields that Slipway reads.
///
/// The image list is left out to save memory, and heartbeat times so that they cause no reconciles.
/// Update one through a `Writer` or with a patch. Replacing a Node with this type would erase the
/// fields that it lacks.
#[derive(Resource, Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[resource(inherit = core::Node)]
#[serde(default)]
#[non_exhaustive]
pub struct Node {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Its spec.
    pub spec: NodeSpec,
    /// Its status.
    pub status: NodeStatus,
}

/// Part of a Node's spec.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeSpec {
    /// The provider's name for the server.
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    /// Whether it is cordoned.
    pub unschedulable: Option<bool>,
    /// Its taints.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
}

/// Part of a Node's status.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeStatus {
    /// Its conditions, without their heartbeat times.
    #[serde(deserialize_with = "without_heartbeats")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<NodeCondition>,
    /// Its addresses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<NodeAddress>,
    /// The volumes that are attached to it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes_attached: Vec<AttachedVolume>,
    /// What it runs.
    pub node_info: NodeInfo,
}

/// A volume that is attached to a Node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AttachedVolume {
    /// Its unique name, such as `kubernetes.io/csi/DRIVER^HANDLE`.
    pub name: String,
}

/// Part of what a Node says that it runs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeInfo {
    /// The kubelet's version, such as `v1.34.3`.
    pub kubelet_version: String,
}

fn without_heartbeats<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<NodeCondition>, D::Error> {
    let mut conditions = Vec::<NodeCondition>::deserialize(deserializer)?;
    for condition in &mut conditions {
        condition.last_heartbeat_time = None;
    }
    Ok(conditions)
}

impl Node {
    /// Its `spec.providerID`, if it has one.
    pub fn provider_id(&self) -> Option<&str> {
        self.spec.provider_id.as_deref().filter(|id| !id.is_empty())
    }

    /// The Machine that its annotation names.
    pub fn machine(&self) -> Option<Key> {
        let annotations = self.annotations();
        let value = annotations
            .get(annotation::NODE_MACHINE)
            .or_else(|| annotations.get(annotation::NODE_MACHINE_2018))?;
        let (namespace, name) = value.split_once('/')?;
        Some(Key::new(namespace, name))
    }

    /// Its condition of this type.
    pub fn condition(&self, type_: &str) -> Option<&NodeCondition> {
        self.status
            .conditions
            .iter()
            .find(|condition| condition.type_ == type_)
    }

    /// Whether its kubelet reports it ready.
    pub fn is_ready(&self) -> bool {
        self.condition("Ready")
            .is_some_and(|ready| ready.status == "True")
    }

    /// Whether it is marked as unschedulable.
    pub fn is_cordoned(&self) -> bool {
        self.spec.unschedulable == Some(true)
    }

    /// Copies the labels, annotations and taints from a Machine's `spec.node`, and removes those
    /// that an earlier call copied and the Machine no longer has.
    ///
    /// Malformed ones are skipped. v1alpha1 admits them with a warning, and the API server would
    /// refuse the whole Node for one. Taints that Kubernetes itself manages are skipped too.
    /// Start-up taints are set by the first call only.
    pub fn follow(&mut self, machine: &Machine) {
        let mut settings = machine.spec.node.clone();
        settings
            .taints
            .retain(|taint| is_valid(taint) && !MANAGED_TAINTS.contains(&taint.key.as_str()));

        let mut inherited = Inheritance::of(&self.metadata);
        inherited.follow_labels(self.labels_mut(), settings.labels);
        inherited.follow_annotations(self.annotations_mut(), settings.annotations);
        inherited.follow_taints("taints", &mut self.spec.taints, &settings.taints);
        self.annotations_mut().insert(
            annotation::NODE_MACHINE.to_owned(),
            Key::of(machine).to_string(),
        );
        inherited.record(&mut self.metadata);
        self.set_startup_taints(settings.startup_taints);
    }

    /// Sets the taints once. A label records that, so that they stay off once they are removed.
    fn set_startup_taints(&mut self, mut taints: Vec<Taint>) {
        taints.retain(is_valid);
        if taints.is_empty() || self.labels().contains_key(label::STARTUP_TAINTS) {
            return;
        }
        self.labels_mut()
            .insert(label::STARTUP_TAINTS.to_owned(), "set".to_owned());

        for mut taint in taints {
            taint.value = taint.value.filter(|value| !value.is_empty());
            let is_present = self
                .spec
                .taints
                .iter()
                .any(|present| present.key == taint.key && present.effect == taint.effect);
            if !is_present {
                self.spec.taints.push(taint);
            }
        }
    }
}

fn is_valid(taint: &Taint) -> bool {
    taint.check(&Path::default()).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn machine(node: Value) -> Machine {
        serde_json::from_value(
            json!({"metadata": {"namespace": "a", "name": "m"}, "spec": {"node": node}}),
        )
        .unwrap()
    }

    #[test]
    fn it_keeps_no_image_list_and_no_heartbeat() {
        let ready =
            json!({"type": "Ready", "status": "True", "lastHeartbeatTime": "2020-01-01T00:00:00Z"});
        let image = json!({"names": ["example.com/pause"], "sizeBytes": 1});
        let status = json!({"conditions": [ready], "images": [image]});
        let node: Node = serde_json::from_value(json!({"status": status})).unwrap();
        let kept = format!("{node:?}");
        assert!(
            node.is_ready() && !kept.contains("pause") && !kept.contains("2020"),
            "{kept}"
        );
    }

    #[test]
    fn it_follows_the_machine_and_keeps_what_others_set() {
        let theirs = json!({
            "metadata": {
                "labels": {"theirs": "1"},
                "annotations": {annotation::NODE_MACHINE: "a/m"},
            },
            "spec": {"taints": [{"key": "theirs", "effect": "NoSchedule"}]},
        });
        let original: Node = serde_json::from_value(theirs).unwrap();
        let mut node = original.clone();
        node.follow(&machine(json!({
            "labels": {"ours": "1", "bad key": "1"},
            "annotations": {"ours": "1", annotation::NODE_MACHINE_2018: "b/victim"},
            "taints": [
                {"key": "theirs", "effect": "NoExecute"},
                {"key": "no-effect"},
                {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"},
            ],
        })));
        assert_eq!(
            json!(node.metadata.labels),
            json!({"ours": "1", "theirs": "1"})
        );
        assert_eq!(
            node.spec
                .taints
                .iter()
                .map(|taint| &*taint.effect)
                .collect::<Vec<_>>(),
            ["NoSchedule", "NoExecute"]
        );
        assert_eq!(node.annotations().len(), 3, "{:?}", node.annotations());

        node.follow(&machine(json!({})));
        assert_eq!(node, original);
    }
}
