//! One server: its files, its power, and what runs on it.

use super::{
    HOST, Rack, etcd,
    forward::{Backend, forward},
    kubelet, stand_in,
};
use crate::{harness::*, isolated::ssh::sshd};
use slipway_testenv::Process;
use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};
use tokio::{net::TcpListener, sync::watch};

/// The seed of the SSH key that every host accepts.
pub const CLIENT_KEY: u8 = 1;
pub const PKI: &str = "etc/kubernetes/pki";

pub struct Host {
    pub name: String,
    pub address: Ipv4Addr,
    pub root: PathBuf,
    /// The port and the key of its SSH daemon.
    ssh: OnceLock<(u16, String)>,
    state: Mutex<State>,
    /// Changes when the power goes.
    pub(super) power_cuts: watch::Sender<()>,
    /// Changes when its etcd or its API server stops.
    pub(super) service_cuts: watch::Sender<()>,
}

#[derive(Default)]
pub(super) struct State {
    pub is_off: bool,
    /// The `nodeRegistration` that kubeadm started the kubelet with.
    pub registration: Option<Value>,
    /// The version of the kubelet that runs, which may be older than the installed one.
    pub kubelet_version: String,
    /// The script that its user data has started.
    pub boot: Option<Process>,
    pub etcd: Option<Process>,
    /// The manifest that etcd was last started from. The kubelet starts it if the file differs.
    pub etcd_manifest: String,
    pub does_etcd_answer: bool,
    /// Whether its static Pods pass their probes, so long as etcd answers.
    pub looks_ready: bool,
    /// Whether its etcd votes, and can reach the others.
    pub can_serve: bool,
}

impl Host {
    pub(super) fn new(name: &str, address: Ipv4Addr, parent: &Path) -> Self {
        let host = Self {
            name: name.to_owned(),
            address,
            root: parent.join(name),
            ssh: OnceLock::new(),
            state: Mutex::default(),
            power_cuts: watch::Sender::default(),
            service_cuts: watch::Sender::default(),
        };
        for folder in ["bin", "etc/kubernetes/manifests", "var/lib", "var/log"] {
            fs::create_dir_all(host.file(folder)).unwrap();
        }
        host.install("1.34.3");
        host
    }

    pub(super) async fn start(self: &Arc<Self>, rack: &Arc<Rack>) {
        let daemon = sshd::Daemon::new(&self.root, &sshd::key(CLIENT_KEY));
        let inner = self.listen(0).await;
        let outer = self.listen(0).await;
        let port = outer.local_addr().unwrap().port();
        self.ssh.set((port, daemon.host_key())).unwrap();

        let host = self.clone();
        let address = inner.local_addr().unwrap();
        rack.spawn(daemon.listen(inner));
        rack.spawn(forward(outer, move || host.while_on(address)));

        etcd::forward_peers(rack, self).await;
        stand_in::start(rack, self).await;
        rack.spawn(kubelet::run(rack.clone(), self.clone()));
    }

    /// The Host that stands for it. Its prepare script installs the version that is asked for.
    pub fn object(&self) -> Value {
        let (port, key) = self.ssh.get().unwrap();
        let spec = json!({
            "address": self.address,
            "port": port,
            "keySecret": {"name": "ssh-key"},
            "hostKey": key,
            "prepareScript": r#"echo "$KUBERNETES_VERSION" > "$SLIPWAY_ROOT/version""#,
        });
        object(HOST, &self.name, spec)
    }

    /// Sets the version that its kubeadm and its kubelet claim.
    pub fn install(&self, version: &str) {
        fs::write(self.file("version"), version).unwrap();
    }

    pub fn installed_version(&self) -> String {
        self.read("version").trim().to_owned()
    }

    /// Runs a line of shell on it, as an admin would.
    pub async fn run(&self, line: &str) -> Ran {
        run(sshd::shell(&self.root, line)).await
    }

    /// Kills all that runs on it. Its Node turns Unknown at once, and its files stay.
    pub fn power_off(&self) {
        self.state().is_off = true;
        self.state().boot = None;
        self.stop_etcd();
        self.power_cuts.send_replace(());
    }

    pub fn power_on(&self) {
        self.state().is_off = false;
    }

    pub fn node_name(&self) -> Option<String> {
        let state = self.state();
        Some(text(&state.registration.as_ref()?["name"]).to_owned())
    }

    /// The process ID of its etcd, which tells whether that was restarted.
    pub fn etcd_pid(&self) -> Option<u32> {
        self.state().etcd.as_ref().map(Process::id)
    }

    pub fn file(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// The file's text, or nothing if there is no such file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.file(path)).unwrap_or_default()
    }

    pub fn pki(&self, name: &str) -> PathBuf {
        self.file(PKI).join(name)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(super) fn is_serving(&self) -> bool {
        let state = self.state();
        state.does_etcd_answer && state.can_serve
    }

    pub(super) fn stop_etcd(&self) {
        let mut state = self.state();
        state.etcd = None;
        state.etcd_manifest.clear();
        state.does_etcd_answer = false;
        self.service_cuts.send_replace(());
    }

    pub(super) async fn listen(&self, port: u16) -> TcpListener {
        TcpListener::bind((self.address, port)).await.unwrap()
    }

    fn while_on(&self, address: SocketAddr) -> Vec<Backend> {
        if self.state().is_off {
            return Vec::new();
        }
        let cut = self.power_cuts.subscribe();
        vec![Backend { address, cut }]
    }

    pub(super) fn print_logs(&self) {
        for folder in ["var/log", "var/lib/slipway"] {
            let files = fs::read_dir(self.file(folder)).into_iter().flatten();
            for path in files.map(|file| file.unwrap().path()) {
                if path.extension().is_some_and(|extension| extension == "log") {
                    let log = fs::read_to_string(&path).unwrap_or_default();
                    let lines: Vec<&str> = log.lines().collect();
                    let tail = &lines[lines.len().saturating_sub(10)..];
                    eprintln!("--- {}\n{}", path.display(), tail.join("\n"));
                }
            }
        }
    }
}
