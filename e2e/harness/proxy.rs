//! Stands between the managers and the API server, and spoils requests when told to.

use super::{site::Site, wait::PATIENCE};
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use kube::{
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::json;
use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{net::TcpStream, sync::broadcast};

type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spoil {
    Refuse(u16),
    /// The API server gets the write, and the connection drops before its reply.
    LoseReply,
    /// The connection stays open, and nothing passes through it any more.
    Silence,
}

/// Picks connections by the URL of their last request.
type Choice = fn(&str) -> bool;

#[derive(Default)]
struct Orders {
    next: VecDeque<Option<Spoil>>,
    spoiled: BTreeMap<Spoil, usize>,
    unwatchable: Option<&'static str>,
}

impl Orders {
    /// Picks the fault for a request, if any. Only a write can lose its reply.
    ///
    /// Requests for Leases are refused too, but use up no order, so that each one hits real work.
    fn take(&mut self, request: &http::request::Parts) -> Option<Spoil> {
        if self.unwatchable.is_some_and(|plural| {
            request
                .uri
                .to_string()
                .contains(&format!("/{plural}?watch=true"))
        }) {
            return Some(Spoil::Refuse(500));
        }
        let is_refusal = |order: &Option<Spoil>| *order != Some(Spoil::LoseReply);
        if request.uri.path().contains("/leases") {
            return *self
                .next
                .front()
                .filter(|next| is_refusal(next) && fastrand::bool())?;
        }
        let spoil = self
            .next
            .pop_front_if(|next| request.method != "GET" || is_refusal(next))??;
        *self.spoiled.entry(spoil).or_default() += 1;
        Some(spoil)
    }
}

pub struct Proxy {
    pub kubeconfig: PathBuf,
    orders: Arc<Mutex<Orders>>,
    silences: broadcast::Sender<Choice>,
}

impl Proxy {
    /// Starts a proxy that passes requests on with the manager's own rights.
    pub async fn start(site: &Site) -> Self {
        let account = site
            .control_plane
            .service_account_kubeconfig("slipway-system", "slipway-controller-manager");
        let account = Kubeconfig::read_from(account.await.unwrap()).unwrap();
        let mut config =
            kube::Config::from_custom_kubeconfig(account, &KubeConfigOptions::default())
                .await
                .unwrap();
        config.default_retry = false;
        config.proxy_url = None;
        let client = kube::Client::try_from(config).unwrap();
        let orders = Arc::<Mutex<Orders>>::default();

        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let kubeconfig = site.control_plane.dir().join("proxy.kubeconfig");
        let document = json!({
            "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        });
        std::fs::write(&kubeconfig, document.to_string()).unwrap();
        let silences = broadcast::Sender::new(16);
        let proxy = Self {
            kubeconfig,
            orders: orders.clone(),
            silences: silences.clone(),
        };
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(
                    stream,
                    client.clone(),
                    orders.clone(),
                    silences.subscribe(),
                ));
            }
        });
        proxy
    }

    /// Lets open connections die with no FIN, as when one API server behind a balancer does.
    pub fn silence(&self, choice: Choice) {
        self.silences.send(choice).unwrap();
    }

    /// What to do to each of the next requests.
    pub fn order(&self, next: impl Iterator<Item = Option<Spoil>>) {
        self.orders.lock().unwrap().next.extend(next);
    }

    pub fn refuse_watches(&self, plural: Option<&'static str>) {
        self.orders.lock().unwrap().unwatchable = plural;
    }

    pub fn is_idle(&self) -> bool {
        self.orders.lock().unwrap().next.is_empty()
    }

    pub fn spoiled(&self) -> BTreeMap<Spoil, usize> {
        self.orders.lock().unwrap().spoiled.clone()
    }
}

async fn serve(
    stream: TcpStream,
    client: kube::Client,
    orders: Arc<Mutex<Orders>>,
    mut silences: broadcast::Receiver<Choice>,
) {
    let last_url = Mutex::new(String::new());
    let service = service_fn(|request: Request<Incoming>| {
        *last_url.lock().unwrap() = request.uri().to_string();
        pass_on(client.clone(), orders.clone(), request)
    });
    let mut connection =
        pin!(http1::Builder::new().serve_connection(hyper_util::rt::TokioIo::new(stream), service));
    loop {
        tokio::select! {
            _ = &mut connection => return,
            Ok(is_chosen) = silences.recv() => if is_chosen(&last_url.lock().unwrap()) { break },
        }
    }
    *orders
        .lock()
        .unwrap()
        .spoiled
        .entry(Spoil::Silence)
        .or_default() += 1;
    tokio::time::sleep(Duration::from_secs(PATIENCE)).await;
}

async fn pass_on(
    client: kube::Client,
    orders: Arc<Mutex<Orders>>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Error> {
    let (mut head, body) = request.into_parts();
    let spoil = orders.lock().unwrap().take(&head);
    let body = body.collect().await?.to_bytes();
    if let Some(Spoil::Refuse(code)) = spoil {
        let status =
            json!({"kind": "Status", "status": "Failure", "code": code, "message": "injected"});
        return Ok(Response::builder()
            .status(code)
            .header("retry-after", "1")
            .body(status.to_string().into_bytes().into())?);
    }
    head.headers.remove("host");
    let reply = client.send(Request::from_parts(head, body.into())).await?;
    if spoil.is_some() {
        Err("a lost reply".into())
    } else {
        Ok(reply)
    }
}
