//! The webhooks alone, called over TLS as the API server calls them.

use crate::{
    caller::{Caller, conversion_review},
    figures::Figures,
    fleet::deployment,
    gauge,
    harness::*,
};
use bytes::Bytes;
use futures::future::join_all;
use std::time::Instant;

/// The pool that the controllers fill while admission is measured.
const LARGE_POOL: usize = 5000;
const CALLERS: usize = 8;
const CALLS_EACH: usize = 2000;
const MACHINES: &str = "machines.cluster.k8s.io";

pub async fn measure(figures: &mut Figures) {
    let (site, manager) = Site::installed(&[]).await;
    let space = site.space().await;
    space.create(DEPLOYMENT, &deployment(0, 1)).await.ok();
    space.await_ready(DEPLOYMENT, "pool0").await;
    measure_conversion(&space, &manager, figures).await;

    let busy = site.space().await;
    busy.create(DEPLOYMENT, &deployment(0, LARGE_POOL))
        .await
        .ok();
    let has_begun = |pool: &Value| pool["status"]["replicas"].as_u64() > Some(0);
    busy.await_object(DEPLOYMENT, "pool0", "its first Machines", has_begun)
        .await;
    measure_admission(&space, figures).await;
    assert!(
        !is_ready(&busy.get(DEPLOYMENT, "pool0").await),
        "the pool was full before the last call"
    );
}

/// Has the space's one Machine admitted again and again, at each version.
async fn measure_admission(space: &Space<'_>, figures: &mut Figures) {
    for (kind, version) in [(MACHINE, "v1beta1"), (MACHINE.old(), "v1alpha1")] {
        let stored = space.list(kind).await.remove(0);
        let sent = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "a"}, "spec": stored["spec"]});
        let mut new = space.dry_create(kind, &sent).await.ok();
        new["metadata"]["finalizers"].take();
        let mut labelled = merged(stored.clone(), json!({"metadata": {"labels": {"a": "b"}}}));
        let create = review("CREATE", &new, &Value::Null);
        let update = review("UPDATE", &labelled, &stored);
        let mut works = vec![
            ("CREATE", [create.clone(), create]),
            ("UPDATE", [update.clone(), update.clone()]),
        ];
        if version == "v1alpha1" {
            // Go's types always write this null. Mutation removes it before validation.
            labelled["spec"]["metadata"]["creationTimestamp"] = Value::Null;
            works.push((
                "UPDATE from Go",
                [review("UPDATE", &labelled, &stored), update],
            ));
        }
        for (operation, reviews) in works {
            let millis = admit(space, reviews).await;
            let quantile = |percent: usize| millis[millis.len() * percent / 100];
            figures.add(
                &format!("{operation} at {version}"),
                &[("median ms", quantile(50)), ("p99 ms", quantile(99))],
            );
        }
    }
}

async fn measure_conversion(space: &Space<'_>, manager: &Manager, figures: &mut Figures) {
    let script =
        json!("echo 'one line of a script that sets up the server' >> /var/log/setup.log\n");
    let file = json!({"path": "/etc/kubernetes/example.conf", "mode": 420, "content": "a line of text\n".repeat(4)});
    let machine = space.list(MACHINE).await.remove(0);
    let process = manager.process.id();
    let before = gauge::peak_mebibytes(process).unwrap();
    for (work, filler) in [
        ("conversion of scripts", script),
        ("conversion of trees", file),
    ] {
        let review = review_of_machines(machine.clone(), filler);
        let mut caller = Caller::connect(space, MACHINES).await;
        let started = Instant::now();
        let reply = caller.call("convert", review.clone()).await;
        let seconds = started.elapsed().as_secs_f64();
        let more = gauge::peak_mebibytes(process).unwrap() - before;
        assert_eq!(
            String::from_utf8(reply.concat())
                .unwrap()
                .matches(r#""providerSpec""#)
                .count(),
            10_000
        );
        figures.add(
            work,
            &[
                ("seconds", seconds),
                (
                    "memory per request byte",
                    more * 1048576.0 / review.len() as f64,
                ),
            ],
        );
    }
}

fn review(operation: &str, object: &Value, old: &Value) -> Bytes {
    let request = json!({"uid": "1", "operation": operation, "object": object, "oldObject": old});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
        .into()
}

/// Each caller repeats the two reviews with no pause. Returns every call's time, sorted.
async fn admit(space: &Space<'_>, [to_mutate, to_validate]: [Bytes; 2]) -> Vec<f64> {
    let callers = (0..CALLERS).map(async |_| {
        let mut caller = Caller::connect(space, MACHINES).await;
        let mut millis = Vec::new();
        for (hook, review) in [("mutate", &to_mutate), ("validate", &to_validate)]
            .into_iter()
            .cycle()
            .take(CALLS_EACH)
        {
            let started = Instant::now();
            let reply = caller.call(hook, review.clone()).await;
            millis.push(started.elapsed().as_secs_f64() * 1000.0);
            assert!(
                String::from_utf8(reply.concat())
                    .unwrap()
                    .contains(r#""allowed":true"#)
            );
        }
        millis
    });
    let mut millis = join_all(callers).await.concat();
    millis.sort_by(f64::total_cmp);
    millis
}

/// A review of 10,000 copies of a Machine. Its configuration is filled up to 10 kB, with one long
/// text or with a list of objects.
fn review_of_machines(mut machine: Value, filler: Value) -> Bytes {
    let count = (10_000 - machine.to_string().len()).div_ceil(filler.to_string().len());
    let filling = filler.as_str().map_or_else(
        || vec![filler.clone(); count].into(),
        |line| json!(line.repeat(count)),
    );
    machine["spec"]["provider"]["config"]["userData"] = filling;
    conversion_review(
        &vec![machine.to_string(); 10_000],
        MACHINE.old().api_version,
    )
}
