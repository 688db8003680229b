//! One SSH connection, to a server that has proved who it is.

use crate::{credentials::Credentials, host_key::Trust};
use jiff::Timestamp;
use russh::{
    AlgorithmKind, ChannelMsg, client, kex,
    keys::{PrivateKeyWithHashAlg, PublicKeyOrCertificate},
};
use slipway_api::v1beta1::{Host, Login};
use slipway_provider::{Error, MachineRequest};
use std::{sync::Arc, time::Duration};
use tokio::time::timeout;

/// The time limit for connecting and logging in. A dead server occupies one of the controller's
/// workers for this long.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 64 * 1024;

/// The key exchanges that we offer, none of which uses SHA-1. The NIST curves and the large groups
/// are here because FIPS mode and some hardening guides turn all others off.
const KEY_EXCHANGES: [kex::Name; 11] = [
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G16_SHA512,
    kex::DH_G14_SHA256,
    kex::DH_GEX_SHA256,
    kex::DH_G18_SHA512,
    kex::EXTENSION_SUPPORT_AS_CLIENT,
    kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
];

type Connection = client::Handle<Trust>;

pub(crate) struct Session {
    server: Connection,
    /// The connection to the server is tunnelled through this one, so it must stay open.
    _jump_host: Option<Connection>,
}

/// Why SSH failed, as text for a status.
#[derive(Debug)]
pub(crate) struct Failure(String);

impl From<russh::Error> for Failure {
    fn from(error: russh::Error) -> Self {
        Self(match error {
            russh::Error::NoCommonAlgo {
                kind: AlgorithmKind::Key,
                ..
            } => "it has no host key of the pinned type".to_owned(),
            error => error.to_string().chars().take(200).collect(),
        })
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::retryable(failure.0)
    }
}

impl client::Handler for Trust {
    type Error = Failure;

    async fn check_server_key(
        &mut self,
        presented: &PublicKeyOrCertificate,
    ) -> Result<bool, Failure> {
        self.check(presented, Timestamp::now()).map_err(Failure)?;
        Ok(true)
    }
}

impl Session {
    pub(crate) async fn open(host: &Host, request: MachineRequest<'_>) -> Result<Self, Error> {
        let mut jump_host = None;
        if let Some(login) = host.spec.jump_login() {
            let connection = connect(&login, None, request)
                .await
                .map_err(|error| Error::retryable(format!("its jump host: {error}")))?;
            jump_host = Some(connection);
        }
        let server = connect(&host.spec.login(), jump_host.as_ref(), request).await?;
        Ok(Self {
            server,
            _jump_host: jump_host,
        })
    }

    /// Runs a command with `input` on its stdin. Returns its exit code and its stdout.
    pub(crate) async fn run(&self, command: &str, input: &[u8]) -> Result<(u32, String), Error> {
        match timeout(COMMAND_TIMEOUT, self.exec(command, input)).await {
            Ok(result) => Ok(result?),
            Err(_) => Err(Error::retryable(format!(
                "a step gave no answer in {COMMAND_TIMEOUT:?}"
            ))),
        }
    }

    async fn exec(&self, command: &str, input: &[u8]) -> Result<(u32, String), Failure> {
        let mut channel = self.server.channel_open_session().await?;
        channel.exec(true, command).await?;
        channel.data(input).await?;
        channel.eof().await?;

        let mut code = None;
        let mut output = Vec::new();
        while let Some(message) = channel.wait().await {
            match message {
                ChannelMsg::Data { data } if output.len() < MAX_OUTPUT_BYTES => {
                    output.extend_from_slice(&data);
                }
                ChannelMsg::ExitStatus { exit_status } => code = Some(exit_status),
                _ => {}
            }
        }

        let Some(code) = code else {
            return Err(Failure(
                "the connection ended in the middle of a step".to_owned(),
            ));
        };
        Ok((code, String::from_utf8_lossy(&output).into_owned()))
    }
}

/// Connects and logs in, directly or through a jump host.
async fn connect(
    login: &Login,
    through: Option<&Connection>,
    request: MachineRequest<'_>,
) -> Result<Connection, Error> {
    let credentials = Credentials::read(&login.key_secret, request).await?;
    let attempt = async {
        let mut connection = handshake(login, through).await?;
        authenticate(&mut connection, login.user(), credentials).await?;
        Ok::<_, Failure>(connection)
    };
    match timeout(LOGIN_TIMEOUT, attempt).await {
        Ok(result) => Ok(result?),
        Err(_) => Err(Error::retryable(format!(
            "no answer over SSH in {LOGIN_TIMEOUT:?}"
        ))),
    }
}

async fn handshake(login: &Login, through: Option<&Connection>) -> Result<Connection, Failure> {
    let trust = Trust::of(login).map_err(Failure)?;
    let mut config = client::Config::default();
    config.preferred.kex = KEY_EXCHANGES.as_slice().into();
    trust.set_preferred_algorithms(&mut config.preferred);
    config.inactivity_timeout = Some(COMMAND_TIMEOUT);

    let port = u16::try_from(login.port()).map_err(|_| Failure("port is not a port".to_owned()))?;
    let Some(jump_host) = through else {
        return client::connect(Arc::new(config), (login.address.as_str(), port), trust).await;
    };
    let tunnel = jump_host
        .channel_open_direct_tcpip(&login.address, port.into(), "127.0.0.1", 0)
        .await
        .map_err(|error| Failure(format!("its jump host does not forward to it: {error}")))?;
    client::connect_stream(Arc::new(config), tunnel.into_stream(), trust).await
}

async fn authenticate(
    connection: &mut Connection,
    user: &str,
    credentials: Credentials,
) -> Result<(), Failure> {
    let is_rsa = credentials.key.algorithm().is_rsa();
    let hash = if is_rsa {
        connection.best_supported_rsa_hash().await?.flatten()
    } else {
        None
    };
    let key = PrivateKeyWithHashAlg::new(Arc::new(credentials.key), hash);

    let offered = if credentials.certificate.is_some() {
        "certificate"
    } else {
        "key"
    };
    let answer = match credentials.certificate {
        Some(certificate) => {
            connection
                .authenticate_openssh_cert(user, key, certificate)
                .await?
        }
        None => connection.authenticate_publickey(user, key).await?,
    };
    if !answer.success() {
        return Err(Failure(format!(
            "it refuses the {offered} for the user {user}"
        )));
    }
    Ok(())
}
