//! Reads a user's private key, and its certificate, from their Secret.

use crate::host_key::is_current;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use russh::keys::{Certificate, PrivateKey, decode_secret_key};
use slipway_api::v1beta1::SecretKey;
use slipway_provider::{Error, MachineRequest};
use std::collections::BTreeMap;

/// What a user logs in with. It holds a secret, so it has no `Debug`.
pub(crate) struct Credentials {
    pub(crate) key: PrivateKey,
    pub(crate) certificate: Option<Certificate>,
}

impl Credentials {
    /// A parser's own message could quote the key, so no error here includes one.
    pub(crate) async fn read(
        source: &SecretKey,
        request: MachineRequest<'_>,
    ) -> Result<Self, Error> {
        let secret = request.secret(&source.name).await?;
        let secret = SecretData {
            name: &source.name,
            data: secret.and_then(|secret| secret.data).unwrap_or_default(),
        };

        let key = decode_secret_key(&secret.text(source.key())?, None)
            .map_err(|_| secret.error("does not hold a private key without a passphrase"))?;
        let certificate = match source.certificate_key.as_deref() {
            None | Some("") => None,
            Some(data_key) => Some(secret.certificate(data_key, &key)?),
        };
        Ok(Self { key, certificate })
    }
}

/// A Secret's data, and its name for errors.
struct SecretData<'a> {
    name: &'a str,
    data: BTreeMap<String, ByteString>,
}

impl SecretData<'_> {
    /// The text under a key, without the byte order mark that a Windows editor may add.
    fn text(&self, data_key: &str) -> Result<String, Error> {
        let Some(bytes) = self.data.get(data_key) else {
            let message = format!("there is no Secret {} with the key {data_key}", self.name);
            return Err(Error::retryable(message));
        };
        let text = String::from_utf8_lossy(&bytes.0);
        Ok(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// The certificate under a key, if it is valid now and belongs to `private_key`.
    fn certificate(&self, data_key: &str, private_key: &PrivateKey) -> Result<Certificate, Error> {
        let certificate = Certificate::from_openssh(self.text(data_key)?.trim())
            .map_err(|_| self.error("does not hold an OpenSSH certificate"))?;
        if certificate.public_key() != private_key.public_key().key_data() {
            return Err(self.error("holds a certificate for another key"));
        }
        if !is_current(&certificate, Timestamp::now().as_second().unsigned_abs()) {
            return Err(self.error("holds a certificate that has expired, or is not valid yet"));
        }
        Ok(certificate)
    }

    fn error(&self, problem: &str) -> Error {
        Error::retryable(format!("the Secret {} {problem}", self.name))
    }
}
