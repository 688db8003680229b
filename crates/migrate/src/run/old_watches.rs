//! Ends the watches that were open before the switch.
//!
//! Kubernetes cannot end a watch that it has passed on to the old server. Only a restart of that
//! server, or of the client, does.

use super::steps::Run;
use crate::{
    api::Api,
    error::Error,
    object::{items, namespace_url, text},
    old_controller::OldController,
    source::Source,
    workload::{self, containers, selects},
};
use serde_json::Value;
use slipway_apply::escaped;

/// Restarts the workloads that the admin named, and the old server if that is safe.
pub(super) async fn end(run: &Run<'_>) -> Result<(), Error> {
    let context = run.context;
    let state = &run.state;
    let mut workloads = context.options.restart.clone();

    // A server that shares the CRDs' keys sees their writes, if it can read their storage version.
    let sees_writes = state.adopts_in_place() && state.uses_staging_version();
    if state.source.is_aggregated() && !sees_writes {
        // The migration is complete whether or not the server can be found.
        let servers = old_servers(&context.admin, &state.source)
            .await
            .unwrap_or_default();
        for server in servers.iter().filter(|server| is_safe_to_restart(server)) {
            let server = OldController::of(server);
            if !workloads.contains(&server) {
                workloads.push(server);
            }
        }

        let is_restarted = |server: &Value| workloads.contains(&OldController::of(server));
        context.progress(if !servers.is_empty() && servers.iter().all(is_restarted) {
            "If the old server has an etcd of its own, restart the clients that watch the group, \
             kube-controller-manager too. They may otherwise wait for its resourceVersions"
        } else {
            "warning: a watch that was open before the switch stays with the old server, and misses \
             changes. Restart the clients that watch the group, kube-controller-manager too"
        });
    }
    context.scaler.restart(&workloads).await
}

/// The workloads behind the source's Service.
async fn old_servers(api: &Api, source: &Source) -> Result<Vec<Value>, Error> {
    let Some(api_service) = source.api_services().first().copied() else {
        return Ok(Vec::new());
    };
    let reference = &api_service["spec"]["service"];
    let namespace = namespace_url(text(&reference["namespace"]));
    let url = format!("{namespace}/services/{}", escaped(text(&reference["name"])));
    let service = api.get_or_null(&url).await?;

    let workloads = api.objects(&workload::kinds()).await?;
    Ok(workloads
        .values()
        .filter(|workload| selects(&service, workload))
        .collect())
}

/// Whether the server keeps its objects outside its Pod, and has a new Pod before the old one stops.
/// Many keep them in an etcd beside them, and a rollback needs those.
fn is_safe_to_restart(server: &Value) -> bool {
    let [container] = containers(server) else {
        return false;
    };
    let words = items(&container["command"])
        .iter()
        .chain(items(&container["args"]));
    let mut words = words.map(text).flat_map(|word| word.split([' ', '=']));
    let etcd = words
        .find(|word| *word == "--etcd-servers")
        .and(words.next());

    let is_remote = |etcd: &str| {
        ["localhost", "127.0.0.1", "[::1]", "$"]
            .iter()
            .all(|local| !etcd.contains(local))
    };
    etcd.is_some_and(is_remote)
        && server["kind"] == "Deployment"
        && server["spec"]["strategy"]["type"] == "RollingUpdate"
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_a_server_with_its_data_elsewhere_is_restarted() {
        let remote = json!({"args": ["--etcd-servers=https://etcd:2379"]});
        for (strategy, containers, expected) in [
            ("RollingUpdate", json!([remote]), true),
            (
                "RollingUpdate",
                json!([{"command": ["a", "--etcd-servers", "etcd:1"]}]),
                true,
            ),
            (
                "RollingUpdate",
                json!([{"args": ["--etcd-servers=http://localhost:1"]}]),
                false,
            ),
            (
                "RollingUpdate",
                json!([{"args": ["--etcd-servers=$(ETCD)"]}]),
                false,
            ),
            ("RollingUpdate", json!([{"args": ["--in-memory"]}]), false),
            ("RollingUpdate", json!([remote, {"name": "etcd"}]), false),
            ("Recreate", json!([remote]), false),
        ] {
            let template = json!({"spec": {"containers": containers}});
            let spec = json!({"strategy": {"type": strategy}, "template": template});
            let server = json!({"kind": "Deployment", "spec": spec});
            assert_eq!(is_safe_to_restart(&server), expected, "{server}");
        }
    }
}
