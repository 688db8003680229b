//! Takes a webhook call to the code that answers it. The paths derive from the registered kinds.

use super::{
    admission::{self, Deletion, ReviewOutcome, Write},
    body::{self, Chunks},
    calls::Calls,
    conversion,
    hook::Hook,
    limits::{LIMITS, Limits},
    memory::{MemoryBudget, Reservation},
    review::Rejection,
};
use crate::{
    messages::describe,
    metrics::Metrics,
    migration::{Bypass, MIGRATION_LOCK_PATH, answer_lock},
    operator::Operator,
    registration::{DeletionCheck, Lookup, crd_name},
    stand_aside::StandAside,
};
use bytes::Bytes;
use futures::StreamExt;
use http::{
    HeaderValue, Method, Response, StatusCode,
    header::{ALLOW, CONTENT_TYPE},
};
use kube::Client;
use slipway_core::{Fault, Kind, LookedUp, Path};
use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Instant,
};
use tokio::{sync::Semaphore, task::spawn_blocking};
use tracing::debug;

/// A rejection's reason is cut to this length, since it may quote a huge request.
const MAX_REASON_BYTES: usize = 1024;

pub(crate) struct Routes {
    by_path: HashMap<String, Route>,
    pub(super) limits: Limits,
    pub(super) memory: Arc<MemoryBudget>,
    large_reviews: Arc<Semaphore>,
    metrics: Arc<Metrics>,
    stand_aside: Option<StandAside>,
}

enum Route {
    Kind(Hook, Arc<KindWebhooks>),
    MigrationLock,
}

/// What the webhooks of one kind share.
struct KindWebhooks {
    kind: Arc<Kind>,
    /// The field manager by which admission knows the controllers' own writes.
    field_manager: String,
    deletion_check: Option<DeletionCheck>,
    lookup: Option<Lookup>,
    /// For those two to read other objects with.
    client: Client,
    migration_bypass: Bypass,
}

impl Routes {
    pub(crate) fn new(operator: &Operator, client: &Client, metrics: Arc<Metrics>) -> Self {
        Self::with_limits(LIMITS, operator, client, metrics)
    }

    pub(super) fn with_limits(
        limits: Limits,
        operator: &Operator,
        client: &Client,
        metrics: Arc<Metrics>,
    ) -> Self {
        let mut by_path = HashMap::from([(MIGRATION_LOCK_PATH.to_owned(), Route::MigrationLock)]);
        for registration in &operator.registrations {
            let kind = &registration.kind;
            let webhooks = Arc::new(KindWebhooks {
                kind: kind.clone(),
                field_manager: operator.field_manager(),
                deletion_check: registration.deletion_check.clone(),
                lookup: registration.lookup.clone(),
                client: client.clone(),
                migration_bypass: Bypass::new(client.clone(), crd_name(kind)),
            });
            for hook in [Hook::Mutate, Hook::Validate, Hook::Convert] {
                by_path.insert(hook.path(kind), Route::Kind(hook, webhooks.clone()));
            }
        }

        Self {
            by_path,
            limits,
            memory: MemoryBudget::new(limits),
            large_reviews: Arc::new(Semaphore::new(limits.large_reviews)),
            metrics,
            stand_aside: operator.stand_aside.clone(),
        }
    }

