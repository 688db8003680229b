//! A control plane, and the Slipway managers that run against it.

use super::{
    command::{Ran, run, slipway},
    wait::until,
};
use slipway_testenv::{ControlPlane, Process, free_port};
use std::{
    path::PathBuf,
    process::{Command, ExitStatus},
};

pub struct Site {
    pub control_plane: ControlPlane,
    pub webhook_port: u16,
}

pub struct Manager {
    pub process: Process,
    log: PathBuf,
}

impl Site {
    /// A control plane of the test's own, with nothing on it.
    pub async fn bare() -> Self {
        assert!(
            std::env::var_os("SLIPWAY_QUICK").is_none(),
            "this test starts a control plane, so it belongs in a module named `isolated`"
        );
        Self::start().await
    }

    /// As [`bare`](Self::bare), for a site that several tests share.
    pub async fn start() -> Self {
        Self {
            control_plane: ControlPlane::start().await.unwrap(),
            webhook_port: free_port().unwrap(),
        }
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

    /// Starts a manager with only the rights that `install` gives it.
    ///
    /// Each of `args` overrides the default flag of the same name.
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
