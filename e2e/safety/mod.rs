//! No server is destroyed, duplicated or leaked unless someone asked for it. The simulated
//! provider's ledger counts the servers.

mod endings;
mod evidence;
mod protection;
mod restore;
mod templates;
mod writers;

use crate::harness::*;

const PROTECT: &str = "cluster.k8s.io/protect";
const ABANDON: &str = "cluster.k8s.io/abandon";
const PAUSED: &str = "cluster.k8s.io/paused";

/// A new namespace on the shared site that has a ledger.
async fn counted_space() -> Space<'static> {
    Site::shared_with_ledger().await.space().await
}

/// Starts the deployment `a` with `patch` applied, and returns its Machines' names.
async fn start_pool(space: &Space<'_>, replicas: i64, patch: Value) -> Vec<String> {
    space
        .create(
            DEPLOYMENT,
            &merged(pool(DEPLOYMENT, "a", replicas, simulated(json!({}))), patch),
        )
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "a").await;
    names(&space.list(MACHINE).await)
}

/// Runs `slipway` in the namespace. `words` are split at spaces.
async fn cli(space: &Space<'_>, words: &str, input: &str) -> Ran {
    let mut command = space.site.slipway(&words.split(' ').collect::<Vec<_>>());
    command.args(["--namespace", &space.name]);
    run_with_input(command, input).await
}

#[track_caller]
fn assert_refused(reply: &Reply, reason: &str) {
    assert!(
        reply.code >= 400 && text(&reply.body["message"]).contains(reason),
        "{reply:?}"
    );
}
