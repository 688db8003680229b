//! Reads a provider's reply, and holds it to the protocol. Nothing in it is trusted.

use super::{connection::Response, no_reply::NoReply};
use crate::{
    Description, Error, Infrastructure, Progress, Server,
    protocol::{ErrorReply, Outcome, Reply},
    redaction::Redaction,
};
use http::StatusCode;
use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use slipway_api::{v1beta1::ListedServer, well_known::label};
use slipway_core::{Fault, Opaque, Path, names};
use std::{sync::LazyLock, time::Duration};

const MAX_ID_BYTES: usize = 512;
const MAX_ADDRESSES: usize = 32;
const MAX_STATUS_BYTES: usize = 16 * 1024;
const MAX_STATUS_DEPTH: usize = 32;
const MAX_FAILURE_DOMAINS: usize = 64;
const MAX_FAULTS: usize = 20;
/// The longest DNS name.
const MAX_NAME_BYTES: usize = 253;
const DEFAULT_RETRY_SECONDS: f64 = 5.0;

static QUANTITY: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[0-9]{1,18}(\.[0-9]{1,9})?(m|k|[MGTP]|[KMGTP]i)?$").ok());

/// What it takes to read the reply to one call.
pub(super) struct Reader<'a> {
    pub(super) provider: &'a str,
    pub(super) id_prefix: &'a str,
    pub(super) redaction: Redaction,
}

