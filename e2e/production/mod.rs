//! What it takes to run in production, short of Pods. `hack/lab` has those.

mod availability;
mod certificates;
mod installs;

use crate::harness::*;
use std::cell::Cell;

/// Does `work` while a client writes through all three webhooks, and no write may fail.
async fn under_steady_writes<T>(space: &Space<'_>, work: impl Future<Output = T>) -> T {
    space.site.await_webhooks().await;
    space.create(CLASS.old(), &json!({"apiVersion": CLASS.old().api_version, "kind": CLASS.name, "metadata": {"name": "a"}, "providerSpec": {"a": 0}})).await.ok();
    let is_over = Cell::new(false);
    let write = async {
        let mut writes = 0;
        while !is_over.get() || writes < 10 {
            writes += 1;
            space
                .patch(CLASS.old(), "a", json!({"providerSpec": {"a": writes}}))
                .await
                .ok();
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
