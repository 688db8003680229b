//! Gets a cluster's keys to a new member that boots with cloud-init, without putting them in its
//! user data.
//!
//! The server listens on etcd's port, which the manager must reach anyway, and takes one delivery
//! over TLS. `receive.py` is its side. Both sides' certificates are derived from the key of the
//! cluster's CA and the Machine's name. So nothing has to be stored, and the user data is the same
//! each time. Whoever reads it can pose as the server, but only from the server's own address.

use crate::Error;
use rcgen::{CertificateParams, DnType, KeyPair, PKCS_ED25519};
use ring::hmac;
use rustls::pki_types::{PrivatePkcs8KeyDer, ServerName};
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
    /// The hand-over to this Machine, in the cluster whose CA has this key.
    pub fn new(ca_key: &[u8], machine: &Key) -> Result<Self, Error> {
        let derive = |name| Identity::derive(ca_key, machine, name).map_err(Error::retryable);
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
    fn derive(ca_key: &[u8], machine: &Key, name: &str) -> Result<Self, rcgen::Error> {
        let purpose = format!("{name} {machine}");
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
    fn the_files_depend_on_the_key_and_the_machine_alone() {
        let files = |key: &str, name| {
            let hand_over = HandOver::new(key.as_bytes(), &Key::new("a", name));
            hand_over.unwrap().files()
        };
        assert_eq!(files("key", "m"), files("key", "m"));
        for other in [files("other", "m"), files("key", "n")] {
            assert_ne!(files("key", "m")[1], other[1]);
            assert_ne!(files("key", "m")[2], other[2]);
        }
    }
}
