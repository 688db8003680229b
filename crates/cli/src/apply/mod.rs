//! `slipway apply` and `slipway delete`, and what they share with `slipway diff`.

pub(crate) mod diff;

use crate::{connection::Connection, findings::Findings, input, output};
use anyhow::ensure;
use clap::ArgAction;
use serde_json::Value;
use slipway_apply::{
    Applied, Applier, ApplyError, DryRun, Options, UnknownFields, manifest::Manifest,
};
use slipway_operator::describe;
use std::time::Duration;

#[derive(clap::Args)]
pub(crate) struct Source {
    #[command(flatten)]
    input: input::Args,
    /// The namespace of every namespaced object. The default is each object's own, and then the context's.
    #[arg(short, long)]
    namespace: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Merging {
    /// The name that the server records as the owner of the applied fields.
    #[arg(long, value_name = "NAME", default_value = "slipway")]
    field_manager: String,
    /// Take fields over from their other owners.
    #[arg(long, conflicts_with = "client_side")]
    force_conflicts: bool,
    /// Merge here, as `kubectl apply` does, and not on the server.
    #[arg(long)]
    client_side: bool,
    /// The annotation in which a client-side apply keeps the manifest.
    #[arg(long, value_name = "KEY", default_value = Options::KUBECTL_LAST_APPLIED)]
    last_applied_annotation: String,
    /// What a client-side apply does about an unknown field.
    #[arg(long, value_name = "MODE", default_value = "strict", value_parser = ["strict", "warn"])]
    validate: String,
}

#[derive(clap::Args)]
pub(crate) struct Effect {
    /// Change nothing: only read (client), or have the server check each write and drop it (server).
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "client")]
    #[arg(default_value = "none", value_parser = ["none", "client", "server"])]
    dry_run: String,
    /// Wait until applied objects are ready, or deleted ones are gone. Only delete does by default.
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    wait: Option<bool>,
    /// How long to wait, such as 90s or 1h.
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

#[derive(clap::Args)]
pub(crate) struct ApplyArgs {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    merging: Merging,
    #[command(flatten)]
    effect: Effect,
}

#[derive(clap::Args)]
pub(crate) struct DeleteArgs {
    #[command(flatten)]
    source: Source,
    /// Do not count an object that does not exist as an error.
    #[arg(long)]
    ignore_not_found: bool,
    #[command(flatten)]
    effect: Effect,
}

pub(crate) async fn apply(args: ApplyArgs, connection: &Connection) -> anyhow::Result<()> {
    let options = args.effect.adjust(args.merging.options(), false);
    let (applier, manifests, objects) = args.source.open(options, connection).await?;
    report(
        &applier,
        manifests.iter().zip(applier.apply(&objects).await),
        |applied| args.effect.announce(applied),
    )
}

pub(crate) async fn delete(args: DeleteArgs, connection: &Connection) -> anyhow::Result<()> {
    let options = args.effect.adjust(Options::new("slipway"), true);
    let (applier, manifests, objects) = args.source.open(options, connection).await?;
    let outcomes = manifests.iter().zip(applier.delete(&objects).await);
    let outcomes = outcomes.filter(|(_, outcome)| {
        !(args.ignore_not_found && outcome.as_ref().is_err_and(ApplyError::is_absent))
    });
    report(&applier, outcomes, |deleted| args.effect.announce(deleted))
}

impl Source {
    /// Reads all the input before it reaches for the cluster.
    async fn open(
        &self,
        mut options: Options,
        connection: &Connection,
    ) -> anyhow::Result<(Applier, Vec<Manifest>, Vec<Value>)> {
        let mut findings = Findings::default();
        let manifests = self.input.read(&mut findings)?;
        ensure!(
            !findings.has_errors(),
            "the input has errors, so nothing was sent"
        );
        options.namespace.clone_from(&self.namespace);
        let objects = manifests
            .iter()
            .map(|manifest| manifest.object.clone())
            .collect();
        Ok((
            Applier::connect(connection.client()?, options).await?,
            manifests,
            objects,
        ))
    }
}

impl Merging {
    fn options(&self) -> Options {
        let mut options = Options::new(&self.field_manager);
        options.force_conflicts = self.force_conflicts;
        options.client_side = self.client_side;
        options
            .last_applied_annotation
            .clone_from(&self.last_applied_annotation);
        options.unknown_fields = if self.validate == "warn" {
            UnknownFields::Warn
        } else {
            UnknownFields::Refuse
        };
        options
    }
}

impl Effect {
    fn adjust(&self, mut options: Options, waits_by_default: bool) -> Options {
        options.wait = self
            .wait
            .unwrap_or(waits_by_default)
            .then_some(self.timeout);
        options.dry_run = match self.dry_run.as_str() {
            "client" => Some(DryRun::Client),
            "server" => Some(DryRun::Server),
            _ => None,
        };
        options
    }

    fn announce(&self, applied: Applied) -> anyhow::Result<()> {
        output::warn(&applied.warnings);
        let note = match self.dry_run.as_str() {
            "client" => " (dry run)",
            "server" => " (server dry run)",
            _ => "",
        };
        Ok(output::print(output::plain(&format!("{applied}{note}")))?)
    }
}

/// Shows each outcome, and fails at the end if any did.
fn report<'a, T>(
    applier: &Applier,
    outcomes: impl Iterator<Item = (&'a Manifest, Result<T, ApplyError>)>,
    mut show: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    output::warn(&applier.take_warnings());
    let mut failed = 0;
    let mut skipped = 0;
    for (manifest, outcome) in outcomes {
        match outcome {
            Ok(done) => show(done)?,
            Err(error @ ApplyError::Skipped) => {
                skipped += 1;
                output::progress(output::plain(&format!(
                    "{}: {error}",
                    input::subject(manifest)
                )));
            }
            Err(error) => {
                failed += 1;
                let hint = if matches!(error, ApplyError::Conflict(_)) {
                    "; --force-conflicts takes them over"
                } else {
                    ""
                };
                output::progress(output::plain(&format!(
                    "error: {}: {}{hint}",
                    input::subject(manifest),
                    describe(&error)
                )));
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
