//! The name of a workload that runs an old controller.

use crate::{
    error::{Error, InputError},
    object::{name, namespace, text},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_apply::escaped;
use slipway_core::{Path, names::check_subdomain};
use std::{fmt, str::FromStr};

/// A Deployment or a StatefulSet that a migration is to stop, since it would fight the new
/// controllers, or is to restart.
///
/// It is parsed from `NAMESPACE/NAME` for a Deployment, or from `statefulset/NAMESPACE/NAME`.
///
/// ```
/// let mut options = slipway_migrate::Options::default();
/// options.scale_down.push("default/clusterapi-controllers".parse()?);
/// # Ok::<(), slipway_migrate::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct OldController {
    /// In lower case.
    kind: String,
    namespace: String,
    name: String,
}

impl FromStr for OldController {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts: Vec<&str> = text.split('/').collect();
        let workload = match parts[..] {
            [namespace, name] | ["deployment" | "deploy", namespace, name] => {
                Self::checked("deployment", namespace, name)
            }
            ["statefulset" | "sts", namespace, name] => {
                Self::checked("statefulset", namespace, name)
            }
            _ => None,
        };
        workload.ok_or_else(|| {
            let text = text.to_owned();
            InputError::OldController { text }.into()
        })
    }
}

impl fmt::Display for OldController {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.kind, self.namespace, self.name)
    }
}

impl OldController {
    /// Returns `None` unless both names are valid.
    fn checked(kind: &str, namespace: &str, name: &str) -> Option<Self> {
        let is_valid = [namespace, name]
            .iter()
            .all(|part| check_subdomain(Path::default(), part).is_none());
        is_valid.then(|| Self {
            kind: kind.to_owned(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }

    pub(crate) fn of(workload: &Value) -> Self {
        Self {
            kind: text(&workload["kind"]).to_lowercase(),
            namespace: namespace(workload).to_owned(),
            name: name(workload).to_owned(),
        }
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.namespace
    }

    pub(crate) fn plural(&self) -> String {
        format!("{}s", self.kind)
    }

    pub(crate) fn scale_url(&self) -> String {
        format!("{}/scale", self.url())
    }

    pub(crate) fn url(&self) -> String {
        format!(
            "/apis/apps/v1/namespaces/{}/{}/{}",
            escaped(&self.namespace),
            escaped(&self.plural()),
            escaped(&self.name)
        )
    }
}
