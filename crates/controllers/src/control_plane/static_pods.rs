//! The static Pods of the members, as their kubelets mirror them.

use k8s_openapi::api::core::v1 as core;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ListParams, ObjectMeta},
};
use serde::Deserialize;
use slipway_api::well_known::label;
use slipway_provider::Node;

const COMPONENTS: [&str; 4] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
];
/// Where kubeadm records an etcd's address, and looks for it too.
const ETCD_URLS: &str = "kubeadm.kubernetes.io/etcd.advertise-client-urls";

#[derive(Default)]
pub(super) struct StaticPods(Vec<Pod>);

#[derive(Resource, Clone, Debug, Default, Deserialize)]
#[resource(inherit = core::Pod)]
#[serde(default)]
struct Pod {
    metadata: ObjectMeta,
    spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<core::PodCondition>,
}

impl StaticPods {
    pub(super) async fn list(client: &Client) -> kube::Result<Self> {
        let pods = Api::namespaced(client.clone(), "kube-system");
        let params = ListParams::default().labels("tier=control-plane");
        Ok(Self(pods.list(&params).await?.items))
    }

    pub(super) fn etcd_urls(&self) -> Vec<String> {
        let lists = self
            .0
            .iter()
            .filter_map(|pod| pod.annotations().get(ETCD_URLS));
        let urls = lists.filter_map(|list| list.split(',').next());
        urls.map(str::to_owned).collect()
    }

    /// What is wrong with a member's Node or its Pods, if anything is.
    ///
    /// The Node need not be ready: it is not until the cluster has a network plugin, which a member
    /// does without.
    pub(super) fn problem(&self, node: Option<&Node>) -> Option<String> {
        let Some(node) = node else {
            return Some("it has no Node".to_owned());
        };
        if node
            .condition("Ready")
            .is_none_or(|ready| ready.status == "Unknown")
        {
            return Some("its kubelet does not report".to_owned());
        }
        if !has_joined(node) {
            return Some("kubeadm has not finished on it".to_owned());
        }
        let name = node.name_any();
        let is_ready = |component| self.find(&name, component).is_some_and(Pod::is_ready);
        let unready = COMPONENTS
            .into_iter()
            .find(|component| !is_ready(component))?;
        Some(format!("its Pod {unready} is not ready"))
    }

    /// Whether all of a member's Pods have come back after this renewal of its certificates.
    pub(super) fn are_renewed(&self, node: &str, id: &str) -> bool {
        COMPONENTS.into_iter().all(|component| {
            self.find(node, component)
                .is_some_and(|pod| pod.is_ready() && pod.has_label(label::RENEWED, id))
        })
    }

    fn find(&self, node: &str, component: &str) -> Option<&Pod> {
        let mut pods = self.0.iter();
        pods.find(|pod| pod.spec.node_name == node && pod.has_label("component", component))
    }
}

/// Whether kubeadm has marked the Node as one of the control plane.
pub(super) fn has_joined(node: &Node) -> bool {
    node.labels().contains_key(label::CONTROL_PLANE_NODE)
}

impl Pod {
    fn is_ready(&self) -> bool {
        let mut conditions = self.status.conditions.iter();
        conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
    }

    fn has_label(&self, key: &str, value: &str) -> bool {
        self.labels().get(key).is_some_and(|found| found == value)
    }
}
