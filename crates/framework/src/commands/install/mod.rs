//! The `install` command, which also upgrades.

mod storage;

use super::{
    connection::Connection,
    diff,
    install_request::{InstallFlags, InstallRequest},
    output::{self, usage},
    stand_aside::StandAsideFlag,
};
use crate::Program;
use anyhow::Context;
use clap::ArgAction;
use serde_json::{Value, json};
use slipway_apply::Applied;
use slipway_operator::{Installation, Installed, Operator, Preview};
use storage::{Storage, report_obstacle};

/// Install or update the operator in a cluster. Settings that are not given stay as they are.
#[derive(clap::Args)]
pub struct Command {
    #[command(flatten)]
    installation: InstallFlags,
    #[command(flatten)]
    choice: StandAsideFlag,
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
    /// Apply no manifests. Only rewrite objects at their stored version, and retire the versions
    /// that this release lacks. This is for installations by Helm or kustomize.
    #[arg(long, conflicts_with_all = ["reset_values", "dry_run", "wait", "stand_aside"])]
    storage_only: bool,
    /// Wait until the webhooks answer, and then rewrite objects if their stored version has changed.
    /// That is the default with --image, and when objects need it.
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
        let mut request = self.installation.read(&program)?;
        if self.storage_only {
            if !request.is_empty() {
                return Err(usage(
                    "--storage-only applies no manifests, so it takes no settings",
                ));
            }
            let client = connection.client()?;
            let storage = Storage::new(&program, &client, *self.timeout);
            return storage.update_alone(self.allow_downgrade).await;
        }
        let must_wait = self.wait.unwrap_or(request.image.is_some());
        // Check the flags before connecting, so that a mistake in them is reported without a
        // cluster. The image may yet come from the cluster.
        let flags_alone = request.clone().or_placeholder_image(&program);
        flags_alone.resolve(&mut program)?;

        let client = connection.client()?;
        let installation = match program.operator.installed(&client).await? {
            Some(installed) => {
                resolve_upgrade(&mut request, installed, self.reset_values, &mut program)
            }
            None => request.resolve(&mut program),
        };
        let installation = installation?
            .allowing_downgrade(self.allow_downgrade)
            .standing_aside(self.choice.stand_aside);

        let operator = &program.operator;
        if self.dry_run {
            return print_preview(operator.preview_install(&client, installation).await?);
        }
        let storage = Storage::new(&program, &client, *self.timeout);
        storage.retire(&installation).await?;
        operator
            .install(&client, installation.clone(), report)
            .await?;

        if must_wait {
            operator
                .await_ready(&client, &installation, *self.timeout, report_obstacle)
                .await?;
            storage.rewrite().await
        } else if self.wait == Some(false) {
            storage.warn_if_pending().await
        } else if request.is_in_pods() {
            storage.rewrite_once_ready(&installation).await
        } else {
            storage.rewrite_if_possible().await
        }
    }
}

/// The flags that describe an installation, for a command that installs the operator as one of its
/// steps. They leave `--namespace` to that command, and have `--manager-namespace` instead.
#[derive(clap::Args)]
#[group(id = "installation")]
#[command(mut_arg("namespace", |arg| arg.short(None).long("manager-namespace")))]
pub struct Flags {
    #[command(flatten)]
    installation: InstallFlags,
}

impl Flags {
    /// Checks the flags, and returns what to install. It has the `needed` providers, beside those
    /// that the settings choose.
    pub fn resolve(
        &self,
        mut program: Program,
        needed: &[String],
    ) -> anyhow::Result<(Operator, Installation)> {
        let mut request = self.installation.clone().read(&program)?;
        request.add_providers(needed);
        let installation = request.resolve(&mut program)?;
        Ok((program.operator, installation))
    }
}

/// Resolves a request whose own flags are valid, on top of the installation that the cluster has.
fn resolve_upgrade(
    request: &mut InstallRequest,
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
    for change in &preview.storage_changes {
        output::progress(change);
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
