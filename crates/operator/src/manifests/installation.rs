//! The choices that shape an installation.

use super::{components, error::InstallationError, settings, version::KubernetesVersion};
use crate::{Operator, registration::crd_name, stand_aside::Subresources};
use http::Uri;
use serde_json::{Value, json};
use slipway_core::{Kind, Path, names::check_subdomain};

/// Where an operator is installed, how the API server reaches its webhooks, and with what settings.
///
/// It only describes an installation. [`Operator::manifests`] turns it into objects, and
/// [`Operator::install`] applies those to a cluster.
///
/// ```
/// use slipway_operator::{Installation, Operator};
///
/// let installation = Installation::in_pods("greeter-system", "example.com/greeter:1.0.0")?
///     .with_settings(serde_json::json!({"replicas": 3}))?
///     .for_kubernetes("1.29".parse()?);
///
/// let manifests = Operator::new("greeter").manifests(&installation);
/// assert!(manifests.iter().any(|object| object["spec"]["replicas"] == 3));
/// # Ok::<(), slipway_operator::InstallationError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Installation {
    pub(super) namespace: String,
    pub(super) manager: Manager,
    pub(super) kubernetes: KubernetesVersion,
    /// Only the settings that the admin chose, so that the rest follow later releases' defaults.
    pub(super) chosen_settings: Value,
    release: Option<String>,
    allows_downgrade: bool,
    stand_aside: Option<bool>,
    /// What the cluster's record says the older version must keep, once that has been read.
    pub(crate) recorded_subresources: Subresources,
}

/// Where the manager runs.
#[derive(Clone, Debug)]
pub(super) enum Manager {
    Pods { image: String },
    External { url: String },
}

