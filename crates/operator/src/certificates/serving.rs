//! The certificate that the webhook server presents. It can be replaced while the server runs.

use super::crypto_provider::crypto;
use parking_lot::Mutex;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use std::{fs, path::PathBuf, sync::Arc};

/// Gives rustls the current certificate for each handshake. Handshakes fail until there is one.
#[derive(Debug, Default)]
pub(crate) struct ServingCertificate {
    current: Mutex<Option<Arc<CertifiedKey>>>,
    /// The folder where another program, such as cert-manager, keeps `tls.crt` and `tls.key`.
    cert_dir: Option<PathBuf>,
}

impl ServingCertificate {
    pub(crate) fn new(cert_dir: Option<PathBuf>) -> Self {
        Self {
            current: Mutex::default(),
            cert_dir,
        }
    }

    /// Whether the certificate comes from files, so that the manager must not issue one.
    pub(super) fn is_mounted(&self) -> bool {
        self.cert_dir.is_some()
    }

    pub(crate) fn set(&self, certificate: CertifiedKey) {
        *self.current.lock() = Some(Arc::new(certificate));
    }

    /// Returns the current certificate.
    ///
    /// Mounted files are read on every call, since handshakes are rare. While they do not match,
    /// as in the middle of an update, the last good pair stays in use.
    pub(super) fn get(&self) -> Option<Arc<CertifiedKey>> {
        if let Some(mounted) = self.read_mounted() {
            self.set(mounted);
        }
        self.current.lock().clone()
    }

    /// When the current certificate expires, as a Unix timestamp.
    pub(crate) fn expiry(&self) -> Option<i64> {
        let certified = self.get()?;
        let der = certified.end_entity_cert().ok()?;
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        Some(certificate.validity().not_after.timestamp())
    }

    fn read_mounted(&self) -> Option<CertifiedKey> {
        let cert_dir = self.cert_dir.as_ref()?;
        let chain = fs::read(cert_dir.join("tls.crt")).ok()?;
        let key = fs::read(cert_dir.join("tls.key")).ok()?;
        parse_key_pair(&chain, &key)
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.get()
    }
}

/// Parses a PEM certificate chain and its key. Returns `None` unless both parse, and they match.
pub(super) fn parse_key_pair(chain: &[u8], key: &[u8]) -> Option<CertifiedKey> {
    let chain = CertificateDer::pem_slice_iter(chain)
        .collect::<Result<_, _>>()
        .ok()?;
    let key = PrivateKeyDer::from_pem_slice(key).ok()?;
    CertifiedKey::from_der(chain, key, &crypto()).ok()
}
