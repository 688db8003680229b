//! An admin's computer, with a file for a cluster on loopback hosts.

use crate::{
    harness::*,
    isolated::control_plane::hosts::{Hosts, Rack},
};
use slipway_testenv::{Process, free_port};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};
use tempfile::TempDir;

pub const STATE: &str = "state/slipway/clusters/team/prod";
pub const KUBECONFIG: &str = "prod.kubeconfig";
pub const CREATED: &str = "Cluster team/prod is ready, and manages itself\n";
pub const DELETED: &str = "Cluster team/prod is deleted\n";

pub struct Admin {
    /// The new cluster's manager. The hosts run no Pods, so it runs here.
    manager: Mutex<Option<Process>>,
    pub hosts: Hosts,
    /// More fields for the Cluster's spec.
    pub cluster_spec: Value,
    home: TempDir,
    webhook_port: u16,
}

/// A command in the background.
pub struct Running {
    process: Process,
    log: PathBuf,
}

impl Admin {
    pub async fn new(hosts: usize) -> Self {
        Self {
            manager: Mutex::default(),
            hosts: Hosts::start(Site::shared().await, hosts).await,
            cluster_spec: json!({}),
            home: tempfile::tempdir().unwrap(),
            webhook_port: free_port().unwrap(),
        }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.path().join(name)
    }

    /// Writes `prod.yaml`. `more` comes first, since the order must not matter.
    pub fn describe(&self, members: i64, more: &[Value]) {
        let endpoint = self.hosts.endpoint();
        let spec = json!({
            "replicas": members,
            "version": "1.34.3",
            "endpoint": {"host": endpoint.ip(), "port": endpoint.port()},
            "provider": {"config": {"kind": "SshMachine"}},
        });
        let labelled = json!({"metadata": {"labels": {"cni": "test"}}, "spec": self.cluster_spec});
        let mut objects = more.to_vec();
        objects.extend([
            object(CONTROL_PLANE, "prod", spec),
            merged(cluster("prod"), labelled),
        ]);
        objects.extend(self.hosts.objects());
        let documents: Vec<String> = objects.iter().map(Value::to_string).collect();
        fs::write(self.path("prod.yaml"), documents.join("\n---\n")).unwrap();
    }

    pub fn slipway(&self, line: &str) -> Command {
        let mut command = slipway(&line.split(' ').collect::<Vec<_>>());
        command.current_dir(self.home.path());
        command.env("XDG_STATE_HOME", self.path("state"));
        command
    }

    /// A command against the new cluster.
    pub fn in_cluster(&self, line: &str) -> Command {
        self.slipway(&format!("{line} -n team --kubeconfig {KUBECONFIG}"))
    }

    pub fn create(&self) -> Command {
        let url = format!("https://127.0.0.1:{}", self.webhook_port);
        self.slipway(&format!(
            "create cluster -f prod.yaml -n team --webhook-url {url} --timeout {PATIENCE}s"
        ))
    }

    pub fn delete(&self) -> Command {
        self.in_cluster(&format!("delete cluster prod --yes --timeout {PATIENCE}s"))
    }

    pub fn space(&self) -> Space<'_, Rack> {
        self.hosts.workload("team")
    }

    pub fn spawn(&self, command: Command) -> Running {
        let log = self.path(format!("{:x}.log", fastrand::u64(..)));
        let process = Process::spawn(command, &log).unwrap();
        Running { process, log }
    }

    /// Waits until the command's output satisfies `is_done`, or it ends. Returns the output, and the
    /// exit code if it has ended.
    pub async fn follow(
        &self,
        running: &mut Running,
        is_done: impl Fn(&str) -> bool,
    ) -> (String, Option<i32>) {
        let look = async || {
            self.start_manager_when_possible();
            let status = running.process.try_wait().unwrap();
            let output = fs::read_to_string(&running.log).unwrap();
            (output, status.map(|status| status.code().unwrap_or(-1)))
        };
        until("the command", look, |(output, code)| {
            code.is_some() || is_done(output)
        })
        .await
    }

    /// Runs a command that must succeed, and returns all that it printed.
    pub async fn finish(&self, command: Command) -> String {
        let (output, code) = self.follow(&mut self.spawn(command), |_| false).await;
        assert_eq!(code, Some(0), "{output}");
        output
    }

    /// Starts a command, and returns once it is held up by this command of kubeadm.
    pub async fn hold_at(&self, kubeadm: &'static str, command: Command) -> Running {
        self.hosts.hold(kubeadm);
        let mut running = self.spawn(command);
        let (output, code) = self
            .follow(&mut running, |_| self.hosts.count(kubeadm) > 0)
            .await;
        assert_eq!(code, None, "{output}");
        running
    }

    fn start_manager_when_possible(&self) {
        let mut manager = self.manager.lock().unwrap();
        if manager.is_none() && self.path(KUBECONFIG).exists() {
            let command = self.slipway(&format!(
                "manager --kubeconfig {KUBECONFIG} --providers ssh {ALONE} \
                 --webhook-bind-address 127.0.0.1:{} --metrics-bind-address 0 \
                 --health-probe-bind-address 0",
                self.webhook_port
            ));
            *manager = Some(Process::spawn(command, &self.path("manager.log")).unwrap());
        }
    }

    /// Checks that every server that was built has been reset, and that nothing is left here.
    pub fn assert_all_is_gone(&self) {
        let built = self.hosts.count("init") + self.hosts.count("join");
        assert_eq!(self.hosts.count("reset"), built);
        assert!(
            self.hosts
                .all()
                .iter()
                .all(|host| host.node_name().is_none())
        );
        assert!(!self.path(STATE).exists());
        assert!(!self.path(KUBECONFIG).exists());
    }
}

impl Drop for Admin {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for log in ["manager.log", &format!("{STATE}/manager.log")] {
                eprintln!(
                    "--- {log}\n{}",
                    fs::read_to_string(self.path(log)).unwrap_or_default()
                );
            }
        }
    }
}

impl Drop for Running {
    /// The test harness shows this if the test fails.
    fn drop(&mut self) {
        eprintln!("---\n{}", fs::read_to_string(&self.log).unwrap_or_default());
    }
}

impl Running {
    pub fn signal(&self, name: &str) {
        self.process.signal(name).unwrap();
    }
}

pub fn workers(name: &str, replicas: i64) -> Value {
    let spec = json!({"version": "1.34.3", "provider": {"config": {"kind": "SshMachine"}}});
    pool(DEPLOYMENT, name, replicas, spec)
}
