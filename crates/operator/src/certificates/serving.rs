//! What the next TLS handshake presents.

use super::crypto;
use parking_lot::Mutex;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use std::{fs, path::PathBuf, sync::Arc};

/// Handshakes fail until it has a certificate.
#[derive(Debug, Default)]
pub(crate) struct ServingCertificate {
    current: Mutex<Option<Arc<CertifiedKey>>>,
    /// Where somebody else keeps `tls.crt` and `tls.key`.
    pub(super) folder: Option<PathBuf>,
}

impl ServingCertificate {
    pub(crate) fn new(folder: Option<PathBuf>) -> Self {
        Self {
            current: Mutex::default(),
            folder,
        }
    }

    pub(crate) fn set(&self, certificate: CertifiedKey) {
        *self.current.lock() = Some(Arc::new(certificate));
    }

    /// Mounted files are read each time, since handshakes are rare. A pair that is half written leaves the last in use.
    pub(super) fn get(&self) -> Option<Arc<CertifiedKey>> {
        let read = |name| fs::read(self.folder.as_ref()?.join(name)).ok();
        if let Some(mounted) = read("tls.crt")
            .zip(read("tls.key"))
            .and_then(|(chain, key)| pair(&chain, &key))
        {
            self.set(mounted);
        }
        self.current.lock().clone()
    }

    /// In seconds since 1970.
    pub(crate) fn expiry(&self) -> Option<i64> {
        let certified = self.get()?;
        let (_, certificate) =
            x509_parser::parse_x509_certificate(certified.end_entity_cert().ok()?).ok()?;
        Some(certificate.validity().not_after.timestamp())
    }
}

/// `None` unless both parse, and belong together.
pub(super) fn pair(chain: &[u8], key: &[u8]) -> Option<CertifiedKey> {
    let chain = CertificateDer::pem_slice_iter(chain)
        .collect::<Result<_, _>>()
        .ok()?;
    CertifiedKey::from_der(chain, PrivateKeyDer::from_pem_slice(key).ok()?, &crypto()).ok()
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.get()
    }
}
