//! `install`

use super::{
    connection::Connection,
    diff,
    output::{self, usage},
    settings,
};
use crate::Program;
use anyhow::Context;
use clap::ArgAction;
use serde_json::{Value, json};
use slipway_apply::Applied;
use slipway_operator::{Installation, Installed, Preview};

#[derive(clap::Args)]
#[group(id = "installation")]
pub(super) struct Args {
    #[command(flatten)]
    settings: settings::Flags,
    /// The namespace for the manager, its certificate and its Lease. The default is named for the operator, as in
    /// slipway-system.
    #[arg(short, long)]
    namespace: Option<String>,
    /// Install no Deployment, and register the webhooks at a manager that you run yourself.
    #[arg(long, value_name = "https://HOST:PORT", conflicts_with_all = ["image", "manager_arg"])]
    webhook_url: Option<String>,
}

/// What to install, before it is checked.
pub(super) struct Request {
    namespace: Option<String>,
    webhook_url: Option<String>,
    pub(super) image: Option<String>,
    pub(super) settings: Value,
}

impl Args {
    pub(super) fn read(self, program: &Program) -> anyhow::Result<Request> {
        let settings = self.settings.read(program)?;
        let image = settings["image"]
            .as_str()
            .filter(|image| !image.is_empty())
            .map(str::to_owned);
        Ok(Request {
            namespace: self.namespace,
            webhook_url: self.webhook_url,
            image,
            settings,
        })
    }
}

impl Request {
    /// Takes from the last install whatever this one does not say.
    fn over(mut self, last: Installed, release: &str) -> anyhow::Result<Self> {
        if self.image.is_none() && self.webhook_url.is_none() {
            if let Some(image) = last
                .image
                .as_ref()
                .filter(|_| last.release.as_deref() != Some(release))
            {
                return Err(usage(format!(
                    "the installed image {image} is of another release than {release}, so pass --image"
                )));
            }
            self.image = last.image;
            self.webhook_url = last.webhook_url;
        }
        let mut settings = last.settings;
        settings::overlay(&mut settings, self.settings);
        Ok(Self {
            namespace: self.namespace.or(Some(last.namespace)),
            settings,
            ..self
        })
    }

    /// For output that names an image without running it.
    pub(super) fn or_placeholder_image(&self, program: &Program) -> Self {
        Self {
            namespace: self.namespace.clone(),
            webhook_url: self.webhook_url.clone(),
            image: self
                .image
                .clone()
                .or_else(|| Some(program.placeholder_image())),
            settings: self.settings.clone(),
        }
    }

    pub(super) fn is_in_pods(&self) -> bool {
        self.webhook_url.is_none()
    }

    /// Also gives the program's operator the providers that the settings name.
    pub(super) fn resolve(&self, program: &mut Program) -> anyhow::Result<Installation> {
        let namespace = self
            .namespace
            .clone()
            .unwrap_or_else(|| program.operator.default_namespace());
        let installation = match (&self.webhook_url, &self.image) {
            (Some(url), _) => Installation::at_url(&namespace, url),
            (None, Some(image)) => Installation::in_pods(&namespace, image),
            (None, None) => {
                return Err(usage(
                    "name the manager's image with --image; there is no default",
                ));
            }
        };
        let installation = installation
            .and_then(|bare| bare.with_settings(self.settings.clone()))
            .map_err(usage)?;
        program.choose_providers(&self.settings["providers"])?;
        Ok(installation.of_release(program.version))
    }
}

/// Install or update the operator in a cluster. Settings that are not given stay as they are.
#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    installation: Args,
    /// Start from the default settings, and not from those of the last install. Its image and namespace stay.
    #[arg(long)]
    reset_values: bool,
    /// Print what would change as a diff, and change nothing.
    #[arg(long)]
    dry_run: bool,
    /// Install over a later release. Objects lose the fields that this release lacks.
    #[arg(long)]
    allow_downgrade: bool,
    /// Wait until the webhooks answer. That is the default with --image.
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(
        default_missing_value = "true",
        value_name = "BOOL",
        hide_possible_values = true
    )]
    wait: Option<bool>,
    /// How long to wait.
    #[arg(long, value_name = "DURATION", default_value = "3m")]
    timeout: humantime::Duration,
}

impl Command {
    pub async fn run(self, mut program: Program, connection: &Connection) -> anyhow::Result<()> {
        let mut request = self.installation.read(&program)?;
        let must_wait = self.wait.unwrap_or(request.image.is_some());
        // A mistake in the flags is told without a cluster, and apart from one in what the cluster has on record.
        request
            .or_placeholder_image(&program)
            .resolve(&mut program)?;
        let client = connection.client()?;
        if let Some(mut last) = program.operator.installed(&client).await? {
            if self.reset_values {
                last.settings = json!({});
            }
            request = request.over(last, program.version)?;
            let kept = request.or_placeholder_image(&program).resolve(&mut program);
            kept.context("cannot keep the last install's settings; pass --reset-values")?;
        }
        let installation = request
            .resolve(&mut program)?
            .allowing_downgrade(self.allow_downgrade);
        if self.dry_run {
            return print_preview(
                program
                    .operator
                    .preview_install(&client, installation)
                    .await?,
            );
        }
        program
            .operator
            .install(&client, installation.clone(), report)
            .await?;
        if must_wait {
            let tell = |obstacle: &str| {
                output::progress(format_args!("Waiting: {}", output::plain(obstacle)))
            };
            program
                .operator
                .await_ready(&client, &installation, *self.timeout, tell)
                .await?;
        }
        Ok(())
    }
}

pub(super) fn report(applied: Applied) {
    output::warn(&applied.warnings);
    output::print(applied).ok();
}

fn print_preview(preview: Preview) -> anyhow::Result<()> {
    let mut changes = preview.deletions.len();
    for difference in preview.differences {
        output::warn(&difference.warnings);
        changes += usize::from(diff::print(
            &difference.label,
            difference.live,
            Some(difference.merged),
        )?);
    }
    for mut object in preview.deletions {
        let parts = [
            "/apiVersion",
            "/kind",
            "/metadata/namespace",
            "/metadata/name",
        ];
        let label = parts
            .map(|part| {
                object
                    .pointer(part)
                    .and_then(Value::as_str)
                    .unwrap_or_default()
            })
            .join(".");
        if let Value::Object(metadata) = &mut object["metadata"] {
            metadata.remove("managedFields");
        }
        diff::print(&label.replace('/', "."), Some(object), None)?;
    }
    output::progress(format_args!("Dry run: {changes} objects would change."));
    Ok(())
}
