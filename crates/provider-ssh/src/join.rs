//! What `kubeadm join` is given: a new token, the cluster's address and CA, and the Node's settings.

use crate::digest::sha256;
use data_encoding::HEXLOWER;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{Api, Client, api::PostParams, config::Kubeconfig};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::{Value, json};
use slipway_api::v1beta1::{HostSpec, Machine};
use slipway_provider::{Error, Node};
use x509_parser::pem::Pem;

/// The cluster deletes it afterwards, so the manager needs no right to delete Secrets.
const TOKEN_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// It holds a secret, so it has no `Debug`.
pub(crate) struct Invitation {
    endpoint: String,
    ca_hashes: Vec<String>,
    token: String,
}

impl Invitation {
    pub(crate) async fn issue(workload: &Client, provider_id: &str) -> Result<Self, Error> {
        let info = Api::<ConfigMap>::namespaced(workload.clone(), "kube-public")
            .get_opt("cluster-info")
            .await?;
        let found = info.and_then(|info| address_and_hashes(info.data?.get("kubeconfig")?));
        let missing =
            "the cluster has no usable ConfigMap kube-public/cluster-info, which kubeadm makes";
        let (endpoint, ca_hashes) = found.ok_or_else(|| Error::retryable(missing))?;

        let mut random = [0; 11];
        SystemRandom::new()
            .fill(&mut random)
            .map_err(|_| Error::retryable("the system gave no random numbers"))?;
        let id = HEXLOWER.encode(&random[..3]);
        let secret = HEXLOWER.encode(&random[3..]);
        let data = [
            ("token-id", &*id),
            ("token-secret", &secret),
            (
                "expiration",
                &format!("{:.0}", Timestamp::now() + TOKEN_LIFETIME),
            ),
            ("description", &format!("For {provider_id}")),
            ("usage-bootstrap-authentication", "true"),
            ("usage-bootstrap-signing", "true"),
            (
                "auth-extra-groups",
                "system:bootstrappers:kubeadm:default-node-token",
            ),
        ];
        let mut token = Secret {
            type_: Some("bootstrap.kubernetes.io/token".to_owned()),
            ..Secret::default()
        };
        token.metadata.name = Some(format!("bootstrap-token-{id}"));
        token.string_data = Some(
            data.map(|(key, value)| (key.to_owned(), value.to_owned()))
                .into(),
        );
        // A refusal may quote the Secret.
        Api::namespaced(workload.clone(), "kube-system")
            .create(&PostParams::default(), &token)
            .await
            .map_err(|error| {
                let code = if let kube::Error::Api(status) = error {
                    format!(": HTTP {}", status.code)
                } else {
                    String::new()
                };
                Error::retryable(format!(
                    "cannot create a bootstrap token in kube-system{code}"
                ))
            })?;
        Ok(Self {
            endpoint,
            ca_hashes,
            token: format!("{id}.{secret}"),
        })
    }

    /// A JoinConfiguration, in the newest form that this kubeadm reads.
    pub(crate) fn configuration(
        &self,
        machine: &Machine,
        host: &HostSpec,
        provider_id: &str,
        kubeadm: Option<&semver::Version>,
    ) -> Value {
        let mut node = Node::default();
        node.follow(machine);
        let labels = node
            .metadata
            .labels
            .iter()
            .flatten()
            .filter(|(key, _)| kubelet_may_set(key));
        let labels = Vec::from_iter(labels.map(|(key, value)| format!("{key}={value}"))).join(",");
        let arguments = [("provider-id", provider_id), ("node-labels", &labels)]
            .into_iter()
            .filter(|(_, value)| !value.is_empty());
        let arguments = host
            .kubelet_extra_args
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .chain(arguments);
        let (version, arguments) = match kubeadm.map_or(u64::MAX, |it| it.minor) {
            31.. => (
                "v1beta4",
                Value::from_iter(
                    arguments.map(|(name, value)| json!({"name": name, "value": value})),
                ),
            ),
            22.. => ("v1beta3", Value::from_iter(arguments)),
            _ => ("v1beta2", Value::from_iter(arguments)),
        };
        let discovery = json!({"apiServerEndpoint": self.endpoint, "token": self.token, "caCertHashes": self.ca_hashes});
        let mut registration = json!({"name": node_name(machine), "taints": node.spec.taints, "kubeletExtraArgs": arguments});
        if !cri_socket(host).is_empty() {
            registration["criSocket"] = json!(cri_socket(host));
        }
        if !host.ignore_preflight_errors.is_empty() {
            registration["ignorePreflightErrors"] = json!(host.ignore_preflight_errors);
        }
        json!({
            "apiVersion": format!("kubeadm.k8s.io/{version}"),
            "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": discovery},
            "nodeRegistration": registration,
        })
    }
}

