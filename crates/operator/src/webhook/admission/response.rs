//! Writes the response to an admission review.

use super::request::AdmissionRequest;
use crate::webhook::review::Rejection;
use json_patch::Patch;
use k8s_openapi::ByteString;
use kube::core::{
    Status,
    admission::{META_API_VERSION_V1, META_KIND, Operation, PatchType},
    response::{StatusCause, StatusDetails, reason},
};
use serde_json::json;
use slipway_core::{Fault, Kind, admission::Verdict};

/// How many refusals, and how many warnings, a response lists. The API server cuts warnings off
/// after 4 KiB in all, and a refusal ends up in audit logs and terminals.
const MAX_REPORTED: usize = 200;

/// The body of the reply.
///
/// kube's `AdmissionResponse` does not serve here, because it writes a patch as a list of numbers
/// where the API specifies base64.
pub(super) fn reply(
    kind: &Kind,
    request: &AdmissionRequest,
    verdict: &Verdict,
    patch: Option<Patch>,
) -> Result<Vec<u8>, Rejection> {
    let mut response = json!({"uid": request.uid, "allowed": verdict.is_allowed()});
    if !verdict.is_allowed() {
        response["status"] = json!(refusal(kind, request, &verdict.refusals));
    }
    if !verdict.warnings.is_empty() {
        let reported = verdict.warnings.iter().take(MAX_REPORTED);
        response["warnings"] = reported.map(warning).collect();
    }
    if let Some(patch) = patch
        && !patch.is_empty()
    {
        response["patchType"] = json!(PatchType::JsonPatch);
        response["patch"] = json!(ByteString(serde_json::to_vec(&patch)?));
    }

    let review = json!({
        "apiVersion": META_API_VERSION_V1,
        "kind": META_KIND,
        "response": response,
    });
    Ok(serde_json::to_vec(&review)?)
}

/// A fault as one line, because the API server drops a warning that has a control character.
fn warning(fault: &Fault) -> String {
    fault.to_string().replace(char::is_control, " ")
}

/// The `Status` that the API server would give for faults in one of its own kinds.
fn refusal(kind: &Kind, request: &AdmissionRequest, faults: &[Fault]) -> Status {
    let (code, reason, summary) = match request.operation {
        Operation::Delete => (403, reason::FORBIDDEN, "may not be deleted"),
        _ => (422, reason::INVALID, "is invalid"),
    };
    let message = format!(
        "{}.{} {:?} {summary}: {}",
        kind.name(),
        kind.group(),
        request.name,
        list(faults)
    );
    let details = StatusDetails {
        group: kind.group().to_owned(),
        kind: kind.name().to_owned(),
        name: request.name.clone(),
        uid: String::new(),
        causes: faults.iter().take(MAX_REPORTED).map(cause).collect(),
        retry_after_seconds: 0,
    };
    Status::failure(&message, reason)
        .with_code(code)
        .with_details(details)
}

/// One fault as it is, or several in brackets.
fn list(faults: &[Fault]) -> String {
    if let [fault] = faults {
        return fault.to_string();
    }
    let reported = faults.iter().take(MAX_REPORTED);
    let mut lines: Vec<String> = reported.map(Fault::to_string).collect();
    if faults.len() > MAX_REPORTED {
        lines.push(format!("and {} more", faults.len() - MAX_REPORTED));
    }
    format!("[{}]", lines.join(", "))
}

fn cause(fault: &Fault) -> StatusCause {
    StatusCause {
        reason: fault.reason().to_owned(),
        message: fault.message().to_owned(),
        field: fault.path().to_string(),
    }
}
