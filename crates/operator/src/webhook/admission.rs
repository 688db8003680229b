//! Answers admission reviews.

use super::{Rejection, Review, lock::User};
use k8s_openapi::ByteString;
use kube::core::{GroupVersionResource, admission::Operation};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use slipway_core::{
    Fault, Kind, Path, RESERVED_KEY, Scanner, StoredObject,
    admission::{Request, Verdict, read_next},
};

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";
/// The API server cuts warnings off after 4 KiB in all, and a refusal ends up in audit logs and terminals.
const MAX_REPORTED: usize = 200;

/// The objects are read apart, since kube's own type would fail the whole review on a field of the wrong type.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionRequest {
    uid: String,
    operation: Operation,
    #[serde(default)]
    name: String,
    resource: Option<GroupVersionResource>,
    sub_resource: Option<String>,
    #[serde(skip)]
    object: Option<Result<Value, Fault>>,
    #[serde(skip)]
    old_object: Option<Result<Value, Fault>>,
    options: Option<Options>,
    #[serde(default)]
    user_info: User,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field_manager: Option<String>,
}

/// Why a request ends before the kind's rules have seen it.
enum Stop {
    Rejected(Rejection),
    Unreadable(Fault),
}

impl From<Rejection> for Stop {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

/// How far a review has come.
pub(super) enum Progress {
    Answered(Vec<u8>),
    /// The kind's own rules allow this deletion. The registration's deletion check has the last word.
    Deleting(Box<Deletion>),
}

pub(super) struct Deletion {
    request: AdmissionRequest,
    /// The object to delete, at the stored version.
    pub(super) stored: StoredObject,
}

impl Deletion {
    pub(super) fn answer(&self, kind: &Kind, refusal: Option<Fault>) -> Result<Vec<u8>, Rejection> {
        let verdict = refusal.map(Verdict::from).unwrap_or_default();
        reply(kind, &self.request, &verdict, &json_patch::Patch::default())
    }
}

pub(super) fn mutate(kind: &Kind, controller: &str, body: &str) -> Result<Vec<u8>, Rejection> {
    let request = AdmissionRequest::parse(body, true)?;
    let (verdict, patch) = decide(&request, body, || {
        if request.operation == Operation::Delete || request.is_for_subresource() {
            return Ok(Default::default());
        }
        let (object, stored) = request.objects()?;
        Ok(
            match kind
                .mutation(Request::new(object, stored).by_controller(request.is_from(controller)))
            {
                Ok((before, after)) => (Verdict::default(), json_patch::diff(&before, &after)),
                Err(refusal) => (refusal, json_patch::Patch::default()),
            },
        )
    })?;
    reply(kind, &request, &verdict, &patch)
}

pub(super) fn validate(kind: &Kind, controller: &str, body: &str) -> Result<Progress, Rejection> {
    let request = AdmissionRequest::parse(body, false)?;
    let (verdict, patch) = decide(&request, body, || {
        let verdict = if request.operation == Operation::Delete {
            match given(&request.old_object, "oldObject") {
                // Being too deep to read is no reason to keep an object.
                Err(Stop::Unreadable(_)) => Verdict::default(),
                stored => kind.validate_delete(stored?),
            }
        } else if request.sub_resource.as_deref() == Some("scale") {
            let (scale, stored) = request.objects()?;
            let replicas = |scale: &Value| scale["spec"]["replicas"].as_i64().unwrap_or(0);
            let resource = request
                .resource
                .as_ref()
                .ok_or_else(|| Rejection::malformed("missing field `resource`"))?;
            kind.validate_scale(
                &resource.version,
                replicas(scale),
                stored.map_or(0, replicas),
            )
        } else {
            let (object, stored) = request.objects()?;
            kind.validate(Request::new(object, stored).by_controller(request.is_from(controller)))
        };
        Ok((verdict, json_patch::Patch::default()))
    })?;
    match request
        .object_to_delete(kind)
        .filter(|_| verdict.is_allowed())
    {
        Some(stored) => Ok(Progress::Deleting(Box::new(Deletion { request, stored }))),
        None => reply(kind, &request, &verdict, &patch).map(Progress::Answered),
    }
}

/// Applies `rules`, unless the request is exempt from them or cannot be read.
fn decide(
    request: &AdmissionRequest,
    body: &str,
    rules: impl FnOnce() -> Result<(Verdict, json_patch::Patch), Stop>,
) -> Result<(Verdict, json_patch::Patch), Rejection> {
    let decision = if request.operation != Operation::Delete && has_reserved_key(body) {
        Err(Stop::Unreadable(Fault::forbidden(
            Path::new(RESERVED_KEY),
            "this key is reserved",
        )))
    } else if request.user_info.is_migrator() {
        // A migration carries objects as they are, however they break today's rules.
        Ok(Default::default())
    } else {
        rules()
    };
    match decision {
        Ok(decision) => Ok(decision),
        Err(Stop::Unreadable(fault)) => Ok((fault.into(), json_patch::Patch::default())),
        Err(Stop::Rejected(rejection)) => Err(rejection),
    }
}

/// A status does not count. No webhook saw it being written, so it must not stand in the way of later updates.
fn has_reserved_key(body: &str) -> bool {
    if !body.contains(RESERVED_KEY) && !body.contains(r"\u00") {
        return false;
    }
    let mut text = body.to_owned();
    for object in ["object", "oldObject"] {
        if let Some((_, rest)) = Scanner::cut(&text, &["request", object, "status"], Scanner::value)
        {
            text = rest.concat();
        }
    }
    serde_json::from_str::<&RawValue>(&text).is_err()
}

fn reply(
    kind: &Kind,
    request: &AdmissionRequest,
    verdict: &Verdict,
    patch: &json_patch::Patch,
) -> Result<Vec<u8>, Rejection> {
    let mut response = json!({"uid": request.uid, "allowed": verdict.is_allowed()});
    if !verdict.is_allowed() {
        response["status"] = refusal(kind, request, &verdict.refusals);
    }
    if !verdict.warnings.is_empty() {
        // The API server drops a warning that has a control character.
        let lines = verdict
            .warnings
            .iter()
            .take(MAX_REPORTED)
            .map(|it| it.to_string().replace(char::is_control, " "));
        response["warnings"] = lines.collect();
    }
    if !patch.is_empty() {
        response["patchType"] = json!("JSONPatch");
        response["patch"] = json!(ByteString(serde_json::to_vec(patch)?));
    }
    Ok(serde_json::to_vec(
        &json!({"apiVersion": API_VERSION, "kind": KIND, "response": response}),
    )?)
}

/// The `Status` that the API server would give for faults in one of its own kinds.
fn refusal(kind: &Kind, request: &AdmissionRequest, faults: &[Fault]) -> Value {
    let (reported, unreported) = faults.split_at(faults.len().min(MAX_REPORTED));
    let mut lines: Vec<String> = reported.iter().map(Fault::to_string).collect();
    lines.extend((!unreported.is_empty()).then(|| format!("and {} more", unreported.len())));
    let list = if lines.len() == 1 {
        lines.concat()
    } else {
        format!("[{}]", lines.join(", "))
    };
    let (code, reason, summary) = match request.operation {
        Operation::Delete => (403, "Forbidden", "may not be deleted"),
        _ => (422, "Invalid", "is invalid"),
    };
    let cause = |fault: &Fault| json!({"reason": fault.reason(), "message": fault.message(), "field": fault.path().as_str()});
    json!({
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": format!("{}.{} {:?} {summary}: {list}", kind.name(), kind.group(), request.name),
        "details": {
            "group": kind.group(),
            "kind": kind.name(),
            "name": request.name,
            "causes": reported.iter().map(cause).collect::<Value>(),
        },
    })
}

impl AdmissionRequest {
    fn parse(text: &str, keeps_owners: bool) -> Result<Self, Rejection> {
        let cut = |text: &str, name, keeps_owners| {
            let cut = Scanner::cut(text, &["request", name], |scanner| {
                read_next(scanner, keeps_owners)
            });
            cut.map(|(object, rest)| (object, rest.concat())).unzip()
        };
        let (object, rest) = cut(text, "object", keeps_owners);
        let rest = rest.as_deref().unwrap_or(text);
        let (old_object, envelope) = cut(rest, "oldObject", false);
        Ok(Self {
            object,
            old_object,
            ..Review::parse(envelope.as_deref().unwrap_or(rest), API_VERSION, KIND)?
        })
    }

