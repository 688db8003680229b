//! `slipway uninstall`

use crate::{connection::Connection, install, output};
use anyhow::{Context, ensure};
use slipway_controllers::removal_obstacles;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How long to wait for objects that other controllers' finalizers hold.
    #[arg(long, default_value = "2m")]
    timeout: humantime::Duration,
}

pub(crate) async fn run(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let client = connection.client().await?;
    let obstacles = removal_obstacles(&client).await.context("cannot tell whether Machines exist")?;
    ensure!(obstacles.is_empty(), "{}. Delete them first. Nothing was removed", obstacles.join("; "));
    let mut found_any = false;
    let report = |deleted| {
        found_any = true;
        output::print(deleted).ok();
    };
    install::any()?.0.uninstall(&client, *args.timeout, report).await?;
    output::progress(if found_any { "Uninstalled. The namespace is kept." } else { "Slipway is not installed." });
    Ok(())
}
