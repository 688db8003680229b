//! Providers that run beside the manager.

use super::{
    command::{run, slipway},
    objects::{PROVIDER, SECRET, merged, object},
    site::Site,
    space::Space,
};
use serde_json::{Value, json};
use slipway_testenv::{Process, free_port};
use std::{
    fs,
    path::{Path, PathBuf},
};

/// The simulated provider, in a process of its own.
pub struct ServedProvider {
    pub process: Process,
    args: Vec<String>,
    log: PathBuf,
}

impl Site {
    /// Starts and registers it. The manager must run without that provider.
    pub async fn serve_simulated(&self, ledger: Option<&Path>) -> ServedProvider {
        let folder = self.control_plane.dir().join("served");
        let credentials = folder.display().to_string();
        run(slipway(&[
            "provider",
            "credentials",
            &credentials,
            "--host=127.0.0.1",
        ]))
        .await
        .ok();

        let address = format!("127.0.0.1:{}", free_port().unwrap());
        let mut args = vec![
            format!("--credentials={credentials}"),
            format!("--listen={address}"),
            format!("--kubeconfig={}", self.control_plane.kubeconfig().display()),
        ];
        args.extend(ledger.map(|ledger| format!("--simulated-ledger={}", ledger.display())));
        let log = self.control_plane.dir().join("served.log");
        let process = ServedProvider::spawn(&args, &log);

        let read = |name| fs::read_to_string(folder.join(name)).unwrap();
        let spec = json!({
            "url": format!("https://{address}"),
            "providerIDPrefix": "simulated://",
            "machines": [{"kind": "SimulatedMachine"}],
            "clusters": [{"kind": "SimulatedCluster"}],
        });
        let space = self.space_named("default");
        space
            .register("simulated", &read("token"), &read("ca.crt"), spec)
            .await;
        space.await_ready(PROVIDER, "simulated").await;
        ServedProvider { process, args, log }
    }
}

impl ServedProvider {
    pub fn kill_and_restart(&mut self) {
        self.process.signal("KILL").unwrap();
        while self.process.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        self.process = Self::spawn(&self.args, &self.log);
    }

    fn spawn(args: &[String], log: &Path) -> Process {
        let mut command = slipway(&["provider", "serve"]);
        command.args(args);
        Process::spawn(command, log).unwrap()
    }
}

impl Space<'_> {
    /// Creates a Provider, and its Secret of the same name in the namespace `default`.
    pub async fn register(&self, name: &str, token: &str, ca: &str, spec: Value) {
        let secret =
            json!({"metadata": {"name": name}, "stringData": {"token": token, "ca.crt": ca}});
        self.site
            .space_named("default")
            .create(SECRET, &secret)
            .await
            .ok();
        let spec = merged(
            json!({"secretRef": {"namespace": "default", "name": name}}),
            spec,
        );
        self.create(PROVIDER, &object(PROVIDER, name, spec))
            .await
            .ok();
    }
}
