//! `slipway wait`

use crate::{
    connection::Connection,
    lists, output,
    poll::Poll,
    scope::{self, Scope},
    table,
};
use slipway_controllers::overview::{Kind, Row, Target};
use std::time::Duration;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A Cluster, or KIND/NAME. The default is everything.
    #[arg(value_name = "CLUSTER", value_parser = scope::target)]
    target: Option<Target>,
    #[command(flatten)]
    scope: Scope,
    /// How long to wait, such as 90s or 1h. 0 looks once.
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = humantime::parse_duration)]
    timeout: Duration,
}

pub(crate) async fn run(
    Args {
        target,
        scope,
        timeout,
    }: Args,
    connection: &Connection,
) -> anyhow::Result<()> {
    let client = connection.client()?;
    let target = target.map(|target| Target {
        kind: target.kind.or(Some(Kind::Cluster)),
        ..target
    });
    let look = async || {
        Ok(lists::snapshot(&client, scope.namespace(&client))
            .await?
            .rows(target.as_ref()))
    };

    let mut poll = Poll::within(timeout);
    let mut last = Vec::new();
    let mut state = String::new();
    while let Some(roots) = poll.next(&look).await? {
        let machines = Vec::from_iter(
            roots
                .iter()
                .flat_map(Row::walk)
                .filter(|row| row.kind == Kind::Machine),
        );
        let healthy = machines.iter().filter(|row| row.healthy).count();
        let summary = format!("{healthy} of {} Machines are healthy", machines.len());
        state = match unhealthy(&roots).first() {
            _ if roots.is_empty() => scope.nothing_found(&client, target.as_ref()),
            Some(first) => format!(
                "{summary}, and {} is not ready ({})",
                table::title(first),
                first.reason
            ),
            None => return Ok(output::print(summary)?),
        };
        poll.progress(format!("Waiting: {state}"));
        last = roots;
    }
    if !last.is_empty() {
        output::print(table::flat(&unhealthy(&last), scope.all_namespaces)?)?;
    }
    Err(poll.timed_out(&state))
}

fn unhealthy(roots: &[Row]) -> Vec<&Row> {
    roots
        .iter()
        .flat_map(Row::walk)
        .filter(|row| !row.healthy)
        .collect()
}
