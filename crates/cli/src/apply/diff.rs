//! `slipway diff`

use super::{Merging, Source, report, warn};
use crate::{connection::Connection, output};
use similar::TextDiff;
use slipway_apply::Difference;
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
    let (applier, manifests, objects) = args.source.open(args.merging.options(), connection).await?;
    let mut differs = false;
    report(manifests.iter().zip(applier.diff(&objects).await), |difference| {
        warn(&difference.warnings);
        let text = unified(difference)?;
        differs |= !text.is_empty();
        Ok(text.lines().try_for_each(|line| output::print(output::plain(line)))?)
    })?;
    Ok(differs)
}

fn unified(Difference { label, live, merged, .. }: Difference) -> anyhow::Result<String> {
    let (before, after) = (output::yaml(live.as_slice())?, output::yaml(&[merged])?);
    let label = output::plain(&label);
    Ok(TextDiff::from_lines(&before, &after)
        .unified_diff()
        .header(&format!("live/{label}"), &format!("merged/{label}"))
        .to_string())
}
