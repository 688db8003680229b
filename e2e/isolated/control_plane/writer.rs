//! A client that writes through the endpoint without pause, and notes what was acknowledged.

use super::{
    fixture::Fixture,
    hosts::{Client, parse_one},
};
use crate::harness::*;
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::task::JoinSet;

const PAUSE: Duration = Duration::from_millis(300);

pub struct Writer {
    acknowledged: Arc<Mutex<Vec<String>>>,
    _task: JoinSet<()>,
}

impl Writer {
    pub async fn start(fixture: &Fixture<'_>) -> Self {
        let hosts = &fixture.hosts;
        let mut kubeconfig = parse_one(&fixture.secret("kubeconfig", "value").await).unwrap();
        let user = kubeconfig["users"][0]["user"].take();
        let client = Client::new(hosts.endpoint(), &hosts.pki("ca.crt"), user).unwrap();
        let acknowledged = Arc::default();
        let mut task = JoinSet::new();
        task.spawn(write(client, Arc::clone(&acknowledged)));

        let writer = Self {
            acknowledged,
            _task: task,
        };
        writer.await_write().await;
        writer
    }

    pub async fn assert_nothing_is_lost(self, fixture: &Fixture<'_>) {
        self.await_write().await;
        let mut lost = self.acknowledged.lock().unwrap().clone();
        let total = lost.len();
        let stored = names(&fixture.hosts.workload("default").list(CONFIG_MAP).await);
        lost.retain(|name| !stored.contains(name));
        assert_eq!(lost, [] as [String; 0], "of {total} writes");
        eprintln!("all {total} acknowledged writes are stored");
    }

    async fn await_write(&self) {
        let count = async || self.acknowledged.lock().unwrap().len();
        let before = count().await;
        until("a write", count, |now| *now > before).await;
    }
}

async fn write(client: Client, acknowledged: Arc<Mutex<Vec<String>>>) {
    let url = CONFIG_MAP.url("default");
    for number in 0_u32.. {
        let name = format!("write-{number}");
        let config_map = json!({"metadata": {"name": name}});
        if client.post(&url, &config_map).await.is_ok() {
            acknowledged.lock().unwrap().push(name);
        }
        tokio::time::sleep(PAUSE).await;
    }
}
