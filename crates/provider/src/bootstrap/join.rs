//! Builds the configuration for `kubeadm join`.

use super::cluster_info::ClusterInfo;
use crate::{Error, Node};
use kube::ResourceExt;
use semver::Version;
use serde_json::{Value, json};
use slipway_api::{
    v1beta1::{JoinSettings, Machine},
    well_known::label,
};
use slipway_core::{Path, names};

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

        let mut node = Node::default();
        node.follow(self.machine);
        // The arguments are a list since v1beta4, and a map before that.
        let arguments = self.kubelet_arguments(&node).into_iter();
        let arguments: Value = if api_version == "v1beta4" {
            arguments
                .map(|(name, value)| json!({"name": name, "value": value}))
                .collect()
        } else {
            arguments.collect()
        };

        let mut registration = json!({
            "name": node_name(self.machine),
            "taints": node.spec.taints,
            "kubeletExtraArgs": arguments,
        });
        if !self.settings.cri_socket().is_empty() {
            registration["criSocket"] = json!(self.settings.cri_socket());
        }
        if !self.settings.ignore_preflight_errors.is_empty() {
            registration["ignorePreflightErrors"] = json!(self.settings.ignore_preflight_errors);
        }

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

    /// The kubelet's flags: the user's own first, and then ours.
    fn kubelet_arguments(&self, node: &Node) -> Vec<(String, String)> {
        let extra = self.settings.kubelet_extra_args.clone();
        let mut arguments: Vec<_> = extra.into_iter().collect();
        if !self.provider_id.is_empty() {
            arguments.push(("provider-id".to_owned(), self.provider_id.to_owned()));
        }

        let mut labels = node.labels().clone();
        labels.retain(|key, _| kubelet_may_set(key));
        if let Some(zone) = self.machine.spec.failure_domain()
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
}

/// Says why no server could ever be joined for this Machine, if none could.
pub fn check_machine(machine: &Machine) -> Option<&'static str> {
    if machine.spec.is_control_plane() {
        return Some("this provider joins workers only");
    }
    if let Some(version) = &machine.spec.version
        && !version.is_empty()
        && parse_version(version).is_none()
    {
        return Some("the version must have three numbers, such as 1.34.3");
    }
    let name = node_name(machine);
    if names::check_subdomain(Path::default(), &name).is_some() {
        return Some("the Node's name must be a DNS name");
    }
    check_node_name(&name)
}

/// Fails for a Machine whose `bootstrap` its provider would ignore. Admission cannot refuse one
/// whose configuration is in a MachineClass.
pub(crate) fn require_effect(machine: &Machine, uses_cloud_init: bool) -> Result<(), Error> {
    if machine.spec.bootstrap().is_some() && !uses_cloud_init {
        let message =
            "spec.bootstrap would have no effect, since this provider does not use cloud-init";
        return Err(Error::invalid(message));
    }
    Ok(())
}

/// Says why a kubelet could not register a Node of this name. It copies the name into a label.
pub fn check_node_name(name: &str) -> Option<&'static str> {
    (name.len() > 63).then_some(
        "the Node's name may have at most 63 characters, to fit its label kubernetes.io/hostname",
    )
}

/// Reads `1.34.3`, or a program's answer such as `Kubernetes v1.34.3+k3s1`. A suffix is dropped.
pub fn parse_version(text: &str) -> Option<Version> {
    let word = text.split_whitespace().last()?;
    let version = word.strip_prefix('v').unwrap_or(word);
    version.split(['-', '+']).next()?.parse().ok()
}

pub(super) fn node_name(machine: &Machine) -> String {
    machine.spec.node_name(&machine.name_any())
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
