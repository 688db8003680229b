//! `slipway rollout`

mod client;

use crate::{poll::Poller, table};
use anyhow::{Context, ensure};
use clap::ArgAction;
use client::{Args, DeploymentClient, warn};
use jiff::Timestamp;
use serde_json::json;
use slipway::rollout::{self, Edit, Progress, Revision};
use slipway_api::v1beta1::MachineDeployment;
use slipway_framework::commands::{connection::Connection, output};
use std::time::Duration;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Follow the rollout until it is done.
    Status {
        #[command(flatten)]
        deployment: Args,
        /// With false, say how far it has come and return.
        #[arg(short, long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
        #[arg(default_value = "true")]
        #[arg(
            default_missing_value = "true",
            value_name = "BOOL",
            hide_possible_values = true
        )]
        watch: bool,
        /// How long to wait, such as 90s or 1h. 0 means for ever.
        #[arg(long, value_name = "DURATION", default_value = "0s")]
        #[arg(value_parser = humantime::parse_duration)]
        timeout: Duration,
        /// Fail if another revision than this one is rolling out. 0 follows the latest.
        #[arg(long, value_name = "NUMBER", default_value_t = 0)]
        revision: u64,
    },
    /// List the revisions.
    History {
        #[command(flatten)]
        deployment: Args,
        /// Show this revision's template instead.
        #[arg(
            long,
            value_name = "NUMBER",
            default_value_t = 0,
            hide_default_value = true
        )]
        revision: u64,
    },
    /// Roll back to an earlier revision.
    Undo {
        #[command(flatten)]
        deployment: Args,
        /// The revision to go back to. 0 means the previous one.
        #[arg(long, value_name = "NUMBER", default_value_t = 0)]
        to_revision: u64,
        /// Show the template, and change nothing. Alone it means client.
        #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true)]
        #[arg(default_value = "none", default_missing_value = "client")]
        dry_run: DryRun,
    },
    /// Replace every Machine.
    Restart(Args),
    /// Hold back changes to the template. Scaling goes on.
    Pause(Args),
    /// End a pause.
    Resume(Args),
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum DryRun {
    /// Make the change.
    None,
    /// Send nothing.
    Client,
    /// Have admission check the change, and show its warnings.
    Server,
}

pub(crate) async fn run(command: Command, connection: &Connection) -> anyhow::Result<()> {
    match command {
        Command::Status {
            deployment,
            watch,
            timeout,
            revision,
        } => {
            let client = deployment.connect(connection)?;
            if watch {
                watch_status(&client, timeout, revision).await
            } else {
                print_status(&client, revision).await
            }
        }
        Command::History {
            deployment,
            revision,
        } => print_history(&deployment.connect(connection)?, revision).await,
        Command::Undo {
            deployment,
            to_revision,
            dry_run,
        } => undo(&deployment.connect(connection)?, to_revision, dry_run).await,
        Command::Restart(args) => edit(&args.connect(connection)?, restart_now, "restarted").await,
        Command::Pause(args) => edit(&args.connect(connection)?, rollout::pause, "paused").await,
        Command::Resume(args) => edit(&args.connect(connection)?, rollout::resume, "resumed").await,
    }
}

fn status_line(client: &DeploymentClient, progress: &Progress) -> String {
    match progress {
        Progress::Waiting(step) => output::plain(&format!(
            "Waiting for {client} rollout to finish: {step}..."
        )),
        Progress::Done => format!("{client} successfully rolled out"),
    }
}

async fn print_status(client: &DeploymentClient, revision: u64) -> anyhow::Result<()> {
    let deployment = client
        .observe()
        .await?
        .with_context(|| client.not_found())?;
    let progress = rollout::progress(&deployment, revision).map_err(|error| client.error(error))?;
    output::print(status_line(client, &progress))?;
    Ok(())
}

async fn watch_status(
    client: &DeploymentClient,
    timeout: Duration,
    revision: u64,
) -> anyhow::Result<()> {
    let timeout = if timeout.is_zero() {
        Duration::MAX
    } else {
        timeout
    };
    let mut poller = Poller::with_timeout(timeout);
    let mut first_uid = None;
    let mut state = String::new();
    while let Some(found) = poller.next(async || client.observe().await).await? {
        let deployment = found.with_context(|| client.not_found())?;
        // A new deployment of the same name is not the one that we were asked to follow.
        let uid = &deployment.metadata.uid;
        ensure!(
            first_uid.get_or_insert_with(|| uid.clone()) == uid,
            "{client} has been deleted"
        );

        let progress =
            rollout::progress(&deployment, revision).map_err(|error| client.error(error))?;
        let line = status_line(client, &progress);
        let Progress::Waiting(step) = progress else {
            output::print(line)?;
            return Ok(());
        };
        state = step;
        poller.progress(line);
    }
    Err(poller.timed_out(&state))
}

