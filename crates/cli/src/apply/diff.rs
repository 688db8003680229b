//! `slipway diff`

use super::{Merging, Source, report};
use crate::{connection::Connection, output};
use slipway_framework::commands::diff;
use std::process::ExitCode;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    merging: Merging,
}

/// Exits as diff does: 0 for no difference, 1 for some, and 2 for trouble.
pub(crate) async fn run(args: Args, connection: &Connection) -> ExitCode {
    match compare(args, connection).await {
        Ok(differs) => ExitCode::from(u8::from(differs)),
        Err(error) => {
            output::conclude(Err(error));
            ExitCode::from(2)
        }
    }
}

async fn compare(args: Args, connection: &Connection) -> anyhow::Result<bool> {
    let (applier, manifests, objects) =
        args.source.open(args.merging.options(), connection).await?;
    let mut differs = false;
    report(
        &applier,
        manifests.iter().zip(applier.diff(&objects).await),
        |difference| {
            output::warn(&difference.warnings);
            differs |= diff::print(&difference.label, difference.live, Some(difference.merged))?;
            Ok(())
        },
    )?;
    Ok(differs)
}
