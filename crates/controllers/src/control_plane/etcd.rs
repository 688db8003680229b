//! Asks etcd for its members and their health, and removes a member.
//!
//! It calls each member itself, through etcd's JSON gateway, with a certificate of etcd's own CA.

use super::keys::{Pair, Validity};
use bytes::Bytes;
use futures::future::join_all;
use http::{Request, Uri, header::HOST};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::ServerName;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, json};
use slipway_operator::{ReconcileError, describe, tls};
use std::{collections::BTreeMap, time::Duration};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::TlsConnector;

/// A member that takes longer than this to serve a current read is behind, or dead.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const CHANGE_TIMEOUT: Duration = Duration::from_secs(10);
const CLIENT_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
const MAX_REPLY_BYTES: usize = 256 * 1024;
/// The addresses come from the workload cluster, which must not be able to keep us busy.
const MAX_ADDRESSES: usize = 16;

/// A client for the members of one etcd.
pub(super) struct Etcd(TlsConnector);

/// One member, as the cluster lists it and as it answers for itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct EtcdMember {
    #[serde(rename = "ID", deserialize_with = "id")]
    pub(super) id: u64,
    pub(super) name: String,
    #[serde(rename = "isLearner")]
    pub(super) is_learner: bool,
    #[serde(rename = "clientURLs")]
    client_urls: Vec<String>,
    #[serde(skip)]
    is_leader: bool,
    #[serde(skip)]
    pub(super) problem: Option<String>,
    #[serde(skip)]
    pub(super) certificate: Option<Validity>,
}

