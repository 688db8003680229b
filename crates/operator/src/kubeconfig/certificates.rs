//! Reads a kubeconfig's certificates, and explains the failures of those that work with kubectl but
//! not with rustls.

use super::error::Error;
use data_encoding::BASE64;
use kube::config::{AuthInfo, Cluster};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use x509_parser::{parse_x509_certificate, x509::X509Version};

const AUTHORITY: &str = "certificate-authority";
const CLIENT_CERTIFICATE: &str = "client-certificate";

/// Fragments of cryptic errors from rustls and kube, each with what the user can do about it.
const ADVICE: [(&str, &str); 3] = [
    (
        "CaUsedAsEndEntity",
        "the server presents a CA's certificate as its own, which rustls refuses; \
         issue it one with CA:FALSE",
    ),
    (
        "as RSA, ECDSA, or EdDSA",
        "rustls takes RSA keys of 2048 to 4096 bits, P-256, P-384 and Ed25519; \
         issue a certificate for such a key",
    ),
    (
        "ID token expired and refreshing failed",
        "if the issuer has a private CA, name that in SSL_CERT_FILE; \
         any kubectl command also renews the token",
    ),
];

/// Advice to append to an error message, if it is one that says too little by itself.
pub(crate) fn advice(message: &str) -> Option<&'static str> {
    for (fragment, advice) in ADVICE {
        if message.contains(fragment) {
            return Some(advice);
        }
    }
    None
}

/// The certificates to trust, as DER. `None` means that the system's are trusted.
pub(super) fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let data = cluster.certificate_authority_data.as_deref();
    let path = cluster.certificate_authority.as_deref();
    let Some(bundle) = read(AUTHORITY, data, path)? else {
        return Ok(None);
    };
    if bundle.iter().all(|der| is_leaf_issued_by_another(der)) {
        let problem = "holds the server's own certificate, which rustls cannot trust by itself; \
                       put in the certificate of the CA that issued it";
        return Err(Error::value(AUTHORITY, problem));
    }
    Ok(Some(bundle))
}

/// Fails if the user has a client certificate that rustls cannot use.
pub(super) fn check_client(user: &AuthInfo) -> Result<(), Error> {
    let data = user.client_certificate_data.as_deref();
    let path = user.client_certificate.as_deref();
    if let Some(chain) = read(CLIENT_CERTIFICATE, data, path)?
        && let Some(der) = chain.first()
        && let Ok((_, leaf)) = parse_x509_certificate(der)
        && leaf.version() != X509Version::V3
    {
        let problem = "is an X.509 v1 certificate, which rustls cannot use; \
                       sign the same key again with an extension, \
                       as `openssl x509 -req -extfile <(echo extendedKeyUsage=clientAuth)` does, \
                       or through a CertificateSigningRequest";
        return Err(Error::value(CLIENT_CERTIFICATE, problem));
    }
    Ok(())
}

/// Reads certificates as DER, from inline base64 `data` or else from the file at `path`.
fn read(
    field: &'static str,
    data: Option<&str>,
    path: Option<&str>,
) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let pem = if let Some(data) = data {
        let decoded = BASE64.decode(data.as_bytes());
        decoded.map_err(|_| Error::value(field, "data is not base64"))?
    } else if let Some(path) = path {
        std::fs::read(path).map_err(|error| Error::value(field, format!("{path:?}: {error}")))?
    } else {
        return Ok(None);
    };

    let certificates: Vec<Vec<u8>> = CertificateDer::pem_slice_iter(&pem)
        .flatten()
        .map(|der| der.to_vec())
        .collect();
    if certificates.is_empty() {
        return Err(Error::value(field, "holds no certificate in PEM form"));
    }
    Ok(Some(certificates))
}

/// Such a certificate is of no use as a trust anchor. A self-signed leaf is, being its own issuer.
fn is_leaf_issued_by_another(der: &[u8]) -> bool {
    parse_x509_certificate(der)
        .is_ok_and(|(_, leaf)| !leaf.is_ca() && leaf.subject() != leaf.issuer())
}
