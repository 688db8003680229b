//! `slipway move`

use crate::{retry::retrying, scope};
use anyhow::Context;
use slipway::relocate::{Move, MoveError, Outcome, is_unfinished};
use slipway_framework::commands::{connection::Connection, output};
use slipway_operator::kubeconfig;
use std::{convert::identity, path::PathBuf, time::Duration};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The kubeconfig of the cluster to move to.
    #[arg(long, value_name = "FILE")]
    to_kubeconfig: PathBuf,
    /// That kubeconfig's context to use, instead of its current one.
    #[arg(long, value_name = "NAME")]
    to_context: Option<String>,
    /// The namespace to move, instead of the context's.
    #[arg(short, long, value_name = "NAME", value_parser = scope::parse_name)]
    namespace: Option<String>,
    /// Make the checks and list the objects, but change nothing.
    #[arg(long)]
    dry_run: bool,
    /// Give the objects of an unfinished move back to this cluster.
    #[arg(long, conflicts_with = "dry_run")]
    undo: bool,
    /// How long each manager may take to pause the objects, such as 90s or 1h.
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub(crate) async fn run(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let source = connection.client()?;
    let target = Connection::to(args.to_kubeconfig, args.to_context)
        .client()
        // The usual advice names the source's flags.
        .map_err(|error| {
            error
                .downcast::<kubeconfig::Error>()
                .map_or_else(identity, Into::into)
        })
        .context("cannot use --to-kubeconfig")?;
    let namespace = args.namespace.as_deref();
    let namespace = namespace.unwrap_or(source.default_namespace());
    let relocation = Move::new(retrying(source.clone()), retrying(target), namespace)
        .timeout(args.timeout)
        .on_progress(|step| output::progress(step));

    if args.dry_run {
        output::print(relocation.check().await?)?;
        return Ok(());
    }
    let result = if args.undo {
        relocation.undo().await
    } else {
        relocation.run().await
    };

    match result {
        Ok(Outcome::NothingToMove) if args.undo => {
            output::print(format!("No move is under way in namespace {namespace:?}"))?;
        }
        Ok(Outcome::NothingToMove) => {
            output::print(format!(
                "There is nothing to move in namespace {namespace:?}"
            ))?;
        }
        Ok(outcome) => output::print(outcome)?,
        Err(error @ (MoveError::Refused(_) | MoveError::HandedOver)) => return Err(error.into()),
        Err(error) => {
            if !args.undo && is_unfinished(&source, namespace).await.unwrap_or(false) {
                output::progress("The move is unfinished. Run the command again, or add --undo.");
            }
            return Err(error.into());
        }
    }
    Ok(())
}
