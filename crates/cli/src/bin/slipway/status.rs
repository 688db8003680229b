//! `slipway status`

use crate::{
    lists,
    poll::Poller,
    scope::{self, Scope},
    table,
};
use kube::Client;
use serde::Serialize;
use slipway::overview::{Row, Target, provider_row};
use slipway_framework::commands::{connection::Connection, output, signals};
use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A Cluster, a MachineDeployment if no Cluster has that name, or KIND/NAME. The default is
    /// everything.
    #[arg(value_name = "NAME", value_parser = scope::parse_target)]
    target: Option<Target>,
    #[command(flatten)]
    scope: Scope,
    /// Show it again whenever it changes, until Ctrl-C.
    #[arg(short, long)]
    watch: bool,
    /// How to print it.
    #[arg(short, long, value_name = "FORMAT", default_value = "tree")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Aligned columns.
    Tree,
    /// The same tree, for programs.
    Json,
}

#[derive(Serialize)]
struct Document<'a> {
    items: &'a [Row],
}

pub(crate) async fn run(args: Args, connection: &Connection) -> anyhow::Result<()> {
    if args.watch {
        let stop = signals::stop_requested()?;
        let client = connection.client()?;
        return tokio::select! {
            () = stop => Ok(()),
            result = args.watch(&client) => result,
        };
    }

    let client = connection.client()?;
    let rows = args.fetch(&client).await?;
    if rows.is_empty() {
        let nothing = args.scope.nothing_found(&client, args.target.as_ref());
        anyhow::ensure!(args.target.is_none(), nothing);
        output::progress(nothing);
    }
    if let Some(text) = args.render(&rows)? {
        output::print(text)?;
    }
    Ok(())
}

impl Args {
    async fn fetch(&self, client: &Client) -> anyhow::Result<Vec<Row>> {
        let namespace = self.scope.namespace(client);
        let snapshot = lists::snapshot(client, namespace).await?;
        let mut rows = snapshot.rows(self.target.as_ref());
        if self.target.is_none() {
            let providers = lists::providers(client).await?;
            rows.extend(
                providers
                    .iter()
                    .map(|provider| provider_row(provider, namespace)),
            );
        }
        Ok(rows)
    }

    /// The text to print. An empty table has none.
    fn render(&self, rows: &[Row]) -> anyhow::Result<Option<String>> {
        Ok(match self.output {
            Format::Json => Some(output::json(&Document { items: rows })?),
            Format::Tree if rows.is_empty() => None,
            Format::Tree => Some(table::tree(rows, self.scope.all_namespaces)?),
        })
    }

    async fn watch(&self, client: &Client) -> anyhow::Result<()> {
        let redraws = self.output == Format::Tree && io::stdout().is_terminal();
        let nothing_found = self.scope.nothing_found(client, self.target.as_ref());
        let mut poller = Poller::with_timeout(Duration::MAX);
        let mut shown = None;
        while let Some(rows) = poller.next(async || self.fetch(client).await).await? {
            // A terminal is redrawn every time, so that the ages keep counting. A pipe gets the
            // rows only when they change.
            if !redraws && shown.as_ref() == Some(&rows) {
                continue;
            }

            let text = self.render(&rows)?;
            let written = if redraws {
                let text = text.as_ref().unwrap_or(&nothing_found);
                writeln!(io::stdout(), "{CLEAR_SCREEN}{text}")
            } else if let Some(text) = text {
                writeln!(io::stdout(), "{text}\n")
            } else {
                writeln!(io::stderr(), "{nothing_found}")
            };
            match written {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
                result => result?,
            }
            shown = Some(rows);
        }
        Ok(())
    }
}
