//! Accepts TLS connections, and closes those that are idle or too slow.

use super::{
    body::Chunks, calls::Calls, connection_limit::ConnectionLimit, limits::Limits, routes::Routes,
};
use crate::{certificates::ServingCertificate, tls::acceptor_for};
use bytes::Bytes;
use http::{HeaderValue, Method, Response, header::CONNECTION};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
    service::TowerToHyperService,
};
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, watch},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::{debug, warn};
use warp::{Filter, path::FullPath};

const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
/// How long an idle connection stays open once its graceful shutdown has begun. It is long enough
/// to deliver HTTP/2's GOAWAY, and short enough that a silent client cannot keep its permit.
const GOAWAY_GRACE_PERIOD: Duration = Duration::from_millis(100);
/// Bodies are read as they arrive, so HTTP/2's flow control window limits speed and not memory.
/// This one allows 1 GB/s at a round trip of 1 ms.
const STREAM_WINDOW_BYTES: u32 = 1024 * 1024;
const HTTP1_HEADER_BYTES: usize = 64 * 1024;
const HTTP2_HEADER_BYTES: u32 = 16 * 1024;

/// Serves the webhooks over HTTP/1.1 and HTTP/2, with one task for each connection.
pub(crate) struct Server {
    tls: TlsAcceptor,
    http: auto::Builder<TokioExecutor>,
    routes: Routes,
    connection_limit: ConnectionLimit,
    /// Cancel this some time before stopping the server. Every reply then has `Connection: close`.
    ///
    /// HTTP/1.1 has no other way to announce a close, and the API server does not retry a request
    /// that it sent on a connection just as we closed it.
    pub(crate) draining: CancellationToken,
}

impl Server {
    pub(crate) fn new(
        certificate: Arc<ServingCertificate>,
        routes: Routes,
    ) -> Result<Self, rustls::Error> {
        Ok(Self {
            tls: acceptor_for(certificate)?,
            http: http_builder(&routes.limits),
            connection_limit: ConnectionLimit::new(routes.limits.connections),
            routes,
            draining: CancellationToken::new(),
        })
    }

    /// Serves until `stop` is cancelled, and then lets the calls in flight finish.
    pub(crate) async fn serve(self, listener: TcpListener, stop: CancellationToken) {
        let connections = TaskTracker::new();
        let accept_loop = Arc::new(self).accept_loop(listener, &connections, &stop);
        stop.run_until_cancelled(accept_loop).await;

        connections.close();
        connections.wait().await;
    }

    async fn accept_loop(
        self: Arc<Self>,
        listener: TcpListener,
        connections: &TaskTracker,
        stop: &CancellationToken,
    ) {
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _peer)) => stream,
                Err(error) => {
                    warn!(%error, "could not accept a webhook connection");
                    sleep(ACCEPT_RETRY_DELAY).await;
                    continue;
                }
            };
            let Some(permit) = self.connection_limit.acquire().await else {
                return;
            };
            connections.spawn(self.clone().serve_connection(stream, permit, stop.clone()));
        }
    }

    async fn serve_connection(
        self: Arc<Self>,
        stream: TcpStream,
        _permit: OwnedSemaphorePermit,
        stop: CancellationToken,
    ) {
        stream.set_nodelay(true).ok();
        let handshake = tokio::select! {
            handshake = self.tls.accept(stream) => handshake,
            () = self.timeout_or_eviction(self.routes.limits.handshake) => return,
            () = stop.cancelled() => return,
        };
        match handshake {
            Ok(stream) => self.serve_http(stream, stop).await,
            Err(error) => debug!(%error, "TLS handshake failed"),
        }
    }

    async fn serve_http(self: Arc<Self>, stream: TlsStream<TcpStream>, stop: CancellationToken) {
        let limits = &self.routes.limits;
        let calls = Calls::default();
        let idle_timeout = self.idle_timeout(calls.count());

        let server = self.clone();
        let filter_calls = calls.clone();
        let filter = warp::method()
            .and(warp::path::full())
            .and(warp::header::optional("content-length"))
            .and(warp::body::stream())
            .then(move |method, path, length, body| {
                let server = server.clone();
                server.respond(filter_calls.clone(), method, path, length, Box::pin(body))
            });
        let service = TowerToHyperService::new(warp::service(filter));
        let mut connection = pin!(self.http.serve_connection(TokioIo::new(stream), service));

        let is_idle = tokio::select! {
            _ = &mut connection => return,
            () = calls.reply_overdue(limits.reply) => {
                debug!("closed a connection that left a reply unread");
                return;
            }
            () = idle_timeout => true,
            () = stop.cancelled() => false,
        };

        // hyper waits for the client to acknowledge a GOAWAY, which a silent one never does. So an
        // idle connection is dropped as soon as it is clear that no call is coming.
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            _ = timeout(limits.drain, connection) => {}
            () = grace_period(calls.count()), if is_idle => {}
        }
    }

    async fn respond(
        self: Arc<Self>,
        calls: Calls,
        method: Method,
        path: FullPath,
        declared_bytes: Option<u64>,
        body: impl Chunks,
    ) -> Response<Bytes> {
        let mut reply = self
            .routes
            .respond(&calls, method, path.as_str(), declared_bytes, body)
            .await;
        if self.draining.is_cancelled() {
            let close = HeaderValue::from_static("close");
            reply.headers_mut().insert(CONNECTION, close);
        }
        reply
    }

    /// Completes when the connection has had no call in flight for too long, or is evicted.
    ///
    /// Until its first call, a connection gets only the short time that is allowed for headers.
    async fn idle_timeout(&self, mut in_flight: watch::Receiver<usize>) {
        let limits = &self.routes.limits;
        let mut time_limit = limits.headers;
        loop {
            let is_idle = {
                let count = in_flight.borrow_and_update();
                // The first call may have begun and ended before this future was first polled.
                if count.has_changed() {
                    time_limit = limits.idle;
                }
                *count == 0
            };
            tokio::select! {
                biased;
                Ok(()) = in_flight.changed() => time_limit = limits.idle,
                () = self.timeout_or_eviction(time_limit), if is_idle => return,
                else => return,
            }
        }
    }

    /// Completes after `time_limit`, or sooner if a new connection needs this one's permit.
    async fn timeout_or_eviction(&self, time_limit: Duration) {
        tokio::select! {
            () = sleep(time_limit) => {}
            () = self.connection_limit.evicted() => {}
        }
    }
}

/// Completes once no call has been in flight for a whole [`GOAWAY_GRACE_PERIOD`].
///
/// A request may already be on its way when we send GOAWAY, and it must still be answered.
async fn grace_period(mut in_flight: watch::Receiver<usize>) {
    loop {
        in_flight.wait_for(|count| *count == 0).await.ok();
        let next_call = timeout(GOAWAY_GRACE_PERIOD, in_flight.changed()).await;
        if !matches!(next_call, Ok(Ok(()))) {
            return;
        }
    }
}

fn http_builder(limits: &Limits) -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // Without vectored writes, hyper copies a reply into its own buffer and drops ours. The reply
    // would then count as written, and escape the limits on memory and time.
    builder
        .http1()
        .writev(true)
        .max_buf_size(HTTP1_HEADER_BYTES);
    builder
        .http2()
        .max_concurrent_streams(limits.streams)
        .max_header_list_size(HTTP2_HEADER_BYTES)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        // One large body must not use up the window that the connection's other calls share.
        .initial_connection_window_size(2 * STREAM_WINDOW_BYTES);
    builder
}
