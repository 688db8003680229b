//! Builds the configuration for `kubeadm join`: a new bootstrap token, the cluster's address and
//! CA, and the Node's settings.

use crate::digest::sha256;
use data_encoding::HEXLOWER;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, PostParams},
    config::Kubeconfig,
};
use ring::rand::{SecureRandom, SystemRandom};
use semver::Version;
use serde_json::{Value, json};
use slipway_api::v1beta1::{HostSpec, Machine};
use slipway_provider::{Error, Node};
use x509_parser::pem::Pem;

/// The cluster deletes a token once it has expired, so the manager needs no right to do that.
const TOKEN_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
/// The group that kubeadm allows to register Nodes.
const TOKEN_GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";

/// How a server finds the cluster, and how the two trust each other. It holds a secret, so it has
/// no `Debug`.
pub(crate) struct Discovery {
    endpoint: String,
    ca_hashes: Vec<String>,
    token: String,
}

impl Discovery {
    /// Reads the cluster's address and CA, and creates a bootstrap token in it.
    pub(crate) async fn create(workload: &Client, provider_id: &str) -> Result<Self, Error> {
        let config_maps = Api::<ConfigMap>::namespaced(workload.clone(), "kube-public");
        let cluster_info = config_maps.get_opt("cluster-info").await?;
        let Some((endpoint, ca_hashes)) = cluster_info.and_then(endpoint_and_ca_hashes) else {
            return Err(Error::retryable(
                "the cluster has no usable ConfigMap kube-public/cluster-info, which kubeadm makes",
            ));
        };
        Ok(Self {
            endpoint,
            ca_hashes,
            token: create_token(workload, provider_id).await?,
        })
    }

    /// A JoinConfiguration, in the newest API version that this kubeadm reads.
    pub(crate) fn configuration(
        &self,
        machine: &Machine,
        host: &HostSpec,
        provider_id: &str,
        kubeadm: Option<&Version>,
    ) -> Value {
        let api_version = match kubeadm.map(|version| version.minor) {
            None | Some(31..) => "v1beta4",
            Some(22..) => "v1beta3",
            Some(_) => "v1beta2",
        };

        let mut node = Node::default();
        node.follow(machine);
        // The arguments are a list since v1beta4, and a map before that.
        let arguments = kubelet_arguments(host, &node, provider_id).into_iter();
        let arguments: Value = if api_version == "v1beta4" {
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
        if !cri_socket(host).is_empty() {
            registration["criSocket"] = json!(cri_socket(host));
        }
        if !host.ignore_preflight_errors.is_empty() {
            registration["ignorePreflightErrors"] = json!(host.ignore_preflight_errors);
        }

        json!({
            "apiVersion": format!("kubeadm.k8s.io/{api_version}"),
            "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": {
                "apiServerEndpoint": self.endpoint,
                "token": self.token,
                "caCertHashes": self.ca_hashes,
            }},
            "nodeRegistration": registration,
        })
    }
}

/// Creates a bootstrap token, and returns it as `ID.SECRET`.
async fn create_token(workload: &Client, provider_id: &str) -> Result<String, Error> {
    let mut random = [0; 11];
    SystemRandom::new()
        .fill(&mut random)
        .map_err(|_| Error::retryable("the system gave no random numbers"))?;
    let id = HEXLOWER.encode(&random[..3]);
    let secret = HEXLOWER.encode(&random[3..]);

    let expiration = format!("{:.0}", Timestamp::now() + TOKEN_LIFETIME);
    let description = format!("For {provider_id}");
    let data = [
        ("token-id", id.as_str()),
        ("token-secret", &secret),
        ("expiration", &expiration),
        ("description", &description),
        ("usage-bootstrap-authentication", "true"),
        ("usage-bootstrap-signing", "true"),
        ("auth-extra-groups", TOKEN_GROUP),
    ];
    let data = data.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let token = Secret {
        metadata: ObjectMeta {
            name: Some(format!("bootstrap-token-{id}")),
            ..ObjectMeta::default()
        },
        type_: Some("bootstrap.kubernetes.io/token".to_owned()),
        string_data: Some(data.into()),
        ..Secret::default()
    };

    // A refusal may quote the Secret, so the error gives only its status code.
    let failure = "cannot create a bootstrap token in kube-system";
    let secrets = Api::<Secret>::namespaced(workload.clone(), "kube-system");
    match secrets.create(&PostParams::default(), &token).await {
        Ok(_) => Ok(format!("{id}.{secret}")),
        Err(kube::Error::Api(status)) => {
            Err(Error::retryable(format!("{failure}: HTTP {}", status.code)))
        }
        Err(_) => Err(Error::retryable(failure)),
    }
}

