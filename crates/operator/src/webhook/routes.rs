//! Which path does what, derived from the registered kinds.

use super::{LIMITS, Limits, Rejection, admission, body, conversion};
use crate::{Operator, metrics::Metrics, registration::crd_name};
use bytes::Buf;
use futures::Stream;
use http::{Method, StatusCode};
use slipway_core::Kind;
use std::{collections::HashMap, sync::Arc, time::Instant};
use tokio::{sync::Semaphore, task::spawn_blocking};
use tracing::debug;
use warp::reply::{self, Reply, Response};

/// A larger review is handled off the threads that serve connections.
const INLINE_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    Mutate,
    Validate,
    Convert,
}

impl Hook {
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
            Self::Convert => "convert",
        }
    }

    pub(crate) fn path(self, kind: &Kind) -> String {
        format!("/{}/{}", self.verb(), crd_name(kind))
    }

    pub(super) fn review(self, kind: &Kind, controller: &str, body: &[u8]) -> Result<Vec<u8>, Rejection> {
        match self {
            Self::Mutate => admission::mutate(kind, controller, body),
            Self::Validate => admission::validate(kind, controller, body),
            Self::Convert => conversion::convert(kind, body),
        }
    }
}

pub(crate) struct Routes {
    by_path: HashMap<String, (Hook, Arc<Kind>)>,
    controller: Arc<str>,
    pub(super) limits: Limits,
    pub(super) memory: Arc<Semaphore>,
    metrics: Arc<Metrics>,
}

impl Routes {
    pub(crate) fn new(operator: &Operator, metrics: Arc<Metrics>) -> Self {
        let kinds = operator.registrations.iter().map(|registration| &registration.kind);
        let hooks = [Hook::Mutate, Hook::Validate, Hook::Convert];
        Self {
            by_path: kinds.flat_map(|kind| hooks.map(|hook| (hook.path(kind), (hook, kind.clone())))).collect(),
            controller: operator.field_manager().into(),
            limits: LIMITS,
            memory: Arc::new(Semaphore::new(LIMITS.buffered_bytes)),
            metrics,
        }
    }

    pub(super) async fn respond(
        &self,
        method: Method,
        path: &str,
        declared_bytes: Option<u64>,
        chunks: impl Stream<Item = Result<impl Buf, warp::Error>>,
    ) -> Response {
        let Some((hook, kind)) = self.by_path.get(path).cloned() else {
            return rejected(Rejection(StatusCode::NOT_FOUND, "there is no webhook at this path".to_owned()));
        };
        let started = Instant::now();
        let answer = async {
            if method != Method::POST {
                return Err(Rejection(StatusCode::METHOD_NOT_ALLOWED, "webhooks take POST only".to_owned()));
            }
            let max_bytes =
                if hook == Hook::Convert { self.limits.conversion_bytes } else { self.limits.admission_bytes };
            let body = body::read(chunks, declared_bytes, max_bytes, &self.memory, &self.limits).await?;
            let (is_small, controller) = (body.as_ref().len() <= INLINE_BYTES, self.controller.clone());
            let review = move || hook.review(&kind, &controller, body.as_ref());
            let panicked = |_| Rejection(StatusCode::INTERNAL_SERVER_ERROR, "the webhook panicked".to_owned());
            if is_small { review() } else { spawn_blocking(review).await.map_err(panicked)? }
        };
        let json = |review| reply::with_header(review, "content-type", "application/json").into_response();
        let response = answer.await.map_or_else(rejected, json);
        self.metrics.webhook_served(path, response.status().as_u16(), started.elapsed());
        response
    }
}

fn rejected(Rejection(status, reason): Rejection) -> Response {
    // The reason may quote the request, so only the caller gets it.
    debug!(%status, "rejected a webhook call");
    reply::with_status(reason + "\n", status).into_response()
}
