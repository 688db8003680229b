//! A tiny HTTPS server on loopback, for the API server to call.

use serde_json::Value;
use std::sync::Arc;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};

/// Takes a request's head and its JSON body, and gives a status code and a body.
type Handler = Arc<dyn Fn(&str, Value) -> (u16, Value) + Send + Sync>;

/// Serves until the test ends. Returns the port and the certificate.
pub async fn serve_https(
    handler: impl Fn(&str, Value) -> (u16, Value) + Send + Sync + 'static,
) -> (u16, String) {
    let (tls, certificate) = self_signed_tls();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let handler: Handler = Arc::new(handler);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(tls.clone(), stream, handler.clone()));
        }
    });
    (port, certificate)
}

#[expect(deprecated, reason = "ring is the only provider that is built")]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// An acceptor for 127.0.0.1, and its certificate.
pub fn self_signed_tls() -> (TlsAcceptor, String) {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let config = ServerConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    let config = config
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key)
        .unwrap();
    (TlsAcceptor::from(Arc::new(config)), identity.cert.pem())
}

async fn answer(tls: TlsAcceptor, stream: TcpStream, handler: Handler) -> std::io::Result<()> {
    let mut stream = BufReader::new(tls.accept(stream).await?);
    let mut head = String::new();
    while stream.read_line(&mut head).await? > 2 {}
    let length = head.lines().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).await?;
    let (code, body) = handler(&head, serde_json::from_slice(&body).unwrap_or_default());
    let body = body.to_string();
    let headers = format!(
        "content-type: application/json\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    stream
        .write_all(format!("HTTP/1.1 {code} -\r\n{headers}\r\n\r\n{body}").as_bytes())
        .await?;
    stream.shutdown().await
}
