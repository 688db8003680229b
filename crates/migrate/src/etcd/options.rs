//! How to reach the cluster's etcd.

use std::path::PathBuf;

/// Access to the etcd that the cluster's API server uses. With it, objects keep their UID and all
/// other metadata. The fields mean what etcdctl's flags of the same names do.
///
/// ```
/// use slipway_migrate::{EtcdOptions, Options};
///
/// let mut etcd = EtcdOptions::new(["https://127.0.0.1:2379"]);
/// etcd.cacert = Some("/etc/kubernetes/pki/etcd/ca.crt".into());
/// etcd.cert = Some("/etc/kubernetes/pki/apiserver-etcd-client.crt".into());
/// etcd.key = Some("/etc/kubernetes/pki/apiserver-etcd-client.key".into());
///
/// let mut options = Options::default();
/// options.etcd = Some(etcd);
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EtcdOptions {
    /// The members, each as a URL or as `HOST:PORT`. The first that answers is used.
    pub endpoints: Vec<String>,
    /// A PEM file with the CA that signed the members' certificates.
    pub cacert: Option<PathBuf>,
    /// A PEM file with the client's certificate.
    pub cert: Option<PathBuf>,
    /// A PEM file with the client's private key.
    pub key: Option<PathBuf>,
    /// The `--etcd-prefix` of the cluster's own API server. The default is `/registry`.
    pub prefix: String,
}

impl EtcdOptions {
    /// These endpoints, with no certificates and the default prefix.
    pub fn new(endpoints: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            endpoints: endpoints.into_iter().map(Into::into).collect(),
            cacert: None,
            cert: None,
            key: None,
            prefix: "/registry".to_owned(),
        }
    }
}
