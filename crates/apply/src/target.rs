//! An object, with the URL that it goes to.

use crate::{
    discovery::Resource,
    error::ApplyError,
    json::text,
    outcome::{Applied, Change},
    rest_client::escaped,
};
use serde_json::{Map, Value, json};

pub(crate) struct Target {
    pub(crate) resource: Resource,
    /// The manifest's object. It has a namespace exactly if its resource is namespaced.
    pub(crate) object: Value,
    /// If fields were copied from the live object, the resourceVersion that they came from. The
    /// apply must fail if the live object has another.
    pub(crate) resource_version: Option<Value>,
}

impl Target {
    /// `required_namespace` is one that the user asked for, and `default_namespace` the client's.
    pub(crate) fn new(
        resource: Resource,
        object: &Value,
        required_namespace: Option<&str>,
        default_namespace: &str,
    ) -> Result<Self, ApplyError> {
        let mut object = object.clone();
        let Some(Value::Object(metadata)) = object.get_mut("metadata") else {
            return Err(invalid("metadata: must be an object with a name"));
        };
        check_path_segment(metadata, "name")?;
        check_path_segment(metadata, "namespace")?;
        if !metadata.contains_key("name") && !metadata.contains_key("generateName") {
            return Err(invalid("metadata: must have a name or a generateName"));
        }

        let own = metadata.remove("namespace");
        if resource.is_namespaced {
            let own = own.as_ref().and_then(Value::as_str);
            let namespace = choose_namespace(own, required_namespace, default_namespace)?;
            metadata.insert("namespace".to_owned(), json!(namespace));
        }
        Ok(Self {
            resource,
            object,
            resource_version: None,
        })
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.resource.api_version == "v1" && self.resource.kind == "Secret"
    }

    /// `None` if the object has only a `generateName`.
    pub(crate) fn name(&self) -> Option<&str> {
        self.object["metadata"]["name"].as_str()
    }

    pub(crate) fn collection_url(&self) -> String {
        self.resource
            .collection_url(text(&self.object["metadata"]["namespace"]))
    }

    pub(crate) fn url_of(&self, name: &str) -> String {
        format!("{}/{}", self.collection_url(), escaped(name))
    }

    /// The outcome for this target, where `object` is how the operation left it.
    pub(crate) fn outcome(&self, change: Change, object: Value) -> Applied {
        let mut kind = self.resource.kind.to_lowercase();
        if !self.resource.group.is_empty() {
            kind = format!("{kind}.{}", self.resource.group);
        }
        let name = self
            .name()
            .or(object["metadata"]["name"].as_str())
            .or(self.object["metadata"]["generateName"].as_str());
        Applied {
            kind,
            name: name.unwrap_or_default().to_owned(),
            change,
            warnings: Vec::new(),
            object,
        }
    }
}

/// Checks that a field of the metadata can be a segment of a URL's path, and removes it if it is
/// null or empty.
fn check_path_segment(metadata: &mut Map<String, Value>, field: &str) -> Result<(), ApplyError> {
    let text = match metadata.get(field) {
        None | Some(Value::Null) => "",
        Some(Value::String(text)) => text,
        Some(_) => {
            return Err(invalid(format!(
                "metadata.{field}: must be a string; put it in quotes"
            )));
        }
    };
    if text == "." || text == ".." || text.contains(['/', '%']) {
        return Err(invalid(format!(
            "metadata.{field}: may not be '.' or '..', or have '/' or '%' in it"
        )));
    }
    if text.is_empty() {
        metadata.remove(field);
    }
    Ok(())
}

fn choose_namespace<'a>(
    own: Option<&'a str>,
    required: Option<&'a str>,
    default: &'a str,
) -> Result<&'a str, ApplyError> {
    let Some(required) = required else {
        return Ok(own.unwrap_or(default));
    };
    if matches!(required, "" | "." | "..") {
        return Err(invalid(format!("{required:?} is not a namespace")));
    }
    if let Some(own) = own
        && own != required
    {
        return Err(invalid(format!(
            "its namespace is {own:?}, but {required:?} was asked for"
        )));
    }
    Ok(required)
}

fn invalid(message: impl Into<String>) -> ApplyError {
    ApplyError::Invalid(message.into())
}
