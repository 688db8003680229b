//! Stands in front of a real server, to watch the requests and to play its faults.

use crate::harness::*;
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use std::{
    sync::{Arc, Mutex},
    time::Instant,
};
use tokio::net::TcpListener;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// The server never sees the option `dryRun`.
    DropsOption,
    /// The server checks the option, and then writes all the same.
    DropsValidOption,
    DropsOptionOfUpdates,
    /// Each created object gets a random `spec.note`.
    AddsRandomNote,
}

#[derive(Default)]
struct State {
    fault: Fault,
    requests: Vec<(Instant, Method, String)>,
}

#[derive(Clone)]
pub struct FaultyProxy {
    client: kube::Client,
    state: Arc<Mutex<State>>,
}

impl FaultyProxy {
    /// Its kubeconfig is `proxy.kubeconfig`, in the control plane's folder.
    pub async fn start(site: &Site) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let kubeconfig = json!({
            "clusters": [{"name": "a", "cluster": {"server": server}}],
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "current-context": "a",
        });
        let path = site.control_plane.dir().join("proxy.kubeconfig");
        std::fs::write(path, kubeconfig.to_string()).unwrap();

        let proxy = Self {
            client: site.control_plane.client().unwrap(),
            state: Arc::default(),
        };
        let serving = proxy.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let proxy = serving.clone();
                let service = service_fn(move |request| proxy.clone().pass_on(request));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        proxy
    }

    /// Also forgets the requests so far.
    pub fn play(&self, fault: Fault) {
        *self.state.lock().unwrap() = State {
            fault,
            requests: Vec::new(),
        };
    }

    /// When each request but a read came, and its URL.
    pub fn writes(&self) -> Vec<(Instant, String)> {
        let requests = self.state.lock().unwrap().requests.clone().into_iter();
        let writes = requests.filter(|(_, method, _)| method != Method::GET);
        writes.map(|(time, _, url)| (time, url)).collect()
    }

    async fn pass_on(self, request: Request<Incoming>) -> kube::Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let url = head.uri.to_string();
        let fault = {
            let mut state = self.state.lock().unwrap();
            state
                .requests
                .push((Instant::now(), head.method.clone(), url.clone()));
            state.fault
        };
        let is_dropped = match fault {
            Fault::DropsOption => url.contains("dryRun"),
            Fault::DropsValidOption => url.contains("dryRun=All"),
            Fault::DropsOptionOfUpdates => head.method == Method::PUT,
            Fault::None | Fault::AddsRandomNote => false,
        };
        if is_dropped {
            head.uri = head.uri.path().parse().unwrap();
        }
        head.headers.remove("host");
        let body = body.collect().await.unwrap_or_default().to_bytes().to_vec();
        let response = self
            .client
            .send(Request::from_parts(head, body.into()))
            .await?;
        if fault != Fault::AddsRandomNote || response.status() != 201 {
            return Ok(response);
        }

        let (mut head, body) = response.into_parts();
        let mut object: Value = serde_json::from_slice(&body.collect_bytes().await?).unwrap();
        object["spec"]["note"] = json!(format!("random-{}", fastrand::u64(..)));
        head.headers.remove("content-length");
        Ok(Response::from_parts(
            head,
            object.to_string().into_bytes().into(),
        ))
    }
}
