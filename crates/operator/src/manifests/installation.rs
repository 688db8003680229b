//! The choices that shape an installation.

use super::{KubernetesVersion, settings};
use crate::Operator;
use http::Uri;
use serde_json::{Value, json};

/// Where an operator is installed, and how the API server reaches its webhooks.
#[derive(Clone, Debug)]
pub struct Installation {
    pub(super) namespace: String,
    pub(super) manager: Manager,
    pub(super) kubernetes: KubernetesVersion,
    /// Only those that were chosen, so that the others follow the defaults of later releases.
    pub(super) chosen: Value,
    release: Option<String>,
    allows_downgrade: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Manager {
    Pods { image: String },
    Elsewhere { url: String },
}

/// Why an installation cannot be made as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InstallationError {
    /// The webhook URL is not one that the API server takes.
    #[error("{0:?} is not a webhook URL of the form https://HOST:PORT")]
    BadUrl(String),
    /// The namespace's name is malformed.
    #[error(
        "{0:?} is not a namespace name: use at most 63 lowercase letters, digits and inner '-'"
    )]
    BadNamespace(String),
    /// The image's name is malformed.
    #[error("{0:?} is not an image name")]
    BadImage(String),
    /// A setting does not exist, or has a value that it cannot take.
    #[error("the setting {0}")]
    BadSetting(String),
    /// The text is not a Kubernetes version.
    #[error("{0:?} is not a Kubernetes version such as 1.34")]
    BadVersion(String),
    /// The release lacks what CRDs with conversion need.
    #[error("Kubernetes {found} is too old; the oldest supported release is {oldest}")]
    TooOld {
        /// The release in question.
        found: KubernetesVersion,
        /// The oldest that works.
        oldest: KubernetesVersion,
    },
}

impl Installation {
    /// The manager runs as a Deployment. The image's entry point must have a `manager` command with our flags.
    pub fn in_pods(namespace: &str, image: &str) -> Result<Self, InstallationError> {
        if image.is_empty() || !image.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(InstallationError::BadImage(image.to_owned()));
        }
        Self::new(
            namespace,
            Manager::Pods {
                image: image.to_owned(),
            },
        )
    }

    /// Someone else runs the manager, and the API server reaches it at `https://HOST:PORT`.
    pub fn at_url(namespace: &str, url: &str) -> Result<Self, InstallationError> {
        let trimmed = url.trim_end_matches('/');
        let is_origin = |uri: Uri| match (uri.host(), uri.port_u16()) {
            (Some(host), Some(port @ 1..)) => {
                !host.is_empty() && trimmed == format!("https://{host}:{port}")
            }
            (Some(host), None) => trimmed == format!("https://{host}"),
            _ => false,
        };
        if !trimmed.parse().is_ok_and(is_origin) {
            return Err(InstallationError::BadUrl(url.to_owned()));
        }
        Self::new(
            namespace,
            Manager::Elsewhere {
                url: trimmed.to_owned(),
            },
        )
    }

    /// Leaves out or replaces what that release lacks.
    pub fn for_kubernetes(self, kubernetes: KubernetesVersion) -> Self {
        Self { kubernetes, ..self }
    }

    /// Replaces the [default settings](Operator::default_settings) that `chosen` names, as Helm's values do.
    ///
    /// The image stays the one that the installation was made with.
    pub fn with_settings(self, mut chosen: Value) -> Result<Self, InstallationError> {
        settings::check(&chosen)?;
        if let Value::Object(settings) = &mut chosen {
            settings.remove("image");
        }
        Ok(Self { chosen, ..self })
    }

    /// Records the operator's semantic version on its CRDs, so that an older release can tell that it is older.
    pub fn of_release(self, version: &str) -> Self {
        Self {
            release: Some(version.to_owned()),
            ..self
        }
    }

    /// Lets an install replace a later release, and drop the fields that only that one has.
    pub fn allowing_downgrade(self, allows_downgrade: bool) -> Self {
        Self {
            allows_downgrade,
            ..self
        }
    }

    pub(crate) fn release(&self) -> Option<&str> {
        self.release.as_deref()
    }

    pub(crate) fn allows_downgrade(&self) -> bool {
        self.allows_downgrade
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.namespace
    }

    pub(crate) fn pods_namespace(&self) -> Option<&str> {
        matches!(self.manager, Manager::Pods { .. }).then_some(&self.namespace)
    }

    /// Every setting, as chosen or by default.
    pub(super) fn settings(&self, operator: &Operator) -> Value {
        let mut settings = operator.default_settings();
        json_patch::merge(&mut settings, &self.chosen);
        settings
    }

    /// One that has every object that an installation in `namespace` could have, for finding those that exist.
    pub(crate) fn widest_in(&self, namespace: &str) -> Self {
        let chosen = super::components::ALL
            .iter()
            .map(|component| (component.setting, json!({"enabled": true})));
        let manager = Manager::Pods {
            image: String::new(),
        };
        Self {
            namespace: namespace.to_owned(),
            manager,
            chosen: chosen.collect(),
            ..self.clone()
        }
    }

    fn new(namespace: &str, manager: Manager) -> Result<Self, InstallationError> {
        let is_dns_name =
            slipway_core::names::check_subdomain(Default::default(), namespace).is_none();
        if !is_dns_name || namespace.contains('.') || namespace.len() > 63 {
            return Err(InstallationError::BadNamespace(namespace.to_owned()));
        }
        Ok(Self {
            namespace: namespace.to_owned(),
            manager,
            kubernetes: KubernetesVersion::default(),
            chosen: json!({}),
            release: None,
            allows_downgrade: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_webhook_url_is_an_https_origin() {
        for good in [
            "https://127.0.0.1:9443",
            "https://[::1]:9443/",
            "https://hooks.example.com",
        ] {
            assert!(Installation::at_url("a", good).is_ok(), "{good}");
        }
        for bad in [
            "http://a:1",
            "a:1",
            "https://a:1/path",
            "https://user@a:1",
            "https://a:1?x",
            "https://a:99999",
            "",
        ] {
            assert!(
                matches!(
                    Installation::at_url("a", bad),
                    Err(InstallationError::BadUrl(_))
                ),
                "{bad}"
            );
        }
    }
}
