//! The flags of `slipway apply`, `slipway delete` and `slipway diff`.

use clap::ArgAction;
use slipway_apply::{DryRun, Options, UnknownFields};
use slipway_framework::commands::input;
use std::time::Duration;

#[derive(clap::Args)]
pub(super) struct SourceArgs {
    #[command(flatten)]
    pub(super) input: input::Args,
    /// The namespace of every namespaced object. The default is each object's own, and then the
    /// context's.
    #[arg(short, long)]
    pub(super) namespace: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct MergeArgs {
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
pub(super) struct WriteArgs {
    /// Change nothing: only read (client), or have the server check each write and drop it
    /// (server).
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "client")]
    #[arg(default_value = "none", value_parser = ["none", "client", "server"])]
    dry_run: String,
    /// Wait until applied objects are ready, or deleted ones are gone. Only delete does by default.
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1)]
    #[arg(
        require_equals = true,
        default_missing_value = "true",
        hide_possible_values = true
    )]
    wait: Option<bool>,
    /// How long to wait, such as 90s or 1h.
    #[arg(long, value_name = "TIME", default_value = "10m")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
}

#[derive(clap::Args)]
pub(crate) struct ApplyArgs {
    #[command(flatten)]
    pub(super) source: SourceArgs,
    #[command(flatten)]
    pub(super) merge: MergeArgs,
    #[command(flatten)]
    pub(super) write: WriteArgs,
}

#[derive(clap::Args)]
pub(crate) struct DeleteArgs {
    #[command(flatten)]
    pub(super) source: SourceArgs,
    /// Do not count an object that does not exist as an error.
    #[arg(long)]
    pub(super) ignore_not_found: bool,
    #[command(flatten)]
    pub(super) write: WriteArgs,
}

#[derive(clap::Args)]
pub(crate) struct DiffArgs {
    #[command(flatten)]
    pub(super) source: SourceArgs,
    #[command(flatten)]
    pub(super) merge: MergeArgs,
}

impl MergeArgs {
    pub(super) fn options(&self) -> Options {
        let mut options = Options::new(&self.field_manager);
        options.force_conflicts = self.force_conflicts;
        options.client_side = self.client_side;
        options.last_applied_annotation = self.last_applied_annotation.clone();
        options.unknown_fields = match self.validate.as_str() {
            "warn" => UnknownFields::Warn,
            _ => UnknownFields::Refuse,
        };
        options
    }
}

impl WriteArgs {
    pub(super) fn dry_run(&self) -> Option<DryRun> {
        match self.dry_run.as_str() {
            "client" => Some(DryRun::Client),
            "server" => Some(DryRun::Server),
            _ => None,
        }
    }

    /// How long to wait, if at all. `by_default` decides when `--wait` is not given.
    pub(super) fn wait(&self, by_default: bool) -> Option<Duration> {
        self.wait.unwrap_or(by_default).then_some(self.timeout)
    }
}
