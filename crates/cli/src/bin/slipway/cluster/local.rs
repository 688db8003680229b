//! The local control plane, with a manager that runs in this process.

use super::{
    progress::Progress,
    registered::{self, Redirect},
    state::{ClusterName, State},
};
use crate::providers;
use anyhow::Context;
use kube::Client;
use slipway::relocate::{Move, MoveError, Obstacle, Outcome};
use slipway_framework::{
    LocalCluster,
    commands::{dev, logging, output},
    testenv::ControlPlane,
};
use std::{
    fs::{self, File},
    os::unix::fs::OpenOptionsExt,
    path::{self, PathBuf},
    time::Duration,
};

const KUBECONFIG: &str = "kubeconfig";
const MANAGER_LOG: &str = "manager.log";

/// The flags that `create cluster` and `delete cluster` share.
#[derive(clap::Args)]
#[group(id = "local")]
pub(super) struct Flags {
    /// Where to keep the local control plane's data. The default is slipway in XDG_STATE_HOME, or
    /// else in ~/.local/state.
    #[arg(long, value_name = "DIR")]
    pub(super) state_dir: Option<PathBuf>,
    /// Where a Provider can be reached from here, if not as it says itself. May be repeated.
    #[arg(long, value_name = "NAME=URL", value_parser = registered::parse_redirect)]
    pub(super) provider_url: Vec<Redirect>,
    /// How long it may all take, such as 90s or 1h.
    #[arg(long, value_name = "DURATION", default_value = "1h")]
    #[arg(value_parser = humantime::parse_duration)]
    pub(super) timeout: Duration,
}

/// Starts it on the state's data. Dropping it stops it, and keeps the data.
pub(super) async fn start(state: &State, progress: &Progress) -> anyhow::Result<LocalCluster> {
    let folder = state.folder();
    let log = folder.join(MANAGER_LOG);
    let mut options = File::options();
    let log_file = options.create(true).append(true).mode(0o600).open(&log);
    logging::start_in_file(log_file.with_context(|| format!("cannot open {}", log.display()))?);

    progress.say("Starting a local control plane");
    let control_plane = ControlPlane::builder().data_dir(folder).start().await?;
    state.write(KUBECONFIG, &fs::read_to_string(control_plane.kubeconfig())?)?;

    // A provider that an edited file no longer names may still have servers, so all of them run.
    let mut settings = providers::settings(&providers::ALL);
    settings.own_node = None;
    let operator = slipway_controllers::operator(settings);
    let cluster = LocalCluster::start_exclusively(control_plane, operator).await?;
    progress.say(format_args!(
        "The local control plane is ready. Its {KUBECONFIG} and {MANAGER_LOG} are in {}",
        folder.display()
    ));
    Ok(cluster)
}

/// Does `work`, unless the local control plane or its manager stops first.
pub(super) async fn while_running<T>(
    mut cluster: LocalCluster,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    tokio::select! {
        result = work => result,
        error = dev::failure(&mut cluster) => Err(error),
    }
}

/// A move of the Cluster's namespace, which shows its steps.
pub(super) fn relocation(
    source: &Client,
    target: &Client,
    cluster: &ClusterName,
    progress: &Progress,
) -> Move {
    let clock = progress.clock();
    Move::new(source.clone(), target.clone(), &cluster.namespace)
        .on_progress(move |step| clock.say(step))
}

/// Makes the move, or goes on with it.
pub(super) async fn finish(relocation: &Move, progress: &Progress) -> anyhow::Result<()> {
    let outcome = match relocation.run().await {
        // An earlier command was interrupted as it took the move back.
        Err(MoveError::Blocked(obstacles)) if obstacles == [Obstacle::Undoing] => {
            relocation.undo().await?;
            relocation.run().await?
        }
        outcome => outcome?,
    };
    if let Outcome::Moved { objects } = outcome {
        progress.say(format_args!("Moved {objects} objects"));
    }
    Ok(())
}

/// Closes the state. If work is left, it says how to go on.
pub(super) fn conclude(
    state: State,
    cluster: &ClusterName,
    flags: &Flags,
    result: anyhow::Result<()>,
) -> anyhow::Result<()> {
    if result.is_err() && state.phase().is_unfinished() {
        output::progress(format_args!(
            "The cluster {cluster} is unfinished, and {} has the record of its servers. Run {}.",
            state.folder().display(),
            how_to_go_on(&state, cluster, flags)
        ));
    }
    result.and(state.close())
}

fn how_to_go_on(state: &State, cluster: &ClusterName, flags: &Flags) -> String {
    let mut words = vec![format!(
        "slipway delete cluster -n {} {}",
        cluster.namespace, cluster.name
    )];
    // Without its folder, the name could mean another cluster.
    if let Some(folder) = &flags.state_dir {
        let folder = path::absolute(folder).unwrap_or_else(|_| folder.clone());
        words.push(format!("--state-dir {}", quoted(&folder.to_string_lossy())));
    }
    for redirect in &flags.provider_url {
        words.push(format!("--provider-url {}", quoted(&redirect.to_string())));
    }
    let delete = format!("`{}`", words.join(" "));
    if state.phase().is_deletion() {
        format!("{delete} to go on")
    } else {
        format!("`slipway create cluster` again to go on, or {delete} to take it down")
    }
}

/// No argument has a NUL, which is all that cannot be quoted.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}
