//! Certificates that change under a running manager.

use super::*;
use k8s_openapi::ByteString;
use rcgen::{CertificateParams, KeyPair};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use std::sync::Arc;
use tokio::net::TcpStream;

/// Whether a new connection to `port` is served a certificate that `ca` signed.
async fn is_trusted_by(ca: &[u8], port: u16) -> bool {
    let mut roots = rustls::RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(ca).unwrap())
        .unwrap();
    let builder = rustls::ClientConfig::builder_with_provider(crypto());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let Ok(stream) = TcpStream::connect(("127.0.0.1", port)).await else {
        return false;
    };
    tokio_rustls::TlsConnector::from(Arc::new(config))
        .connect("127.0.0.1".try_into().unwrap(), stream)
        .await
        .is_ok()
}

fn self_signed(expires_in: i32) -> (String, String) {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.not_after = rcgen::date_time_ymd(expires_in, 1, 1);
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}

async fn bundle(site: &Site) -> Vec<u8> {
    let secret = site
        .space_named("slipway-system")
        .get(SECRET, "slipway-webhook")
        .await;
    serde_json::from_value::<ByteString>(secret["data"]["ca.crt"].clone())
        .map_or(Vec::new(), |bytes| bytes.0)
}

#[tokio::test]
async fn an_expired_certificate_is_reissued_and_a_new_ca_fails_no_write() {
    let site = Site::bare().await;
    site.install().await.ok();
    let system = site.space_named("slipway-system");
    let (expired, key) = self_signed(2001);
    let data = json!({"ca.crt": expired, "ca.key": key, "tls.crt": expired, "tls.key": key});
    system
        .create(
            SECRET,
            &json!({"metadata": {"name": "slipway-webhook"}, "stringData": data}),
        )
        .await
        .ok();

    let balancer = Balancer::start(&site).await;
    let args = ["--controllers=none"];
    let replicas = <[_; 2]>::from(tokio::join!(
        balancer.add_replica(&site, &args),
        balancer.add_replica(&site, &args)
    ));
    let rotate = async {
        for _ in 0..2 {
            let old = bundle(&site).await;
            system.delete(SECRET, "slipway-webhook").await.ok();
            let new = until(
                "a new CA",
                async || bundle(&site).await,
                |new| !new.is_empty(),
            )
            .await;
            assert!(new != old && new.ends_with(&old), "the CAs overlap");
            for (_, port) in &replicas {
                eventually("the new CA's certificate", async || {
                    is_trusted_by(&new, *port).await
                })
                .await;
            }
        }
    };
    under_steady_writes(&site.space().await, rotate).await;
}

#[tokio::test]
async fn mounted_files_are_used_from_the_next_handshake_and_half_a_pair_is_not() {
    let site = Site::bare().await;
    let folder = tempfile::tempdir().unwrap();
    site.install().await.ok();
    let manager = site
        .manager(&[
            "--controllers=none",
            &format!("--cert-dir={}", folder.path().display()),
        ])
        .await;
    manager
        .await_log("--cert-dir has no tls.crt and tls.key")
        .await;
    let write = |name: &str, pem: &str| std::fs::write(folder.path().join(name), pem).unwrap();
    let port = site.webhook_port;
    let (first, first_key) = self_signed(2200);
    let (second, second_key) = self_signed(2200);
    write("tls.crt", &first);
    write("tls.key", &first_key);
    manager.await_log("webhooks are ready").await;
    for half_written in [&second[..100], &second] {
        write("tls.crt", half_written);
        assert!(is_trusted_by(first.as_bytes(), port).await);
    }
    write("tls.key", &second_key);
    assert!(is_trusted_by(second.as_bytes(), port).await && bundle(&site).await.is_empty());
}