/// What a member that is part of a quorum says.
#[derive(Clone)]
struct Answer {
    status: Status,
    members: Vec<EtcdMember>,
    certificate: Option<Validity>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Status {
    header: Header,
    #[serde(deserialize_with = "id")]
    leader: u64,
    errors: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Header {
    cluster_id: String,
    #[serde(deserialize_with = "id")]
    member_id: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MemberList {
    members: Vec<EtcdMember>,
}

struct Connection {
    sender: SendRequest<Full<Bytes>>,
    authority: String,
    certificate: Option<Validity>,
}

impl Etcd {
    pub(super) fn new(ca: &Pair, now: Timestamp) -> Result<Self, ReconcileError> {
        let client = ca.issue("slipway", None, now, CLIENT_LIFETIME)?;
        let connector = tls::connector(&ca.public, &client.public, &client.private)?;
        Ok(Self(connector))
    }

    /// The members, each with its health. `urls` are those of any of them.
    pub(super) async fn members(&self, urls: Vec<String>) -> Result<Vec<EtcdMember>, String> {
        let mut answers = self.probe_all(urls).await;
        let Some(first) = answers.values().flatten().next().cloned() else {
            let failure = answers.into_iter().find_map(|(url, answer)| {
                let why = answer.err()?;
                Some(format!("no member of etcd reports a quorum ({url}: {why})"))
            });
            return Err(failure.unwrap_or_else(|| "no Pod of etcd gives its address".to_owned()));
        };

        let unasked = first.members.iter().filter(|member| !member.is_learner);
        let unasked = unasked.filter_map(|member| member.client_urls.first().cloned());
        let unasked = unasked.filter(|url| !answers.contains_key(url)).collect();
        answers.extend(self.probe_all(unasked).await);
        let cluster_id = &first.status.header.cluster_id;
        let mut answered = answers.values().flatten();
        if answered.any(|answer| answer.status.header.cluster_id != *cluster_id) {
            return Err("its members belong to different etcd clusters".to_owned());
        }

        let mut members = first.members;
        for member in &mut members {
            member.is_leader = member.id == first.status.leader;
            member.take_in(&answers);
        }
        members.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(members)
    }

    /// Removes a member through one that stays. A leader hands over first, so that no write waits
    /// for an election.
    pub(super) async fn remove(
        &self,
        members: &[EtcdMember],
        id: u64,
    ) -> Result<(), ReconcileError> {
        let leaving = members.iter().find(|member| member.id == id);
        let successor = members
            .iter()
            .find(|member| member.id != id && !member.is_learner && member.problem.is_none())
            .ok_or("no other member of etcd is healthy")?;

        let change = async {
            if let Some(leader) =
                leaving.filter(|member| member.is_leader && member.problem.is_none())
            {
                let path = "/v3/maintenance/transfer-leadership";
                let body = json!({"targetID": successor.id.to_string()});
                let mut connection = self.connect(leader.url()).await?;
                connection.call::<Value>(path, &body).await?;
            }
            let body = json!({"ID": id.to_string()});
            let mut connection = self.connect(successor.url()).await?;
            connection
                .call::<Value>("/v3/cluster/member/remove", &body)
                .await
        };
        timeout(CHANGE_TIMEOUT, change).await??;
        Ok(())
    }

    async fn probe_all(&self, mut urls: Vec<String>) -> BTreeMap<String, Result<Answer, String>> {
        urls.truncate(MAX_ADDRESSES);
        let probes = urls.into_iter().map(|url| async move {
            let answer = match timeout(PROBE_TIMEOUT, self.probe(&url)).await {
                Ok(answer) => answer.map_err(|error| describe(&*error)),
                Err(_) => Err(format!("no current read in {PROBE_TIMEOUT:?}")),
            };
            (url, answer)
        });
        join_all(probes).await.into_iter().collect()
    }

    /// A linearizable read succeeds only on a member that has a quorum and has caught up. That makes
    /// its list of members current too.
    async fn probe(&self, url: &str) -> Result<Answer, ReconcileError> {
        let mut connection = self.connect(url).await?;
        let read = json!({"key": "aGVhbHRo", "count_only": true});
        connection.call::<Value>("/v3/kv/range", &read).await?;

        let nothing = json!({});
        let list: MemberList = connection.call("/v3/cluster/member/list", &nothing).await?;
        Ok(Answer {
            status: connection.call("/v3/maintenance/status", &nothing).await?,
            members: list.members,
            certificate: connection.certificate,
        })
    }

    async fn connect(&self, url: &str) -> Result<Connection, ReconcileError> {
        let url: Uri = url.parse()?;
        let authority = url.authority().ok_or("the URL has no host")?;
        let host = authority.host().trim_matches(['[', ']']);
        let socket = TcpStream::connect((host, url.port_u16().unwrap_or(2379))).await?;
        socket.set_nodelay(true)?;
        let name = ServerName::try_from(host.to_owned())?;
        let stream = self.0.connect(name, socket).await?;

        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        let certificate = chain.first().and_then(|der| Validity::of(der));
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        // It ends when the sender is dropped.
        tokio::spawn(driver);
        Ok(Connection {
            sender,
            authority: authority.to_string(),
            certificate,
        })
    }
}

impl EtcdMember {
    fn url(&self) -> &str {
        self.client_urls.first().map_or("", String::as_str)
    }

    /// Takes its health from its own answer. Another member may have its address by now.
    fn take_in(&mut self, answers: &BTreeMap<String, Result<Answer, String>>) {
        self.problem = match answers.get(self.url()) {
            None => Some("its etcd has not started".to_owned()),
            Some(Err(why)) => Some(format!("its etcd fails: {why}")),
            Some(Ok(answer)) if answer.status.header.member_id != self.id => {
                Some("another member has its address".to_owned())
            }
            Some(Ok(answer)) => {
                self.certificate = answer.certificate;
                let alarm = answer.status.errors.first();
                alarm.map(|alarm| format!("its etcd reports {}", shortened(alarm)))
            }
        };
    }
}

impl Connection {
    async fn call<T: DeserializeOwned>(
        &mut self,
        path: &str,
        body: &Value,
    ) -> Result<T, ReconcileError> {
        let request = Request::post(path)
            .header(HOST, &self.authority)
            .body(Full::from(body.to_string()))?;
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await?;
        let reply: Value = serde_json::from_slice(&body.to_bytes()).unwrap_or_default();
        if !head.status.is_success() {
            let message = shortened(reply["message"].as_str().unwrap_or_default());
            return Err(format!("HTTP {} {message}", head.status.as_u16()).into());
        }
        Ok(T::deserialize(reply)?)
    }
}

/// A server's own text, made fit for a status.
fn shortened(text: &str) -> String {
    format!("{:?}", text.chars().take(120).collect::<String>())
}

/// JSON carries a 64-bit number as a string.
fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse().map_err(serde::de::Error::custom)
}
