//! The choices that shape an installation.

use super::KubernetesVersion;
use http::Uri;

/// Where an operator is installed, and how the API server reaches its webhooks.
#[derive(Clone, Debug)]
pub struct Installation {
    pub(super) namespace: String,
    pub(super) manager: Manager,
    pub(super) kubernetes: KubernetesVersion,
    pub(super) manager_args: Vec<String>,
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
    #[error("{0:?} is not a namespace name: use at most 63 lowercase letters, digits and inner '-'")]
    BadNamespace(String),
    /// The image's name is malformed.
    #[error("{0:?} is not an image name")]
    BadImage(String),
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
        Self::new(namespace, Manager::Pods { image: image.to_owned() })
    }

    /// Someone else runs the manager, and the API server reaches it at `https://HOST:PORT`.
    pub fn at_url(namespace: &str, url: &str) -> Result<Self, InstallationError> {
        let trimmed = url.trim_end_matches('/');
        let is_origin = |uri: Uri| match (uri.host(), uri.port_u16()) {
            (Some(host), Some(port @ 1..)) => !host.is_empty() && trimmed == format!("https://{host}:{port}"),
            (Some(host), None) => trimmed == format!("https://{host}"),
            _ => false,
        };
        if !trimmed.parse().is_ok_and(is_origin) {
            return Err(InstallationError::BadUrl(url.to_owned()));
        }
        Self::new(namespace, Manager::Elsewhere { url: trimmed.to_owned() })
    }

    /// Leaves out or replaces what that release lacks.
    pub fn for_kubernetes(self, kubernetes: KubernetesVersion) -> Self {
        Self { kubernetes, ..self }
    }

    /// Further arguments for the manager's container.
    pub fn with_manager_args(self, manager_args: Vec<String>) -> Self {
        Self { manager_args, ..self }
    }

    /// Records the operator's semantic version on its CRDs, so that an older release can tell that it is older.
    pub fn of_release(self, version: &str) -> Self {
        Self { release: Some(version.to_owned()), ..self }
    }

    /// Lets an install replace a later release, and drop the fields that only that one has.
    pub fn allowing_downgrade(self, allows_downgrade: bool) -> Self {
        Self { allows_downgrade, ..self }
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

    pub(crate) fn moved_to_pods_in(&self, namespace: String) -> Self {
        Self { namespace, manager: Manager::Pods { image: String::new() }, ..self.clone() }
    }

    fn new(namespace: &str, manager: Manager) -> Result<Self, InstallationError> {
        let is_dns_name = slipway_core::names::check_subdomain(Default::default(), namespace).is_none();
        if !is_dns_name || namespace.contains('.') || namespace.len() > 63 {
            return Err(InstallationError::BadNamespace(namespace.to_owned()));
        }
        Ok(Self {
            namespace: namespace.to_owned(),
            manager,
            kubernetes: KubernetesVersion::default(),
            manager_args: Vec::new(),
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
        for good in ["https://127.0.0.1:9443", "https://[::1]:9443/", "https://hooks.example.com"] {
            assert!(Installation::at_url("a", good).is_ok(), "{good}");
        }
        for bad in ["http://a:1", "a:1", "https://a:1/path", "https://user@a:1", "https://a:1?x", "https://a:99999", ""]
        {
            assert!(matches!(Installation::at_url("a", bad), Err(InstallationError::BadUrl(_))), "{bad}");
        }
    }
}
