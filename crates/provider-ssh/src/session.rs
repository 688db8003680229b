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

/// A dead server holds one of the controller's workers for this long.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 64 * 1024;

/// The NIST curves and the large groups are all that FIPS mode and some hardening guides leave on. None uses SHA-1.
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
    /// It carries the other connection, so it must stay open.
    _jump_host: Option<Connection>,
}

/// Text for a status.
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

impl client::Handler for Trust {
    type Error = Failure;

    async fn check_server_key(
        &mut self,
        presented: &PublicKeyOrCertificate,
    ) -> Result<bool, Failure> {
        self.check(presented, Timestamp::now())
            .map(|()| true)
            .map_err(Failure)
    }
}

impl Session {
    pub(crate) async fn open(host: &Host, request: MachineRequest<'_>) -> Result<Self, Error> {
        let mut jump_host = None;
        if let Some(login) = host.spec.jump_login() {
            let connection = connect(&login, None, request).await;
            jump_host = Some(
                connection.map_err(|error| Error::retryable(format!("its jump host: {error}")))?,
            );
        }
        let server = connect(&host.spec.login(), jump_host.as_ref(), request).await?;
        Ok(Self {
            server,
            _jump_host: jump_host,
        })
    }

    /// The exit code and the output.
    pub(crate) async fn run(&self, command: &str, input: &[u8]) -> Result<(u32, String), Error> {
        let exchange = async {
            let mut channel = self.server.channel_open_session().await?;
            channel.exec(true, command).await?;
            channel.data(input).await?;
            channel.eof().await?;
            let mut code = None;
            let mut output = Vec::new();
            while let Some(message) = channel.wait().await {
                match message {
                    ChannelMsg::Data { data } if output.len() < MAX_OUTPUT_BYTES => {
                        output.extend_from_slice(&data)
                    }
                    ChannelMsg::ExitStatus { exit_status } => code = Some(exit_status),
                    _ => {}
                }
            }
            let code = code.ok_or_else(|| {
                Failure("the connection ended in the middle of a step".to_owned())
            })?;
            Ok((code, String::from_utf8_lossy(&output).into_owned()))
        };
        let silent = |_| Error::retryable(format!("a step gave no answer in {COMMAND_TIMEOUT:?}"));
        timeout(COMMAND_TIMEOUT, exchange)
            .await
            .map_err(silent)?
            .map_err(|Failure(why)| Error::retryable(why))
    }
}

async fn connect(
    login: &Login,
    through: Option<&Connection>,
    request: MachineRequest<'_>,
) -> Result<Connection, Error> {
    let credentials = Credentials::read(&login.key_secret, request).await?;
    let attempt = async {
        let mut connection = shake_hands(login, through).await?;
        authenticate(&mut connection, login.user(), credentials).await?;
        Ok(connection)
    };
    let silent = |_| Error::retryable(format!("no answer over SSH in {LOGIN_TIMEOUT:?}"));
    timeout(LOGIN_TIMEOUT, attempt)
        .await
        .map_err(silent)?
        .map_err(|Failure(why)| Error::retryable(why))
}

async fn shake_hands(login: &Login, through: Option<&Connection>) -> Result<Connection, Failure> {
    let trust = Trust::of(login).map_err(Failure)?;
    let mut config = client::Config::default();
    config.preferred.kex = KEY_EXCHANGES.as_slice().into();
    trust.ask_for(&mut config.preferred);
    config.inactivity_timeout = Some(COMMAND_TIMEOUT);
    let port = u16::try_from(login.port()).map_err(|_| Failure("port is not a port".to_owned()))?;
    let Some(jump_host) = through else {
        return client::connect(Arc::new(config), (login.address.as_str(), port), trust).await;
    };
    let tunnel = jump_host
        .channel_open_direct_tcpip(&login.address, port.into(), "127.0.0.1", 0)
        .await;
    let tunnel = tunnel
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
    let (answer, offered) = match credentials.certificate {
        Some(certificate) => (
            connection
                .authenticate_openssh_cert(user, key, certificate)
                .await?,
            "certificate",
        ),
        None => (connection.authenticate_publickey(user, key).await?, "key"),
    };
    if answer.success() {
        Ok(())
    } else {
        Err(Failure(format!(
            "it refuses the {offered} for the user {user}"
        )))
    }
}
