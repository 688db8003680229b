//! The manager's own CA, and the serving certificate that it issues.

mod authority;
mod keeper;
mod targets;

pub(crate) use keeper::{Keeper, changes};
pub(crate) use targets::installed_namespace;

use parking_lot::RwLock;
use rustls::{
    crypto::CryptoProvider,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use std::sync::Arc;

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is what the Kubernetes client uses")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// What the next TLS handshake presents. Handshakes fail until there is one.
#[derive(Debug, Default)]
pub(crate) struct ServingCertificate(RwLock<Option<Arc<CertifiedKey>>>);

impl ServingCertificate {
    pub(crate) fn set(&self, certificate: CertifiedKey) {
        *self.0.write() = Some(Arc::new(certificate));
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}
