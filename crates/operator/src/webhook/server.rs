//! Accepts TLS connections, and sees that none outstays its welcome.

use super::Routes;
use crate::certificates::{ServingCertificate, crypto};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
    service::TowerToHyperService,
};
use rustls::ServerConfig;
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Notify, OwnedSemaphorePermit, Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{debug, warn};
use warp::{Filter, path::FullPath};

const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub(crate) struct Server {
    tls: TlsAcceptor,
    routes: Arc<Routes>,
    /// Wakes the connection that has been idle longest, to give up its place.
    crowded: Notify,
}

/// Counts as one call in flight on a connection, until it is dropped.
struct Call(watch::Sender<usize>);

impl Call {
    fn begin(calls: watch::Sender<usize>) -> Self {
        calls.send_modify(|count| *count += 1);
        Self(calls)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Server {
    pub(crate) fn new(certificate: Arc<ServingCertificate>, routes: Routes) -> Result<Self, rustls::Error> {
        let mut config = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(certificate);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Self { tls: TlsAcceptor::from(Arc::new(config)), routes: Arc::new(routes), crowded: Notify::new() })
    }

    /// Serves until `stop`, then lets the calls in flight finish.
    pub(crate) async fn serve(self, listener: TcpListener, stop: CancellationToken) {
        let (server, connections) = (Arc::new(self), TaskTracker::new());
        let places = Arc::new(Semaphore::new(server.routes.limits.connections));
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        if places.available_permits() == 0 {
                            server.crowded.notify_one();
                        }
                        let Ok(place) = places.clone().acquire_owned().await else { return };
                        connections.spawn(server.clone().serve_connection(stream, place, stop.clone()));
                    }
                    Err(error) => {
                        warn!(%error, "could not accept a webhook connection");
                        sleep(ACCEPT_RETRY).await;
                    }
                }
            }
        };
        stop.run_until_cancelled(accept).await;
        drop(listener);
        connections.close();
        connections.wait().await;
    }

    async fn serve_connection(
        self: Arc<Self>,
        stream: TcpStream,
        _place: OwnedSemaphorePermit,
        stop: CancellationToken,
    ) {
        stream.set_nodelay(true).ok();
        let stream = tokio::select! {
            handshake = self.tls.accept(stream) => match handshake {
                Ok(stream) => stream,
                Err(error) => return debug!(%error, "TLS handshake failed"),
            },
            () = self.patience(self.routes.limits.handshake) => return,
            () = stop.cancelled() => return,
        };

        let (calls, routes) = (watch::Sender::new(0), self.routes.clone());
        let idle = self.idled_out(calls.subscribe());
        let filter = warp::method()
            .and(warp::path::full())
            .and(warp::header::optional("content-length"))
            .and(warp::body::stream())
            .then(move |method, path: FullPath, length, body| {
                let (call, routes) = (Call::begin(calls.clone()), routes.clone());
                async move {
                    let _call = call;
                    routes.respond(method, path.as_str(), length, body).await
                }
            });
        let builder = auto::Builder::new(TokioExecutor::new());
        let service = TowerToHyperService::new(warp::service(filter));
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let grace = tokio::select! {
            _ = &mut connection => return,
            // Long enough to tell an HTTP/2 client, and short enough that a silent one cannot keep its place.
            () = idle => ACCEPT_RETRY,
            () = stop.cancelled() => self.routes.limits.drain,
        };
        connection.as_mut().graceful_shutdown();
        timeout(grace, connection).await.ok();
    }

    /// Ends when the connection has had no call in flight for too long, or its place is needed.
    async fn idled_out(&self, mut calls: watch::Receiver<usize>) {
        let mut allowed = self.routes.limits.handshake;
        loop {
            let is_idle = *calls.borrow_and_update() == 0;
            tokio::select! {
                biased;
                Ok(()) = calls.changed() => allowed = self.routes.limits.idle,
                () = self.patience(allowed), if is_idle => return,
                else => return,
            }
        }
    }

    async fn patience(&self, allowed: Duration) {
        timeout(allowed, self.crowded.notified()).await.ok();
    }
}
