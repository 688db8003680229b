//! The control plane: the order in which it starts, and the ways into it.

use std::{
    env,
    ffi::OsString,
    fmt,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::{Api, api::ListParams};
use tokio::{net::TcpStream, sync::Mutex};

use crate::{
    Error, Process,
    binaries::Binaries,
    etcd,
    flags::{self, Ports},
    free_port,
    kubeconfig::Kubeconfig,
    pki::{self, Authority, Identity},
    scratch::Scratch,
    server,
};

const PORT_ATTEMPTS: u32 = 5;
/// An API server is ready once it answers these.
const API_SERVER_PATHS: [&str; 2] = ["/readyz", "/api/v1/namespaces/default"];
const BUILT_IN_API_SERVICES: &str = "kube-aggregator.kubernetes.io/automanaged=onstart";

/// Chooses the Kubernetes version and further flags for a [`ControlPlane`]. Get one from
/// [`ControlPlane::builder`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    kubernetes_version: Option<String>,
    api_server_args: Vec<OsString>,
    data_dir: Option<PathBuf>,
}

impl Builder {
    /// Asks for a minor (`1.29`) or an exact release (`1.29.4`), from 1.17 on. Programs of other
    /// versions are ignored.
    ///
    /// Without this or `SLIPWAY_KUBERNETES_VERSION`, any version found is used, and 1.34 is
    /// installed if none is.
    pub fn kubernetes_version(mut self, version: &str) -> Self {
        self.kubernetes_version = Some(version.to_owned());
        self
    }

    /// Adds an argument for kube-apiserver, after the built-in ones.
    pub fn api_server_arg(mut self, arg: impl Into<OsString>) -> Self {
        self.api_server_args.push(arg.into());
        self
    }

    /// Keeps the objects in this folder, where a later control plane finds them again. Every write
    /// is synced to disk.
    ///
    /// The folder must exist, and should be private. [`ControlPlane::dir`] is made inside it. The
    /// ports and the keys are new at each start.
    pub fn data_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.data_dir = Some(dir.into());
        self
    }

    /// Starts etcd and the API server, and waits until it is ready and the `default` namespace
    /// exists.
    pub async fn start(self) -> Result<ControlPlane, Error> {
        self.start_on(|| {
            Ok(Ports {
                etcd_client: free_port()?,
                etcd_peer: free_port()?,
                api_server: free_port()?,
            })
        })
        .await
    }

    async fn start_on(
        self,
        mut pick_ports: impl FnMut() -> Result<Ports, Error>,
    ) -> Result<ControlPlane, Error> {
        let from_env = || {
            env::var("SLIPWAY_KUBERNETES_VERSION")
                .ok()
                .filter(|version| !version.is_empty())
        };
        let version = self
            .kubernetes_version
            .clone()
            .or_else(from_env)
            .map(|version| version.parse())
            .transpose()?;
        let binaries = Binaries::find_or_install(version).await?;

        let mut attempt = 1;
        loop {
            match ControlPlane::start_once(binaries.clone(), pick_ports()?, &self).await {
                Err(error) if lost_a_port(&error) && attempt < PORT_ATTEMPTS => attempt += 1,
                outcome => return outcome,
            }
        }
    }
}

fn lost_a_port(error: &Error) -> bool {
    matches!(error, Error::Exited { log_excerpt, .. } if log_excerpt.contains("address already in use"))
}

/// A running etcd and kube-apiserver, with RBAC, service-account tokens and the aggregation layer.
///
/// Dropping it stops every server and removes [`dir`](Self::dir). It is tied to no thread and no
/// runtime, so tests can share one through a `static`.
pub struct ControlPlane {
    // The servers must drop before the scratch folder, which waits for them.
    controller_manager: Mutex<Option<Process>>,
    servers: Mutex<Vec<Process>>,
    scratch: Scratch,
    binaries: Binaries,
    ports: Ports,
    api_server_args: Vec<OsString>,
    authority: Authority,
    admin: Identity,
    kubeconfig: PathBuf,
    kubeconfigs_issued: AtomicUsize,
}

impl ControlPlane {
    /// Starts with the default options. See [`Builder::start`].
    pub async fn start() -> Result<Self, Error> {
        Self::builder().start().await
    }

    /// Chooses the Kubernetes version or further flags.
    pub fn builder() -> Builder {
        Builder::default()
    }