impl Reader<'_> {
    /// A retryable error that says what the provider did.
    pub(super) fn error(&self, what: impl ToString) -> Error {
        let what = self.redaction.message(&what.to_string());
        Error::retryable(format!("the provider {:?} {what}", self.provider))
    }

    pub(super) fn no_reply(&self, cause: NoReply) -> Error {
        match cause {
            NoReply::Paused(left) => Error::throttled(left, self.error(cause)),
            _ => self.error(cause),
        }
    }

    /// The reply, unless it is an error or a failure.
    pub(super) fn reply(&self, response: &Response) -> Result<Reply, Error> {
        let reply: Reply = self.body(response)?;
        if reply.result != Outcome::Failed {
            return Ok(reply);
        }
        let reason = reply.reason.as_deref().filter(|reason| is_reason(reason));
        let message = self.message(&reply, "the provider gave no reason");
        Err(Error::terminal(reason.unwrap_or("ProviderFailed"), message))
    }

    pub(super) fn body<T: DeserializeOwned>(&self, response: &Response) -> Result<T, Error> {
        if response.status != StatusCode::OK {
            let status = response.status;
            let error = match serde_json::from_slice(&response.body) {
                Ok(ErrorReply { message }) => self.error(format!("answered {status}: {message}")),
                Err(_) => self.error(format!("answered {status}")),
            };
            return Err(match response.retry_after {
                Some(pause) => Error::throttled(pause, error),
                None => error,
            });
        }
        let json: Opaque = serde_json::from_slice(&response.body)
            .map_err(|error| self.broke(format!("its reply is not JSON: {error}")))?;
        // Go writes an empty list as null, and Python an unset field.
        serde_path_to_error::deserialize(json.without_nulls().to_value())
            .map_err(|error| self.broke(error))
    }

    pub(super) fn found<T>(
        &self,
        reply: Reply,
        read: impl FnOnce(&Self, Reply) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        match reply.result {
            Outcome::Found => read(self, reply).map(Some),
            Outcome::NotFound => Ok(None),
            other => Err(self.unexpected(other)),
        }
    }

    pub(super) fn progress<T>(
        &self,
        reply: Reply,
        read: impl FnOnce(&Self, Reply) -> Result<T, Error>,
    ) -> Result<Progress<T>, Error> {
        if reply.result != Outcome::Pending {
            return read(self, self.done(reply)?).map(Progress::Done);
        }
        let seconds = reply.retry_after_seconds.unwrap_or(DEFAULT_RETRY_SECONDS);
        let retry_after = Duration::from_secs_f64(seconds.clamp(1.0, 300.0));
        let message = self.message(&reply, "the provider is at work");
        Ok(Progress::pending(retry_after, message))
    }

    pub(super) fn server(&self, reply: Reply) -> Result<Server, Error> {
        let server = reply
            .server
            .ok_or_else(|| self.broke("there is no server"))?;
        self.check_id(&server.provider_id)?;
        let are_addresses_valid = server.addresses.len() <= MAX_ADDRESSES
            && server.addresses.iter().all(|address| {
                is_word(&address.type_, MAX_NAME_BYTES) && is_word(&address.address, MAX_NAME_BYTES)
            });
        self.require(
            are_addresses_valid,
            "the addresses are too many, or malformed",
        )?;
        self.check_status(server.status.as_ref())?;
        Ok(self.redaction.server(server))
    }

    pub(super) fn infrastructure(&self, reply: Reply) -> Result<Infrastructure, Error> {
        let missing = || self.broke("there is no infrastructure");
        let mut infrastructure = reply.infrastructure.ok_or_else(missing)?;
        let endpoints = &infrastructure.endpoints;
        let are_endpoints_valid = endpoints.len() <= MAX_ADDRESSES
            && endpoints
                .iter()
                .all(|endpoint| is_word(&endpoint.host, MAX_NAME_BYTES));
        self.require(
            are_endpoints_valid,
            "the endpoints are too many, or malformed",
        )?;
        self.check_status(infrastructure.status.as_ref())?;
        infrastructure.status = self.redaction.status(infrastructure.status);
        Ok(infrastructure)
    }

    pub(super) fn description(&self, reply: Reply) -> Result<Description, Error> {
        let mut description = self.done(reply)?.description;
        let zones = &mut description.failure_domains;
        zones.sort();
        zones.dedup();
        let are_zones_valid = zones.len() <= MAX_FAILURE_DOMAINS
            && zones
                .iter()
                .all(|zone| !zone.is_empty() && names::is_label(label::ZONE, zone));
        self.require(
            are_zones_valid,
            "the failure domains are too many, or are no label values",
        )?;
        if let Some(capacity) = &description.capacity {
            let is_valid = is_quantity(&capacity.cpu) && is_quantity(&capacity.memory);
            self.require(
                is_valid,
                "the capacity needs quantities, such as 4 and 16Gi",
            )?;
        }
        Ok(description)
    }

    pub(super) fn servers(&self, reply: Reply) -> Result<Vec<ListedServer>, Error> {
        let servers = self.done(reply)?.servers.unwrap_or_default();
        for server in &servers {
            self.check_id(&server.provider_id)?;
        }
        Ok(servers.into_iter().map(without_odd_names).collect())
    }

    /// The faults of the config at `path`.
    pub(super) fn faults(&self, reply: Reply, path: &Path) -> Result<Vec<Fault>, Error> {
        let mut faults = Vec::new();
        for fault in self.done(reply)?.faults.iter().flatten().take(MAX_FAULTS) {
            let path = if is_word(&fault.field, MAX_NAME_BYTES) {
                path.field(&fault.field)
            } else {
                path.clone()
            };
            faults.push(Fault::invalid_unshown(
                path,
                self.redaction.message(&fault.message),
            ));
        }
        Ok(faults)
    }

    fn done(&self, reply: Reply) -> Result<Reply, Error> {
        match reply.result {
            Outcome::Done => Ok(reply),
            other => Err(self.unexpected(other)),
        }
    }

    /// The Node with a server's ID is drained and deleted with its Machine. So a provider must not
    /// be able to name a Node of another's.
    fn check_id(&self, id: &str) -> Result<(), Error> {
        let prefix = self.id_prefix;
        let is_own = !prefix.is_empty() && id.len() > prefix.len() && id.starts_with(prefix);
        if is_own && is_word(id, MAX_ID_BYTES) {
            return Ok(());
        }
        Err(self.broke(format!(
            "a providerID must be one word that starts with {prefix}, not {id:?}"
        )))
    }

    /// A status that nests too deeply would make every later write of its object fail.
    fn check_status(&self, status: Option<&Opaque>) -> Result<(), Error> {
        let is_small = status.is_none_or(|status| {
            status.as_json().len() <= MAX_STATUS_BYTES
                && depth(&status.to_value()) <= MAX_STATUS_DEPTH
        });
        self.require(is_small, "the status has more than 16 KiB, or 32 levels")
    }

    fn message(&self, reply: &Reply, default: &str) -> String {
        let message = reply
            .message
            .as_deref()
            .filter(|message| !message.is_empty());
        self.redaction.message(message.unwrap_or(default))
    }

    fn require(&self, holds: bool, otherwise: &str) -> Result<(), Error> {
        if holds {
            Ok(())
        } else {
            Err(self.broke(otherwise))
        }
    }

    fn unexpected(&self, result: Outcome) -> Error {
        self.broke(format!("{result:?} is no result of this call"))
    }

    fn broke(&self, how: impl std::fmt::Display) -> Error {
        self.error(format!("broke the protocol: {how}"))
    }
}

/// A server whose tags were edited by hand is still a server, and must not spoil the whole list.
fn without_odd_names(mut server: ListedServer) -> ListedServer {
    for name in [&mut server.namespace, &mut server.name] {
        if !is_word(name, MAX_NAME_BYTES) {
            name.clear();
        }
    }
    server
}

fn depth(value: &Value) -> usize {
    let deepest = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => return 0,
    };
    1 + deepest.unwrap_or(0)
}

fn is_word(text: &str, max_bytes: usize) -> bool {
    (1..=max_bytes).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

fn is_reason(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn is_quantity(text: &str) -> bool {
    QUANTITY
        .as_ref()
        .is_some_and(|quantity| quantity.is_match(text))
}

#[cfg(test)]
mod tests;
