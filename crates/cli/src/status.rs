//! `slipway status`

use crate::{
    connection::Connection,
    lists, output,
    poll::Poll,
    scope::{self, Scope},
    signals, table,
};
use kube::Client;
use serde::Serialize;
use slipway_controllers::overview::{Row, Target};
use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A Cluster, a MachineDeployment if no Cluster has that name, or KIND/NAME. The default is everything.
    #[arg(value_name = "NAME", value_parser = scope::target)]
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
            result = args.follow(&client) => result,
        };
    }
    let client = connection.client()?;
    let rows = args.look(&client).await?;
    if rows.is_empty() {
        let nothing = args.scope.nothing_found(&client, args.target.as_ref());
        anyhow::ensure!(args.target.is_none(), nothing);
        output::progress(nothing);
    }
    Ok(args.render(&rows)?.map_or(Ok(()), output::print)?)
}

impl Args {
    async fn look(&self, client: &Client) -> anyhow::Result<Vec<Row>> {
        Ok(lists::snapshot(client, self.scope.namespace(client))
            .await?
            .rows(self.target.as_ref()))
    }

    fn render(&self, rows: &[Row]) -> anyhow::Result<Option<String>> {
        Ok(match self.output {
            Format::Json => Some(output::json(&Document { items: rows })?),
            Format::Tree if rows.is_empty() => None,
            Format::Tree => Some(table::tree(rows, self.scope.all_namespaces)?),
        })
    }

    async fn follow(&self, client: &Client) -> anyhow::Result<()> {
        let redraws = self.output == Format::Tree && io::stdout().is_terminal();
        let mut poll = Poll::within(Duration::MAX);
        let mut shown = None;
        while let Some(rows) = poll.next(async || self.look(client).await).await? {
            // On a screen the ages keep counting. In a pipe they are no news.
            if !redraws && shown.as_ref() == Some(&rows) {
                continue;
            }
            let nothing = || self.scope.nothing_found(client, self.target.as_ref());
            let written = match self.render(&rows)? {
                text if redraws => writeln!(
                    io::stdout(),
                    "{CLEAR_SCREEN}{}",
                    text.unwrap_or_else(nothing)
                ),
                Some(text) => writeln!(io::stdout(), "{text}\n"),
                None => writeln!(io::stderr(), "{}", nothing()),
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