impl Installation {
    /// Describes an installation whose manager runs as a Deployment in `namespace`.
    ///
    /// The image's entry point must have the `manager` command of `slipway-framework`, or one that
    /// takes the same flags.
    pub fn in_pods(namespace: &str, image: &str) -> Result<Self, InstallationError> {
        let image = image.to_owned();
        if image.is_empty() || !image.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(InstallationError::BadImage(image));
        }
        Self::new(namespace, Manager::Pods { image })
    }

    /// Describes an installation whose manager you run yourself, such as on a laptop.
    ///
    /// The API server calls it at `url`, which has the form `https://HOST:PORT`. `namespace` holds
    /// its ServiceAccount, its certificate and its Lease.
    pub fn at_url(namespace: &str, url: &str) -> Result<Self, InstallationError> {
        let origin = url.trim_end_matches('/');
        if !is_https_origin(origin) {
            return Err(InstallationError::BadUrl(url.to_owned()));
        }
        let url = origin.to_owned();
        Self::new(namespace, Manager::External { url })
    }

    fn new(namespace: &str, manager: Manager) -> Result<Self, InstallationError> {
        if !is_dns_label(namespace) {
            return Err(InstallationError::BadNamespace(namespace.to_owned()));
        }
        Ok(Self {
            namespace: namespace.to_owned(),
            manager,
            kubernetes: KubernetesVersion::default(),
            chosen_settings: json!({}),
            release: None,
            allows_downgrade: false,
            stand_aside: None,
            recorded_subresources: Subresources::new(),
        })
    }

    /// Fits the manifests to a Kubernetes release, by leaving out or replacing what it lacks.
    ///
    /// Without this they use every feature. [`Operator::install`] asks the server instead.
    pub fn for_kubernetes(mut self, kubernetes: KubernetesVersion) -> Self {
        self.kubernetes = kubernetes;
        self
    }

    /// Overrides [default settings](Operator::default_settings), as Helm's values do.
    ///
    /// Maps are merged, and a null removes a default. It fails on a setting that does not exist or
    /// has the wrong type. The setting `image` is ignored, since the constructor has decided that.
    pub fn with_settings(mut self, mut chosen: Value) -> Result<Self, InstallationError> {
        settings::check(&chosen)?;
        if let Value::Object(settings) = &mut chosen {
            settings.remove("image");
        }
        self.chosen_settings = chosen;
        Ok(self)
    }

    /// Records the operator's semantic version on its CRDs, so that an install can detect a
    /// downgrade.
    pub fn of_release(mut self, version: &str) -> Self {
        self.release = Some(version.to_owned());
        self
    }

    /// Lets an install replace a later release. Objects lose the fields that only that one has.
    pub fn allowing_downgrade(mut self, allows_downgrade: bool) -> Self {
        self.allows_downgrade = allows_downgrade;
        self
    }

    /// Chooses whether the operator [stands aside](Operator::can_stand_aside). With `None`, an
    /// install keeps what the cluster has, and a migration decides by the objects.
    pub fn standing_aside(mut self, choice: Option<bool>) -> Self {
        self.stand_aside = choice;
        self
    }

    /// What was given to [`standing_aside`](Self::standing_aside).
    pub fn stand_aside_choice(&self) -> Option<bool> {
        self.stand_aside
    }

    /// What the setting `olderSubresources` says.
    pub(crate) fn chosen_subresources(&self, operator: &Operator) -> Subresources {
        let mut by_crd = Subresources::new();
        for kind in operator.predecessor_kinds() {
            if let Some(names) = self.chosen_settings["olderSubresources"][kind.plural()].as_array()
            {
                let names = names.iter().filter_map(Value::as_str);
                by_crd.insert(crd_name(kind), names.map(str::to_owned).collect());
            }
        }
        by_crd
    }

    /// Fails if the setting `olderSubresources` names a kind that has no older version.
    pub fn check_for(&self, operator: &Operator) -> Result<(), InstallationError> {
        let plurals: Vec<&str> = operator.predecessor_kinds().map(Kind::plural).collect();
        let chosen = self.chosen_settings["olderSubresources"].as_object();
        for (plural, _) in chosen.into_iter().flatten() {
            if !plurals.contains(&plural.as_str()) {
                let problem = format!("olderSubresources: {plural:?} is not one of {plurals:?}");
                return Err(InstallationError::BadSetting(problem));
            }
        }
        Ok(())
    }

    /// The names of the settings that add an optional component, such as `monitoring`.
    ///
    /// Each is an object whose field `enabled` switches the component on.
    pub fn component_settings() -> impl Iterator<Item = &'static str> {
        components::ALL.iter().map(|component| component.setting)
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

    /// The namespace of the manager's Pods, or `None` if it runs outside the cluster.
    pub(crate) fn pods_namespace(&self) -> Option<&str> {
        match self.manager {
            Manager::Pods { .. } => Some(&self.namespace),
            Manager::External { .. } => None,
        }
    }

    /// Every setting, as chosen or by default.
    pub(super) fn settings(&self, operator: &Operator) -> Value {
        let mut settings = operator.default_settings();
        json_patch::merge(&mut settings, &self.chosen_settings);
        settings
    }

    /// A copy in `namespace` that has Pods and every optional component.
    ///
    /// Its manifests name every object that an installation there could have left behind.
    pub(crate) fn with_everything_in(&self, namespace: &str) -> Self {
        let all_enabled = Self::component_settings()
            .map(|setting| (setting, json!({"enabled": true})))
            .collect();
        Self {
            namespace: namespace.to_owned(),
            manager: Manager::Pods {
                image: String::new(),
            },
            chosen_settings: all_enabled,
            ..self.clone()
        }
    }
}

/// Whether it is exactly `https://HOST` or `https://HOST:PORT`, with no user, path or query.
fn is_https_origin(url: &str) -> bool {
    let Ok(uri) = url.parse::<Uri>() else {
        return false;
    };
    let Some(host) = uri.host() else {
        return false;
    };
    match uri.port_u16() {
        Some(port) => port != 0 && !host.is_empty() && url == format!("https://{host}:{port}"),
        None => url == format!("https://{host}"),
    }
}

fn is_dns_label(name: &str) -> bool {
    name.len() <= 63 && !name.contains('.') && check_subdomain(Path::default(), name).is_none()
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
            let result = Installation::at_url("a", bad);
            assert!(matches!(result, Err(InstallationError::BadUrl(_))), "{bad}");
        }
    }
}
