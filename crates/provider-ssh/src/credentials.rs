//! Reads a user's private key, and its certificate, from their Secret.

use crate::host_key::is_current;
use jiff::Timestamp;
use russh::keys::{Certificate, PrivateKey, decode_secret_key};
use slipway_api::v1beta1::SecretKey;
use slipway_provider::{Error, MachineRequest};

pub(crate) struct Credentials {
    pub(crate) key: PrivateKey,
    pub(crate) certificate: Option<Certificate>,
}

impl Credentials {
    /// The parsers' own words could quote the key, so no error has them.
    pub(crate) async fn read(
        source: &SecretKey,
        request: MachineRequest<'_>,
    ) -> Result<Self, Error> {
        let name = &source.name;
        let data = request
            .secret(name)
            .await?
            .and_then(|secret| secret.data)
            .unwrap_or_default();
        let text = |key: &str| match data.get(key) {
            Some(bytes) => Ok(String::from_utf8_lossy(&bytes.0)
                .trim_start_matches('\u{feff}')
                .to_owned()),
            None => Err(Error::retryable(format!(
                "there is no Secret {name} with the key {key}"
            ))),
        };
        let flaw = |what: &str| Error::retryable(format!("the Secret {name} {what}"));
        let key = decode_secret_key(&text(source.key())?, None);
        let key = key.map_err(|_| flaw("does not hold a private key without a passphrase"))?;
        let Some(certificate_key) = source
            .certificate_key
            .as_deref()
            .filter(|key| !key.is_empty())
        else {
            return Ok(Self {
                key,
                certificate: None,
            });
        };
        let certificate = Certificate::from_openssh(text(certificate_key)?.trim());
        let certificate = certificate.map_err(|_| flaw("does not hold an OpenSSH certificate"))?;
        if certificate.public_key() != key.public_key().key_data() {
            return Err(flaw("holds a certificate for another key"));
        }
        if !is_current(&certificate, Timestamp::now().as_second().unsigned_abs()) {
            return Err(flaw(
                "holds a certificate that has expired, or is not valid yet",
            ));
        }
        Ok(Self {
            key,
            certificate: Some(certificate),
        })
    }
}
