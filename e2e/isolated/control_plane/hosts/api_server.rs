//! The cluster's one API server, and the two balancers that make it look like one for each member.
//!
//! A caller of the endpoint is tied to a member, and is cut off when that member stops. The API
//! server reaches etcd through a member in the same way.

use super::{
    Host, Rack,
    client::{Client, retry},
    etcd,
    forward::{Backend, forward},
    manifests::parse_one,
};
use crate::harness::*;
use anyhow::{Result, ensure};
use slipway_testenv::Process;
use std::{fs, net::SocketAddr, path::PathBuf, process::Command, sync::Arc};
use tokio::net::TcpListener;

/// Each flag, and its file in kubeadm's folder of certificates.
const FILES: [(&str, &str); 11] = [
    ("client-ca-file", "ca.crt"),
    ("tls-cert-file", "apiserver.crt"),
    ("tls-private-key-file", "apiserver.key"),
    ("etcd-cafile", "etcd/ca.crt"),
    ("etcd-certfile", "apiserver-etcd-client.crt"),
    ("etcd-keyfile", "apiserver-etcd-client.key"),
    ("service-account-key-file", "sa.pub"),
    ("service-account-signing-key-file", "sa.key"),
    ("requestheader-client-ca-file", "front-proxy-ca.crt"),
    ("proxy-client-cert-file", "front-proxy-client.crt"),
    ("proxy-client-key-file", "front-proxy-client.key"),
];

pub struct ApiServer {
    _process: Process,
    pub client: Client,
}

impl Rack {
    pub(super) fn api_server_address(&self) -> SocketAddr {
        (self.address(251), 6443).into()
    }

    /// The API server's copy of a file of the first member's, which may leave before it stops.
    pub fn pki(&self, name: &str) -> PathBuf {
        self.dir.join("pki").join(name)
    }

    pub(super) fn etcd_balancer_address(&self) -> SocketAddr {
        (self.address(251), etcd::CLIENT_PORT).into()
    }
}

pub async fn start_balancers(rack: &Arc<Rack>) {
    let front = TcpListener::bind(rack.endpoint()).await.unwrap();
    let address = rack.api_server_address();
    rack.spawn(balance(rack.clone(), front, move |_| address));

    let back = TcpListener::bind(rack.etcd_balancer_address());
    let etcd_of = |host: &Host| (host.address, etcd::CLIENT_PORT).into();
    rack.spawn(balance(rack.clone(), back.await.unwrap(), etcd_of));
}

async fn balance(rack: Arc<Rack>, listener: TcpListener, address_of: impl Fn(&Host) -> SocketAddr) {
    let backend = |host: &Arc<Host>| Backend {
        address: address_of(host),
        cut: host.service_cuts.subscribe(),
    };
    forward(listener, || rack.serving().iter().map(backend).collect()).await;
}

/// Starts it with the first member's certificates, and waits until it is ready.
pub async fn start(rack: &Rack, host: &Host, cluster: &Value) -> Result<Client> {
    let address = rack.api_server_address();
    let services = text(&cluster["networking"]["serviceSubnet"]);
    let mut command = Command::new(rack.program("kube-apiserver"));
    command.args([
        &format!("--bind-address={}", address.ip()),
        &format!("--secure-port={}", address.port()),
        &format!("--etcd-servers=https://{}", rack.etcd_balancer_address()),
        &format!("--service-cluster-ip-range={services}"),
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--allow-privileged=true",
        "--authorization-mode=RBAC",
        "--enable-bootstrap-token-auth=true",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--requestheader-allowed-names=front-proxy-client",
        // Every read then shows what etcd has.
        "--watch-cache=false",
        // These two only save CPU.
        "--enable-priority-and-fairness=false",
        "--etcd-count-metric-poll-period=0",
    ]);
    fs::create_dir_all(rack.pki("etcd"))?;
    for (flag, file) in FILES {
        fs::copy(host.pki(file), rack.pki(file))?;
        command.arg(format!("--{flag}={}", rack.pki(file).display()));
    }

    let mut kubeconfig = parse_one(&host.read("etc/kubernetes/super-admin.conf"))?;
    let user = kubeconfig["users"][0]["user"].take();
    let client = Client::new(address, &rack.pki("ca.crt"), user)?;
    let server = ApiServer {
        _process: Process::spawn(command, &host.file("var/log/kube-apiserver.log"))?,
        client: client.clone(),
    };
    let earlier = rack.api_server.lock().unwrap().replace(server);
    ensure!(earlier.is_none(), "there was a cluster already");

    for url in ["/readyz", "/api/v1/namespaces/kube-public"] {
        retry("reach the API server", || client.get(url)).await?;
    }
    Ok(client)
}
