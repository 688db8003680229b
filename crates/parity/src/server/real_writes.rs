//! Creates an object for the length of one question, and deletes it again.

use super::transport::Transport;
use crate::{Answer, Error, Refusal, Subject};
use http::Method;
use serde_json::{Value, json};
use slipway_apply::json::items;

/// Passes the created object to `ask`. Returns the refusal if it could not be created.
pub(super) async fn with_object<T>(
    transport: &Transport,
    subject: &Subject,
    object: &Value,
    ask: impl AsyncFnOnce(&Value) -> Result<T, Error>,
) -> Result<Result<T, Refusal>, Error> {
    let created = match transport.create(subject, object, false).await? {
        Answer::Accepted(created) => created,
        Answer::Refused(refusal) => return Ok(Err(refusal)),
    };
    let result = ask(&created).await;
    delete(transport, subject, &created).await?;
    result.map(Ok)
}

/// Deletes an object of our own. No controller knows it, so none would remove its finalizers.
pub(super) async fn delete(
    transport: &Transport,
    subject: &Subject,
    object: &Value,
) -> Result<(), Error> {
    let url = subject.resource.object_url(object);
    let options = json!({"propagationPolicy": "Background"});
    let left = transport.call(Method::DELETE, &url, &options).await?;
    if left.is_some_and(|left| !items(&left["metadata"]["finalizers"]).is_empty()) {
        let patch = json!({"metadata": {"finalizers": null}});
        transport.call(Method::PATCH, &url, &patch).await?;
        // An old server does not finish a deletion when the last finalizer goes.
        transport.call(Method::DELETE, &url, &options).await?;
    }
    Ok(())
}