/// Lists the revisions, or shows the one with this number if it is not 0.
async fn print_history(client: &DeploymentClient, number: u64) -> anyhow::Result<()> {
    let history = client.history(&client.get().await?).await?;
    if number != 0 {
        let revision = history.get(number).map_err(|error| client.error(error))?;
        return print_revision(client, revision);
    }

    let header = ["REVISION", "MACHINESET", "VERSION", "CHANGE-CAUSE"];
    let mut lines = vec![header.map(str::to_owned).to_vec()];
    for revision in history.revisions() {
        let version = revision.template.spec.version.as_deref();
        let change_cause = revision.change_cause.as_deref();
        lines.push(vec![
            revision.number.to_string(),
            revision.set.clone(),
            version.unwrap_or("<none>").to_owned(),
            change_cause.unwrap_or("<none>").to_owned(),
        ]);
    }
    let table = table::aligned(lines)?;
    output::print(format_args!("{}\n{table}", client.reference()))?;
    Ok(())
}

fn print_revision(client: &DeploymentClient, revision: &Revision) -> anyhow::Result<()> {
    let mut details = json!({"machineSet": revision.set, "template": revision.template});
    if let Some(cause) = &revision.change_cause {
        details["changeCause"] = cause.as_str().into();
    }
    if let Some(config) = &revision.class_config {
        details["classConfig"] = config.to_value();
    }

    output::print(format_args!(
        "{} with revision #{}",
        client.reference(),
        revision.number
    ))?;
    for line in output::yaml(&[details])?.lines() {
        output::print(output::plain(line))?;
    }
    Ok(())
}

async fn undo(client: &DeploymentClient, number: u64, dry_run: DryRun) -> anyhow::Result<()> {
    let seen = client.get().await?;
    let history = client.history(&seen).await?;
    let revision = history.get(number).map_err(|error| client.error(error))?;

    let plan = |deployment: &MachineDeployment| rollout::undo(deployment, revision);
    let has_changed = if dry_run == DryRun::Client {
        plan(&seen).map_err(|error| client.error(error))?.is_some()
    } else {
        client.edit(seen, dry_run == DryRun::Server, plan).await?
    };
    if !has_changed {
        let outcome = format!(
            "skipped rollback (current template already matches revision {})",
            revision.number
        );
        return print_outcome(client, &outcome);
    }

    warn_if_class_config_is_lost(revision);
    if dry_run != DryRun::None {
        print_revision(client, revision)?;
    }
    let outcome = match dry_run {
        DryRun::None => "rolled back",
        DryRun::Client => "rolled back (dry run)",
        DryRun::Server => "rolled back (server dry run)",
    };
    print_outcome(client, outcome)
}

fn warn_if_class_config_is_lost(revision: &Revision) {
    let provider = &revision.template.spec.provider;
    if let Some(class) = provider.class_name()
        && provider.config.is_none()
        && revision.class_config.is_none()
    {
        warn(&format!(
            "revision {} has no record of what the MachineClass {class:?} said, \
             so it gets what that says now",
            revision.number
        ));
    }
}

fn restart_now(deployment: &MachineDeployment) -> Result<Edit, rollout::Error> {
    rollout::restart(deployment, Timestamp::now())
}

/// Sends the edit that `plan` makes, and prints `outcome` after the deployment's name.
async fn edit(
    client: &DeploymentClient,
    plan: fn(&MachineDeployment) -> Result<Edit, rollout::Error>,
    outcome: &str,
) -> anyhow::Result<()> {
    let seen = client.get().await?;
    client
        .edit(seen, false, |deployment| plan(deployment).map(Some))
        .await?;
    print_outcome(client, outcome)
}

fn print_outcome(client: &DeploymentClient, outcome: &str) -> anyhow::Result<()> {
    output::print(format_args!("{} {outcome}", client.reference()))?;
    Ok(())
}
