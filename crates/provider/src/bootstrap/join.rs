//! Builds the configuration for `kubeadm join`.

use super::{cluster_info::ClusterInfo, preconditions::node_name};
use crate::Node;
use kube::ResourceExt;
use semver::Version;
use serde_json::{Value, json};
use slipway_api::{
    v1beta1::{JoinSettings, Machine},
    well_known::label,
};
use slipway_core::names;

/// All that `kubeadm join` needs for one Machine. It holds a secret, so it has no `Debug`.
pub struct Join<'a> {
    /// The Machine.
    pub machine: &'a Machine,
    /// The ID for its Node.
    pub provider_id: &'a str,
    /// The settings of its Host, or of its `bootstrap`.
    pub settings: &'a JoinSettings,
    /// The cluster to join.
    pub cluster: &'a ClusterInfo,
    /// A bootstrap token of that cluster.
    pub token: &'a str,
}

impl Join<'_> {
    /// A JoinConfiguration, in the newest API version that this kubeadm reads.
    pub fn configuration(&self, kubeadm: Option<&Version>) -> Value {
        let api_version = match kubeadm.map(|version| version.minor) {
            None | Some(31..) => "v1beta4",
            Some(22..) => "v1beta3",
            Some(_) => "v1beta2",
        };

        let is_v1beta4 = api_version == "v1beta4";
        let registration = registration(self.machine, self.provider_id, self.settings, is_v1beta4);
        json!({
            "apiVersion": format!("kubeadm.k8s.io/{api_version}"),
            "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": {
                "apiServerEndpoint": self.cluster.endpoint,
                "token": self.token,
                "caCertHashes": self.cluster.ca_hashes(),
            }},
            "nodeRegistration": registration,
        })
    }
}

/// The `nodeRegistration` of a JoinConfiguration or an InitConfiguration.
pub(super) fn registration(
    machine: &Machine,
    provider_id: &str,
    settings: &JoinSettings,
    is_v1beta4: bool,
) -> Value {
    let mut node = Node::default();
    node.follow(machine);
    // The arguments are a list since v1beta4, and a map before that.
    let arguments = kubelet_arguments(&node, machine, provider_id, settings).into_iter();
    let arguments: Value = if is_v1beta4 {
        arguments
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect()
    } else {
        arguments.collect()
    };

    let mut registration = json!({
        "name": node_name(machine),
        "taints": node.spec.taints,
        "kubeletExtraArgs": arguments,
    });
    if !settings.cri_socket().is_empty() {
        registration["criSocket"] = json!(settings.cri_socket());
    }
    if !settings.ignore_preflight_errors.is_empty() {
        registration["ignorePreflightErrors"] = json!(settings.ignore_preflight_errors);
    }
    registration
}

/// The kubelet's flags: the user's own first, and then ours.
fn kubelet_arguments(
    node: &Node,
    machine: &Machine,
    provider_id: &str,
    settings: &JoinSettings,
) -> Vec<(String, String)> {
    let extra = settings.kubelet_extra_args.clone();
    let mut arguments: Vec<_> = extra.into_iter().collect();
    if !provider_id.is_empty() {
        arguments.push(("provider-id".to_owned(), provider_id.to_owned()));
    }

    let mut labels = node.labels().clone();
    labels.retain(|key, _| kubelet_may_set(key));
    if let Some(zone) = machine.spec.failure_domain()
        && names::is_label(label::ZONE, zone)
    {
        labels
            .entry(label::ZONE.to_owned())
            .or_insert_with(|| zone.to_owned());
    }
    let labels: Vec<_> = labels
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    if !labels.is_empty() {
        arguments.push(("node-labels".to_owned(), labels.join(",")));
    }
    arguments
}

/// Whether a kubelet may put this label on its own Node. It refuses to start with one that it may
/// not, so the Machine controller adds those once the Node exists.
fn kubelet_may_set(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else {
        return true;
    };
    let domain = format!(".{domain}");
    let is_reserved = domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io");
    let is_for_kubelets =
        domain.ends_with(".node.kubernetes.io") || domain.ends_with(".kubelet.kubernetes.io");
    !is_reserved || is_for_kubelets || key == label::ZONE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kubeadm_gets_its_own_form_and_only_labels_that_a_kubelet_takes() {
        let labels = json!({
            "a": "1",
            "node-role.kubernetes.io/worker": "",
            "node.kubernetes.io/b": "2",
            "c": "$(reboot)",
        });
        let machine: Machine = serde_json::from_value(json!({
            "metadata": {"name": "m"},
            "spec": {"failureDomain": "z", "node": {"labels": labels, "generateName": "rack-"}},
        }))
        .unwrap();
        let join = Join {
            machine: &machine,
            provider_id: "id",
            settings: &JoinSettings::default(),
            cluster: &ClusterInfo::default(),
            token: "",
        };
        let configure = |minor| join.configuration(Some(&Version::new(1, minor, 0)));

        for (minor, expected) in [
            (21, "kubeadm.k8s.io/v1beta2"),
            (22, "kubeadm.k8s.io/v1beta3"),
            (30, "kubeadm.k8s.io/v1beta3"),
            (31, "kubeadm.k8s.io/v1beta4"),
        ] {
            assert_eq!(configure(minor)["apiVersion"], expected);
        }
        let labels = "a=1,node.kubernetes.io/b=2,topology.kubernetes.io/zone=z";
        let arguments = json!({"provider-id": "id", "node-labels": labels});
        assert_eq!(
            configure(30)["nodeRegistration"],
            json!({"name": "rack-m", "taints": [], "kubeletExtraArgs": arguments})
        );
        assert_eq!(
            configure(31)["nodeRegistration"]["kubeletExtraArgs"][0],
            json!({"name": "provider-id", "value": "id"})
        );
    }
}
