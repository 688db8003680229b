//! An object, with the URL that it goes to.

use crate::{
    Applied, ApplyError, Change, api_version::root_url, discovery::Resource, server::escaped,
};
use serde_json::{Value, json};

pub(crate) struct Target {
    pub(crate) resource: Resource,
    /// With its namespace settled.
    pub(crate) object: Value,
    /// The revision of the live object that some of its fields were copied from. An apply must find no other.
    pub(crate) based_on: Option<Value>,
}

impl Target {
    /// `required` is a namespace that the user insisted on, and `default` the client's.
    pub(crate) fn new(
        resource: Resource,
        object: &Value,
        required: Option<&str>,
        default: &str,
    ) -> Result<Self, ApplyError> {
        let invalid = |message: String| Err(ApplyError::Invalid(message));
        let mut object = object.clone();
        let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
            return invalid("metadata: must be an object with a name".to_owned());
        };
        metadata.retain(|field, value| {
            !["name", "namespace"].contains(&field.as_str()) || !(value.is_null() || value == "")
        });
        for field in ["name", "namespace"] {
            match metadata.get(field).map(Value::as_str) {
                Some(None) => {
                    return invalid(format!(
                        "metadata.{field}: must be a string; put it in quotes"
                    ));
                }
                Some(Some(text)) if [".", ".."].contains(&text) || text.contains(['/', '%']) => {
                    return invalid(format!(
                        "metadata.{field}: may not be '.' or '..', or have '/' or '%' in it"
                    ));
                }
                _ => {}
            }
        }
        if !metadata.contains_key("name") && !metadata.contains_key("generateName") {
            return invalid("metadata: must have a name or a generateName".to_owned());
        }
        let own = metadata.remove("namespace");
        match (own.as_ref().and_then(Value::as_str), required) {
            _ if !resource.is_namespaced => {}
            (_, Some(required @ ("" | "." | ".."))) => {
                return invalid(format!("{required:?} is not a namespace"));
            }
            (Some(own), Some(required)) if own != required => {
                return invalid(format!(
                    "its namespace is {own:?}, but {required:?} was asked for"
                ));
            }
            (own, _) => drop(metadata.insert(
                "namespace".to_owned(),
                json!(own.or(required).unwrap_or(default)),
            )),
        }
        Ok(Self {
            resource,
            object,
            based_on: None,
        })
    }

    pub(crate) fn is_secret(&self) -> bool {
        self.resource.api_version == "v1" && self.resource.kind == "Secret"
    }

    /// `None` if the server is to make one up.
    pub(crate) fn name(&self) -> Option<&str> {
        self.object["metadata"]["name"].as_str()
    }

    pub(crate) fn collection_url(&self) -> String {
        let namespace = self.object["metadata"]["namespace"].as_str();
        let scope = namespace
            .map(|namespace| format!("/namespaces/{}", escaped(namespace)))
            .unwrap_or_default();
        format!(
            "{}{scope}/{}",
            root_url(&self.resource.api_version),
            escaped(&self.resource.plural)
        )
    }

    pub(crate) fn url_of(&self, name: &str) -> String {
        format!("{}/{}", self.collection_url(), escaped(name))
    }

    pub(crate) fn outcome(&self, change: Change, object: Value) -> Applied {
        let kind = format!(
            "{}.{}",
            self.resource.kind.to_lowercase(),
            self.resource.group()
        );
        let name = self
            .name()
            .or(object["metadata"]["name"].as_str())
            .or(self.object["metadata"]["generateName"].as_str());
        Applied {
            kind: kind.trim_end_matches('.').to_owned(),
            name: name.unwrap_or_default().to_owned(),
            change,
            warnings: Vec::new(),
            object,
        }
    }
}
