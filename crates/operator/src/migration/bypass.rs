//! Lets a running migration write objects as they are, even if they break today's rules.
//!
//! The webhook configurations have no match condition for this. A CEL expression cannot see the
//! CRD, so it would let the migration's user through for ever.

use super::{
    names::{MIGRATION_ANNOTATION, MIGRATION_USER},
    review::UserReview,
};
use crate::messages::describe;
use http::StatusCode;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, ResourceExt};
use std::time::Duration;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

/// How long to trust that a migration is running. It writes thousands of objects, and should not
/// cause a read for each. The bypass outlasts the annotation by at most this long.
const REMEMBER_FOR: Duration = Duration::from_secs(1);
/// Less than the webhooks' timeout, so that the caller gets our message.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

/// Stands in front of one kind's admission webhooks.
pub(crate) struct Bypass {
    crds: Api<CustomResourceDefinition>,
    crd_name: String,
    /// When the CRD was last seen with the annotation. The lock is held during a read, so that
    /// concurrent calls share its result.
    confirmed_at: Mutex<Option<Instant>>,
}

impl Bypass {
    pub(crate) fn new(client: Client, crd_name: String) -> Self {
        Self {
            crds: Api::all(client),
            crd_name,
            confirmed_at: Mutex::new(None),
        }
    }

    /// The reply to an admission call from a running migration. `None` for any other call, which
    /// must go through admission.
    pub(crate) async fn answer(&self, body: &str) -> Option<Vec<u8>> {
        // This spares nearly every call a second parse.
        if !body.contains(MIGRATION_USER) {
            return None;
        }
        let review = UserReview::parse(body).ok()?;
        if !review.is_from_migration() {
            return None;
        }

        // If in doubt, refuse. Ordinary admission could add defaults to a copy that must stay as it
        // is, and the migration retries after a 503.
        let problem = match timeout(READ_TIMEOUT, self.is_migration_running()).await {
            Ok(Ok(true)) => return Some(review.allow()),
            Ok(Ok(false)) => return None,
            Ok(Err(error)) => describe(&error),
            Err(_) => "the API server did not answer in time".to_owned(),
        };
        let message = format!(
            "cannot read the CRD {} to tell whether a migration is running, so try again: \
             {problem}",
            self.crd_name
        );
        let code = StatusCode::SERVICE_UNAVAILABLE;
        Some(review.deny(code, "ServiceUnavailable", &message))
    }

    /// Asks the server, since a replica that only serves webhooks has no caches. A no is not
    /// remembered, so a migration's first write is never turned away by a stale answer.
    async fn is_migration_running(&self) -> kube::Result<bool> {
        let mut confirmed_at = self.confirmed_at.lock().await;
        if confirmed_at.is_some_and(|time| time.elapsed() < REMEMBER_FOR) {
            return Ok(true);
        }

        let asked_at = Instant::now();
        let crd = self.crds.get_metadata_opt(&self.crd_name).await?;
        let is_running =
            crd.is_some_and(|crd| crd.annotations().contains_key(MIGRATION_ANNOTATION));
        *confirmed_at = is_running.then_some(asked_at);
        Ok(is_running)
    }
}
