//! The manager's webhook port, called as the API server calls it, trusting only the CA in the
//! Secret.

use crate::harness::*;
use http::{Request, Version};
use http_body_util::BodyExt;
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use k8s_openapi::ByteString;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use std::{
    net::Ipv4Addr,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

async fn connect(alpn: &[u8]) -> TlsStream<TcpStream> {
    let site = Site::shared().await;
    let secret = site
        .space_named("slipway-system")
        .get(SECRET, "slipway-webhook")
        .await;
    let ByteString(bundle) = serde_json::from_value(secret["data"]["ca.crt"].clone()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&bundle).flatten());
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it is what the manager uses"
    )]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .unwrap();
    let mut config = config.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![alpn.to_vec()];
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, site.webhook_port))
        .await
        .unwrap();
    stream.set_nodelay(true).unwrap();
    let stream = TlsConnector::from(Arc::new(config))
        .connect(Ipv4Addr::LOCALHOST.into(), stream)
        .await
        .unwrap();
    assert_eq!(stream.get_ref().1.alpn_protocol(), Some(alpn));
    stream
}

/// Sends a review. Returns its response, and the time from the first byte sent to the last byte
/// read.
async fn call(protocol: Version, verb: &str, review: String) -> (Value, Duration) {
    let request = Request::post(format!("https://127.0.0.1/{verb}/machines.cluster.k8s.io"))
        .body(review)
        .unwrap();
    let io = TokioIo::new(
        connect(if protocol == Version::HTTP_2 {
            b"h2"
        } else {
            b"http/1.1"
        })
        .await,
    );
    let started = Instant::now();
    let reply = if protocol == Version::HTTP_2 {
        let (mut sender, connection) = http2::handshake(TokioExecutor::new(), io).await.unwrap();
        tokio::spawn(connection);
        sender.send_request(request).await
    } else {
        let (mut sender, connection) = http1::handshake(io).await.unwrap();
        tokio::spawn(connection);
        sender.send_request(request).await
    };
    let (head, body) = reply.unwrap().into_parts();
    let body = body.collect().await.unwrap().to_bytes();
    let took = started.elapsed();
    assert_eq!(
        (head.status.as_u16(), head.version),
        (200, protocol),
        "{}",
        String::from_utf8_lossy(&body)
    );
    (
        serde_json::from_slice::<Value>(&body).unwrap()["response"].take(),
        took,
    )
}

fn admission(object: &Value) -> String {
    let request = json!({"uid": "u", "operation": "CREATE", "object": object});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
}

/// A ConversionReview that asks for v1alpha1. `objects` is JSON text, joined by commas.
fn to_old_version(objects: &str) -> String {
    let request =
        json!({"uid": "u", "desiredAPIVersion": MACHINE.old().api_version, "objects": ["OBJECTS"]});
    let review = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "ConversionReview",
        "request": request,
    });
    review.to_string().replace(r#""OBJECTS""#, objects)
}

#[tokio::test]
async fn the_webhooks_answer_over_http2_and_http1() {
    let machine = object(MACHINE, "a", simulated(json!({})));
    let invalid = merged(machine.clone(), json!({"spec": {"version": "latest"}}));
    for protocol in [Version::HTTP_2, Version::HTTP_11] {
        let (mutated, _) = call(protocol, "mutate", admission(&machine)).await;
        let ByteString(patch) = serde_json::from_value(mutated["patch"].clone()).unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(&patch).unwrap()[0]["path"],
            "/metadata/finalizers"
        );

        let (refused, _) = call(protocol, "validate", admission(&invalid)).await;
        assert_eq!(
            refused["status"]["details"]["causes"][0]["field"], "spec.version",
            "{refused}"
        );

        let (converted, _) = call(protocol, "convert", to_old_version(&machine.to_string())).await;
        assert_eq!(
            converted["convertedObjects"][0]["spec"]["versions"]["kubelet"],
            "1.34.0"
        );
    }
}

#[tokio::test]
async fn ten_thousand_machines_of_ten_kilobytes_convert_in_one_call() {
    let files: Value = (0..10)
        .map(|n| json!({"path": format!("/etc/{n}"), "content": "x".repeat(960)}))
        .collect();
    let machine = object(MACHINE, "NAME", simulated(json!({"files": files})));
    let template = machine.to_string();
    let machines: Vec<_> = (0..10_000)
        .map(|n| template.replace("NAME", &format!("m{n}")))
        .collect();
    let review = to_old_version(&machines.join(","));
    let bytes = review.len();
    assert!(bytes >= 100_000_000, "{bytes}");

    let (response, took) = call(Version::HTTP_2, "convert", review).await;
    eprintln!("converted 10,000 Machines, {bytes} bytes, in {took:.1?}");
    assert_eq!(response["result"]["status"], "Success");
    let converted = items(&response["convertedObjects"]);
    assert_eq!(converted.len(), 10_000);
    for (n, old) in converted.iter().enumerate() {
        assert_eq!(
            (name(old), text(&old["apiVersion"])),
            (format!("m{n}").as_str(), MACHINE.old().api_version)
        );
        assert_eq!(
            old["spec"]["providerSpec"]["value"],
            machine["spec"]["provider"]["config"]
        );
    }
}
