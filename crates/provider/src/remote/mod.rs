//! The manager's side of the protocol: a registered Provider, as one that the controllers can call.

mod calls;
mod connection;
mod reply;
mod serving;

pub(crate) use serving::Serving;

use crate::{
    Error,
    protocol::{Call, Info, Request, VERSION},
    redaction::Redaction,
};
use connection::{Connection, NoReply};
use http::{HeaderValue, StatusCode};
use kube::{Client, ResourceExt};
use reply::Reader;
use slipway_api::v1beta1::{ProviderSpec, RegisteredProvider};
use slipway_core::{Fault, Opaque, Path};
use std::time::Duration;

/// How long admission waits for a provider. The API server waits 10 s for admission.
const VALIDATE_TIMEOUT: Duration = Duration::from_secs(2);

/// A provider that runs outside the manager, as one generation of its Provider object describes it.
///
/// It connects on its first call. Add it to [`Providers`](crate::Providers) with `with_remote`.
pub struct Remote {
    name: String,
    spec: ProviderSpec,
    connection: Connection,
}

/// Why a provider is not ready.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct NotReady {
    /// One CamelCase word.
    pub reason: &'static str,
    /// The same, for people.
    pub message: String,
}

impl Remote {
    /// `management` is the cluster that has the Provider and its Secret.
    pub fn new(provider: &RegisteredProvider, management: Client) -> Self {
        Self::at(&provider.spec.address(), provider, management)
    }

    /// As [`new`](Self::new), for a provider that is reached at another URL, such as a forwarded port.
    pub fn at(url: &str, provider: &RegisteredProvider, management: Client) -> Self {
        let spec = &provider.spec;
        Self {
            name: provider.name_any(),
            spec: spec.clone(),
            connection: Connection::new(spec.clone(), url.to_owned(), management),
        }
    }

    /// The Provider's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The Provider's spec.
    pub fn spec(&self) -> &ProviderSpec {
        &self.spec
    }

    /// Asks whether the provider is there, and serves what its Provider says. If it gives no answer,
    /// other calls fail at once for a while, or until this succeeds.
    pub async fn probe(&self) -> Result<(), NotReady> {
        let reader = self.reader(Redaction::default());
        let not_ready = |reason, error: Error| NotReady {
            reason,
            message: error.to_string(),
        };

        let response = self.connection.get_info(Some).await;
        self.connection.set_outage(response.as_ref().err().cloned());
        let response = response.map_err(|cause| not_ready("Unreachable", reader.error(cause)))?;
        let reason = match response.status {
            StatusCode::UNAUTHORIZED => "Unauthorized",
            _ => "BadReply",
        };
        let info: Info = reader
            .body(&response)
            .map_err(|error| not_ready(reason, error))?;

        if !info.versions.iter().any(|version| version == VERSION) {
            let error = reader.error(format!("serves {:?}, and not {VERSION}", info.versions));
            return Err(not_ready("VersionUnsupported", error));
        }
        let is_served = |kind: &str| info.kinds.iter().any(|served| served == kind);
        match self.spec.kinds().find(|kind| !is_served(kind)) {
            Some(kind) => {
                let error = reader.error(format!("does not serve the kind {kind}"));
                Err(not_ready("KindUnsupported", error))
            }
            None => Ok(()),
        }
    }

    /// Has the provider check the config at `path`, for admission. `call` is one of the two that
    /// validate. An error means that the provider has not said.
    pub async fn validate(
        &self,
        call: Call,
        config: &Opaque,
        path: &Path,
    ) -> Result<Vec<Fault>, Error> {
        let reader = self.reader(Redaction::default());
        let request = self.request(Some(config));
        let response = match self.connection.post(call, &request, VALIDATE_TIMEOUT).await {
            Ok(response) if response.status == StatusCode::NOT_IMPLEMENTED => return Ok(Vec::new()),
            Ok(response) => response,
            Err(cause) => {
                // Otherwise each object of a long manifest would wait for it in turn.
                if matches!(cause, NoReply::Timeout(_)) {
                    self.connection.set_outage(Some(cause.clone()));
                }
                return Err(reader.error(cause));
            }
        };
        match reader.reply(&response) {
            Ok(reply) => reader.faults(reply, path),
            Err(Error::Terminal { message, .. }) => {
                Ok(vec![Fault::invalid_unshown(path.clone(), message)])
            }
            Err(error) => Err(error),
        }
    }

    /// Whether the provider answers 401 to a request with this `Authorization` header, or with none.
    pub(crate) async fn refuses(&self, authorization: Option<&'static str>) -> Result<bool, Error> {
        let header = authorization.map(HeaderValue::from_static);
        match self.connection.get_info(|_| header).await {
            Ok(response) => Ok(response.status == StatusCode::UNAUTHORIZED),
            Err(cause) => Err(self.reader(Redaction::default()).error(cause)),
        }
    }

    fn request(&self, config: Option<&Opaque>) -> Request {
        Request {
            provider: self.name.clone(),
            config: config.map(Opaque::without_nulls),
            ..Request::default()
        }
    }

    fn reader(&self, redaction: Redaction) -> Reader<'_> {
        Reader {
            provider: &self.name,
            id_prefix: &self.spec.provider_id_prefix,
            redaction,
        }
    }
}
