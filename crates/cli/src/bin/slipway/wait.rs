//! `slipway wait`

use crate::{
    lists,
    poll::Poller,
    scope::{self, Scope},
    table,
};
use slipway::overview::{Kind, Row, Target};
use slipway_framework::commands::{connection::Connection, output};
use std::time::Duration;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A Cluster, or KIND/NAME. The default is everything.
    #[arg(value_name = "CLUSTER", value_parser = scope::parse_target)]
    target: Option<Target>,
    #[command(flatten)]
    scope: Scope,
    /// How long to wait, such as 90s or 1h. 0 looks once.
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub(crate) async fn run(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let client = connection.client()?;
    let scope = args.scope;
    let mut target = args.target;
    if let Some(target) = &mut target {
        target.kind.get_or_insert(Kind::Cluster);
    }
    let fetch = async || {
        let snapshot = lists::snapshot(&client, scope.namespace(&client)).await?;
        Ok(snapshot.rows(target.as_ref()))
    };

    let mut poller = Poller::with_timeout(args.timeout);
    let mut last_roots = Vec::new();
    let mut state = String::new();
    while let Some(roots) = poller.next(&fetch).await? {
        if roots.is_empty() {
            state = scope.nothing_found(&client, target.as_ref());
        } else if let Some(first) = unhealthy(&roots).first() {
            let summary = summarize(&roots);
            let title = table::title(first);
            state = format!("{summary}, and {title} is not ready ({})", first.reason);
        } else {
            output::print(summarize(&roots))?;
            return Ok(());
        }
        poller.progress(format!("Waiting: {state}"));
        last_roots = roots;
    }

    if !last_roots.is_empty() {
        output::print(table::flat(&unhealthy(&last_roots), scope.all_namespaces)?)?;
    }
    Err(poller.timed_out(&state))
}

fn summarize(roots: &[Row]) -> String {
    let rows = roots.iter().flat_map(Row::walk);
    let machines: Vec<&Row> = rows.filter(|row| row.kind == Kind::Machine).collect();
    let healthy = machines.iter().filter(|row| row.healthy).count();
    format!("{healthy} of {} Machines are healthy", machines.len())
}

fn unhealthy(roots: &[Row]) -> Vec<&Row> {
    roots
        .iter()
        .flat_map(Row::walk)
        .filter(|row| !row.healthy)
        .collect()
}
