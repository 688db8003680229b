//! The members' etcd: its flags, and the calls that kubeadm makes to it.

use super::{
    Host, Rack,
    client::{Client, retry},
    forward::{Backend, forward},
};
use crate::harness::*;
use anyhow::{Context, Result, ensure};
use std::{fs, net::SocketAddr};

pub const CLIENT_PORT: u16 = 2379;
const PEER_PORT: u16 = 2380;
/// Where etcd really listens for its peers. The test forwards to it, so that it can cut them off.
const INNER_PEER_PORT: u16 = 2381;

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub id: String,
    /// It is empty until the member has started.
    pub name: String,
    pub peer_url: String,
    pub is_learner: bool,
}

pub fn client_url(host: &Host) -> String {
    format!("https://{}:{CLIENT_PORT}", host.address)
}

pub fn peer_url(host: &Host) -> String {
    format!("https://{}:{PEER_PORT}", host.address)
}

/// `others` are the members that it joins. The first member has none.
pub fn flags(host: &Host, name: &str, others: &[Member]) -> Vec<String> {
    let mut cluster = vec![format!("{name}={}", peer_url(host))];
    for member in others {
        cluster.push(format!("{}={}", member.name, member.peer_url));
    }
    let state = if others.is_empty() { "new" } else { "existing" };

    let mut flags = vec![
        format!("--name={name}"),
        format!("--data-dir={}", host.file("var/lib/etcd").display()),
        format!("--advertise-client-urls={}", client_url(host)),
        format!("--listen-client-urls={}", client_url(host)),
        format!("--initial-advertise-peer-urls={}", peer_url(host)),
        format!(
            "--listen-peer-urls=https://{}:{INNER_PEER_PORT}",
            host.address
        ),
        format!("--initial-cluster={}", cluster.join(",")),
        format!("--initial-cluster-state={state}"),
    ];
    let fixed = [
        "--client-cert-auth=true",
        "--peer-client-cert-auth=true",
        // The default since etcd 3.5.
        "--pre-vote=true",
        // A busy machine would hold needless elections with the defaults.
        "--heartbeat-interval=250",
        "--election-timeout=2500",
        "--unsafe-no-fsync=true",
    ];
    flags.extend(fixed.map(String::from));
    for (flag, file) in [
        ("cert-file", "server.crt"),
        ("key-file", "server.key"),
        ("trusted-ca-file", "ca.crt"),
        ("peer-cert-file", "peer.crt"),
        ("peer-key-file", "peer.key"),
        ("peer-trusted-ca-file", "ca.crt"),
    ] {
        let path = host.pki("etcd").join(file);
        flags.push(format!("--{flag}={}", path.display()));
    }
    flags
}

pub async fn forward_peers(rack: &Rack, host: &Host) {
    let address = SocketAddr::from((host.address, INNER_PEER_PORT));
    let cuts = rack.peer_cuts.clone();
    rack.spawn(forward(host.listen(PEER_PORT).await, move || {
        let cut = cuts.subscribe();
        vec![Backend { address, cut }]
    }));
}

pub async fn status(host: &Host) -> Result<Value> {
    call(host, "maintenance/status", json!({})).await
}

pub async fn members(rack: &Rack) -> Result<Vec<Member>> {
    let reply = call_any(rack, "cluster/member/list", json!({})).await?;
    let member = |member: &Value| Member {
        id: text(&member["ID"]).to_owned(),
        name: text(&member["name"]).to_owned(),
        peer_url: text(&member["peerURLs"][0]).to_owned(),
        is_learner: member["isLearner"] == true,
    };
    Ok(items(&reply["members"]).iter().map(member).collect())
}

/// Returns the learner, and the other members. etcd refuses until those have all been connected for
/// 5 s.
pub async fn add_learner(rack: &Rack, host: &Host) -> Result<(Member, Vec<Member>)> {
    let url = peer_url(host);
    let attempt = || async {
        let mut members = members(rack).await?;
        if !members.iter().any(|member| member.peer_url == url) {
            let learner = json!({"peerURLs": [url], "isLearner": true});
            call_any(rack, "cluster/member/add", learner).await?;
            members = self::members(rack).await?;
        }
        let position = members.iter().position(|member| member.peer_url == url);
        let learner = members.remove(position.context("it is not listed yet")?);
        Ok((learner, members))
    };
    retry("add a learner", attempt).await
}

/// etcd refuses until the learner has caught up.
pub async fn promote(rack: &Rack, learner: &Member) -> Result<()> {
    let is_voter = |member: &Member| member.id == learner.id && !member.is_learner;
    let attempt = || async {
        if !members(rack).await?.iter().any(is_voter) {
            call_any(rack, "cluster/member/promote", json!({"ID": learner.id})).await?;
        }
        Ok(())
    };
    retry("promote the learner", attempt).await
}

/// Cuts the member off from its peers, while it still answers clients. etcd reads its certificate
/// for each connection, so it is given one that its peers do not trust.
pub async fn isolate(rack: &Rack, host: &Host) -> Result<()> {
    fs::copy(host.pki("apiserver.crt"), host.pki("etcd/peer.crt"))?;
    fs::copy(host.pki("apiserver.key"), host.pki("etcd/peer.key"))?;
    rack.peer_cuts.send_replace(());
    let attempt = || async {
        ensure!(status(host).await?["leader"].is_null(), "it has a leader");
        Ok(())
    };
    retry("isolate the member", attempt).await
}

async fn call_any(rack: &Rack, method: &str, body: Value) -> Result<Value> {
    let host = rack.serving().into_iter().next();
    let host = host.context("no member serves")?;
    call(&host, method, body).await
}

async fn call(host: &Host, method: &str, body: Value) -> Result<Value> {
    let user = json!({
        "client-certificate": host.pki("etcd/healthcheck-client.crt"),
        "client-key": host.pki("etcd/healthcheck-client.key"),
    });
    let address = (host.address, CLIENT_PORT).into();
    let client = Client::new(address, &host.pki("etcd/ca.crt"), user)?;
    client.post(&format!("/v3/{method}"), &body).await
}
