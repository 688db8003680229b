//! Stands between the managers and the API server, and spoils requests when told to.

use crate::harness::*;
use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use kube::{
    client::Body,
    config::{KubeConfigOptions, Kubeconfig},
};
use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::{Arc, Mutex},
};

type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum Spoil {
    Refuse(u16),
    /// The API server gets the write, and the connection drops before its reply.
    LoseReply,
}

#[derive(Default)]
struct Orders {
    next: VecDeque<Option<Spoil>>,
    spoiled: usize,
}

pub struct Proxy {
    pub kubeconfig: PathBuf,
    orders: Arc<Mutex<Orders>>,
}

impl Proxy {
    /// It passes requests on with the manager's own rights.
    pub async fn start(site: &Site) -> Self {
        let account = site.control_plane.service_account_kubeconfig("slipway-system", "slipway-controller-manager");
        let account = Kubeconfig::read_from(account.await.unwrap()).unwrap();
        let mut config = kube::Config::from_custom_kubeconfig(account, &KubeConfigOptions::default()).await.unwrap();
        (config.default_retry, config.proxy_url) = (false, None);
        let (client, orders) = (kube::Client::try_from(config).unwrap(), Arc::<Mutex<Orders>>::default());

        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let kubeconfig = site.control_plane.dir().join("proxy.kubeconfig");
        let document = json!({
            "clusters": [{"name": "a", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        });
        std::fs::write(&kubeconfig, document.to_string()).unwrap();
        let proxy = Self { kubeconfig, orders: orders.clone() };
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (client, orders) = (client.clone(), orders.clone());
                let service = service_fn(move |request| pass_on(client.clone(), orders.clone(), request));
                tokio::spawn(http1::Builder::new().serve_connection(hyper_util::rt::TokioIo::new(stream), service));
            }
        });
        proxy
    }

    /// What to do to each of the next requests. A lost reply waits for a write, and leaves the Lease's to the others.
    pub fn order(&self, next: impl Iterator<Item = Option<Spoil>>) {
        self.orders.lock().unwrap().next.extend(next);
    }

    pub fn spoiled(&self) -> usize {
        self.orders.lock().unwrap().spoiled
    }
}

async fn pass_on(
    client: kube::Client,
    orders: Arc<Mutex<Orders>>,
    request: Request<Incoming>,
) -> Result<Response<Body>, Error> {
    let (mut head, body) = request.into_parts();
    let spoil = {
        let (mut orders, is_write) = (orders.lock().unwrap(), head.method != "GET" && head.method != "PUT");
        let spoil = orders.next.pop_front_if(|next| is_write || !matches!(next, Some(Spoil::LoseReply))).flatten();
        orders.spoiled += usize::from(spoil.is_some());
        spoil
    };
    let body = body.collect().await?.to_bytes();
    if let Some(Spoil::Refuse(code)) = spoil {
        let status = json!({"kind": "Status", "status": "Failure", "code": code, "message": "injected"});
        return Ok(Response::builder()
            .status(code)
            .header("retry-after", "1")
            .body(status.to_string().into_bytes().into())?);
    }
    head.headers.remove("host");
    let reply = client.send(Request::from_parts(head, body.into())).await?;
    if spoil.is_some() { Err("a lost reply".into()) } else { Ok(reply) }
}
