//! A provider of the protocol, whose servers are loopback hosts that boot with their user data.

use super::{
    fixture::Fixture,
    hosts::{Host, Rack},
};
use crate::harness::*;
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

const KIND: &str = "LoopbackMachine";

#[derive(Clone)]
pub struct Cloud {
    rack: Arc<Rack>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Each Machine's host, by the Machine's name.
    pub servers: BTreeMap<String, Arc<Host>>,
    /// All that it has ever been sent.
    pub user_data: Vec<String>,
    /// While this is set no server is finished, so the manager calls none.
    pub is_slow: bool,
    deleted: Vec<String>,
}

impl Cloud {
    /// Starts and registers it.
    pub async fn start(fixture: &Fixture<'_>) -> Self {
        let cloud = Self {
            rack: fixture.hosts.clone(),
            state: Arc::default(),
        };
        let server = cloud.clone();
        let (port, certificate) = serve_https(move |head, request| {
            let path = head.split(' ').nth(1).unwrap_or_default();
            match server.answer(path, &request) {
                Some(reply) => (200, reply),
                None => (501, json!({})),
            }
        })
        .await;

        let spec = json!({
            "url": format!("https://127.0.0.1:{port}"),
            "providerIDPrefix": "loopback://",
            "machines": [{"kind": KIND}],
            "cloudInit": {"providerID": "loopback://{{ v1.instance_id }}"},
        });
        let space = &fixture.space;
        space
            .register("loopback", "any-token", &certificate, spec)
            .await;
        space.await_ready(PROVIDER, "loopback").await;
        cloud
    }

    /// The `provider` of a Machine on it.
    pub fn provider(&self) -> Value {
        json!({"config": {"kind": KIND}})
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn answer(&self, path: &str, request: &Value) -> Option<Value> {
        let machine = name(&request["machine"]);
        let found = self.state().servers.get(machine).cloned();
        let found = found.map(|host| server(machine, &host));
        Some(match (path, found) {
            ("/info", _) => json!({"versions": ["v1"], "kinds": [KIND]}),
            ("/v1/machines/find", Some(server)) => json!({"result": "Found", "server": server}),
            ("/v1/machines/find", None) => json!({"result": "NotFound"}),
            ("/v1/machines/create", None) => self.create(machine, request),
            ("/v1/machines/finish", _) if self.state().is_slow => pending("it is booting"),
            ("/v1/machines/create" | "/v1/machines/finish", Some(server)) => {
                json!({"result": "Done", "server": server})
            }
            ("/v1/machines/delete", Some(_)) => self.delete(machine),
            ("/v1/machines/delete", None) => json!({"result": "Done"}),
            _ => return None,
        })
    }

    fn create(&self, machine: &str, request: &Value) -> Value {
        let mut state = self.state();
        let is_free = |host: &Arc<Host>| !state.servers.values().any(|used| used.name == host.name);
        let Some(host) = self.rack.all().into_iter().find(is_free) else {
            return pending("no server is free");
        };
        let server = server(machine, &host);
        let user_data = text(&request["userData"]);
        host.install(text(&request["machine"]["spec"]["version"]));
        host.boot(user_data, text(&server["providerID"]));
        state.user_data.push(user_data.to_owned());
        state.servers.insert(machine.to_owned(), host);
        json!({"result": "Done", "server": server})
    }

    /// `kubeadm reset` stands for the server's destruction, so that the rack records it.
    fn delete(&self, machine: &str) -> Value {
        let machine = machine.to_owned();
        let mut state = self.state();
        if !state.deleted.contains(&machine) {
            state.deleted.push(machine.clone());
            let host = state.servers[&machine].clone();
            let cloud = self.clone();
            tokio::spawn(async move {
                host.run("kubeadm reset --force").await.ok();
                cloud.state().servers.remove(&machine);
            });
        }
        pending("it is shutting down")
    }
}

fn server(machine: &str, host: &Host) -> Value {
    json!({
        "providerID": format!("loopback://{machine}"),
        "addresses": [{"type": "InternalIP", "address": host.address}],
    })
}

fn pending(message: &str) -> Value {
    json!({"result": "Pending", "message": message, "retryAfterSeconds": 1})
}
