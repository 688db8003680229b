//! The manager's own CA, and the serving certificate that it issues.

mod authority;
mod keeper;
mod serving;
mod targets;

pub(crate) use keeper::Keeper;
pub(crate) use serving::ServingCertificate;
pub(crate) use targets::installed_namespace;

use rustls::crypto::CryptoProvider;
use std::sync::Arc;

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is what the Kubernetes client uses")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
