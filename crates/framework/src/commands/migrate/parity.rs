//! `migrate parity`, which compares the new side's answers with the old server's.

use super::{
    flags::{MAX_CASES, OutputFlags, read_crd_file},
    old_kinds::describe_old,
    server_flags::ServerFlags,
};
use crate::{
    Program,
    commands::{connection::Connection, output},
    new_side::{NewSide, Running, start_near},
};
use anyhow::{Context, anyhow, ensure};
use slipway_apply::manifest;
use slipway_migrate::Destination;
use slipway_operator::describe;
use slipway_parity::{CaseOptions, Recording, Report, Server, record, replay, shrink};
use slipway_testenv::ControlPlane;
use std::path::PathBuf;

/// The arguments of `migrate parity`.
#[derive(clap::Args)]
pub struct ParityArgs {
    /// Compare these CRDs, and not this program's operator.
    #[arg(long, value_name = "FILE")]
    crds: Option<PathBuf>,
    /// Only record this API group, and compare nothing. It needs --record.
    #[arg(long, requires = "record", conflicts_with = "crds")]
    group: Option<String>,
    /// Save the old server's answers in this file.
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Take the old server's answers from this file. Then no cluster is needed.
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = [
        "group", "record", "openapi", "seed", "cases", "stored_values", "ServerFlags",
    ])]
    replay: Option<PathBuf>,
    /// The old server's OpenAPI document, if it serves none. Without one, the new side's schemas
    /// say which fields there are.
    #[arg(long, value_name = "FILE")]
    openapi: Option<PathBuf>,
    /// The same seed gives the same requests.
    #[arg(long, value_name = "N", default_value_t = CaseOptions::default().seed)]
    seed: u64,
    /// How many changed creates to send, for each kind at each version. There are a third as many
    /// updates.
    #[arg(long, value_name = "N", default_value_t = 300)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=MAX_CASES))]
    cases: u32,
    /// Only this kind. May be repeated.
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    kind: Vec<String>,
    /// Show and record the values of stored objects as they are, and not in disguise.
    #[arg(long)]
    stored_values: bool,
    #[command(flatten)]
    server: ServerFlags,
    /// The Kubernetes release to run the new side on, such as 1.29. The default is the cluster's.
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<String>,
    #[command(flatten)]
    output: OutputFlags,
}

impl ParityArgs {
    pub(super) async fn run(
        self,
        program: &Program,
        connection: &Connection,
    ) -> anyhow::Result<()> {
        match self.compare(program, connection).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(output::differs()),
            // As for diff(1), the code 1 is taken.
            Err(error) => Err(output::usage(describe(error.as_ref()))),
        }
    }

    /// Returns false if there are differences.
    async fn compare(&self, program: &Program, connection: &Connection) -> anyhow::Result<bool> {
        let new_side = match &self.crds {
            Some(path) => {
                let crds = read_crd_file(path)?;
                Destination::crds(crds.clone())?;
                NewSide::Crds(crds)
            }
            None => NewSide::operator(&program.operator),
        };
        let groups = new_side.groups_of(&[]);
        let report = if let Some(path) = &self.replay {
            let mut recording = Recording::read(path)?;
            recording.retain_kinds(&self.kind)?;
            let group = recording.group();
            ensure!(
                groups.iter().any(|own| own == group),
                "the recording is of {group:?}, of which the new side has no kind. Pass its CRDs \
                 with --crds",
            );
            let new = self
                .start(&new_side, recording.kubernetes_version())
                .await?;
            output::progress("Asking the new side");
            replay(&recording, &new.server).await?
        } else {
            let chosen = new_side.groups_of(&self.kind);
            ensure!(
                self.group.is_some() || chosen.len() <= 1,
                "the new side serves {}. Choose the kinds of one group with --kind",
                chosen.join(" and ")
            );
            let group = self.group.as_ref().or(chosen.first()).or(groups.first());
            let group = group.context("the new side serves no kind")?;
            if self.group.is_some() {
                let old = self.server.server(connection)?;
                let recording = self.record(&old, connection, group, &new_side).await?;
                for note in recording.notes() {
                    output::progress(format_args!("not checked: {}", output::plain(note)));
                }
                return Ok(true);
            }
            self.compare_live(connection, group, &new_side).await?
        };
        self.output.print(&report)?;
        Ok(report.is_equal())
    }

    async fn compare_live(
        &self,
        connection: &Connection,
        group: &str,
        new_side: &NewSide,
    ) -> anyhow::Result<Report> {
        let old = self.server.server(connection)?;
        let release = old.kubernetes_version().await;
        let start = async {
            match self.start(new_side, release.as_deref()).await {
                // A recording that is to be saved is worth finishing.
                Err(error) if self.record.is_none() => Err(error),
                started => Ok(started),
            }
        };
        let recording = self.record(&old, connection, group, new_side);
        let (recording, new) = tokio::try_join!(biased; recording, start)?;
        let new = new?;

        output::progress("Asking the new side");
        let mut report = replay(&recording, &new.server).await?;
        if !report.is_equal() {
            output::progress("Shrinking the requests that differ");
            shrink(&mut report, &recording, &old, &new.server).await?;
        }
        Ok(report)
    }

    async fn start(&self, new_side: &NewSide, release: Option<&str>) -> anyhow::Result<Running> {
        let control_plane = match &self.kubernetes_version {
            Some(version) => {
                ControlPlane::builder()
                    .kubernetes_version(version)
                    .start()
                    .await?
            }
            None => start_near(release, |line| output::warn(&[line])).await?,
        };
        let running = new_side.start(control_plane).await;
        running.map_err(|error| anyhow!(error))
    }

    async fn record(
        &self,
        old: &Server,
        connection: &Connection,
        group: &str,
        new_side: &NewSide,
    ) -> anyhow::Result<Recording> {
        if let Some(path) = &self.record {
            Recording::check_writable(path)?;
        }
        let mut options = CaseOptions::default();
        options.seed = self.seed;
        options.cases = self.cases as usize;
        options.samples = self.server.samples()?;
        options.kinds.clone_from(&self.kind);
        options.stored_values = self.stored_values;
        options.checks_stored_objects = self.group.is_none();
        options.on_subject = |subject| {
            let subject = output::plain(&subject.to_string());
            output::progress(format_args!("Asking the old server about {subject}"));
        };

        let document = self
            .openapi
            .as_deref()
            .map(manifest::read_document)
            .transpose()?;
        let config = connection.config()?;
        let new_side =
            Some(new_side).filter(|side| side.groups_of(&[]).iter().any(|own| own == group));
        let crds = describe_old(old, config, group, document.as_ref(), new_side).await?;
        let recording = record(old, &crds, &options).await?;
        if let Some(path) = &self.record {
            recording.write(path)?;
            let count = recording.case_count();
            output::progress(format_args!(
                "Recorded {count} answers in {}",
                path.display()
            ));
        }
        Ok(recording)
    }
}
