//! Somebody else's admission webhook, which gets in the controllers' way.

use super::*;
use k8s_openapi::ByteString;
use std::sync::Arc;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};

impl Space<'_> {
    /// Registers a webhook, named after this namespace, that gives `response` to every such operation on its Machines.
    pub async fn rival_webhook(&self, operation: &str, response: Value) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        #[expect(deprecated, reason = "ring is the only provider that is built")]
        let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let key = identity.signing_key.serialize_der().try_into().unwrap();
        let config = config.with_no_client_auth().with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
        let (tls, listener) = (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = format!("https://{}/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(tls.clone(), stream, response.clone()));
            }
        });

        self.patch(NAMESPACE, &self.name, json!({"metadata": {"labels": {"rival": self.name}}})).await.ok();
        let webhook = json!({
            "name": "rival.example.com",
            "clientConfig": {"url": url, "caBundle": ByteString(identity.cert.pem().into())},
            "namespaceSelector": {"matchLabels": {"rival": self.name}},
            "rules": [{"apiGroups": ["cluster.k8s.io"], "apiVersions": ["*"], "resources": ["machines"], "operations": [operation]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        });
        self.create(MUTATING, &json!({"metadata": {"name": self.name}, "webhooks": [webhook]})).await.ok();
    }
}

async fn answer(tls: TlsAcceptor, stream: TcpStream, response: Value) -> std::io::Result<()> {
    let (mut stream, mut line, mut length) = (BufReader::new(tls.accept(stream).await?), String::new(), 0);
    while stream.read_line(&mut line).await? > 2 {
        length =
            std::mem::take(&mut line).strip_prefix("Content-Length: ").map_or(length, |it| it.trim().parse().unwrap());
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await?;
    let review: Value = serde_json::from_slice(&body)?;
    let response = merged(response, json!({"uid": review["request"]["uid"]}));
    let review = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response});
    let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\n\r\n";
    stream.write_all(format!("{head}{review}").as_bytes()).await?;
    stream.shutdown().await
}
