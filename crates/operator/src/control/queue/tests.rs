use super::*;
use futures::FutureExt;
use tokio::time::sleep;

const DONE: Outcome = Outcome::Done(Next::ON_CHANGE);

fn key(name: &str) -> Key {
    Key::new("default", name)
}

fn take_item(queue: &Queue) -> Option<Item> {
    queue.next(|_| true).now_or_never()
}

fn take(queue: &Queue) -> Option<Key> {
    take_item(queue).map(|item| item.key)
}

/// Takes everything that is ready, and returns the names in order.
fn take_all(queue: &Queue) -> Vec<String> {
    let mut names = Vec::new();
    while let Some(key) = take(queue) {
        names.push(key.name().to_owned());
    }
    names
}

#[tokio::test]
async fn an_object_runs_once_at_a_time_and_again_if_it_changed_meanwhile() {
    let queue = Queue::default();
    for _ in 0..3 {
        queue.add(key("a"));
    }
    assert_eq!(take(&queue), Some(key("a")));

    queue.add(key("a"));
    assert_eq!(take(&queue), None);
    queue.finish(key("a"), DONE);
    assert_eq!(take(&queue), Some(key("a")));

    queue.finish(key("a"), DONE);
    assert_eq!(take(&queue), None);
    assert!(queue.state.lock().entries.is_empty());
}

#[tokio::test]
async fn an_object_whose_changes_are_ignored_runs_again_only_for_a_trigger() {
    let queue = Queue::default();
    let outcome = Outcome::DoneIgnoringChanges(Next::ON_CHANGE);
    queue.add(key("a"));
    assert_eq!(take(&queue), Some(key("a")));

    queue.add(key("a"));
    queue.finish(key("a"), outcome);
    assert_eq!(take(&queue), Some(key("a")));

    queue.add_changed(key("a"), Priority::Normal);
    queue.finish(key("a"), outcome);
    assert_eq!(take(&queue), None);
}

#[tokio::test]
async fn changes_go_before_listed_objects() {
    let queue = Queue::default();
    queue.add_changed(key("old"), Priority::Listed);
    queue.add_changed(key("new"), Priority::Listed);
    queue.add(key("new"));
    assert_eq!(take_all(&queue), ["new", "old"]);
}

#[tokio::test]
async fn an_object_that_is_queued_twice_keeps_the_higher_priority() {
    let queue = Queue::default();
    queue.add_changed(key("listed"), Priority::Listed);
    queue.add(key("changed"));
    queue.add_changed(key("changed"), Priority::Listed);
    assert_eq!(queue.depth(), 2);
    assert_eq!(take_all(&queue), ["changed", "listed"]);
}

#[tokio::test(start_paused = true)]
async fn an_urgent_object_keeps_its_priority_for_a_while() {
    let queue = Queue::default();
    queue.add(key("a"));
    queue.add_changed(key("urgent"), Priority::Urgent);
    assert_eq!(take_all(&queue), ["urgent", "a"]);

    queue.finish(key("urgent"), DONE);
    queue.add(key("b"));
    queue.add(key("urgent"));
    assert_eq!(take_all(&queue), ["urgent", "b"]);

    queue.finish(key("urgent"), DONE);
    sleep(URGENT_PERIOD).await;
    queue.add(key("c"));
    queue.add(key("urgent"));
    assert_eq!(take_all(&queue), ["c", "urgent"]);
}

#[tokio::test]
async fn an_item_that_is_put_back_keeps_its_place_and_is_given_out_once() {
    let queue = Queue::default();
    queue.add(key("a"));
    queue.add(key("b"));
    let item = take_item(&queue).unwrap();
    queue.add(key("a"));
    queue.put_back(item);
    assert_eq!(take_all(&queue), ["a", "b"]);
}

/// Fails a running object after a write to itself, and returns the milliseconds until its retry.
async fn fail(queue: &Queue, name: &str) -> u128 {
    queue.add_changed(key(name), Priority::Normal);
    queue.finish(key(name), Outcome::Failed);
    let start = Instant::now();
    assert_eq!(queue.next(|_| true).await.key, key(name));
    start.elapsed().as_millis()
}

#[tokio::test(start_paused = true)]
async fn backoff_is_per_object_ignores_its_own_writes_and_ends_with_a_success() {
    let queue = Queue::default();
    queue.add(key("a"));
    queue.add(key("b"));
    assert_eq!(take_all(&queue), ["a", "b"]);

    for longest in [100, 200, 400, 800] {
        let waited = fail(&queue, "a").await;
        assert!((longest * 9 / 10..=longest + 1).contains(&waited));
    }
    assert!(fail(&queue, "b").await <= 101);

    queue.finish(key("a"), Outcome::Done(Next::after(Duration::MAX)));
    queue.next(|_| true).await;
    assert!(fail(&queue, "a").await <= 101);
    assert!(backoff(u32::MAX) <= MAX_BACKOFF);

    queue.add(key("a"));
    let waited = fail(&queue, "a").await;
    assert_eq!(waited, 0, "a trigger from another kind ends the backoff");
}