    async fn start_once(
        binaries: Binaries,
        ports: Ports,
        options: &Builder,
    ) -> Result<Self, Error> {
        let data_dir = options.data_dir.as_deref();
        let scratch = Scratch::create_in(data_dir.unwrap_or(&env::temp_dir()))?;
        let authority = pki::write_server_files(scratch.path())?;
        let plane = Self {
            controller_manager: Mutex::default(),
            servers: Mutex::default(),
            kubeconfig: scratch.path().join("kubeconfig"),
            kubeconfigs_issued: AtomicUsize::new(0),
            admin: authority.issue_for_admin()?,
            ports,
            api_server_args: options.api_server_args.clone(),
            authority,
            scratch,
            binaries,
        };
        plane.admin_kubeconfig().write(&plane.kubeconfig)?;

        let mut etcd = server::spawn(
            flags::etcd(&plane.binaries, plane.dir(), data_dir, ports),
            &plane.scratch,
        )?;
        let etcd_address = (Ipv4Addr::LOCALHOST, ports.etcd_client);
        server::wait_until_ready(&mut etcd, &mut [], || TcpStream::connect(etcd_address)).await?;
        plane.servers.lock().await.push(etcd);

        plane.restart_api_server().await?;
        Ok(plane)
    }

    /// Kills the API server, starts it again on the same port, and waits until it is ready.
    pub async fn restart_api_server(&self) -> Result<(), Error> {
        // The first server is etcd, which keeps running.
        self.servers.lock().await.truncate(1);
        let mut command = flags::api_server(&self.binaries, self.dir(), self.ports);
        command.args(&self.api_server_args);
        let api_server = self.start_server(command, &API_SERVER_PATHS).await?;
        self.servers.lock().await.push(api_server);
        Ok(())
    }

    /// Makes room for CRDs of `group`, if this release of Kubernetes has that group built in.
    ///
    /// A built-in group hides the CRDs, so the API server is then restarted without it.
    pub async fn disable_built_in(&mut self, group: &str) -> Result<(), Error> {
        let api_services = Api::<APIService>::all(self.client()?);
        let built_in = ListParams::default().labels(BUILT_IN_API_SERVICES);
        let listed = api_services.list(&built_in).await;
        let mut flags = Vec::new();
        for api_service in
            listed.map_err(|error| Error::Request(format!("list APIServices: {error}")))?
        {
            let spec = api_service.spec.unwrap_or_default();
            if let Some(version) = spec
                .version
                .filter(|_| spec.group.as_deref() == Some(group))
            {
                flags.push(format!("--runtime-config={group}/{version}=false").into());
            }
        }
        if flags.is_empty() {
            return Ok(());
        }
        self.api_server_args.extend(flags);
        self.restart_api_server().await
    }

    /// Starts another kube-apiserver on the same etcd, to stand for an aggregated server. Returns
    /// its port. It stops with the control plane, or when the first API server is restarted.
    ///
    /// Give it an `--etcd-prefix` of its own among the `args`. It takes the requests that the first
    /// one passes on for an APIService, and logs to `second-kube-apiserver.log`.
    pub async fn start_second_api_server(&self, args: &[&str]) -> Result<u16, Error> {
        let port = free_port()?;
        let ports = Ports {
            api_server: port,
            ..self.ports
        };
        let mut command = flags::api_server(&self.binaries, self.dir(), ports);
        command.args(args);
        let log = self.dir().join("second-kube-apiserver.log");
        let process = Process::spawn_with_stdin(command, &log, self.scratch.keep_alive_stdin()?)?;

        let client = Kubeconfig {
            port,
            ..self.admin_kubeconfig()
        }
        .client()?;
        let process = self
            .await_paths(process, &client, &API_SERVER_PATHS)
            .await?;
        self.servers.lock().await.push(process);
        Ok(port)
    }

    /// The URL of etcd. A client needs `etcd-ca.crt`, `etcd.crt` and `etcd.key` from
    /// [`dir`](Self::dir).
    pub fn etcd_url(&self) -> String {
        format!("https://127.0.0.1:{}", self.ports.etcd_client)
    }

    /// Makes etcd forget its history, so that no watch or list can go on from an earlier
    /// resourceVersion there.
    pub async fn compact_etcd(&self) -> Result<(), Error> {
        etcd::compact(self.dir(), self.ports.etcd_client)
            .await
            .map_err(|error| Error::Client(error.to_string()))
    }

    /// Takes objects out of etcd with no admission or finalizer run, as a disaster would.
    ///
    /// A folder of custom resources is `GROUP/PLURAL`, or `GROUP/PLURAL/NAMESPACE`.
    pub async fn lose_objects(&self, folders: &[String]) -> Result<(), Error> {
        let deleted = etcd::delete(self.dir(), self.ports.etcd_client, folders).await;
        deleted.map_err(|error| Error::Client(error.to_string()))
    }

    /// Reads custom resources as etcd holds them, each at the version that it was stored at.
    ///
    /// The folder is `GROUP`, `GROUP/PLURAL` or `GROUP/PLURAL/NAMESPACE`.
    pub async fn stored_objects(&self, folder: &str) -> Result<Vec<serde_json::Value>, Error> {
        let objects = etcd::read(self.dir(), self.ports.etcd_client, folder).await;
        objects.map_err(|error| Error::Client(error.to_string()))
    }

