//! Finds a CA's private key in text.

use rustls::{
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use std::collections::HashSet;

/// Whether a private key in `keys` belongs to a CA's certificate in `certificates`. Both are text
/// with any number of PEM blocks in it.
pub(crate) fn has_ca_key(keys: &[u8], certificates: &[u8]) -> bool {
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
        .filter_map(|der| any_supported_type(&der).ok())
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
