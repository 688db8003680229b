//! How a new server finds the cluster, and knows it.

use super::digest::sha256;
use crate::Error;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use kube::{Api, Client, config::Kubeconfig};
use x509_parser::pem::Pem;

/// What kubeadm publishes in `kube-public/cluster-info`.
#[derive(Debug, Default)]
pub struct ClusterInfo {
    /// The API server, as `HOST:PORT`.
    pub(super) endpoint: String,
    /// The certificates of the cluster's CAs, as PEM.
    pub(super) ca_bundle: Vec<u8>,
}

impl ClusterInfo {
    /// Reads it from the cluster that the Node is to join.
    pub async fn read(workload: &Client) -> Result<Self, Error> {
        let config_maps = Api::<ConfigMap>::namespaced(workload.clone(), "kube-public");
        let cluster_info = config_maps.get_opt("cluster-info").await?;
        cluster_info.and_then(Self::parse).ok_or_else(|| {
            Error::retryable(
                "the cluster has no usable ConfigMap kube-public/cluster-info, which kubeadm makes",
            )
        })
    }

    fn parse(cluster_info: ConfigMap) -> Option<Self> {
        let kubeconfig = Kubeconfig::from_yaml(cluster_info.data?.get("kubeconfig")?).ok()?;
        let cluster = kubeconfig.clusters.into_iter().next()?.cluster?;
        let server = cluster.server?;
        let endpoint = server.strip_prefix("https://")?.trim_end_matches('/');

        // Decoding a `ByteString` undoes the base64.
        let bundle: ByteString =
            serde_json::from_value(cluster.certificate_authority_data?.into()).ok()?;
        let info = Self {
            endpoint: endpoint.to_owned(),
            ca_bundle: bundle.0,
        };
        (!info.ca_hashes().is_empty()).then_some(info)
    }

    /// The hash of each CA's public key, by which kubeadm pins it.
    pub(super) fn ca_hashes(&self) -> Vec<String> {
        let mut hashes = Vec::new();
        for pem in Pem::iter_from_buffer(&self.ca_bundle).map_while(Result::ok) {
            if let Ok(certificate) = pem.parse_x509() {
                hashes.push(format!("sha256:{}", sha256(certificate.public_key().raw)));
            }
        }
        hashes
    }
}
