//! Reads a kubeconfig's certificates, and explains those that Go takes and rustls does not.

use super::Error;
use data_encoding::BASE64;
use kube::config::{AuthInfo, Cluster};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use x509_parser::{parse_x509_certificate, x509::X509Version};

const AUTHORITY: &str = "certificate-authority";
const CLIENT_CERTIFICATE: &str = "client-certificate";

/// Words in the errors of rustls and kube, each with what they mean for the user.
const ADVICE: [(&str, &str); 3] = [
    (
        "CaUsedAsEndEntity",
        "the server presents a CA's certificate as its own, which rustls refuses; issue it one with CA:FALSE",
    ),
    (
        "as RSA, ECDSA, or EdDSA",
        "rustls takes RSA keys of 2048 to 4096 bits, P-256, P-384 and Ed25519; issue a certificate for such a key",
    ),
    (
        "ID token expired and refreshing failed",
        "if the issuer has a private CA, name that in SSL_CERT_FILE; any kubectl command also renews the token",
    ),
];

/// What to do about an error that has this message, if it is one that says too little by itself.
pub(crate) fn advice(message: &str) -> Option<&'static str> {
    ADVICE
        .into_iter()
        .find(|(words, _)| message.contains(words))
        .map(|(_, advice)| advice)
}

/// The certificates to trust, as DER. Without any, the system's are trusted.
pub(super) fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let bundle = read(
        AUTHORITY,
        &cluster.certificate_authority_data,
        &cluster.certificate_authority,
    )?;
    if bundle
        .as_ref()
        .is_some_and(|bundle| bundle.iter().all(|der| is_issued_leaf(der)))
    {
        let problem = "holds the server's own certificate, which rustls cannot trust by itself; put in the \
                       certificate of the CA that issued it";
        return Err(Error::value(AUTHORITY, problem));
    }
    Ok(bundle)
}

pub(super) fn check_client(user: &AuthInfo) -> Result<(), Error> {
    let chain = read(
        CLIENT_CERTIFICATE,
        &user.client_certificate_data,
        &user.client_certificate,
    )?
    .unwrap_or_default();
    let leaf = chain
        .first()
        .and_then(|der| parse_x509_certificate(der).ok());
    if leaf.is_some_and(|(_, leaf)| leaf.version() != X509Version::V3) {
        let problem = "is an X.509 v1 certificate, which rustls cannot use; sign the same key again with an extension, \
                       as `openssl x509 -req -extfile <(echo extendedKeyUsage=clientAuth)` does, or through a \
                       CertificateSigningRequest";
        return Err(Error::value(CLIENT_CERTIFICATE, problem));
    }
    Ok(())
}

fn read(
    field: &'static str,
    data: &Option<String>,
    path: &Option<String>,
) -> Result<Option<Vec<Vec<u8>>>, Error> {
    let pem = match (data, path) {
        (Some(data), _) => BASE64
            .decode(data.as_bytes())
            .map_err(|_| Error::value(field, "data is not base64"))?,
        (None, Some(path)) => std::fs::read(path)
            .map_err(|error| Error::value(field, format!("{path:?}: {error}")))?,
        (None, None) => return Ok(None),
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

/// A leaf that signed itself is its own issuer, and so works as a CA.
fn is_issued_leaf(der: &[u8]) -> bool {
    parse_x509_certificate(der)
        .is_ok_and(|(_, leaf)| !leaf.is_ca() && leaf.subject() != leaf.issuer())
}
