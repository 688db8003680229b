//! A control plane, and Slipway on it.

use super::*;
use slipway_testenv::{ControlPlane, Process, free_port};
use std::{
    path::PathBuf,
    process::{Command, ExitStatus},
};
use tokio::sync::OnceCell;

/// For a manager under heavy load. A leader that is starved for 10 s exits, and nothing here would start it again.
pub const ALONE: &str = "--leader-elect=false";

pub struct Site {
    pub control_plane: ControlPlane,
    pub webhook_port: u16,
}

pub struct Manager {
    pub process: Process,
    log: PathBuf,
}

impl Site {
    /// The site that most tests share, with a manager that runs everything.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<(Site, Manager)> = OnceCell::const_new();
        &SHARED
            .get_or_init(|| Self::running(&["--foreign-providers=ForeignMachine", ALONE]))
            .await
            .0
    }

    /// A control plane with nothing on it.
    pub async fn bare() -> Self {
        Self {
            control_plane: ControlPlane::start().await.unwrap(),
            webhook_port: free_port().unwrap(),
        }
    }

    /// A site of the test's own, with a manager whose webhooks answer.
    pub async fn installed(manager_args: &[&str]) -> (Self, Manager) {
        let site = Self::bare().await;
        site.install().await.ok();
        let manager = site.manager(manager_args).await;
        site.await_webhooks().await;
        (site, manager)
    }

    /// The same, with the garbage collector.
    pub async fn running(manager_args: &[&str]) -> (Self, Manager) {
        let (site, manager) = Self::installed(manager_args).await;
        site.control_plane.start_controller_manager().await.unwrap();
        (site, manager)
    }

    /// The API server's minor version.
    pub fn minor(&self) -> u32 {
        self.control_plane.minor_version()
    }

    /// Before 1.19 the API server drops a webhook's warnings.
    pub fn relays_warnings(&self) -> bool {
        self.minor() >= 19
    }

    /// The flag for `kubectl delete` that keeps dependents.
    pub fn orphan_flag(&self) -> &'static str {
        if self.minor() >= 20 {
            "--cascade=orphan"
        } else {
            "--cascade=false"
        }
    }

    pub fn slipway(&self, args: &[&str]) -> Command {
        let mut command = slipway(args);
        command.env("KUBECONFIG", self.control_plane.kubeconfig());
        command
    }

    pub async fn install(&self) -> Ran {
        let url = format!("--webhook-url=https://127.0.0.1:{}", self.webhook_port);
        run(self.slipway(&["install", &url, "--providers=simulated"])).await
    }

    /// Starts a manager with only the rights that `install` gives it. `args` override the defaults of the same name.
    pub async fn manager(&self, args: &[&str]) -> Manager {
        let account = self
            .control_plane
            .service_account_kubeconfig("slipway-system", "slipway-controller-manager");
        let address = format!("--webhook-bind-address=127.0.0.1:{}", self.webhook_port);
        let account = format!("--kubeconfig={}", account.await.unwrap().display());
        let defaults = [
            &address,
            &account,
            "--metrics-bind-address=0",
            "--health-probe-bind-address=0",
            "--providers=simulated",
        ];
        let is_overridden = |default: &&str| {
            args.iter()
                .any(|arg| arg.split('=').next() == default.split('=').next())
        };
        let mut command = slipway(&["manager"]);
        command.args(args).args(
            defaults
                .into_iter()
                .filter(|default| !is_overridden(default)),
        );

        let log = self
            .control_plane
            .dir()
            .join(format!("manager-{:x}.log", fastrand::u64(..)));
        Manager {
            process: Process::spawn(command, &log).unwrap(),
            log,
        }
    }

    /// Waits until the API server calls all three webhooks.
    pub async fn await_webhooks(&self) {
        let space = self.space_named("default");
        let valid = object(MACHINE.old(), "probe", json!({}));
        let invalid = object(CLUSTER, "probe", json!({}));
        let is_defaulted = |reply: &Reply| reply.body["metadata"]["finalizers"].is_array();
        until(
            "defaulting",
            async || space.dry_create(MACHINE.old(), &valid).await,
            is_defaulted,
        )
        .await;
        until(
            "validation",
            async || space.dry_create(CLUSTER, &invalid).await,
            |reply| reply.code == 422,
        )
        .await;
    }

    /// A new namespace.
    pub async fn space(&self) -> Space<'_> {
        let space = self.space_named(&format!("test-{:08x}", fastrand::u32(..)));
        space
            .create(NAMESPACE, &json!({"metadata": {"name": space.name}}))
            .await
            .ok();
        space
    }

    pub fn space_named(&self, name: &str) -> Space<'_> {
        Space {
            site: self,
            client: self.control_plane.client().unwrap(),
            name: name.to_owned(),
        }
    }
}

impl Manager {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub async fn await_log(&self, text: &str) {
        until(
            &format!("{text:?} in the log"),
            async || self.log(),
            |log| log.contains(text),
        )
        .await;
    }

    /// Sends a signal, such as `TERM`, and waits for the end.
    pub async fn stop(self, signal: &str) -> ExitStatus {
        self.process.signal(signal).unwrap();
        self.exit().await
    }

    pub fn log_path(&self) -> &std::path::Path {
        &self.log
    }

    pub async fn exit(mut self) -> ExitStatus {
        until(
            "the manager to exit",
            async || self.process.try_wait().unwrap(),
            Option::is_some,
        )
        .await
        .unwrap()
    }
}

impl Drop for Manager {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- manager log\n{}", self.log());
        }
    }
}

/// A new namespace on the shared site.
pub async fn space() -> Space<'static> {
    Site::shared().await.space().await
}
