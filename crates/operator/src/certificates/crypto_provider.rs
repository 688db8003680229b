//! The cryptography that the manager's TLS uses, both as a server and as a client.

use rustls::crypto::{CryptoProvider, ring::kx_group};
use std::sync::Arc;

/// rustls' ring provider, with X25519 as the preferred key exchange.
///
/// rustls would prefer P-384, which costs both ends many times as much CPU for each connection.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it is what the Kubernetes client uses"
)]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        kx_groups: vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1],
        ..rustls::crypto::ring::default_provider()
    })
}
