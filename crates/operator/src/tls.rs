//! Certificates and TLS for a program's own use, with the manager's choice of cryptography.

use crate::certificates::{Credentials, ServingCertificate, crypto};
use jiff::Timestamp;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::ResolvesServerCert,
};
use std::{collections::HashSet, path::Path, sync::Arc};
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

/// Whether a private key in `keys` belongs to a CA's certificate in `certificates`. Both are text
/// with any number of PEM blocks in it.
pub fn has_ca_key(keys: &[u8], certificates: &[u8]) -> bool {
    let mut public_keys = HashSet::new();
    for der in CertificateDer::pem_slice_iter(&unindented(certificates)).flatten() {
        if let Ok((_, certificate)) = x509_parser::parse_x509_certificate(&der)
            && certificate.is_ca()
        {
            public_keys.insert(certificate.public_key().raw.to_vec());
        }
    }

    PrivateKeyDer::pem_slice_iter(&unindented(keys))
        .flatten()
        .filter_map(|der| crypto().key_provider.load_private_key(der).ok())
        .any(|key| {
            key.public_key()
                .is_some_and(|public| public_keys.contains(public.as_ref()))
        })
}

/// A PEM block is often indented, as in YAML or a script, and the parser would then miss it.
fn unindented(text: &[u8]) -> Vec<u8> {
    let lines: Vec<&[u8]> = text
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .collect();
    lines.join(&b'\n')
}
