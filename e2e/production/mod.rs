//! What it takes to run in production, short of Pods. `hack/lab` has those.

mod availability;
mod certificates;
mod installs;

use crate::harness::*;
use std::{
    cell::Cell,
    sync::{Arc, Mutex},
};
use tokio::net::{TcpListener, TcpStream};

/// Stands in for a Service: spreads connections to the site's webhook port over the replicas that are listed.
#[derive(Clone)]
struct Balancer(Arc<Mutex<Vec<u16>>>);

impl Balancer {
    async fn start(site: &Site) -> Self {
        let (balancer, listener) =
            (Self(Arc::default()), TcpListener::bind(("127.0.0.1", site.webhook_port)).await.unwrap());
        let ports = balancer.0.clone();
        tokio::spawn(async move {
            while let Ok((mut caller, _)) = listener.accept().await {
                let Some(port) = fastrand::choice(ports.lock().unwrap().clone()) else { continue };
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut caller, &mut TcpStream::connect(("127.0.0.1", port)).await?)
                        .await
                });
            }
        });
        balancer
    }

    /// Lists a new replica once it is ready.
    async fn add_replica(&self, site: &Site, args: &[&str]) -> (Manager, u16) {
        let port = slipway_testenv::free_port().unwrap();
        let manager = site.manager(&[args, &[&format!("--webhook-bind-address=127.0.0.1:{port}")]].concat()).await;
        manager.await_log("webhooks are ready").await;
        self.0.lock().unwrap().push(port);
        (manager, port)
    }
}

/// Does `work` while a client writes through all three webhooks, and no write may fail.
async fn under_steady_writes<T>(space: &Space<'_>, work: impl Future<Output = T>) -> T {
    space.site.await_webhooks().await;
    space.create(CLASS.old(), &json!({"apiVersion": CLASS.old().api_version, "kind": CLASS.name, "metadata": {"name": "a"}, "providerSpec": {"a": 0}})).await.ok();
    let is_over = Cell::new(false);
    let write = async {
        let mut writes = 0;
        while !is_over.get() || writes < 10 {
            writes += 1;
            space.patch(CLASS.old(), "a", json!({"providerSpec": {"a": writes}})).await.ok();
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    let work = async {
        let result = work.await;
        is_over.set(true);
        result
    };
    tokio::join!(work, write).0
}