/// One line, which is empty if kubeadm is to find the runtime by itself.
pub(crate) fn cri_socket(host: &HostSpec) -> &str {
    host.cri_socket
        .as_deref()
        .and_then(|socket| socket.lines().next())
        .unwrap_or_default()
}

/// The Machine's name and not the server's, so that a Host's next Node never meets its last.
pub(crate) fn node_name(machine: &Machine) -> String {
    let settings = &machine.spec.node;
    let name = machine.metadata.name.as_deref().unwrap_or_default();
    let generated = || {
        format!(
            "{}{name}",
            settings.generate_name.as_deref().unwrap_or_default()
        )
    };
    settings
        .name
        .clone()
        .filter(|name| !name.is_empty())
        .unwrap_or_else(generated)
}

/// A kubelet refuses to start with any other. The Machine controller adds those once the Node exists.
fn kubelet_may_set(label: &str) -> bool {
    let domain = label
        .split_once('/')
        .map_or(String::new(), |(domain, _)| format!(".{domain}"));
    let is_in = |suffixes: [&str; 2]| suffixes.iter().any(|suffix| domain.ends_with(suffix));
    !is_in([".kubernetes.io", ".k8s.io"])
        || is_in([".node.kubernetes.io", ".kubelet.kubernetes.io"])
}

fn address_and_hashes(kubeconfig: &str) -> Option<(String, Vec<String>)> {
    let cluster = Kubeconfig::from_yaml(kubeconfig)
        .ok()?
        .clusters
        .into_iter()
        .next()?
        .cluster?;
    let ByteString(bundle) =
        serde_json::from_value(cluster.certificate_authority_data?.into()).ok()?;
    let hash = |pem: Pem| {
        Some(format!(
            "sha256:{}",
            sha256(pem.parse_x509().ok()?.public_key().raw)
        ))
    };
    let hashes: Vec<String> = Pem::iter_from_buffer(&bundle)
        .map_while(Result::ok)
        .filter_map(hash)
        .collect();
    let endpoint = cluster
        .server?
        .strip_prefix("https://")?
        .trim_end_matches('/')
        .to_owned();
    (!hashes.is_empty()).then_some((endpoint, hashes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kubeadm_gets_its_own_form_and_only_labels_that_a_kubelet_takes() {
        let labels = json!({"a": "1", "node-role.kubernetes.io/worker": "", "node.kubernetes.io/b": "2", "c": "$(reboot)"});
        let machine = json!({"metadata": {"name": "m"}, "spec": {"node": {"labels": labels, "generateName": "rack-"}}});
        let invitation = Invitation {
            endpoint: "api:6443".into(),
            ca_hashes: Vec::new(),
            token: String::new(),
        };
        let configure = |minor| {
            invitation.configuration(
                &serde_json::from_value(machine.clone()).unwrap(),
                &HostSpec::default(),
                "id",
                Some(&semver::Version::new(1, minor, 0)),
            )
        };
        assert_eq!(
            [21, 22, 30, 31]
                .map(|minor| configure(minor)["apiVersion"]
                    .to_string()
                    .replace("kubeadm.k8s.io/", ""))
                .join(" "),
            r#""v1beta2" "v1beta3" "v1beta3" "v1beta4""#
        );
        let arguments = json!({"provider-id": "id", "node-labels": "a=1,node.kubernetes.io/b=2"});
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
