//! `slipway rollout`

mod deployment;

use crate::{connection::Connection, output, poll::Poll, table};
use anyhow::{Context, ensure};
use clap::ArgAction;
use deployment::{Args, Deployment};
use jiff::Timestamp;
use slipway_api::v1beta1::MachineDeployment;
use slipway_controllers::rollout::{self, Edit, Progress, Revision};
use std::time::Duration;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Follow the rollout until it is done.
    Status {
        #[command(flatten)]
        deployment: Args,
        /// With false, say how far it has come and return.
        #[arg(short, long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "true")]
        #[arg(
            default_missing_value = "true",
            value_name = "BOOL",
            hide_possible_values = true
        )]
        watch: bool,
        /// How long to wait, such as 90s or 1h. 0 means for ever.
        #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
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
        #[arg(long, value_name = "WHERE", num_args = 0..=1, require_equals = true, default_value = "none")]
        #[arg(default_missing_value = "client")]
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
            let deployment = deployment.connect(connection).await?;
            if watch {
                follow(&deployment, timeout, revision).await
            } else {
                report(&deployment, revision).await
            }
        }
        Command::History {
            deployment,
            revision,
        } => history(&deployment.connect(connection).await?, revision).await,
        Command::Undo {
            deployment,
            to_revision,
            dry_run,
        } => undo(&deployment.connect(connection).await?, to_revision, dry_run).await,
        Command::Restart(args) => {
            steer(&args.connect(connection).await?, "restarted", |it| {
                rollout::restart(it, Timestamp::now())
            })
            .await
        }
        Command::Pause(args) => {
            steer(&args.connect(connection).await?, "paused", rollout::pause).await
        }
        Command::Resume(args) => {
            steer(&args.connect(connection).await?, "resumed", rollout::resume).await
        }
    }
}

fn describe(deployment: &Deployment, progress: &Progress) -> String {
    match progress {
        Progress::Waiting(step) => output::plain(&format!(
            "Waiting for {deployment} rollout to finish: {step}..."
        )),
        Progress::Done => format!("{deployment} successfully rolled out"),
    }
}

async fn report(deployment: &Deployment, revision: u64) -> anyhow::Result<()> {
    let progress = rollout::progress(&deployment.get().await?, revision)
        .map_err(|it| deployment.refusal(it))?;
    Ok(output::print(describe(deployment, &progress))?)
}

async fn follow(deployment: &Deployment, timeout: Duration, revision: u64) -> anyhow::Result<()> {
    let mut poll = Poll::within(if timeout.is_zero() {
        Duration::MAX
    } else {
        timeout
    });
    let mut uid = None;
    let mut state = String::new();
    while let Some(seen) = poll.next(async || deployment.find().await).await? {
        let seen = seen.with_context(|| deployment.not_found())?;
        ensure!(
            *uid.get_or_insert(seen.metadata.uid.clone()) == seen.metadata.uid,
            "{deployment} has been deleted"
        );
        let progress = rollout::progress(&seen, revision).map_err(|it| deployment.refusal(it))?;
        let line = describe(deployment, &progress);
        match progress {
            Progress::Waiting(step) => state = step,
            Progress::Done => return Ok(output::print(line)?),
        }
        poll.progress(line);
    }
    Err(poll.timed_out(&state))
}

async fn history(deployment: &Deployment, number: u64) -> anyhow::Result<()> {
    let history = deployment.history(&deployment.get().await?).await?;
    if number != 0 {
        return show(
            deployment,
            history.get(number).map_err(|it| deployment.refusal(it))?,
        );
    }
    let header = ["REVISION", "MACHINESET", "VERSION", "CHANGE-CAUSE"]
        .map(str::to_owned)
        .to_vec();
    let or_none = |text: &Option<String>| text.clone().unwrap_or("<none>".to_owned());
    let lines = history.revisions().iter().map(|it| {
        vec![
            it.number.to_string(),
            it.set.clone(),
            or_none(&it.template.spec.version),
            or_none(&it.change_cause),
        ]
    });
    let table = table::aligned([header].into_iter().chain(lines))?;
    Ok(output::print(format_args!(
        "{}\n{table}",
        deployment.reference()
    ))?)
}

fn show(deployment: &Deployment, revision: &Revision) -> anyhow::Result<()> {
    let mut details =
        serde_json::json!({"machineSet": revision.set, "template": revision.template});
    if let Some(cause) = &revision.change_cause {
        details["changeCause"] = cause.as_str().into();
    }
    if let Some(config) = &revision.class_config {
        details["classConfig"] = config.to_value();
    }
    output::print(format_args!(
        "{} with revision #{}",
        deployment.reference(),
        revision.number
    ))?;
    Ok(output::yaml(&[details])?
        .lines()
        .try_for_each(|line| output::print(output::plain(line)))?)
}

async fn undo(deployment: &Deployment, number: u64, dry_run: DryRun) -> anyhow::Result<()> {
    let seen = deployment.get().await?;
    let history = deployment.history(&seen).await?;
    let revision = history.get(number).map_err(|it| deployment.refusal(it))?;
    let changes = match dry_run {
        DryRun::Client => rollout::undo(&seen, revision)
            .map_err(|it| deployment.refusal(it))?
            .is_some(),
        _ => {
            deployment
                .edit(seen, dry_run == DryRun::Server, |it| {
                    rollout::undo(it, revision)
                })
                .await?
        }
    };
    let provider = &revision.template.spec.provider;
    if let Some(class) = provider
        .class_name()
        .filter(|_| provider.config.is_none() && revision.class_config.is_none())
        && changes
    {
        output::progress(output::plain(&format!(
            "warning: revision {} has no record of what the MachineClass {class:?} said, so it gets what that says now",
            revision.number
        )));
    }
    if changes && dry_run != DryRun::None {
        show(deployment, revision)?;
    }
    let outcome = match dry_run {
        _ if !changes => &format!(
            "skipped rollback (current template already matches revision {})",
            revision.number
        ),
        DryRun::None => "rolled back",
        DryRun::Client => "rolled back (dry run)",
        DryRun::Server => "rolled back (server dry run)",
    };
    Ok(output::print(format_args!(
        "{} {outcome}",
        deployment.reference()
    ))?)
}

async fn steer(
    deployment: &Deployment,
    outcome: &str,
    plan: fn(&MachineDeployment) -> Result<Edit, rollout::Error>,
) -> anyhow::Result<()> {
    deployment
        .edit(deployment.get().await?, false, |it| plan(it).map(Some))
        .await?;
    Ok(output::print(format_args!(
        "{} {outcome}",
        deployment.reference()
    ))?)
}
