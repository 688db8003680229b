//! A test client for either HTTP version, which sends and reads only when it is told to.

use super::rig::{
    BUFFER_BYTES, CONVERT, LARGE, Rig, VALIDATE, admission, conversion_of, in_time, note,
};
use crate::certificates::crypto;
use bytes::Bytes;
use futures::{StreamExt, channel::mpsc};
use http::{Request, Response, Version};
use http_body_util::{BodyExt, Full, StreamBody, combinators::BoxBody};
use hyper::{
    body::{Frame, Incoming},
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::ClientConfig;
use serde_json::{Value, json};
use std::{convert::Infallible, sync::Arc};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    net::{TcpSocket, TcpStream},
    task::JoinHandle,
};
use tokio_rustls::{TlsConnector, client::TlsStream};

pub(super) const PROTOCOLS: [Version; 2] = [Version::HTTP_11, Version::HTTP_2];

type Body = BoxBody<Bytes, Infallible>;

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

/// One connection to the server.
pub(super) struct Client {
    sender: Sender,
    connection: JoinHandle<hyper::Result<()>>,
}

/// A call that has been sent, and whose reply has not been read.
pub(super) struct Pending(JoinHandle<hyper::Result<Response<Incoming>>>);

/// A reply that has been read to its end.
#[derive(Debug)]
pub(super) struct Answer {
    status: u16,
    text: String,
}

impl Rig {
    /// Connects with small socket buffers, so that the server cannot write far ahead of the reader.
    pub(super) async fn tcp(&self) -> TcpStream {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_send_buffer_size(BUFFER_BYTES).unwrap();
        socket.set_recv_buffer_size(BUFFER_BYTES).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.connect(self.address).await.unwrap()
    }

    pub(super) async fn tls(&self, protocol: Version) -> TlsStream<TcpStream> {
        let alpn: &[u8] = if protocol == Version::HTTP_2 {
            b"h2"
        } else {
            b"http/1.1"
        };
        let mut config = ClientConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(self.roots.clone())
            .with_no_client_auth();
        config.alpn_protocols = vec![alpn.to_vec()];

        let connector = TlsConnector::from(Arc::new(config));
        let handshake = connector.connect(self.address.ip().into(), self.tcp().await);
        let stream = in_time(handshake).await.unwrap();
        assert_eq!(stream.get_ref().1.alpn_protocol(), Some(alpn));
        stream
    }

    pub(super) async fn client(&self, protocol: Version) -> Client {
        let io = TokioIo::new(self.tls(protocol).await);
        if protocol == Version::HTTP_2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            let (sender, connection) = builder
                .initial_stream_window_size(BUFFER_BYTES)
                .handshake(io)
                .await
                .unwrap();
            Client {
                sender: Sender::Http2(sender),
                connection: tokio::spawn(connection),
            }
        } else {
            let (sender, connection) = http1::handshake(io).await.unwrap();
            Client {
                sender: Sender::Http1(sender),
                connection: tokio::spawn(connection),
            }
        }
    }
}

impl Client {
    pub(super) async fn send(
        &mut self,
        method: &str,
        path: &str,
        body: impl Into<Bytes>,
    ) -> Pending {
        self.request(method, path, Full::new(body.into()).boxed())
            .await
    }

    pub(super) async fn post(&mut self, path: &str, body: impl Into<Bytes>) -> Answer {
        self.send("POST", path, body).await.answer().await
    }

    /// Makes a call whose reply is too large for the buffers, and leaves its body unread.
    pub(super) async fn request_large_reply(&mut self) -> Response<Incoming> {
        let call = self.send("POST", CONVERT, conversion_of(LARGE)).await;
        call.head().await
    }

    /// Begins a POST whose body has no declared length. The body ends when the sender is dropped.
    pub(super) async fn begin(
        &mut self,
        path: &str,
        start: &str,
    ) -> (mpsc::UnboundedSender<String>, Pending) {
        let (sender, chunks) = mpsc::unbounded();
        sender.unbounded_send(start.to_owned()).unwrap();
        let body = StreamBody::new(chunks.map(|chunk| Ok(Frame::data(Bytes::from(chunk)))));
        let call = self.request("POST", path, BodyExt::boxed(body)).await;
        (sender, call)
    }

    pub(super) async fn assert_served(&mut self) {
        let answer = self.post(VALIDATE, admission(note(json!({})))).await;
        assert_eq!(answer.response()["allowed"], true);
    }

    pub(super) async fn await_closed(&mut self) {
        // Whether the server closed it cleanly makes no difference.
        in_time(&mut self.connection).await.unwrap().ok();
    }

    async fn request(&mut self, method: &str, path: &str, body: Body) -> Pending {
        let request = Request::builder()
            .method(method)
            .uri(format!("https://127.0.0.1{path}"))
            .body(body)
            .unwrap();
        let response = match &mut self.sender {
            Sender::Http1(sender) => {
                in_time(sender.ready()).await.unwrap();
                tokio::spawn(sender.send_request(request))
            }
            Sender::Http2(sender) => tokio::spawn(sender.send_request(request)),
        };
        Pending(response)
    }
}

impl Pending {
    /// Waits for the reply's headers, and leaves its body unread.
    pub(super) async fn head(self) -> Response<Incoming> {
        in_time(self.0).await.unwrap().unwrap()
    }

    pub(super) async fn answer(self) -> Answer {
        Answer::read(self.head().await).await.unwrap()
    }
}

impl Answer {
    pub(super) async fn read(reply: Response<Incoming>) -> hyper::Result<Self> {
        let status = reply.status().as_u16();
        let body = in_time(reply.into_body().collect()).await?.to_bytes();
        Ok(Self {
            status,
            text: String::from_utf8(body.into()).unwrap(),
        })
    }

    /// Asserts that the reply is a review for our request, and returns its `response`.
    #[track_caller]
    pub(super) fn response(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        let response = serde_json::from_str::<Value>(&self.text).unwrap()["response"].take();
        assert_eq!(response["uid"], "u");
        response
    }

    /// Asserts that the reply has this status and contains `part`, and returns its body.
    #[track_caller]
    pub(super) fn says(self, status: u16, part: &str) -> String {
        assert!(
            self.status == status && self.text.contains(part),
            "expected {status} and {part:?}: {self:?}"
        );
        self.text
    }
}

/// Reads all that the server sends until it closes or resets the connection.
pub(super) async fn read_until_closed(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    in_time(stream.read_to_end(&mut bytes)).await.ok();
    String::from_utf8_lossy(&bytes).into_owned()
}
