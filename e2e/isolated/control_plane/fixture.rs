//! A manager, its hosts, and the ControlPlane `prod`.

use super::hosts::{HOST, Hosts, Member};
use crate::harness::*;
use k8s_openapi::ByteString;
use slipway_testenv::free_port;
use std::collections::BTreeSet;

pub const NAME: &str = "prod";
pub const OLD: &str = "1.33.4";
pub const NEW: &str = "1.34.3";
const PROVIDERS: &str = "--providers=ssh";

pub struct Fixture<'a> {
    pub space: Space<'a>,
    pub hosts: Hosts,
    pub metrics_port: u16,
    manager: Option<Manager>,
    /// What the managers that were killed have logged.
    earlier_logs: String,
}

impl<'a> Fixture<'a> {
    pub async fn start(site: &'a Site, hosts: usize) -> Self {
        let url = format!("--webhook-url=https://127.0.0.1:{}", site.webhook_port);
        run(site.slipway(&["install", &url, PROVIDERS])).await.ok();
        let mut fixture = Self {
            space: site.space().await,
            hosts: Hosts::start(site, hosts).await,
            metrics_port: free_port().unwrap(),
            manager: None,
            earlier_logs: String::new(),
        };
        fixture.start_manager().await;
        fixture
    }

    async fn start_manager(&mut self) {
        let site = self.space.site;
        let metrics = format!("--metrics-bind-address=127.0.0.1:{}", self.metrics_port);
        self.manager = Some(site.manager(&[PROVIDERS, ALONE, &metrics]).await);
        site.await_webhooks().await;
    }

    pub async fn kill_and_restart_manager(&mut self) {
        let manager = self.manager.take().unwrap();
        self.earlier_logs += &manager.log();
        manager.stop("KILL").await;
        self.start_manager().await;
    }

    /// What all managers have logged.
    pub fn logs(&self) -> String {
        self.earlier_logs.clone() + &self.manager.as_ref().unwrap().log()
    }

    /// Lets the manager write Secrets in the namespace.
    pub async fn bind_role(&self) {
        let role = "--clusterrole=slipway-control-planes";
        let account = "--serviceaccount=slipway-system:slipway-controller-manager";
        let command = ["create", "rolebinding", "secrets", role, account];
        self.space.kubectl(&command).await.ok();
    }

    /// Creates a Host for each server, and returns a `provider` that takes any of them.
    pub async fn add_ssh_hosts(&self) -> Value {
        for object in self.hosts.objects() {
            let is_host = object["kind"] == HOST.name;
            let kind = if is_host { HOST } else { SECRET };
            self.space.create(kind, &object).await.ok();
        }
        json!({"config": {"kind": "SshMachine"}})
    }

    /// Creates the Cluster, and a ControlPlane of three members with the old version.
    pub async fn create(&self, provider: &Value) {
        let endpoint = self.hosts.endpoint();
        let spec = json!({
            "replicas": 3,
            "version": OLD,
            "endpoint": {"host": endpoint.ip(), "port": endpoint.port()},
            "provider": provider,
        });
        let control_plane = object(CONTROL_PLANE, NAME, spec);
        self.space.create(CONTROL_PLANE, &control_plane).await.ok();
        self.space.create(CLUSTER, &cluster(NAME)).await.ok();
    }

    pub async fn get(&self) -> Value {
        self.space.get(CONTROL_PLANE, NAME).await
    }

    pub async fn change(&self, spec: Value) -> Reply {
        let patch = json!({"spec": spec});
        self.space.patch(CONTROL_PLANE, NAME, patch).await
    }

    /// Makes a harmless change to the spec, and returns the new generation.
    pub async fn touch(&self) -> Value {
        let seconds = self.get().await["spec"]["joinTimeoutSeconds"].as_i64();
        let harmless = json!({"joinTimeoutSeconds": seconds.unwrap_or(600) + 1});
        self.change(harmless).await.ok()["metadata"]["generation"].take()
    }

    /// Has the controller look again, and waits until it decides to wait for this reason. That
    /// shows that it has seen the present state, and has found no step to take.
    pub async fn await_decision(&self, reason: &str) -> Value {
        self.touch().await;
        let space = &self.space;
        space
            .await_reason(CONTROL_PLANE, NAME, "Ready", reason)
            .await
    }

    /// Waits until the ControlPlane is ready, and holds its status to etcd and to the Machines.
    /// Returns the members' names.
    pub async fn await_ready(&self, replicas: usize, version: &str) -> BTreeSet<String> {
        let control_plane = self.await_decision("Ready").await;
        let status = &control_plane["status"];
        for count in ["replicas", "readyReplicas", "upToDateReplicas"] {
            assert_eq!(status[count], replicas, "{status}");
        }
        assert_eq!(status["version"], version);
        assert_eq!(condition(&control_plane, "Available")["status"], "True");

        let voters = self.voters().await;
        let reported = items(&status["members"]).iter();
        let reported = reported.map(|member| text(&member["name"]).to_owned());
        assert_eq!(voters, reported.collect());
        assert_eq!(voters.len(), replicas);
        for node in &voters {
            let manifest = "etc/kubernetes/manifests/kube-apiserver.yaml";
            let manifest = self.hosts.of_node(node).read(manifest);
            assert!(manifest.contains(&format!(":v{version}\n")), "{manifest}");
        }
        voters
    }

    /// The names of etcd's voters, by its own account.
    pub async fn voters(&self) -> BTreeSet<String> {
        let members = self.await_members("an answer", |_| true).await;
        let voters = members.into_iter().filter(|member| !member.is_learner);
        voters.map(|member| member.name).collect()
    }

    pub async fn await_members(
        &self,
        what: &str,
        is_done: impl Fn(&[Member]) -> bool,
    ) -> Vec<Member> {
        let look = async || self.hosts.members().await;
        until(what, look, |members| {
            !members.is_empty() && is_done(members)
        })
        .await
    }

    /// Waits until this many runs of a command of kubeadm have begun.
    pub async fn await_runs(&self, command: &str, count: usize) {
        let what = format!("run {count} of kubeadm {command}");
        let look = async || self.hosts.count(command);
        until(&what, look, |runs| *runs >= count).await;
    }

    /// The names of the Machines that are not being deleted.
    pub async fn machines(&self) -> BTreeSet<String> {
        let mut machines = self.space.list(MACHINE).await;
        machines.retain(|machine| !is_deleting(machine));
        names(&machines).into_iter().collect()
    }

    /// One value of the Secret `prod-SUFFIX`.
    pub async fn secret(&self, suffix: &str, key: &str) -> String {
        let mut secret = self.space.get(SECRET, &format!("{NAME}-{suffix}")).await;
        let value: ByteString = serde_json::from_value(secret["data"][key].take()).unwrap();
        String::from_utf8(value.0).unwrap()
    }

    /// Creates the Secret `prod-SUFFIX`.
    pub async fn store(&self, suffix: &str, data: Value) {
        let secret = json!({"metadata": {"name": format!("{NAME}-{suffix}")}, "stringData": data});
        self.space.create(SECRET, &secret).await.ok();
    }

    /// Checks that no server was reset before it had left etcd, or while etcd had fewer voters.
    pub fn assert_safe_resets(&self, least_voters: usize) {
        for call in self.hosts.calls() {
            let is_safe = !call.was_member && call.voters >= least_voters;
            assert!(call.command != "reset" || is_safe, "{call:?}");
        }
    }
}

pub fn ready_message(object: &Value) -> &str {
    text(&condition(object, "Ready")["message"])
}
