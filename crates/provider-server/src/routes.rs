//! Checks the caller, reads the request, and takes it to the call that its path names.

use crate::{answer::Actuators, failure::Failure};
use bytes::{Buf, BufMut};
use futures::{Stream, StreamExt};
use http::{Method, StatusCode};
use slipway_provider::{
    bootstrap::sha256,
    protocol::{self, Call, ErrorReply, INFO_PATH, Outcome, Request},
};
use std::{
    fs,
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::Duration,
};
use tokio::time::timeout;
use tracing::warn;
use warp::{
    Filter, Rejection, Reply,
    path::FullPath,
    reply::{Response, json, with_status},
};

/// A request holds two objects and some Secrets, each of at most 1.5 MiB.
const MAX_REQUEST_BYTES: usize = 16 << 20;
/// As long as a manager lets a call to a compiled-in actuator take.
const CALL_TIMEOUT: Duration = Duration::from_secs(300);

pub(crate) struct Routes {
    actuators: Actuators,
    token_file: PathBuf,
}

impl Routes {
    pub(crate) fn new(actuators: Actuators, token_file: PathBuf) -> Self {
        Self {
            actuators,
            token_file,
        }
    }

    pub(crate) fn filter(
        self: Arc<Self>,
    ) -> impl Filter<Extract = (Response,), Error = Rejection> + Clone {
        warp::method()
            .and(warp::path::full())
            .and(warp::header::optional("authorization"))
            .and(warp::body::stream())
            .then(move |method, path: FullPath, authorization, body| {
                let routes = self.clone();
                async move {
                    let answer = routes
                        .answer(method, path.as_str(), authorization, body)
                        .await;
                    answer.unwrap_or_else(respond_to_failure)
                }
            })
    }

    async fn answer(
        self: Arc<Self>,
        method: Method,
        path: &str,
        authorization: Option<String>,
        body: impl Stream<Item = Result<impl Buf, warp::Error>>,
    ) -> Result<Response, Failure> {
        self.authenticate(authorization.as_deref())?;
        if method == Method::GET && path == INFO_PATH {
            return Ok(json(&self.actuators.info()).into_response());
        }
        let call = Call::ALL
            .into_iter()
            .find(|call| method == Method::POST && call.path() == path)
            .ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "there is no such call"))?;
        let request = read_request(body).await?;

        // In a task of its own, the call goes on if the manager hangs up, and a panic ends only it.
        let work = async move { timeout(CALL_TIMEOUT, self.actuators.answer(call, request)).await };
        match tokio::spawn(work).await {
            Ok(Ok(reply)) => Ok(json(&reply?).into_response()),
            Ok(Err(_elapsed)) => Err(Failure::new(
                StatusCode::GATEWAY_TIMEOUT,
                "the call took too long",
            )),
            Err(_panic) => Err(Failure::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the actuator panicked",
            )),
        }
    }

    fn authenticate(&self, authorization: Option<&str>) -> Result<(), Failure> {
        let Some(token) = read_token(&self.token_file) else {
            warn!(file = %self.token_file.display(), "the token is missing or empty");
            return Err(Failure::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the provider has no token",
            ));
        };
        let sent = authorization.and_then(|header| header.strip_prefix("Bearer "));
        // Comparing hashes takes a time that says nothing about the token.
        if sent.is_some_and(|sent| sha256(sent.as_bytes()) == sha256(&token)) {
            return Ok(());
        }
        Err(Failure::new(
            StatusCode::UNAUTHORIZED,
            "the token is missing or wrong",
        ))
    }
}

fn respond_to_failure(failure: Failure) -> Response {
    match failure {
        Failure::Refused(status, message) => {
            with_status(json(&ErrorReply { message }), status).into_response()
        }
        Failure::Throttled(pause, message) => {
            let reply = with_status(json(&ErrorReply { message }), StatusCode::TOO_MANY_REQUESTS);
            let seconds = pause.as_secs_f64().ceil() as u64;
            warp::reply::with_header(reply, http::header::RETRY_AFTER, seconds).into_response()
        }
        Failure::Terminal { reason, message } => {
            let mut failed = protocol::Reply::from(Outcome::Failed);
            failed.reason = Some(reason);
            failed.message = Some(message);
            json(&failed).into_response()
        }
    }
}

/// The file is read for each call, so that a new token takes effect at once.
pub(crate) fn read_token(file: &Path) -> Option<Vec<u8>> {
    let token = fs::read(file).ok()?.trim_ascii().to_vec();
    (!token.is_empty()).then_some(token)
}

async fn read_request(
    body: impl Stream<Item = Result<impl Buf, warp::Error>>,
) -> Result<Request, Failure> {
    let mut chunks = pin!(body);
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        bytes.put(chunk.map_err(Failure::bad_request)?);
        if bytes.len() > MAX_REQUEST_BYTES {
            return Err(Failure::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                "the request is too large",
            ));
        }
    }
    // The parser's own message may quote a secret, so this names only the field.
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&bytes)).map_err(
        |error| Failure::bad_request(format!("the request is malformed at {}", error.path())),
    )
}