    /// Answers one HTTP request. `calls` are those of its connection.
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
            Some(route) => self.answer(route, declared_bytes, &mut chunks).await,
        };
        let response = match answer {
            Ok((reply, reservation)) => response(StatusCode::OK, call.reply(reply, reservation)),
            Err(Rejection(status, reason)) => {
                // The reason may quote the request, so only the caller gets it.
                debug!(%status, "rejected a webhook call");
                let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
                let line = format!("{reason}\n").into_bytes();
                response(status, call.reply(line, self.memory.reserve()))
            }
        };

        let status = response.status();
        if !chunks.is_done() && status != StatusCode::REQUEST_TIMEOUT {
            self.discard_in_background(calls, chunks);
        }
        if route.is_some() {
            self.metrics
                .webhook_served(path, status.as_u16(), started.elapsed());
        }
        response
    }

    /// Reads the rest of a rejected request's body. A caller that is still sending would otherwise
    /// see a reset in place of the reason.
    fn discard_in_background(&self, calls: &Calls, chunks: impl Chunks) {
        let call = calls.begin();
        let time_limit = self.limits.body;
        tokio::spawn(async move {
            body::discard(chunks, time_limit).await;
            drop(call);
        });
    }

    /// Reads the body and answers it. Returns the reply, and the reservation of memory that covers
    /// it.
    async fn answer(
        &self,
        route: &Route,
        declared_bytes: Option<u64>,
        chunks: &mut impl Chunks,
    ) -> Result<(Vec<u8>, Reservation), Rejection> {
        let limits = &self.limits;
        let max_bytes = match route {
            Route::Kind(Hook::Convert, _) => limits.conversion_bytes,
            _ => limits.admission_bytes,
        };
        let mut reservation = self.memory.reserve();
        let body = body::read(
            chunks,
            declared_bytes,
            max_bytes,
            limits.body,
            &mut reservation,
        )
        .await?;

        let (reply, mut reservation) = match route {
            Route::Kind(hook, webhooks) => {
                self.answer_for(webhooks, *hook, body, reservation).await?
            }
            Route::MigrationLock => (answer_lock(as_text(&body)?)?, reservation),
        };
        reservation.resize(reply.len())?;
        Ok((reply, reservation))
    }

    async fn answer_for(
        &self,
        webhooks: &Arc<KindWebhooks>,
        hook: Hook,
        body: Vec<u8>,
        mut reservation: Reservation,
    ) -> Result<(Vec<u8>, Reservation), Rejection> {
        if hook != Hook::Convert
            && let Some(reply) = webhooks.migration_bypass.answer(as_text(&body)?).await
        {
            return Ok((reply, reservation));
        }

        // A finalizer that is added by mistake would never be removed.
        if hook != Hook::Convert
            && let Some(stand_aside) = &self.stand_aside
        {
            stand_aside.known().await;
        }

        let body_bytes = body.len();
        let reviewer = webhooks.clone();
        let (progress, reservation) = self
            .run_review(body_bytes, move || {
                if hook == Hook::Convert {
                    // The reply is built beside the body, and is about as large.
                    reservation.resize(2 * body_bytes)?;
                }
                Ok((reviewer.review(hook, as_text(&body)?)?, reservation))
            })
            .await?;

        let reply = match progress {
            ReviewOutcome::Answered(reply) => reply,
            ReviewOutcome::Deleting(deletion) => {
                let refusal = webhooks.check_deletion(&deletion).await;
                deletion.answer(&webhooks.kind, refusal)?
            }
            ReviewOutcome::LookingUp(write) => {
                let looked_up = webhooks.look_up(&write).await;
                let kind = webhooks.kind.clone();
                let answer = move || write.answer(&kind, looked_up.as_ref());
                self.run_review(body_bytes, answer).await?
            }
        };
        Ok((reply, reservation))
    }

    /// Runs a small review at once, and a large one on a blocking thread, so that it does not hold
    /// up other calls. A panic in either costs only this call.
    async fn run_review<T: Send + 'static>(
        &self,
        body_bytes: usize,
        review: impl FnOnce() -> Result<T, Rejection> + Send + 'static,
    ) -> Result<T, Rejection> {
        if body_bytes <= self.limits.small_bytes {
            return catch_unwind(AssertUnwindSafe(review)).map_err(panicked)?;
        }

        let permits = self.large_reviews.clone();
        let permit = permits.acquire_owned().await.map_err(panicked)?;
        let work = spawn_blocking(move || {
            // The permit stays with the work, which runs on even if the caller hangs up.
            let _permit = permit;
            review()
        });
        work.await.map_err(panicked)?
    }
}

impl KindWebhooks {
    fn review(&self, hook: Hook, body: &str) -> Result<ReviewOutcome, Rejection> {
        let kind = &self.kind;
        let controller = &self.field_manager;
        match hook {
            Hook::Mutate => admission::mutate(kind, controller, body).map(ReviewOutcome::Answered),
            Hook::Validate => admission::validate(kind, controller, self.lookup.is_some(), body),
            Hook::Convert => conversion::convert(kind, body).map(ReviewOutcome::Answered),
        }
    }

    async fn look_up(&self, write: &Write) -> Option<LookedUp> {
        let lookup = self.lookup.as_ref()?;
        lookup(self.client.clone(), &write.new, write.stored.as_ref()).await
    }

    /// Why the deletion must be refused, if it must. A check that fails refuses it too.
    async fn check_deletion(&self, deletion: &Deletion) -> Option<Fault> {
        let check = self.deletion_check.as_ref()?;
        match check(self.client.clone(), &deletion.stored).await {
            Ok(refusal) => refusal,
            Err(error) => {
                let cause = describe(&error);
                let detail = format!("cannot tell whether that is safe, so try again: {cause}");
                Some(Fault::forbidden(Path::new("metadata"), detail))
            }
        }
    }
}

/// A review's reply is JSON, and a rejection's reason is plain text.
fn response(status: StatusCode, body: Bytes) -> Response<Bytes> {
    let content_type = match status {
        StatusCode::OK => "application/json",
        _ => "text/plain; charset=utf-8",
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;

    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    if status == StatusCode::METHOD_NOT_ALLOWED {
        headers.insert(ALLOW, HeaderValue::from_static("POST"));
    }
    response
}

fn as_text(body: &[u8]) -> Result<&str, Rejection> {
    str::from_utf8(body).map_err(Rejection::malformed)
}

fn panicked<E>(_error: E) -> Rejection {
    Rejection(
        StatusCode::INTERNAL_SERVER_ERROR,
        "the webhook panicked".to_owned(),
    )
}
