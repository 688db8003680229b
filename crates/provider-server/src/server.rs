//! Accepts TLS connections, and runs the actuators' background work.

use crate::{
    answer::Actuators,
    routes::{self, Routes},
};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{
        conn::auto,
        graceful::{GracefulShutdown, Watcher},
    },
    service::TowerToHyperService,
};
use kube::{Client, Config};
use slipway_provider::{
    Providers, Workload,
    operator::{Cache, tls, unleased_client},
    protocol::TOKEN_KEY,
};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// This also ends an idle connection. The manager closes its own after 90 s, so it never sends a
/// request on one that is just being closed here.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
/// How long calls get to end when the server stops. A Pod gets 30 s.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(25);

/// Serves actuators over the provider protocol.
pub struct Server {
    providers: Providers,
    tls: TlsAcceptor,
    token_file: PathBuf,
    cluster: Option<Client>,
}

/// Why a [`Server`] cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The certificate or its key is missing or damaged.
    #[error("{} needs a tls.crt and a tls.key that match", .0.display())]
    Certificate(PathBuf),
    /// The token is missing or empty.
    #[error("{} is missing or empty", .0.display())]
    Token(PathBuf),
    /// The cluster's configuration cannot be used.
    #[error("cannot make a client for the cluster")]
    Cluster(#[source] kube::Error),
}

impl Server {
    /// `credentials` is the folder with `tls.crt`, `tls.key` and `token`.
    pub fn new(providers: Providers, credentials: &Path) -> Result<Self, StartError> {
        let tls = tls::acceptor(credentials)
            .ok_or_else(|| StartError::Certificate(credentials.to_owned()))?;
        let token_file = credentials.join(TOKEN_KEY);
        if routes::read_token(&token_file).is_none() {
            return Err(StartError::Token(token_file));
        }
        Ok(Self {
            providers,
            tls,
            token_file,
            cluster: None,
        })
    }

    /// Gives the actuators the manager's cluster, under an identity of the provider's own. It is
    /// their `management`, and the `workload` of the Machines whose Nodes join it.
    pub fn with_cluster(mut self, config: Config) -> Result<Self, StartError> {
        self.cluster = Some(unleased_client(config).map_err(StartError::Cluster)?);
        Ok(self)
    }

    /// Serves until `shutdown` completes, and then lets the calls in flight end.
    pub async fn run(self, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        let connections = GracefulShutdown::new();
        // Dropping these stops the cache and aborts the tasks, also if this future is dropped.
        let stop = CancellationToken::new();
        let _stop_on_return = stop.clone().drop_guard();
        let mut tasks = JoinSet::new();

        tokio::select! {
            () = self.serve(listener, &connections, &mut tasks, stop) => {}
            () = shutdown => {}
        }
        timeout(SHUTDOWN_TIMEOUT, connections.shutdown()).await.ok();
    }

    async fn serve(
        self,
        listener: TcpListener,
        connections: &GracefulShutdown,
        tasks: &mut JoinSet<()>,
        stop: CancellationToken,
    ) {
        let workload = self
            .cluster
            .map(|client| Workload::new(Cache::start(client, stop)));
        if let Some(workload) = &workload {
            // An empty cache would make `find` say that there is no server.
            workload.nodes().synced().await;
            for provider in self.providers.machines().to_vec() {
                let workload = workload.clone();
                tasks.spawn(async move { provider.run_in_background(workload).await });
            }
        }

        let actuators = Actuators::new(self.providers, workload);
        let routes = Arc::new(Routes::new(actuators, self.token_file));
        loop {
            match listener.accept().await {
                Ok((stream, _peer)) => {
                    let watcher = connections.watcher();
                    tasks.spawn(serve_connection(
                        stream,
                        self.tls.clone(),
                        routes.clone(),
                        watcher,
                    ));
                }
                Err(error) => {
                    warn!(%error, "could not accept a connection");
                    sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
            while tasks.try_join_next().is_some() {}
        }
    }
}

async fn serve_connection(
    stream: TcpStream,
    tls: TlsAcceptor,
    routes: Arc<Routes>,
    watcher: Watcher,
) {
    stream.set_nodelay(true).ok();
    let stream = match timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
        Ok(Ok(stream)) => stream,
        Ok(Err(error)) => return debug!(%error, "TLS handshake failed"),
        Err(_elapsed) => return,
    };

    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT);
    let service = TowerToHyperService::new(warp::service(routes.filter()));
    let connection = http.serve_connection(TokioIo::new(stream), service);
    if let Err(error) = watcher.watch(connection).await {
        debug!(%error, "a connection failed");
    }
}
