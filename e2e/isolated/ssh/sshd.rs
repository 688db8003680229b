//! A server with a real SSH daemon and a real shell, and stand-ins for kubeadm, the kubelet and
//! sudo.

use crate::harness::*;
use russh::{
    Channel, ChannelMsg,
    keys::{PrivateKey, PublicKey, ssh_key::private::Ed25519Keypair},
    server::{self, Auth, ChannelOpenHandle, Msg, Session, VerifiedPublicKey},
};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use tokio::{net::TcpListener, task::JoinSet};

/// A stand-in for kubeadm. Files named `hold-join`, `hold-reset` and `fail-join` in the server's
/// root make it block or fail.
const KUBEADM: &str = r#"cd "$SLIPWAY_ROOT"
[ "$1" = version ] && exec echo v1.34.3
echo "$1" >> calls
echo "$*" > last-call
while [ -e "hold-$1" ]; do sleep 0.1; done
if [ "$1" = reset ]; then rm -f etc/kubernetes/kubelet.conf joined.json; exit; fi
if [ -e fail-join ]; then cat "$3"; exit 9; fi
touch etc/kubernetes/kubelet.conf && cp "$3" joining.json && mv joining.json joined.json"#;

pub struct Server {
    root: tempfile::TempDir,
    pub port: u16,
    pub host_key: String,
    pub commands: Arc<Mutex<Vec<String>>>,
    tasks: JoinSet<()>,
}

pub fn key(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

/// An SSH daemon whose commands have `root` as their `SLIPWAY_ROOT`, and its `bin` on their PATH.
#[derive(Clone)]
pub struct Daemon {
    root: PathBuf,
    host_key: PrivateKey,
    authorized: PublicKey,
    commands: Arc<Mutex<Vec<String>>>,
}

impl Daemon {
    pub fn new(root: &Path, authorized: &PrivateKey) -> Self {
        Self {
            root: root.into(),
            host_key: key(fastrand::u8(100..)),
            authorized: authorized.public_key().clone(),
            commands: Arc::default(),
        }
    }

    pub fn host_key(&self) -> String {
        self.host_key.public_key().to_openssh().unwrap()
    }

    pub async fn listen(self, listener: TcpListener) {
        let mut config = server::Config::default();
        config.keys = vec![self.host_key.clone()];
        let config = Arc::new(config);
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(server::run_stream(config.clone(), stream, self.clone()));
        }
    }
}

impl Server {
    /// Starts a server. Once kubeadm has joined it, it registers its Node as a kubelet would.
    pub async fn start(space: &Space<'_>, authorized: &PrivateKey) -> Self {
        let root = tempfile::tempdir().unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        for folder in ["bin", "etc/kubernetes/manifests", "var/lib"] {
            fs::create_dir_all(root.path().join(folder)).unwrap();
        }
        fs::write(root.path().join("version"), kubelet(3)).unwrap();
        let kubelet = r#"echo "Kubernetes v$(cat "$SLIPWAY_ROOT/version")""#;
        for (name, script) in [
            ("kubeadm", KUBEADM),
            ("kubelet", kubelet),
            ("sudo", r#"shift; exec "$@""#),
        ] {
            let path = root.path().join("bin").join(name);
            fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let port = listener.local_addr().unwrap().port();
        let daemon = Daemon::new(root.path(), authorized);
        let commands = daemon.commands.clone();
        let host_key = daemon.host_key();
        let mut tasks = JoinSet::new();
        tasks.spawn(daemon.listen(listener));
        tasks.spawn(register_nodes(
            space.client.clone(),
            root.path().join("joined.json"),
        ));
        Self {
            root,
            port,
            host_key,
            commands,
            tasks,
        }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap_or_default()
    }

    pub async fn unplug(&mut self) {
        self.tasks.shutdown().await;
    }
}

async fn register_nodes(client: kube::Client, joined: PathBuf) {
    let mut last = String::new();
    loop {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        let Some(now) = fs::read_to_string(&joined).ok().filter(|now| *now != last) else {
            continue;
        };
        let registration = serde_json::from_str::<Value>(&now).unwrap()["nodeRegistration"].take();
        let argument = |name| {
            items(&registration["kubeletExtraArgs"])
                .iter()
                .find(|argument| argument["name"] == name)
                .map_or("", |argument| text(&argument["value"]))
        };
        let labels: Value = argument("node-labels")
            .split(',')
            .filter_map(|label| label.split_once('='))
            .collect();
        let node = json!({
            "metadata": {"name": registration["name"], "labels": labels},
            "spec": {"providerID": argument("provider-id"), "taints": registration["taints"]},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        });
        kube::Api::<k8s_openapi::api::core::v1::Node>::all(client.clone())
            .create(&Default::default(), &serde_json::from_value(node).unwrap())
            .await
            .unwrap();
        last = now;
    }
}

impl server::Handler for Daemon {
    type Error = russh::Error;

    async fn auth_publickey(
        &mut self,
        _: &str,
        key: VerifiedPublicKey<'_>,
    ) -> Result<Auth, Self::Error> {
        Ok(if key.public_key.key_data() == self.authorized.key_data() {
            Auth::Accept
        } else {
            Auth::reject()
        })
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        reply.accept().await;
        tokio::spawn(serve(channel, self.root.clone(), self.commands.clone()));
        Ok(())
    }
}

async fn serve(
    mut channel: Channel<Msg>,
    root: PathBuf,
    commands: Arc<Mutex<Vec<String>>>,
) -> Result<(), russh::Error> {
    let mut line = String::new();
    let mut input = Vec::new();
    loop {
        match channel.wait().await {
            Some(ChannelMsg::Exec { command, .. }) => line = String::from_utf8(command).unwrap(),
            Some(ChannelMsg::Data { data }) => input.extend_from_slice(&data),
            Some(ChannelMsg::Eof) => break,
            Some(_) => {}
            None => return Ok(()),
        }
    }
    commands.lock().unwrap().push(line.clone());
    let ran = run_with_input(shell(&root, &line), &String::from_utf8(input).unwrap()).await;
    channel.data(ran.stdout.as_bytes()).await?;
    channel
        .exit_status(ran.code.try_into().unwrap_or(255))
        .await?;
    channel.close().await
}

pub fn shell(root: &Path, line: &str) -> std::process::Command {
    let mut shell = std::process::Command::new("/bin/sh");
    shell
        .args(["-c", line])
        .current_dir(root)
        .env("SLIPWAY_ROOT", root)
        .env("PATH", format!("{}/bin:/usr/bin:/bin", root.display()));
    shell
}
