//! Clients that keep writing while a migration runs, and remember what was acknowledged.

use crate::harness::*;
use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    time::{Duration, Instant},
};

const PAUSE: Duration = Duration::from_millis(50);
const LAST_WRITE: &str = "example.com/last-write";

/// What the clients were told.
#[derive(Default)]
pub struct Acknowledged {
    /// The number of each object's last write, or `None` if that deleted it.
    objects: RefCell<BTreeMap<String, Option<usize>>>,
    /// The longest time for which a write had to be tried again.
    pub longest_refusal: Cell<Duration>,
    is_over: Cell<bool>,
}

/// Runs `work` beside one client for each of the `templates`, which are new objects of one kind at
/// any versions. Each client creates objects, keeps editing its first, and deletes some.
pub async fn with_writers<T>(
    space: &Space<'_>,
    templates: &[(Kind, Value)],
    work: impl Future<Output = T>,
) -> (T, Acknowledged) {
    let acknowledged = Acknowledged::default();
    let writers = templates
        .iter()
        .enumerate()
        .map(|(index, (kind, template))| acknowledged.keep_writing(space, *kind, template, index));
    let work = async {
        let result = work.await;
        acknowledged.is_over.set(true);
        result
    };
    let (result, _) = tokio::join!(work, futures::future::join_all(writers));
    (result, acknowledged)
}

impl Acknowledged {
    /// Checks that the clients' objects are exactly as their last acknowledged writes left them.
    #[track_caller]
    pub fn assert_kept_in(&self, objects: &[Value]) {
        let mut expected = self.objects.borrow().clone();
        assert!(
            expected.len() > 10,
            "the clients hardly wrote: {expected:?}"
        );
        expected.retain(|_, last_write| last_write.is_some());

        let mut found = BTreeMap::new();
        for object in objects.iter().filter(|object| !is_deleting(object)) {
            if let Some(number) = object["metadata"]["annotations"][LAST_WRITE].as_str() {
                found.insert(name(object).to_owned(), number.parse().ok());
            }
        }
        assert_eq!(found, expected);
    }

    async fn keep_writing(&self, space: &Space<'_>, kind: Kind, template: &Value, client: usize) {
        let name_of = |number: usize| format!("busy-{client}-{number}");
        for number in 0.. {
            let mark = annotated(LAST_WRITE, number.to_string());
            let (name, last_write) = match number % 5 {
                0 | 2 => {
                    let name = name_of(number);
                    let object = merged(template.clone(), json!({"metadata": {"name": name}}));
                    let object = merged(object, mark);
                    self.insist(async || space.create(kind, &object).await)
                        .await;
                    (name, Some(number))
                }
                1 | 3 => {
                    let name = name_of(0);
                    self.insist(async || space.patch(kind, &name, mark.clone()).await)
                        .await;
                    (name, Some(number))
                }
                _ => {
                    let name = name_of(number - 2);
                    self.insist(async || space.delete(kind, &name).await).await;
                    (name, None)
                }
            };
            self.objects.borrow_mut().insert(name, last_write);
            if self.is_over.get() {
                return;
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Tries a write until it is acknowledged. Any refusal must be one that clients try again.
    async fn insist(&self, write: impl AsyncFn() -> Reply) {
        let started = Instant::now();
        loop {
            let reply = write().await;
            if reply.code < 300 {
                return;
            }
            // What the old server acknowledged last takes a moment to reach the CRDs.
            let is_on_its_way = reply.code == 404 && started.elapsed().as_secs() < 2;
            let is_retryable = matches!(reply.code, 429 | 500 | 503) || is_on_its_way;
            assert!(
                is_retryable && started.elapsed().as_secs() < PATIENCE,
                "{reply:?}"
            );
            tokio::time::sleep(PAUSE).await;
            self.longest_refusal
                .set(started.elapsed().max(self.longest_refusal.get()));
        }
    }
}
