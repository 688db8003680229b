//! Reads the request in an admission review.

use crate::{
    rewrite::Rewrite,
    webhook::review::{Rejection, Review},
};
use kube::core::{
    GroupVersionResource,
    admission::{META_API_VERSION_V1, META_KIND, Operation},
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use slipway_core::{
    Fault, Path, RAW_VALUE_KEY, StoredObject,
    admission::{ManagedFields, read_object},
};

/// An object of a review, or the fault that says why it cannot be read.
type Object = Result<Value, Fault>;

/// The parts of a request that admission uses.
///
/// kube's own `AdmissionRequest` does not serve here. It fails as a whole on an object that has a
/// field of the wrong type or nests too deeply, and such an object must get a refusal that names
/// the field.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AdmissionRequest {
    pub(super) uid: String,
    pub(super) operation: Operation,
    #[serde(default)]
    pub(super) name: String,
    resource: Option<GroupVersionResource>,
    sub_resource: Option<String>,
    options: Option<Options>,
    #[serde(skip)]
    object: Option<Object>,
    #[serde(skip)]
    old_object: Option<Object>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field_manager: Option<String>,
}

/// The two objects of a request, before they are parsed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawObjects<T> {
    object: Option<T>,
    old_object: Option<T>,
}

/// The objects of a create or an update.
#[derive(Clone, Copy)]
pub(super) struct Objects<'a> {
    pub(super) new: &'a Value,
    /// The object being replaced, or `None` on create.
    pub(super) stored: Option<&'a Value>,
}

impl AdmissionRequest {
    /// `of_new` and `of_stored` say whose `managedFields` are needed.
    pub(super) fn parse(
        body: &str,
        of_new: ManagedFields,
        of_stored: ManagedFields,
    ) -> Result<Self, Rejection> {
        let mut request: Self = parse_request(body)?;
        // A rewrite puts back the stored ones, if the API server has dropped them.
        let of_stored = match request.rewrite() {
            Some(_) => of_new,
            None => of_stored,
        };

        if let Ok(raw) = parse_request::<RawObjects<&RawValue>>(body) {
            request.object = raw.object.and_then(|json| read(json, of_new));
            request.old_object = raw.old_object.and_then(|json| read(json, of_stored));
        } else {
            // The review is well formed, so one of its objects has the key that `RawValue` refuses.
            let raw: RawObjects<StoredObject> = parse_request(body)?;
            request.object = raw.object.map(read_without_reserved_key);
            request.old_object = raw.old_object.map(read_without_reserved_key);
        }
        Ok(request)
    }

    pub(super) fn subresource(&self) -> Option<&str> {
        self.sub_resource.as_deref().filter(|name| !name.is_empty())
    }

    /// The version of the resource that the request is for.
    pub(super) fn version(&self) -> Result<&str, Rejection> {
        match &self.resource {
            Some(resource) => Ok(&resource.version),
            None => Err(Rejection::malformed("missing field `resource`")),
        }
    }

    pub(super) fn field_manager(&self) -> Option<&str> {
        self.options.as_ref()?.field_manager.as_deref()
    }

    pub(super) fn is_from(&self, field_manager: &str) -> bool {
        self.field_manager() == Some(field_manager)
    }

    /// What an install wants, if this is one of its updates.
    pub(super) fn rewrite(&self) -> Option<Rewrite<'_>> {
        Rewrite::from_field_manager(self.field_manager()?)
    }

    /// The object as sent and, on update, as stored.
    ///
    /// The outer error is for a review that lacks one of them. The inner one is for an object that
    /// cannot be read, which gets an ordinary refusal.
    pub(super) fn objects(&self) -> Result<Result<Objects<'_>, Fault>, Rejection> {
        let stored = match self.operation {
            Operation::Update => Some(self.old_object()?),
            _ => None,
        };
        let new = required(&self.object, "object")?;

        Ok(match (stored.transpose(), new) {
            (Ok(stored), Ok(new)) => Ok(Objects { new, stored }),
            (Err(fault), _) | (_, Err(fault)) => Err(fault.clone()),
        })
    }

    /// The object as stored, with the same two errors as [`Self::objects`].
    pub(super) fn old_object(&self) -> Result<Result<&Value, &Fault>, Rejection> {
        required(&self.old_object, "oldObject")
    }
}

fn parse_request<'a, R: Deserialize<'a>>(body: &'a str) -> Result<R, Rejection> {
    Review::parse(body, META_API_VERSION_V1, META_KIND)
}

/// Returns `None` if the JSON is not an object.
fn read(json: &RawValue, managed_fields: ManagedFields) -> Option<Object> {
    json.get()
        .starts_with('{')
        .then(|| read_object(json, managed_fields))
}

/// Refuses an object that has serde_json's reserved key, unless the key is in the status. No
/// webhook saw the status being written, so it must not stand in the way of later updates.
fn read_without_reserved_key(object: StoredObject) -> Object {
    match serde_json::from_str(object.as_json()) {
        Ok(json) if !object.has_reserved_key() => read_object(json, ManagedFields::Skip),
        _ => Err(Fault::forbidden(
            Path::new(RAW_VALUE_KEY),
            "this key is reserved",
        )),
    }
}

fn required<'a>(
    object: &'a Option<Object>,
    name: &str,
) -> Result<Result<&'a Value, &'a Fault>, Rejection> {
    match object {
        Some(object) => Ok(object.as_ref()),
        None => Err(Rejection::malformed(format!(
            "request.{name} must be an object"
        ))),
    }
}
