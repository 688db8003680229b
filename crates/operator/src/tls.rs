//! Certificates and TLS for a program's own use, with the manager's choice of cryptography.

use crate::certificates::{Credentials, ServingCertificate, crypto};
use jiff::Timestamp;
use rustls::{
    ClientConfig, RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::ResolvesServerCert,
};
use std::{io, path::Path, sync::Arc};
use tokio_rustls::{TlsAcceptor, TlsConnector};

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

/// Connects with a client certificate and its key, and trusts only `authorities`. All three are PEM.
pub fn connector(authorities: &[u8], certificate: &[u8], key: &[u8]) -> io::Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(authorities).flatten());
    let chain = CertificateDer::pem_slice_iter(certificate).flatten();
    let key = PrivateKeyDer::from_pem_slice(key).map_err(io::Error::other)?;
    let config = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            builder
                .with_root_certificates(roots)
                .with_client_auth_cert(chain.collect(), key)
        })
        .map_err(io::Error::other)?;
    Ok(Arc::new(config).into())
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
