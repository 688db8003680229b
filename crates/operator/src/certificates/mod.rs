//! The manager's own CA, and the serving certificate that it issues.

mod authority;
mod rotator;
mod serving;
mod targets;

pub(crate) use rotator::CertificateRotator;
pub(crate) use serving::ServingCertificate;
pub(crate) use targets::installed_namespace;

use rustls::crypto::{CryptoProvider, ring::kx_group};
use std::sync::Arc;

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it is what the Kubernetes client uses"
)]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    // rustls puts P-384 first, which costs both ends many times as much, on each of a client's dozens of connections.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    Arc::new(CryptoProvider {
        kx_groups,
        ..rustls::crypto::ring::default_provider()
    })
}
