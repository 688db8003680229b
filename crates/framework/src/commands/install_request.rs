//! Turns the flags that `install`, `manifests` and `migrate` share into an `Installation`.

use super::{output::usage, settings};
use crate::Program;
use serde_json::{Value, json};
use slipway_operator::{Installation, Installed};
use std::collections::BTreeSet;

#[derive(Clone, clap::Args)]
pub(super) struct InstallFlags {
    #[command(flatten)]
    settings: settings::SettingsFlags,
    /// The namespace for the manager, its certificate and its Lease. The default is named for the
    /// operator, as in NAME-system.
    #[arg(short, long)]
    namespace: Option<String>,
    /// Install no Deployment, and register the webhooks at a manager that you run yourself.
    #[arg(long, value_name = "https://HOST:PORT", conflicts_with_all = ["image", "manager_arg"])]
    webhook_url: Option<String>,
}

/// What the user asked to install, before defaults are applied and it is checked.
#[derive(Clone)]
pub(super) struct InstallRequest {
    namespace: Option<String>,
    webhook_url: Option<String>,
    pub(super) image: Option<String>,
    pub(super) settings: Value,
}

impl InstallFlags {
    /// Reads the flags, and the files of settings that they name.
    pub(super) fn read(self, program: &Program) -> anyhow::Result<InstallRequest> {
        let settings = self.settings.read(program)?;
        let image = settings["image"].as_str().filter(|image| !image.is_empty());
        Ok(InstallRequest {
            namespace: self.namespace,
            webhook_url: self.webhook_url,
            image: image.map(str::to_owned),
            settings,
        })
    }
}

impl InstallRequest {
    /// Takes whatever this request leaves open from the installation that the cluster has.
    ///
    /// The image is inherited only from the same `release`. Another release's manager would not
    /// match the CRDs that are about to be installed.
    pub(super) fn inherit(&mut self, installed: Installed, release: &str) -> anyhow::Result<()> {
        if self.image.is_none() && self.webhook_url.is_none() {
            if let Some(image) = &installed.image
                && installed.release.as_deref() != Some(release)
            {
                return Err(usage(format!(
                    "the installed image {image} is of another release than {release}, \
                     so pass --image"
                )));
            }
            self.image = installed.image;
            self.webhook_url = installed.webhook_url;
        }
        self.namespace.get_or_insert(installed.namespace);

        let chosen = std::mem::replace(&mut self.settings, installed.settings);
        settings::merge(&mut self.settings, chosen);
        Ok(())
    }

    /// Fills in a missing image, for uses that never run it.
    pub(super) fn or_placeholder_image(mut self, program: &Program) -> Self {
        self.image
            .get_or_insert_with(|| program.placeholder_image());
        self
    }

    pub(super) fn add_providers(&mut self, names: &[String]) {
        let chosen = self.providers().into_iter();
        let all: BTreeSet<&str> = chosen.chain(names.iter().map(String::as_str)).collect();
        self.settings["providers"] = json!(all);
    }

    /// Whether it leaves everything as it is.
    pub(super) fn is_empty(&self) -> bool {
        let has_settings = self.settings.as_object().is_some_and(|map| !map.is_empty());
        self.namespace.is_none() && self.webhook_url.is_none() && !has_settings
    }

    pub(super) fn is_in_pods(&self) -> bool {
        self.webhook_url.is_none()
    }

    /// Whether the manager is to run in Pods, and no image has been named for them.
    pub(super) fn lacks_image(&self) -> bool {
        self.is_in_pods() && self.image.is_none()
    }

    /// Checks the request, and gives the program's operator the providers that it names.
    pub(super) fn resolve(&self, program: &mut Program) -> anyhow::Result<Installation> {
        let default_namespace = program.operator.default_namespace();
        let namespace = self.namespace.as_deref().unwrap_or(&default_namespace);
        let installation = match (&self.webhook_url, &self.image) {
            (Some(url), _) => Installation::at_url(namespace, url).map_err(usage)?,
            (None, Some(image)) => Installation::in_pods(namespace, image).map_err(usage)?,
            (None, None) => {
                return Err(usage(
                    "name the manager's image with --image; there is no default",
                ));
            }
        };
        let installation = installation
            .with_settings(self.settings.clone())
            .map_err(usage)?;

        program.choose_providers(&self.providers()).map_err(usage)?;
        installation.check_for(&program.operator).map_err(usage)?;
        Ok(installation.of_release(program.version))
    }

    fn providers(&self) -> Vec<&str> {
        match self.settings["providers"].as_array() {
            Some(names) => names.iter().filter_map(Value::as_str).collect(),
            None => Vec::new(),
        }
    }
}
