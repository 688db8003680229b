//! One SSH connection, to a server that has proved to have the pinned key.

use russh::{
    ChannelMsg, client,
    keys::{
        Algorithm, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate, decode_secret_key,
    },
};
use slipway_api::v1beta1::Host;
use slipway_provider::{Error, MachineRequest};
use std::{sync::Arc, time::Duration};
use tokio::time::timeout;

/// A dead server holds one of the controller's workers for this long.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 64 * 1024;

pub(crate) struct Session(client::Handle<Pinned>);

struct Pinned(PublicKey);

/// Text for a status. It has nothing of a key but its fingerprint.
#[derive(Debug)]
struct Failure(String);

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        match error {
            russh::Error::NoCommonAlgo { kind: russh::AlgorithmKind::Key, .. } => {
                Self("it has no host key of the pinned type".to_owned())
            }
            error => Self(error.to_string().chars().take(200).collect()),
        }
    }
}

impl client::Handler for Pinned {
    type Error = Failure;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, Failure> {
        match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } if key.key_data() == self.0.key_data() => Ok(true),
            PublicKeyOrCertificate::PublicKey { key, .. } => {
                Err(Failure(format!("its host key {} is not the pinned one", key.fingerprint(HashAlg::Sha256))))
            }
            PublicKeyOrCertificate::Certificate(_) => Ok(false),
        }
    }
}

impl Session {
    pub(crate) async fn open(host: &Host, request: MachineRequest<'_>) -> Result<Self, Error> {
        let pinned = host.spec.public_key().and_then(|key| PublicKey::from_openssh(&key).ok());
        let pinned = pinned.ok_or_else(|| Error::retryable("spec.hostKey is not a public key"))?;
        let login = Self::log_in(host, pinned, private_key(host, request).await?);
        let silent = |_| Error::retryable(format!("no answer over SSH in {LOGIN_TIMEOUT:?}"));
        timeout(LOGIN_TIMEOUT, login).await.map_err(silent)?.map_err(|Failure(why)| Error::retryable(why))
    }

    async fn log_in(host: &Host, pinned: PublicKey, key: PrivateKey) -> Result<Self, Failure> {
        let mut config = client::Config::default();
        // A server has several keys, and must be asked for the one that we know.
        config.preferred.key = match pinned.algorithm() {
            Algorithm::Rsa { .. } => {
                [HashAlg::Sha512, HashAlg::Sha256].map(|it| Algorithm::Rsa { hash: Some(it) }).to_vec().into()
            }
            other => vec![other].into(),
        };
        config.inactivity_timeout = Some(COMMAND_TIMEOUT);
        let port = u16::try_from(host.spec.port()).map_err(|_| Failure("spec.port is not a port".to_owned()))?;
        let mut handle = client::connect(Arc::new(config), (&*host.spec.address, port), Pinned(pinned)).await?;
        let hash = if key.algorithm().is_rsa() { handle.best_supported_rsa_hash().await?.flatten() } else { None };
        let answer =
            handle.authenticate_publickey(host.spec.user(), PrivateKeyWithHashAlg::new(Arc::new(key), hash)).await?;
        if answer.success() {
            Ok(Self(handle))
        } else {
            Err(Failure(format!("it refuses the key for the user {}", host.spec.user())))
        }
    }

    /// The exit code and the output.
    pub(crate) async fn run(&self, command: &str, input: &[u8]) -> Result<(u32, String), Error> {
        let exchange = async {
            let mut channel = self.0.channel_open_session().await?;
            channel.exec(true, command).await?;
            channel.data(input).await?;
            channel.eof().await?;
            let (mut code, mut output) = (None, Vec::new());
            while let Some(message) = channel.wait().await {
                match message {
                    ChannelMsg::Data { data } if output.len() < MAX_OUTPUT_BYTES => output.extend_from_slice(&data),
                    ChannelMsg::ExitStatus { exit_status } => code = Some(exit_status),
                    _ => {}
                }
            }
            let code = code.ok_or_else(|| Failure("the connection ended in the middle of a step".to_owned()))?;
            Ok((code, String::from_utf8_lossy(&output).into_owned()))
        };
        let silent = |_| Error::retryable(format!("a step gave no answer in {COMMAND_TIMEOUT:?}"));
        timeout(COMMAND_TIMEOUT, exchange).await.map_err(silent)?.map_err(|Failure(why)| Error::retryable(why))
    }
}

async fn private_key(host: &Host, request: MachineRequest<'_>) -> Result<PrivateKey, Error> {
    let (name, key) = (&host.spec.key_secret.name, host.spec.key_secret.key());
    let bytes = request.secret(name).await?.and_then(|secret| secret.data?.remove(key));
    let bytes = bytes.ok_or_else(|| Error::retryable(format!("there is no Secret {name} with the key {key}")))?;
    // The parser's own words could quote the key.
    let unusable = |_| Error::retryable(format!("the Secret {name} does not hold a private key without a passphrase"));
    decode_secret_key(&String::from_utf8_lossy(&bytes.0), None).map_err(unusable)
}
