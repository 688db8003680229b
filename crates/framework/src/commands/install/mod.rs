//! The `install` command, which also upgrades.

use super::{
    connection::Connection,
    diff,
    install_request::{InstallFlags, InstallRequest},
    output,
};
use crate::Program;
use anyhow::Context;
use clap::ArgAction;
use serde_json::{Value, json};
use slipway_apply::Applied;
use slipway_operator::{Installation, Installed, Preview};

/// Install or update the operator in a cluster. Settings that are not given stay as they are.
#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    installation: InstallFlags,
    /// Start from the default settings, and not from those of the last install. Its image and
    /// namespace stay.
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
    /// Installs the program's operator, and prints each object that it applies or deletes.
    pub async fn run(self, mut program: Program, connection: &Connection) -> anyhow::Result<()> {
        let request = self.installation.read(&program)?;
        let must_wait = self.wait.unwrap_or(request.image.is_some());
        // Check the flags before connecting, so that a mistake in them is reported without a
        // cluster. The image may yet come from the cluster.
        let flags_alone = request.clone().or_placeholder_image(&program);
        flags_alone.resolve(&mut program)?;

        let client = connection.client()?;
        let installation = match program.operator.installed(&client).await? {
            Some(installed) => resolve_upgrade(request, installed, self.reset_values, &mut program),
            None => request.resolve(&mut program),
        };
        let installation = installation?.allowing_downgrade(self.allow_downgrade);

        let operator = program.operator;
        if self.dry_run {
            return print_preview(operator.preview_install(&client, installation).await?);
        }
        operator
            .install(&client, installation.clone(), report)
            .await?;
        if must_wait {
            operator
                .await_ready(&client, &installation, *self.timeout, report_obstacle)
                .await?;
        }
        Ok(())
    }
}

/// Resolves a request whose own flags are valid, on top of the installation that the cluster has.
fn resolve_upgrade(
    mut request: InstallRequest,
    mut installed: Installed,
    reset_values: bool,
    program: &mut Program,
) -> anyhow::Result<Installation> {
    if reset_values {
        installed.settings = json!({});
    }
    request.inherit(installed, program.version)?;

    let installation = request.resolve(program);
    if request.lacks_image() {
        return installation;
    }
    // Any other mistake must be in what was inherited.
    installation.context("cannot keep the last install's settings; pass --reset-values")
}

/// Prints what happened to one object, with the API server's warnings about it.
pub(super) fn report(applied: Applied) {
    output::warn(&applied.warnings);
    output::print(applied).ok();
}

fn report_obstacle(obstacle: &str) {
    output::progress(format_args!("Waiting: {}", output::plain(obstacle)));
}

fn print_preview(preview: Preview) -> anyhow::Result<()> {
    let mut changes = preview.deletions.len();
    for difference in preview.differences {
        output::warn(&difference.warnings);
        if diff::print(&difference.label, difference.live, Some(difference.merged))? {
            changes += 1;
        }
    }
    for mut object in preview.deletions {
        if let Value::Object(metadata) = &mut object["metadata"] {
            metadata.remove("managedFields");
        }
        diff::print(&diff_label(&object), Some(object), None)?;
    }
    output::progress(format_args!("Dry run: {changes} objects would change."));
    Ok(())
}

/// Names an object as `kubectl diff` does, such as `apps.v1.Deployment.default.web`.
fn diff_label(object: &Value) -> String {
    let parts = [
        &object["apiVersion"],
        &object["kind"],
        &object["metadata"]["namespace"],
        &object["metadata"]["name"],
    ];
    let parts = parts.map(|part| part.as_str().unwrap_or_default());
    parts.join(".").replace('/', ".")
}
