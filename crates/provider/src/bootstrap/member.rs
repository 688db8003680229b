//! What a server is handed to become a member of a control plane.

use super::{
    cluster_info::ClusterInfo,
    join::{Join, registration},
};
use crate::Error;
use serde_json::{Value, json};
use slipway_api::v1beta1::{JoinSettings, Machine};

/// How a new member gets into its cluster.
pub enum MemberRole {
    /// It makes the cluster, with `kubeadm init`.
    First {
        /// The ClusterConfiguration, and any others that go beside the InitConfiguration.
        documents: Vec<Value>,
        /// The phases to leave out.
        skip_phases: Vec<String>,
    },
    /// It joins the cluster, with `kubeadm join`.
    Later {
        /// The cluster to join.
        cluster: ClusterInfo,
        /// A bootstrap token of that cluster.
        token: String,
    },
}

/// All that a new member needs. It holds the cluster's keys, so it has no `Debug`.
pub struct MemberSetup<'a> {
    /// The Machine, whose status has the ID of its server.
    pub machine: &'a Machine,
    /// Whether it is the first.
    pub role: MemberRole,
    /// The keys and certificates, by their paths under `/etc/kubernetes/pki`.
    pub keys: Vec<(&'static str, &'a [u8])>,
    /// A folder of patches for kubeadm, on the server.
    pub patches_directory: Option<&'a str>,
    /// After how long kubeadm is stopped.
    pub timeout_seconds: i32,
}

impl MemberSetup<'_> {
    /// A tar archive, whose script `member.sh` does the work. `settings` are those of the Machine's
    /// Host, or of its `bootstrap`.
    pub fn archive(&self, settings: &JoinSettings) -> Result<Vec<u8>, Error> {
        let (name, configuration) = self.configuration(settings);
        let seconds = self.timeout_seconds.to_string();

        let mut files = Vec::new();
        for (path, content) in &self.keys {
            files.push((format!("pki/{path}"), *content));
        }
        files.push((name.to_owned(), configuration.as_bytes()));
        files.push(("seconds".to_owned(), seconds.as_bytes()));
        // This comes last, so that an archive which was cut short runs nothing.
        files.push(("member.sh".to_owned(), include_bytes!("member.sh")));

        let mut archive = tar::Builder::new(Vec::new());
        for (path, content) in files {
            let is_public = path.ends_with(".crt") || path.ends_with(".pub");
            let mut header = tar::Header::new_ustar();
            header.set_size(content.len() as u64);
            header.set_mode(if is_public { 0o644 } else { 0o600 });
            archive
                .append_data(&mut header, path, content)
                .map_err(Error::retryable)?;
        }
        archive.into_inner().map_err(Error::retryable)
    }

    /// The name and the text of kubeadm's configuration file.
    fn configuration(&self, settings: &JoinSettings) -> (&'static str, String) {
        let status = self.machine.status.as_ref();
        let provider_id = status.and_then(|status| status.confirmed_provider_id.as_deref());
        let provider_id = provider_id.unwrap_or_default();

        // On a server with several networks, etcd and the API server use the same as the kubelet.
        let node_ips = settings.kubelet_extra_args.get("node-ip");
        let endpoint = match node_ips.and_then(|addresses| addresses.split(',').next()) {
            Some(address) => json!({"advertiseAddress": address}),
            None => json!({}),
        };

        match &self.role {
            MemberRole::First {
                documents,
                skip_phases,
            } => {
                let init = self.with_patches(json!({
                    "apiVersion": "kubeadm.k8s.io/v1beta4",
                    "kind": "InitConfiguration",
                    // Without one, kubeadm would make a token that nobody needs, for a day.
                    "bootstrapTokens": [{"ttl": "1m0s"}],
                    "localAPIEndpoint": endpoint,
                    "nodeRegistration": registration(self.machine, provider_id, settings, true),
                    "skipPhases": skip_phases,
                }));
                let all = [&init].into_iter().chain(documents);
                let all: Vec<String> = all.map(|document| format!("---\n{document}\n")).collect();
                ("init.yaml", all.concat())
            }
            MemberRole::Later { cluster, token } => {
                let join = Join {
                    machine: self.machine,
                    provider_id,
                    settings,
                    cluster,
                    token,
                };
                let mut join = self.with_patches(join.configuration(None));
                join["controlPlane"] = json!({"localAPIEndpoint": endpoint});
                ("join.yaml", join.to_string())
            }
        }
    }

    fn with_patches(&self, mut configuration: Value) -> Value {
        if let Some(folder) = self.patches_directory {
            configuration["patches"] = json!({"directory": folder});
        }
        configuration
    }
}
