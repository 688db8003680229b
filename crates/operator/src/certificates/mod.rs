//! The manager's own CA, and the webhook serving certificate that it issues.

mod authority;
mod crypto_provider;
mod rotator;
mod serving;
mod targets;

pub(crate) use authority::Credentials;
pub(crate) use crypto_provider::crypto;
pub(crate) use rotator::CertificateRotator;
pub(crate) use serving::ServingCertificate;
pub(crate) use targets::installed_namespace;