/// The kubelet's flags: the Host's own first, and then ours.
fn kubelet_arguments(host: &HostSpec, node: &Node, provider_id: &str) -> Vec<(String, String)> {
    let mut arguments: Vec<_> = host.kubelet_extra_args.clone().into_iter().collect();
    if !provider_id.is_empty() {
        arguments.push(("provider-id".to_owned(), provider_id.to_owned()));
    }

    let labels: Vec<_> = node
        .labels()
        .iter()
        .filter(|(key, _)| kubelet_may_set(key))
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    if !labels.is_empty() {
        arguments.push(("node-labels".to_owned(), labels.join(",")));
    }
    arguments
}

/// The container runtime's socket, as one line. It is empty if kubeadm is to find the runtime.
pub(crate) fn cri_socket(host: &HostSpec) -> &str {
    host.cri_socket
        .as_deref()
        .and_then(|socket| socket.lines().next())
        .unwrap_or_default()
}

/// The name of the Machine's Node. It comes from the Machine and not from the server's host name,
/// so that a Host's next Node cannot collide with its previous one.
pub(crate) fn node_name(machine: &Machine) -> String {
    let settings = &machine.spec.node;
    if let Some(name) = &settings.name
        && !name.is_empty()
    {
        return name.clone();
    }
    let prefix = settings.generate_name.as_deref().unwrap_or_default();
    let name = machine.metadata.name.as_deref().unwrap_or_default();
    format!("{prefix}{name}")
}

/// Whether a kubelet may put this label on its own Node. It refuses to start with one that it may
/// not, so the Machine controller adds those once the Node exists.
fn kubelet_may_set(label: &str) -> bool {
    let Some((domain, _)) = label.split_once('/') else {
        return true;
    };
    let domain = format!(".{domain}");
    let is_reserved = domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io");
    let is_for_kubelets =
        domain.ends_with(".node.kubernetes.io") || domain.ends_with(".kubelet.kubernetes.io");
    !is_reserved || is_for_kubelets
}

/// Reads the API server's address, and the hash of each CA's public key, from `cluster-info`.
fn endpoint_and_ca_hashes(cluster_info: ConfigMap) -> Option<(String, Vec<String>)> {
    let kubeconfig = Kubeconfig::from_yaml(cluster_info.data?.get("kubeconfig")?).ok()?;
    let cluster = kubeconfig.clusters.into_iter().next()?.cluster?;
    let server = cluster.server?;
    let endpoint = server.strip_prefix("https://")?.trim_end_matches('/');

    // Decoding a `ByteString` undoes the base64.
    let bundle: ByteString =
        serde_json::from_value(cluster.certificate_authority_data?.into()).ok()?;
    let mut hashes = Vec::new();
    for pem in Pem::iter_from_buffer(&bundle.0).map_while(Result::ok) {
        if let Ok(certificate) = pem.parse_x509() {
            hashes.push(format!("sha256:{}", sha256(certificate.public_key().raw)));
        }
    }
    if hashes.is_empty() {
        return None;
    }
    Some((endpoint.to_owned(), hashes))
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
            "spec": {"node": {"labels": labels, "generateName": "rack-"}},
        }))
        .unwrap();
        let discovery = Discovery {
            endpoint: "api:6443".into(),
            ca_hashes: Vec::new(),
            token: String::new(),
        };
        let configure = |minor| {
            let kubeadm = Version::new(1, minor, 0);
            discovery.configuration(&machine, &HostSpec::default(), "id", Some(&kubeadm))
        };

        for (minor, expected) in [
            (21, "kubeadm.k8s.io/v1beta2"),
            (22, "kubeadm.k8s.io/v1beta3"),
            (30, "kubeadm.k8s.io/v1beta3"),
            (31, "kubeadm.k8s.io/v1beta4"),
        ] {
            assert_eq!(configure(minor)["apiVersion"], expected);
        }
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
