//! Keeps one Cluster's connection up, and says when it is not.

use super::{Connected, Link, Workloads, kubeconfig, secret_name};
use crate::version::release;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, api::ListParams};
use slipway_operator::{Cache, Key, describe};
use slipway_provider::Node;
use std::{sync::Arc, time::Duration};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_util::sync::DropGuard;

/// The Secret is polled and not watched, so that the manager needs no right to list Secrets.
pub(crate) const CHECK_PERIOD: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const SYNC_TIMEOUT: Duration = Duration::from_secs(60);

struct Connection {
    client: Client,
    secret: Secret,
    _close_on_drop: DropGuard,
}

pub(super) async fn maintain(workloads: Workloads, cluster: Key, wake: Arc<Notify>) {
    let mut connection: Option<Connection> = None;
    let mut last_read: Option<Secret> = None;
    while !workloads.retire(&cluster) {
        let name = secret_name(&cluster);
        let mut secret = workloads.secrets(&cluster).get_opt(&name).await;
        match &mut secret {
            Ok(Some(secret)) => last_read = Some(secret.clone()),
            Ok(missing) if workloads.is_being_deleted(&cluster) => missing.clone_from(&last_read),
            _ => {}
        }
        let checked = match (secret, connection.take()) {
            (Ok(None), _) => Err(Link::NoSecret),
            (Ok(Some(secret)), Some(open)) if open.secret.data == secret.data => keep(open).await,
            (Ok(Some(secret)), _replaced) => connect(&workloads, &cluster, secret).await,
            // Trouble with our own API server says nothing about theirs.
            (Err(_), Some(open)) => keep(open).await,
            (Err(error), None) => Err(Link::Unreachable(format!(
                "cannot read the Secret {name}: {}",
                describe(&error)
            ))),
        };
        connection = checked
            .map_err(|link| workloads.publish(&cluster, link))
            .ok();
        timeout(CHECK_PERIOD, wake.notified()).await.ok();
    }
}

/// No watch tells of an upgrade, so the version is polled. The last answer stands while there is no new one.
pub(super) async fn follow_version(connected: Connected) {
    loop {
        match connected.workload.client().apiserver_version().await {
            Ok(info) => *connected.version.lock() = Some(release(&info.git_version)),
            // A cluster that hides its version must still get its Machines.
            Err(kube::Error::Api(status)) if status.is_forbidden() || status.is_not_found() => {
                *connected.version.lock() = Some(None);
            }
            Err(_) => {}
        }
        sleep(CHECK_PERIOD).await;
    }
}

async fn keep(connection: Connection) -> Result<Connection, Link> {
    probe(&connection.client).await.map(|()| connection)
}

async fn connect(workloads: &Workloads, cluster: &Key, secret: Secret) -> Result<Connection, Link> {
    let unusable = |reason: String| {
        Link::Unreachable(format!(
            "the Secret {} is unusable: {reason}",
            secret_name(cluster)
        ))
    };
    let kubeconfig = kubeconfig::parse(&secret).map_err(unusable)?;
    let config = slipway_operator::kubeconfig::config(kubeconfig, None);
    let mut config = config.map_err(|error| unusable(error.to_string()))?;
    config.connect_timeout = Some(PROBE_TIMEOUT);
    let client = (workloads.0.connect)(config).map_err(|error| unusable(describe(&error)))?;
    probe(&client).await?;

    let closed = workloads.local().closed.child_token();
    let _close_on_drop = closed.clone().drop_guard();
    let nodes = Cache::start(client.clone(), closed.clone());
    timeout(SYNC_TIMEOUT, nodes.synced())
        .await
        .map_err(|_| Link::Unreachable("listing its Nodes took too long".into()))?;
    workloads.publish(cluster, Link::Up(Connected::new(nodes, closed)));
    Ok(Connection {
        client,
        secret,
        _close_on_drop,
    })
}

async fn probe(client: &Client) -> Result<(), Link> {
    let nodes = Api::<Node>::all(client.clone());
    let one = ListParams::default().limit(1);
    let reason = match timeout(PROBE_TIMEOUT, nodes.list_metadata(&one)).await {
        Ok(Ok(_)) => return Ok(()),
        // The kubeconfig may point anywhere, so nothing that the other end said is repeated in status.
        Ok(Err(kube::Error::Api(status))) => {
            format!("it answers a list of Nodes with HTTP {}", status.code)
        }
        Ok(Err(kube::Error::SerdeError(_))) => {
            "it does not answer as a Kubernetes API server".to_owned()
        }
        Ok(Err(error)) => describe(&error),
        Err(_) => format!("no answer in {PROBE_TIMEOUT:?}"),
    };
    Err(Link::Unreachable(format!(
        "the workload cluster cannot be reached: {reason}"
    )))
}
