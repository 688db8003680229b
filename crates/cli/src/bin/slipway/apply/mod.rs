//! `slipway apply`, `slipway delete` and `slipway diff`.

mod args;
mod report;

pub(crate) use args::{ApplyArgs, DeleteArgs, DiffArgs};

use anyhow::ensure;
use args::SourceArgs;
use report::{print_applied, report_outcomes};
use serde_json::Value;
use slipway_apply::{Applier, ApplyError, Options, manifest::Manifest};
use slipway_framework::commands::{self, connection::Connection, output};
use std::process::ExitCode;

pub(crate) async fn apply(args: ApplyArgs, connection: &Connection) -> anyhow::Result<()> {
    let mut options = args.merge.options();
    options.dry_run = args.write.dry_run();
    options.wait = args.write.wait(false);
    let (applier, manifests) = prepare(&args.source, options, connection).await?;

    let outcomes = applier.apply(&objects_of(&manifests)).await;
    report_outcomes(&applier, manifests.iter().zip(outcomes), |applied| {
        print_applied(&applied, args.write.dry_run())
    })
}

pub(crate) async fn delete(args: DeleteArgs, connection: &Connection) -> anyhow::Result<()> {
    let mut options = Options::new("slipway");
    options.dry_run = args.write.dry_run();
    options.wait = args.write.wait(true);
    let (applier, manifests) = prepare(&args.source, options, connection).await?;

    let outcomes = applier.delete(&objects_of(&manifests)).await;
    let mut outcomes: Vec<_> = manifests.iter().zip(outcomes).collect();
    if args.ignore_not_found {
        outcomes.retain(|(_, outcome)| !outcome.as_ref().is_err_and(ApplyError::is_absent));
    }
    report_outcomes(&applier, outcomes, |deleted| {
        print_applied(&deleted, args.write.dry_run())
    })
}

/// Exits as diff(1) does: with 0 for no difference, 1 for some, and 2 for an error.
pub(crate) async fn diff(args: DiffArgs, connection: &Connection) -> ExitCode {
    match print_differences(args, connection).await {
        Ok(differs) => ExitCode::from(u8::from(differs)),
        Err(error) => {
            output::conclude(Err(error));
            ExitCode::from(2)
        }
    }
}

/// Returns whether any object differs.
async fn print_differences(args: DiffArgs, connection: &Connection) -> anyhow::Result<bool> {
    let (applier, manifests) = prepare(&args.source, args.merge.options(), connection).await?;

    let outcomes = applier.diff(&objects_of(&manifests)).await;
    let mut differs = false;
    report_outcomes(&applier, manifests.iter().zip(outcomes), |difference| {
        output::warn(&difference.warnings);
        let merged = Some(difference.merged);
        differs |= commands::diff::print(&difference.label, difference.live, merged)?;
        Ok(())
    })?;
    Ok(differs)
}

/// Reads all the manifests, and connects to the cluster only if none has an error.
async fn prepare(
    source: &SourceArgs,
    mut options: Options,
    connection: &Connection,
) -> anyhow::Result<(Applier, Vec<Manifest>)> {
    let input = source.input.read()?;
    for error in &input.errors {
        output::progress(output::plain(&format!("error: {error}")));
    }
    ensure!(
        input.errors.is_empty(),
        "the input has errors, so nothing was sent"
    );

    options.namespace.clone_from(&source.namespace);
    let applier = Applier::connect(connection.client()?, options).await?;
    Ok((applier, input.manifests))
}

fn objects_of(manifests: &[Manifest]) -> Vec<Value> {
    manifests
        .iter()
        .map(|manifest| manifest.object.clone())
        .collect()
}
