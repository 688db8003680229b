//! Certificates and TLS for a program's own use, with the manager's choice of cryptography.

use crate::certificates::{Credentials, ServingCertificate, crypto};
use jiff::Timestamp;
use rustls::{ServerConfig, server::ResolvesServerCert};
use std::{path::Path, sync::Arc};
use tokio_rustls::TlsAcceptor;

/// Accepts TLS with `tls.crt` and `tls.key` of this folder, which may be replaced at any time.
///
/// Returns `None` unless both can be read now, and they match.
pub fn acceptor(cert_dir: &Path) -> Option<TlsAcceptor> {
    let certificate = ServingCertificate::new(Some(cert_dir.to_owned()));
    certificate.expiry()?;
    acceptor_for(Arc::new(certificate)).ok()
}

pub(crate) fn acceptor_for(
    certificate: Arc<dyn ResolvesServerCert>,
) -> Result<TlsAcceptor, rustls::Error> {
    let mut config = ServerConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(certificate);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(TlsAcceptor::from(Arc::new(config)))
}

/// Makes the manager's cryptography the process's default, which kube's client uses, unless the
/// program has chosen one.
pub fn install_default_provider() {
    Arc::unwrap_or_clone(crypto()).install_default().ok();
}

/// Issues a certificate for these DNS names and IP addresses, which lasts ten years, from a new CA.
///
/// Returns the names and the PEM of `ca.crt`, `tls.crt` and `tls.key`. The CA's key is dropped, so
/// that CA vouches for nothing else.
pub fn issue_certificate(hosts: &[String]) -> Result<[(&'static str, String); 3], rcgen::Error> {
    Credentials::issue_once(hosts, Timestamp::now())
}
