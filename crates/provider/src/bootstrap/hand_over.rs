//! Gets a cluster's keys to a new member that boots with cloud-init, without putting them in its
//! user data.
//!
//! The server listens on etcd's port, which the manager must reach anyway, and takes one delivery
//! over TLS. `receive.py` is its side. Both sides' certificates are derived from the key of the
//! cluster's CA and the Machine's name. So nothing has to be stored, and the user data is the same
//! each time. Whoever reads it can pose as the server, but only from the server's own address.
//!
//! They also depend on the server's config and bootstrap, which the ControlPlane takes from its own
//! spec. So a server that was built from an edited Machine gets no keys.

use crate::Error;
use rcgen::{CertificateParams, DnType, KeyPair, PKCS_ED25519};
use ring::hmac;
use rustls::pki_types::{PrivatePkcs8KeyDer, ServerName};
use serde_json::json;
use slipway_api::{replacement::canonical, v1beta1::Bootstrap};
use slipway_core::Opaque;
use slipway_operator::{Key, tls};
use std::{io, time::Duration};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::client::TlsStream;

const PORT: u16 = 2379;
const SERVER_NAME: &str = "server.hand-over.invalid";
const MANAGER_NAME: &str = "manager.hand-over.invalid";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);
/// What precedes the 32 bytes of an Ed25519 key in PKCS #8 (RFC 8410).
const PKCS8_PREFIX: [u8; 16] = [
    0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04, 0x20,
];

/// The certificates of one Machine's hand-over. It holds secrets, so it has no `Debug`.
pub struct HandOver {
    server: Identity,
    manager: Identity,
}

/// A connection to a server that is waiting for its keys.
pub struct Delivery(TlsStream<TcpStream>);

struct Identity {
    certificate: rcgen::Certificate,
    key: KeyPair,
}

impl HandOver {
    /// The hand-over to this Machine, whose server is built from `config` and `bootstrap`, in the
    /// cluster whose CA has this key.
    pub fn new(
        ca_key: &[u8],
        machine: &Key,
        config: &Opaque,
        bootstrap: Option<&Bootstrap>,
    ) -> Result<Self, Error> {
        let server = json!({"machine": machine.to_string(), "config": config.to_value(), "bootstrap": bootstrap});
        let server = canonical(server).unwrap_or_default();
        let derive = |name| Identity::derive(ca_key, &server, name).map_err(Error::retryable);
        Ok(Self {
            server: derive(SERVER_NAME)?,
            manager: derive(MANAGER_NAME)?,
        })
    }

    /// The files for the server's side, by name.
    pub(super) fn files(&self) -> Vec<(&'static str, String)> {
        let server = self.server.certificate.pem() + &self.server.key.serialize_pem();
        vec![
            ("receive.py", include_str!("receive.py").to_owned()),
            ("server.pem", server),
            ("manager.pem", self.manager.certificate.pem()),
        ]
    }

    /// Connects to the server at this address, and sends nothing yet. It fails unless the server
    /// proves that it is the Machine's, and is still waiting.
    pub async fn connect(&self, address: &str) -> io::Result<Delivery> {
        let connector = tls::connector(
            self.server.certificate.pem().as_bytes(),
            self.manager.certificate.pem().as_bytes(),
            self.manager.key.serialize_pem().as_bytes(),
        )?;
        let name = ServerName::try_from(SERVER_NAME).map_err(io::Error::other)?;
        let attempt = async {
            let socket = TcpStream::connect((address, PORT)).await?;
            let mut stream = connector.connect(name, socket).await?;
            // The server speaks once it has accepted our certificate.
            stream.read_u8().await?;
            Ok(Delivery(stream))
        };
        timeout(CONNECT_TIMEOUT, attempt).await?
    }
}

impl Delivery {
    /// Sends the archive of a [`MemberSetup`](super::MemberSetup), which the server then runs.
    pub async fn send(mut self, archive: &[u8]) -> io::Result<()> {
        let size = archive.len().try_into().map_err(io::Error::other)?;
        let attempt = async {
            self.0.write_u32(size).await?;
            self.0.write_all(archive).await?;
            self.0.flush().await?;
            self.0.read_u8().await?;
            Ok(())
        };
        timeout(DELIVERY_TIMEOUT, attempt).await?
    }
}

impl Identity {
    /// Ed25519 signs without randomness, so the certificate is always the same too.
    fn derive(ca_key: &[u8], server: &str, name: &str) -> Result<Self, rcgen::Error> {
        let purpose = format!("{name} {server}");
        let seed = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, ca_key),
            purpose.as_bytes(),
        );
        let der = PrivatePkcs8KeyDer::from([&PKCS8_PREFIX, seed.as_ref()].concat());
        let key = KeyPair::from_pkcs8_der_and_sign_algo(&der, &PKCS_ED25519)?;

        let mut params = CertificateParams::new([name.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, name);
        Ok(Self {
            certificate: params.self_signed(&key)?,
            key,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_certificates_change_with_the_key_the_machine_and_what_its_server_is_built_from() {
        let files = |key: &str, name, size: u8, command: &str| {
            let config = json!({"size": size}).into();
            let bootstrap = json!({"preJoinCommands": [{"run": command}]});
            let bootstrap = serde_json::from_value(bootstrap).unwrap();
            let machine = Key::new("a", name);
            let hand_over = HandOver::new(key.as_bytes(), &machine, &config, Some(&bootstrap));
            hand_over.unwrap().files()
        };
        let original = files("key", "m", 1, "true");
        assert_eq!(original, files("key", "m", 1, "true"));
        for other in [
            files("other", "m", 1, "true"),
            files("key", "n", 1, "true"),
            files("key", "m", 2, "true"),
            files("key", "m", 1, "steal"),
        ] {
            assert_ne!(original[1], other[1]);
            assert_ne!(original[2], other[2]);
        }
    }
}
