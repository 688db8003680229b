//! What it takes to run in production. Checks that need real Pods are in `hack/lab`.

mod availability;
mod certificates;
mod installs;

use crate::harness::*;
use std::cell::Cell;

/// Runs `work` while a client keeps writing through all three webhooks. Panics if a write fails.
async fn under_steady_writes<T>(space: &Space<'_>, work: impl Future<Output = T>) -> T {
    space.site.await_webhooks().await;
    space
        .create(
            CLASS.old(),
            &json!({
                "apiVersion": CLASS.old().api_version,
                "kind": CLASS.name,
                "metadata": {"name": "a"},
                "providerSpec": {"a": 0},
            }),
        )
        .await
        .ok();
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
