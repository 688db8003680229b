//! `migrate crds`, which generates CRDs for an aggregated API.

use super::{server_flags::ServerFlags, subcommands::connect, terminal::Terminal};
use crate::{
    commands::{connection::Connection, output},
    new_side::start_near,
};
use serde_json::Value;
use slipway_apply::manifest;
use slipway_migrate::{GeneratedCrds, Options, generate_crds};
use slipway_parity::{learn, write_rules};
use std::path::PathBuf;

/// The arguments of `migrate crds`.
#[derive(clap::Args)]
#[command(mut_group("ServerFlags", |group| group.requires("probe")))]
pub struct CrdsArgs {
    /// The API group.
    #[arg(long)]
    group: String,
    /// Read the document from this file, or - for stdin. Then no cluster is needed.
    #[arg(short = 'f', long, value_name = "FILE", aliases = ["file", "filename"])]
    openapi: Option<PathBuf>,
    /// With --openapi, still ask the running server for its names, columns and field selectors.
    #[arg(long, requires = "openapi")]
    live: bool,
    /// Learn the server's defaults and validation with dry runs, and write them into the CRDs.
    #[arg(long)]
    probe: bool,
    #[command(flatten)]
    server: ServerFlags,
}

impl CrdsArgs {
    pub(super) async fn run(self, connection: &Connection) -> anyhow::Result<()> {
        let group = &self.group;
        let samples = self.server.samples()?;
        let document = self.openapi.as_deref().map(manifest::read_document);
        let migration = || connect(connection, group, Options::default(), Terminal::default());
        let mut generated = match document.transpose()? {
            Some(document) if self.live || self.probe => {
                migration()?.generate_crds_from(&document).await?
            }
            Some(document) => generate_crds(&document, group, &Value::Null)?,
            None => migration()?.generate_crds().await?,
        };
        if self.probe {
            self.add_rules(&mut generated, &samples, connection).await?;
        }

        for note in &generated.notes {
            output::progress(format_args!("not expressed: {}", output::plain(note)));
        }
        output::print(output::yaml(&generated.crds)?.trim_end())?;
        Ok(())
    }

    async fn add_rules(
        &self,
        generated: &mut GeneratedCrds,
        samples: &[Value],
        connection: &Connection,
    ) -> anyhow::Result<()> {
        let server = self.server.server(connection)?;
        generated.remove_notes_on_rules();
        output::progress("Probing the server...");
        let learning = async { anyhow::Ok(learn(&server, &generated.crds, samples).await?) };
        let judge = async {
            let release = server.kubernetes_version().await;
            anyhow::Ok(start_near(release.as_deref(), |line| output::warn(&[line])).await?)
        };
        let (learned, judge) = tokio::try_join!(learning, judge)?;

        let count: usize = learned.kinds.iter().map(|kind| kind.rules.len()).sum();
        output::progress(format_args!(
            "Learned {count} rules from {} requests. Checking the CRDs on a local API server...",
            server.requests_sent()
        ));
        let left_out = write_rules(&mut generated.crds, &learned, &judge.client()?).await?;
        generated
            .notes
            .extend(learned.kinds.into_iter().flat_map(|kind| kind.notes));
        generated.notes.extend(left_out);
        Ok(())
    }
}
