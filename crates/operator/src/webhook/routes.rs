//! Which path does what, derived from the registered kinds.

use super::{
    LIMITS, Limits, Rejection,
    admission::{self, Deletion, Progress},
    body::{self, Chunks},
    calls::Calls,
    conversion, lock,
    memory::{Memory, Share},
};
use crate::{
    MIGRATION_LOCK_PATH, Operator, describe,
    metrics::Metrics,
    registration::{DeletionCheck, crd_name},
};
use bytes::Bytes;
use futures::StreamExt;
use http::{
    HeaderValue, Method, Response, StatusCode,
    header::{ALLOW, CONTENT_TYPE},
};
use kube::Client;
use slipway_core::{Fault, Kind, Path};
use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Instant,
};
use tokio::{sync::Semaphore, task::spawn_blocking};
use tracing::debug;

/// A reason may quote the request, which may be huge.
const MAX_REASON_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    Mutate,
    Validate,
    Convert,
    Lock,
}

impl Hook {
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
            Self::Convert => "convert",
            Self::Lock => "lock",
        }
    }

    pub(crate) fn path(self, kind: &Kind) -> String {
        if self == Self::Lock {
            MIGRATION_LOCK_PATH.to_owned()
        } else {
            format!("/{}/{}", self.verb(), crd_name(kind))
        }
    }

    fn review(self, kind: &Kind, controller: &str, body: &[u8]) -> Result<Progress, Rejection> {
        let body = str::from_utf8(body).map_err(Rejection::malformed)?;
        match self {
            Self::Mutate => admission::mutate(kind, controller, body).map(Progress::Answered),
            Self::Validate => admission::validate(kind, controller, body),
            Self::Convert => conversion::convert(kind, body).map(Progress::Answered),
            Self::Lock => lock::answer(body).map(Progress::Answered),
        }
    }
}

pub(crate) struct Routes {
    by_path: HashMap<String, (Hook, Arc<Kind>)>,
    /// By the name of the kind's CRD, each with the client that it reads through.
    deletion_checks: HashMap<String, (DeletionCheck, Client)>,
    controller: Arc<str>,
    pub(super) limits: Limits,
    pub(super) memory: Arc<Memory>,
    large_reviews: Arc<Semaphore>,
    metrics: Arc<Metrics>,
}

impl Routes {
    pub(crate) fn new(operator: &Operator, client: &Client, metrics: Arc<Metrics>) -> Self {
        let mut routes = Self::within(LIMITS, operator, metrics);
        for registration in &operator.registrations {
            if let Some(check) = &registration.deletion_check {
                routes.deletion_checks.insert(
                    crd_name(&registration.kind),
                    (check.clone(), client.clone()),
                );
            }
        }
        routes
    }

    pub(super) fn within(limits: Limits, operator: &Operator, metrics: Arc<Metrics>) -> Self {
        let kinds = operator
            .registrations
            .iter()
            .map(|registration| &registration.kind);
        let hooks = [Hook::Mutate, Hook::Validate, Hook::Convert, Hook::Lock];
        Self {
            by_path: kinds
                .flat_map(|kind| hooks.map(|hook| (hook.path(kind), (hook, kind.clone()))))
                .collect(),
            deletion_checks: HashMap::new(),
            controller: operator.field_manager().into(),
            limits,
            memory: Memory::new(limits),
            large_reviews: Arc::new(Semaphore::new(limits.large_reviews)),
            metrics,
        }
    }

