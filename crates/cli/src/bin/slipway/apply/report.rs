//! Prints what became of each object.

use anyhow::ensure;
use slipway_apply::{Applied, Applier, ApplyError, DryRun, manifest::Manifest};
use slipway_framework::commands::{input::subject, output};
use slipway_operator::describe;

/// Prints each error, and passes each success to `print`. It fails at the end if any object did.
pub(super) fn report_outcomes<'a, T>(
    applier: &Applier,
    outcomes: impl IntoIterator<Item = (&'a Manifest, Result<T, ApplyError>)>,
    mut print: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    output::warn(&applier.take_warnings());

    let mut failed = 0;
    let mut skipped = 0;
    for (manifest, outcome) in outcomes {
        match outcome {
            Ok(success) => print(success)?,
            Err(error @ ApplyError::Skipped) => {
                skipped += 1;
                output::progress(output::plain(&format!("{}: {error}", subject(manifest))));
            }
            Err(error) => {
                failed += 1;
                let mut line = format!("error: {}: {}", subject(manifest), describe(&error));
                if matches!(error, ApplyError::Conflict(_)) {
                    line.push_str("; --force-conflicts takes them over");
                }
                output::progress(output::plain(&line));
            }
        }
    }

    ensure!(
        skipped == 0,
        "{failed} of the objects failed, and {skipped} were not tried"
    );
    ensure!(failed == 0, "{failed} of the objects failed");
    Ok(())
}

/// Prints an object's warnings, and the line that kubectl would print for it.
pub(super) fn print_applied(applied: &Applied, dry_run: Option<DryRun>) -> anyhow::Result<()> {
    output::warn(&applied.warnings);
    let suffix = match dry_run {
        Some(DryRun::Client) => " (dry run)",
        Some(DryRun::Server) => " (server dry run)",
        _ => "",
    };
    output::print(output::plain(&format!("{applied}{suffix}")))?;
    Ok(())
}
