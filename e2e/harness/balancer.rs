//! Several managers behind one port.

use super::site::{Manager, Site};
use std::sync::{Arc, Mutex};
use tokio::net::{TcpListener, TcpStream};

/// Stands in for a Service: spreads connections to the site's webhook port over the listed
/// replicas.
#[derive(Clone)]
pub struct Balancer(Arc<Mutex<Vec<u16>>>);

impl Balancer {
    pub async fn start(site: &Site) -> Self {
        let balancer = Self(Arc::default());
        let listener = TcpListener::bind(("127.0.0.1", site.webhook_port))
            .await
            .unwrap();
        let ports = balancer.0.clone();
        tokio::spawn(async move {
            while let Ok((mut caller, _)) = listener.accept().await {
                let Some(port) = fastrand::choice(ports.lock().unwrap().clone()) else {
                    continue;
                };
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(
                        &mut caller,
                        &mut TcpStream::connect(("127.0.0.1", port)).await?,
                    )
                    .await
                });
            }
        });
        balancer
    }

    /// Lists a new replica once it is ready.
    pub async fn add_replica(&self, site: &Site, args: &[&str]) -> (Manager, u16) {
        let port = slipway_testenv::free_port().unwrap();
        let manager = site
            .manager(&[args, &[&format!("--webhook-bind-address=127.0.0.1:{port}")]].concat())
            .await;
        manager.await_log("webhooks are ready").await;
        self.0.lock().unwrap().push(port);
        (manager, port)
    }

    pub fn remove(&self, port: u16) {
        self.0.lock().unwrap().retain(|listed| *listed != port);
    }
}