    pub(super) async fn respond(
        &self,
        calls: &Calls,
        method: Method,
        path: &str,
        declared_bytes: Option<u64>,
        chunks: impl Chunks,
    ) -> Response<Bytes> {
        let call = calls.begin();
        let started = Instant::now();
        let mut chunks = chunks.fuse();
        let route = self.by_path.get(path);
        let answer = match route {
            None => Err(Rejection(
                StatusCode::NOT_FOUND,
                "there is no webhook at this path".to_owned(),
            )),
            Some(_) if method != Method::POST => Err(Rejection(
                StatusCode::METHOD_NOT_ALLOWED,
                "webhooks take POST only".to_owned(),
            )),
            Some((hook, kind)) => {
                self.answer(*hook, kind.clone(), declared_bytes, &mut chunks)
                    .await
            }
        };
        let (status, content_type, (bytes, share)) = match answer {
            Ok(reply) => (StatusCode::OK, "application/json", reply),
            Err(Rejection(status, reason)) => {
                // The reason may quote the request, so only the caller gets it.
                debug!(%status, "rejected a webhook call");
                let line = format!(
                    "{}\n",
                    &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)]
                );
                (
                    status,
                    "text/plain; charset=utf-8",
                    (line.into_bytes(), self.memory.share()),
                )
            }
        };
        if !chunks.is_done() && status != StatusCode::REQUEST_TIMEOUT {
            let call = calls.begin();
            let allowed = self.limits.body;
            tokio::spawn(async move {
                body::discard(chunks, allowed).await;
                drop(call);
            });
        }
        if route.is_some() {
            self.metrics
                .webhook_served(path, status.as_u16(), started.elapsed());
        }

        let mut response = Response::new(call.reply(bytes, share));
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        if status == StatusCode::METHOD_NOT_ALLOWED {
            response
                .headers_mut()
                .insert(ALLOW, HeaderValue::from_static("POST"));
        }
        response
    }

    /// The reply, and the share of memory that covers it.
    async fn answer(
        &self,
        hook: Hook,
        kind: Arc<Kind>,
        declared_bytes: Option<u64>,
        chunks: &mut impl Chunks,
    ) -> Result<(Vec<u8>, Share), Rejection> {
        let limits = &self.limits;
        let controller = self.controller.clone();
        let mut share = self.memory.share();
        let max_bytes = if hook == Hook::Convert {
            limits.conversion_bytes
        } else {
            limits.admission_bytes
        };
        let body = body::read(chunks, declared_bytes, max_bytes, limits.body, &mut share).await?;
        let is_small = body.len() <= limits.small_bytes;
        let reviewed_kind = kind.clone();
        let review = move || {
            if hook == Hook::Convert {
                // The reply is built beside the body, and is about as large.
                share.resize(2 * body.len())?;
            }
            let review = AssertUnwindSafe(|| hook.review(&reviewed_kind, &controller, &body));
            Ok::<_, Rejection>((catch_unwind(review).map_err(failed)??, share))
        };
        let (progress, mut share) = if is_small {
            review()?
        } else {
            // The turn goes with the work, which runs on even if the caller hangs up.
            let turn = self
                .large_reviews
                .clone()
                .acquire_owned()
                .await
                .map_err(failed)?;
            let work = spawn_blocking(move || {
                let _turn = turn;
                review()
            });
            work.await.map_err(failed)??
        };
        let reply = match progress {
            Progress::Answered(reply) => reply,
            Progress::Deleting(deletion) => {
                deletion.answer(&kind, self.check_deletion(&kind, &deletion).await)?
            }
        };
        share.resize(reply.len())?;
        Ok((reply, share))
    }

    async fn check_deletion(&self, kind: &Kind, deletion: &Deletion) -> Option<Fault> {
        let (check, client) = self.deletion_checks.get(&crd_name(kind))?;
        check(client.clone(), &deletion.stored)
            .await
            .unwrap_or_else(|error| {
                let detail = format!(
                    "cannot tell whether that is safe, so try again: {}",
                    describe(&error)
                );
                Some(Fault::forbidden(Path::new("metadata"), detail))
            })
    }
}

fn failed<E>(_: E) -> Rejection {
    Rejection(
        StatusCode::INTERNAL_SERVER_ERROR,
        "the webhook panicked".to_owned(),
    )
}
