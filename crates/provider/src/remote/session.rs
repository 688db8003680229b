//! The client and the token for a provider, which follow its Provider's Secret.

use super::no_reply::{NoReply, transport};
use crate::protocol::TOKEN_KEY;
use http::HeaderValue;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, Config};
use slipway_api::v1beta1::{ProviderSpec, SecretReference, ServiceReference};
use slipway_operator::describe;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;
use x509_parser::pem::Pem;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REFRESH_PERIOD: Duration = Duration::from_secs(30);

/// A client, with its pool of connections, for one version of the Secret.
#[derive(Clone)]
pub(super) struct Session {
    pub(super) client: Client,
    pub(super) authorization: HeaderValue,
    secret_version: Option<String>,
    refresh_at: Instant,
}

pub(super) struct Sessions {
    address: String,
    /// The name that the certificate must have, if not that in the address.
    server_name: Option<String>,
    secret: SecretReference,
    management: Client,
    current: Mutex<Option<Session>>,
}

impl Sessions {
    pub(super) fn new(spec: &ProviderSpec, address: String, management: Client) -> Self {
        Self {
            address,
            server_name: spec.service.as_ref().map(ServiceReference::host),
            secret: spec.secret_ref.clone(),
            management,
            current: Mutex::default(),
        }
    }

    /// The session, after reading the Secret again if that is due.
    pub(super) async fn current(&self) -> Result<Session, NoReply> {
        let mut current = self.current.lock().await;
        if let Some(session) = current
            .as_ref()
            .filter(|session| Instant::now() < session.refresh_at)
        {
            return Ok(session.clone());
        }

        let secrets = Api::<Secret>::namespaced(self.management.clone(), &self.secret.namespace);
        let read = secrets.get(&self.secret.name).await;
        let mut session = match (read, current.clone()) {
            (Ok(secret), Some(same)) if secret.metadata.resource_version == same.secret_version => {
                same
            }
            (Ok(secret), _) => self.open(&secret)?,
            // Trouble with the API server is no reason to give up a session that works.
            (Err(error), Some(last)) if !is_not_found(&error) => last,
            (Err(error), _) => {
                return Err(NoReply::Secret(format!(
                    "cannot be read: {}",
                    describe(&error)
                )));
            }
        };
        session.refresh_at = Instant::now() + REFRESH_PERIOD;
        *current = Some(session.clone());
        Ok(session)
    }

    /// Has the Secret read again before the next request.
    pub(super) async fn expire(&self) {
        if let Some(session) = &mut *self.current.lock().await {
            session.refresh_at = Instant::now();
        }
    }

    /// kube's client is a plain HTTPS client with a pool of connections. It follows no redirect.
    fn open(&self, secret: &Secret) -> Result<Session, NoReply> {
        let mut config = Config::new(self.address.parse().map_err(transport)?);
        config.tls_server_name.clone_from(&self.server_name);
        config.root_cert = authorities(value(secret, "ca.crt"))?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.default_retry = false;
        Ok(Session {
            client: Client::try_from(config).map_err(transport)?,
            authorization: bearer(value(secret, TOKEN_KEY))?,
            secret_version: secret.metadata.resource_version.clone(),
            refresh_at: Instant::now(),
        })
    }
}

/// `None` stands for the system's CAs.
fn authorities(bundle: &[u8]) -> Result<Option<Vec<Vec<u8>>>, NoReply> {
    if bundle.is_empty() {
        return Ok(None);
    }
    let blocks = Pem::iter_from_buffer(bundle).map_while(Result::ok);
    let certificates: Vec<Vec<u8>> = blocks.map(|block| block.contents).collect();
    if certificates.is_empty() {
        return Err(NoReply::Secret("has no certificate in ca.crt".to_owned()));
    }
    Ok(Some(certificates))
}

fn is_not_found(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.is_not_found())
}

fn bearer(token: &[u8]) -> Result<HeaderValue, NoReply> {
    let token = token.trim_ascii();
    let mut header = HeaderValue::from_bytes(&[b"Bearer ", token].concat())
        .ok()
        .filter(|_| !token.is_empty() && token.iter().all(u8::is_ascii_graphic))
        .ok_or_else(|| NoReply::Secret(format!("needs one word of ASCII under {TOKEN_KEY}")))?;
    header.set_sensitive(true);
    Ok(header)
}

fn value<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    let value = secret.data.as_ref().and_then(|data| data.get(key));
    value.map_or(&[], |value| &value.0)
}
