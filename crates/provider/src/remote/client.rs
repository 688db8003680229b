//! A remote provider, and the questions that are about the provider itself.

use super::{
    connection::{Authorization, Connection},
    no_reply::NoReply,
    reply::Reader,
};
use crate::{
    Error,
    protocol::{Call, Info, Request, VERSION},
    redaction::Redaction,
};
use http::StatusCode;
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use slipway_api::v1beta1::{ProviderSpec, RegisteredProvider};
use slipway_core::{Fault, Opaque, Path};
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

/// How long admission waits for a provider. The API server waits 10 s for admission.
const VALIDATE_TIMEOUT: Duration = Duration::from_secs(2);

/// A provider that runs outside the manager, as one generation of its Provider object describes it.
///
/// It connects on its first call. Add it to [`Providers`](crate::Providers) with `with_remote`.
pub struct Remote {
    pub(super) name: String,
    pub(super) spec: ProviderSpec,
    pub(super) connection: Connection,
    /// Until when a `create` that timed out may still be running, by its idempotency key.
    pub(super) unanswered_creates: Mutex<HashMap<Option<String>, Instant>>,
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
            connection: Connection::new(spec, url.to_owned(), management),
            unanswered_creates: Mutex::default(),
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

        let response = self.connection.get_info(Authorization::Own).await;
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

    /// Fails if a call about this namespace would not be sent now, because the provider is down or
    /// has asked for a pause. Ask before any request to the API server that only the call needs.
    pub fn check_pauses(&self, namespace: &str) -> Result<(), Error> {
        self.connection
            .check_pauses(namespace)
            .map_err(|cause| self.reader(Redaction::default()).no_reply(cause))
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

    /// Whether the provider answers 401 to a request with this header.
    pub(crate) async fn refuses(&self, authorization: Authorization) -> Result<bool, Error> {
        match self.connection.get_info(authorization).await {
            Ok(response) => Ok(response.status == StatusCode::UNAUTHORIZED),
            Err(cause) => Err(self.reader(Redaction::default()).error(cause)),
        }
    }

    pub(super) fn request(&self, config: Option<&Opaque>) -> Request {
        Request {
            provider: self.name.clone(),
            config: config.map(Opaque::without_nulls),
            ..Request::default()
        }
    }

    pub(super) fn reader(&self, redaction: Redaction) -> Reader<'_> {
        Reader {
            provider: &self.name,
            id_prefix: &self.spec.provider_id_prefix,
            redaction,
        }
    }
}
