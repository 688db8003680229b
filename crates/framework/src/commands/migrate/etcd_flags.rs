//! The flags that give a migration access to the cluster's etcd.

use slipway_migrate::EtcdOptions;
use std::path::PathBuf;

/// How to reach etcd, in etcdctl's words.
#[derive(clap::Args)]
pub(super) struct EtcdFlags {
    /// Write the objects straight to the cluster's etcd, so that they keep their UIDs and all other
    /// metadata.
    #[arg(long, value_name = "URL,...", value_delimiter = ',')]
    etcd_endpoints: Vec<String>,
    /// The CA that signed etcd's certificate.
    #[arg(long, value_name = "FILE", requires = "etcd_endpoints")]
    etcd_cacert: Option<PathBuf>,
    /// The client certificate for etcd.
    #[arg(long, value_name = "FILE", requires_all = ["etcd_endpoints", "etcd_key"])]
    etcd_cert: Option<PathBuf>,
    /// The private key of that certificate.
    #[arg(long, value_name = "FILE", requires = "etcd_cert")]
    etcd_key: Option<PathBuf>,
    /// The --etcd-prefix of the cluster's own API server, not of the old server.
    #[arg(long, value_name = "PATH", default_value = "/registry")]
    #[arg(requires = "etcd_endpoints")]
    etcd_prefix: String,
}

impl EtcdFlags {
    /// `None` without `--etcd-endpoints`.
    pub(super) fn options(&self) -> Option<EtcdOptions> {
        if self.etcd_endpoints.is_empty() {
            return None;
        }
        let mut options = EtcdOptions::new(&self.etcd_endpoints);
        options.cacert = self.etcd_cacert.clone();
        options.cert = self.etcd_cert.clone();
        options.key = self.etcd_key.clone();
        options.prefix = self.etcd_prefix.clone();
        Some(options)
    }
}
