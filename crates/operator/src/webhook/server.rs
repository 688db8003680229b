//! Accepts TLS connections, and sees that none outstays its welcome.

use super::{Routes, calls::Calls, places::Places};
use crate::certificates::{ServingCertificate, crypto};
use http::{HeaderValue, header::CONNECTION};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
    service::TowerToHyperService,
};
use rustls::ServerConfig;
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, watch},
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{debug, warn};
use warp::{Filter, path::FullPath};

const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// Long enough to tell an HTTP/2 client that we are closing, and short enough that a silent one cannot keep its place.
const FAREWELL: Duration = Duration::from_millis(100);
/// Bodies are read as they come, so the window bounds only speed: 1 GB/s at a round trip of 1 ms.
const STREAM_WINDOW_BYTES: u32 = 1024 * 1024;
const HTTP1_HEADER_BYTES: usize = 64 * 1024;
const HTTP2_HEADER_BYTES: u32 = 16 * 1024;

pub(crate) struct Server {
    tls: TlsAcceptor,
    http: auto::Builder<TokioExecutor>,
    routes: Arc<Routes>,
    places: Places,
    /// From then on, each reply ends its HTTP/1.1 connection. That version cannot warn of a close in any other way, and
    /// the API server does not repeat a call that crosses one.
    pub(crate) leaving: CancellationToken,
}

impl Server {
    pub(crate) fn new(
        certificate: Arc<ServingCertificate>,
        routes: Routes,
    ) -> Result<Self, rustls::Error> {
        let mut config = ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(certificate);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];

        let mut http = auto::Builder::new(TokioExecutor::new());
        // Without vectored writes hyper copies a reply, which would then count as written.
        http.http1().writev(true).max_buf_size(HTTP1_HEADER_BYTES);
        http.http2()
            .max_concurrent_streams(routes.limits.streams)
            .max_header_list_size(HTTP2_HEADER_BYTES)
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            // One large body must leave room for the calls beside it.
            .initial_connection_window_size(2 * STREAM_WINDOW_BYTES);
        let places = Places::new(routes.limits.connections);
        let tls = TlsAcceptor::from(Arc::new(config));
        Ok(Self {
            tls,
            http,
            routes: Arc::new(routes),
            places,
            leaving: CancellationToken::new(),
        })
    }

    /// Serves until `stop`, then lets the calls in flight finish.
    pub(crate) async fn serve(self, listener: TcpListener, stop: CancellationToken) {
        let server = Arc::new(self);
        let connections = TaskTracker::new();
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        let Some(place) = server.places.take().await else {
                            return;
                        };
                        connections.spawn(server.clone().serve_connection(
                            stream,
                            place,
                            stop.clone(),
                        ));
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

        let calls = Calls::default();
        let idle = self.idled_out(calls.count());
        let shared = (self.clone(), calls.clone());
        let filter = warp::method()
            .and(warp::path::full())
            .and(warp::header::optional("content-length"))
            .and(warp::body::stream())
            .then(move |method, path: FullPath, length, body| {
                let (server, calls) = shared.clone();
                async move {
                    let mut reply = server
                        .routes
                        .respond(&calls, method, path.as_str(), length, Box::pin(body))
                        .await;
                    if server.leaving.is_cancelled() {
                        reply
                            .headers_mut()
                            .insert(CONNECTION, HeaderValue::from_static("close"));
                    }
                    reply
                }
            });
        let service = TowerToHyperService::new(warp::service(filter));
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        let is_idle = tokio::select! {
            _ = &mut connection => return,
            () = calls.reply_overdue(self.routes.limits.reply) => {
                return debug!("closed a connection that left a reply unread");
            }
            () = idle => true,
            () = stop.cancelled() => false,
        };
        connection.as_mut().graceful_shutdown();
        let farewell = async {
            // A call may cross the farewell on the wire.
            let mut count = calls.count();
            while *count.borrow_and_update() > 0 || timeout(FAREWELL, count.changed()).await.is_ok()
            {
                count.wait_for(|count| *count == 0).await.ok();
            }
        };
        tokio::select! {
            _ = timeout(self.routes.limits.drain, connection) => {}
            () = farewell, if is_idle => {}
        }
    }

    /// Ends when the connection has had no call in flight for too long, or its place is needed.
    async fn idled_out(&self, mut count: watch::Receiver<usize>) {
        let mut allowed = self.routes.limits.headers;
        loop {
            let is_idle = {
                let count = count.borrow_and_update();
                // A quick first call may be over before this first looks.
                if count.has_changed() {
                    allowed = self.routes.limits.idle;
                }
                *count == 0
            };
            tokio::select! {
                biased;
                Ok(()) = count.changed() => allowed = self.routes.limits.idle,
                () = self.patience(allowed), if is_idle => return,
                else => return,
            }
        }
    }

    async fn patience(&self, allowed: Duration) {
        timeout(allowed, self.places.wanted()).await.ok();
    }
}