    /// Starts kube-controller-manager, unless that was done before, and waits until its controllers
    /// are at work.
    ///
    /// Install CRDs first: the garbage collector looks for new kinds only every 30 s. The other
    /// controllers are those for namespaces, ServiceAccounts and their tokens, disruption budgets,
    /// ClusterRole aggregation and finished Jobs. Nothing manages Nodes or workloads.
    pub async fn start_controller_manager(&self) -> Result<(), Error> {
        let mut running = self.controller_manager.lock().await;
        if running.is_none() {
            // It opens no port, so its first piece of work stands in for a health check.
            let first_work = "/api/v1/namespaces/default/serviceaccounts/default";
            let command = flags::controller_manager(&self.binaries, self.dir());
            *running = Some(self.start_server(command, &[first_work]).await?);
        }
        Ok(())
    }

    /// Starts a server, and waits until the API server answers a GET of each of `ready_paths`.
    async fn start_server(&self, command: Command, ready_paths: &[&str]) -> Result<Process, Error> {
        let process = server::spawn(command, &self.scratch)?;
        self.await_paths(process, &self.client()?, ready_paths)
            .await
    }

    async fn await_paths(
        &self,
        mut process: Process,
        client: &kube::Client,
        ready_paths: &[&str],
    ) -> Result<Process, Error> {
        let probe = || async {
            for path in ready_paths {
                let request = http::Request::get(*path)
                    .body(Vec::new())
                    .map_err(kube::Error::HttpError)?;
                client.request_text(request).await?;
            }
            Ok::<_, kube::Error>(())
        };
        server::wait_until_ready(&mut process, &mut self.servers.lock().await, probe).await?;
        Ok(process)
    }

    /// The administrator's kubeconfig. It refers to no other file, so it can be copied.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A new administrator's client, which never retries a request. It lives on the caller's tokio
    /// runtime.
    pub fn client(&self) -> Result<kube::Client, Error> {
        self.admin_kubeconfig().client()
    }

    /// Writes a kubeconfig with the user name and the groups of a ServiceAccount, which need not
    /// exist.
    ///
    /// Its default namespace is the ServiceAccount's, as in a Pod.
    pub async fn service_account_kubeconfig(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<PathBuf, Error> {
        let identity = self.authority.issue_for_service_account(namespace, name)?;
        let number = self.kubeconfigs_issued.fetch_add(1, Ordering::Relaxed);
        let path = self
            .dir()
            .join(format!("service-account-{number}.kubeconfig"));
        Kubeconfig {
            identity: &identity,
            namespace,
            ..self.admin_kubeconfig()
        }
        .write(&path)?;
        Ok(path)
    }

    /// kubectl as the administrator, with its cache inside [`dir`](Self::dir). Add `--kubeconfig`
    /// to be another user.
    pub fn kubectl(&self) -> Command {
        let mut command = Command::new(self.kubectl_path());
        // Old versions keep discovery under HOME whatever --cache-dir says. This also hides the
        // user's preferences.
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("HOME", self.dir());
        command.env_remove("KUBECACHEDIR").env_remove("KUBERC");
        command
    }

    /// Where kubectl is.
    pub fn kubectl_path(&self) -> &Path {
        &self.binaries.kubectl
    }

    /// A private scratch folder, removed at the end. Each server logs to `<program>.log` in it.
    pub fn dir(&self) -> &Path {
        self.scratch.path()
    }

    /// The API server's minor version: 34 for Kubernetes 1.34.
    pub fn minor_version(&self) -> u32 {
        self.binaries.minor
    }

    fn admin_kubeconfig(&self) -> Kubeconfig<'_> {
        Kubeconfig {
            port: self.ports.api_server,
            authority: &self.authority,
            identity: &self.admin,
            namespace: "default",
        }
    }
}

impl fmt::Debug for ControlPlane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ControlPlane")
            .field("port", &self.ports.api_server)
            .field("dir", &self.dir())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn starts_again_when_a_port_is_taken() {
        let rival = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let taken = rival.local_addr().unwrap().port();
        let mut attempt = 0;
        let pick_ports = || {
            attempt += 1;
            let taken_in = |unlucky| {
                if attempt == unlucky {
                    Ok(taken)
                } else {
                    free_port()
                }
            };
            Ok(Ports {
                etcd_client: taken_in(1)?,
                etcd_peer: taken_in(2)?,
                api_server: taken_in(3)?,
            })
        };
        ControlPlane::builder().start_on(pick_ports).await.unwrap();
        assert!(attempt >= 4, "{attempt}");
    }
}
