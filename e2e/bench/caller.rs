//! Calls a manager's webhooks over TLS, as the API server does.

use crate::harness::*;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use std::sync::Arc;

/// One connection to the webhooks of one CRD.
pub struct Caller {
    sender: SendRequest<Full<Bytes>>,
    crd: &'static str,
}

impl Caller {
    /// It trusts the certificates that the CRD has for its conversion webhook.
    pub async fn connect(space: &Space<'_>, crd: &'static str) -> Self {
        let webhook = space.get(CRD, crd).await["spec"]["conversion"]["webhook"].take();
        let bundle = webhook["clientConfig"]["caBundle"].clone();
        let bundle: k8s_openapi::ByteString = serde_json::from_value(bundle).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&bundle.0).flatten());
        let config = rustls::ClientConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();

        let stream = tokio::net::TcpStream::connect(("127.0.0.1", space.site.webhook_port))
            .await
            .unwrap();
        stream.set_nodelay(true).unwrap();
        let stream = tokio_rustls::TlsConnector::from(Arc::new(config))
            .connect("127.0.0.1".try_into().unwrap(), stream)
            .await
            .unwrap();
        let (sender, connection) = handshake(hyper_util::rt::TokioIo::new(stream))
            .await
            .unwrap();
        tokio::spawn(connection);
        Self { sender, crd }
    }

    /// Returns the reply in chunks, so that joining them need not be timed.
    pub async fn call(&mut self, hook: &str, review: Bytes) -> Vec<Bytes> {
        self.sender.ready().await.unwrap();
        let request = http::Request::post(format!("/{hook}/{}", self.crd))
            .header("host", "127.0.0.1")
            .body(Full::new(review))
            .unwrap();
        let mut body = self.sender.send_request(request).await.unwrap().into_body();
        let mut chunks = Vec::new();
        while let Some(frame) = body.frame().await {
            chunks.extend(frame.unwrap().into_data());
        }
        chunks
    }
}

/// A review that asks for `objects`, each of them JSON text, at `api_version`.
pub fn conversion_review(objects: &[String], api_version: &str) -> Bytes {
    let objects = objects.join(",");
    let request =
        format!(r#"{{"uid":"1","desiredAPIVersion":"{api_version}","objects":[{objects}]}}"#);
    let type_meta = r#""apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview""#;
    format!(r#"{{{type_meta},"request":{request}}}"#).into()
}