    /// The object at the stored version, if this is a deletion that needs checking.
    fn object_to_delete(&self, kind: &Kind) -> Option<StoredObject> {
        if self.operation != Operation::Delete || self.user_info.is_migrator() {
            return None;
        }
        let object = kind
            .convert(
                self.old_object.as_ref()?.as_ref().ok()?,
                kind.versions().next()?,
            )
            .ok()?;
        StoredObject::deserialize(object).ok()
    }

    fn is_for_subresource(&self) -> bool {
        self.sub_resource
            .as_ref()
            .is_some_and(|name| !name.is_empty())
    }

    fn is_from(&self, field_manager: &str) -> bool {
        self.options
            .as_ref()
            .and_then(|options| options.field_manager.as_deref())
            == Some(field_manager)
    }

    /// The object as sent and, on update, as stored.
    fn objects(&self) -> Result<(&Value, Option<&Value>), Stop> {
        let is_update = self.operation == Operation::Update;
        let stored = is_update
            .then(|| given(&self.old_object, "oldObject"))
            .transpose()?;
        Ok((given(&self.object, "object")?, stored))
    }
}

fn given<'a>(object: &'a Option<Result<Value, Fault>>, name: &str) -> Result<&'a Value, Stop> {
    let missing = || Rejection::malformed(format!("request.{name} must be an object"));
    object
        .as_ref()
        .ok_or_else(missing)?
        .as_ref()
        .map_err(|fault| Stop::Unreadable(fault.clone()))
}
