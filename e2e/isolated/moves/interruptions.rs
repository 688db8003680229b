//! Moves that are killed, undone, or overtaken by other writers.

use super::*;
use http_body_util::BodyExt;
use kube::{Client, client::Body};
use slipway::relocate::{MoveError, Obstacle, Outcome, Progress, is_unfinished};
use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};
use tokio::sync::{Mutex, Notify};

/// Kills a move once the API server has stored a number of its writes, before the last reply.
#[derive(Clone, Default)]
struct Killer {
    /// The lock lets one write through at a time.
    state: Arc<Mutex<KillerState>>,
    killed: Arc<Notify>,
}

#[derive(Default)]
struct KillerState {
    writes_left: usize,
    /// Each version of each object that a write has returned. A write that returns one again has
    /// changed nothing, and does not count.
    versions: BTreeSet<String>,
}

#[derive(Clone, Copy)]
enum Action {
    Run,
    Undo,
}

impl Killer {
    /// `None` if the move was killed.
    async fn attempt(
        &self,
        pair: &Pair<'_>,
        action: Action,
        writes: usize,
    ) -> Option<Result<Outcome, MoveError>> {
        self.state.lock().await.writes_left = writes;
        let source = self.wrap(&pair.source.client);
        let relocation = Move::new(source, self.wrap(&pair.target.client), &pair.source.name);
        let work = async {
            match action {
                Action::Run => relocation.run().await,
                Action::Undo => relocation.undo().await,
            }
        };
        let result = tokio::select! {
            result = work => Some(result),
            () = self.killed.notified() => None,
        };
        // This spares the next attempt its wait for the Lease to expire.
        pair.source.delete(LEASE, RECORD).await;
        result
    }

    /// Runs the move a write at a time, until `is_far_enough`.
    async fn run_until(&self, pair: &Pair<'_>, is_far_enough: impl AsyncFn() -> bool) {
        while !is_far_enough().await {
            let ended = self.attempt(pair, Action::Run, 1).await;
            assert!(ended.is_none(), "{ended:?}");
        }
    }

    fn wrap(&self, client: &Client) -> Client {
        let killer = self.clone();
        let client = client.clone();
        let send = move |request| killer.clone().send(client.clone(), request);
        Client::new(tower::service_fn(send), "default")
    }

    async fn send(
        self,
        client: Client,
        request: http::Request<Body>,
    ) -> kube::Result<http::Response<Body>> {
        let url = request.uri().to_string();
        let stores_nothing = ["dryRun", "accessreviews", "/leases"]
            .iter()
            .any(|part| url.contains(part));
        if request.method() == "GET" || stores_nothing {
            return client.send(request).await;
        }

        let is_delete = request.method() == "DELETE";
        let mut state = self.state.lock().await;
        let (head, body) = client.send(request).await?.into_parts();
        let bytes = body.collect().await?.to_bytes();
        let metadata = &serde_json::from_slice::<Value>(&bytes).unwrap()["metadata"];
        let version = format!("{}/{}", metadata["uid"], metadata["resourceVersion"]);
        if head.status.is_success() && (is_delete || state.versions.insert(version)) {
            state.writes_left -= 1;
        }
        if state.writes_left == 0 {
            self.killed.notify_one();
            return std::future::pending().await;
        }
        Ok(http::Response::from_parts(head, bytes.into()))
    }
}

/// Checks what must hold wherever a move stops.
async fn assert_safe(pair: &Pair<'_>, before: &Objects) {
    let source = objects(&pair.source).await;
    let target = objects(&pair.target).await;
    for key in before.keys() {
        assert!(
            source.contains_key(key) || target.contains_key(key),
            "{key} is lost"
        );
    }
    if !target.values().all(is_moving) {
        assert!(
            source.is_empty(),
            "both managers have objects: {:?}",
            source.keys()
        );
        assert!(target.keys().eq(before.keys()), "{:?}", target.keys());
    }
    pair.source.assert_servers(2, 0);
}

async fn phase(pair: &Pair<'_>) -> Value {
    pair.source.get(CONFIG_MAP, RECORD).await["data"]["phase"].take()
}

/// Kills the move after each write, and returns how often that was.
async fn kill_after_every_write(
    killer: &Killer,
    pair: &Pair<'_>,
    action: Action,
    before: &Objects,
) -> usize {
    for kills in 0..500 {
        match killer.attempt(pair, action, 1).await {
            Some(result) => {
                result.unwrap();
                return kills;
            }
            None => assert_safe(pair, before).await,
        }
    }
    panic!("the move makes no progress");
}

/// Checks that the manager of `space` runs the small fleet, with the servers that it had.
async fn assert_running(pair: &Pair<'_>, space: &Space<'_>, before: &Objects) {
    pair.assert_settled(space, before).await;
    release_hook(space).await;
    space
        .patch(DEPLOYMENT, "workers", json!({"spec": {"replicas": 2}}))
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "workers").await;
    pair.source.assert_servers(3, 1);
}

#[tokio::test]
async fn killed_after_every_write_it_goes_on_and_one_manager_at_most_has_the_objects() {
    let pair = Pair::new().await;
    pair.add_small_fleet().await;
    let before = objects(&pair.source).await;

    let kills = kill_after_every_write(&Killer::default(), &pair, Action::Run, &before).await;
    assert!(kills > 7 * before.len(), "only {kills} kills");
    assert_running(&pair, &pair.target, &before).await;
}

#[tokio::test]
async fn an_undo_that_is_killed_after_every_write_gives_everything_back() {
    let pair = Pair::new().await;
    pair.add_small_fleet().await;
    let before = objects(&pair.source).await;
    let killer = Killer::default();
    assert!(killer.attempt(&pair, Action::Run, 35).await.is_none());
    assert!(pair.target.get(CLUSTER, "c").await.is_object());
    assert!(
        is_unfinished(&pair.target.client, &pair.target.name)
            .await
            .unwrap()
    );
    let mut status = pair
        .source
        .site
        .slipway(&["status", "-n", &pair.source.name]);
    status.arg("c");
    assert!(run(status).await.stdout.contains("Moving"));
    pair.reversed()
        .command(&[])
        .await
        .fails(1, "is in another move");

    assert!(killer.attempt(&pair, Action::Undo, 1).await.is_none());
    pair.command(&[]).await.fails(1, "finish that with --undo");
    let kills = kill_after_every_write(&killer, &pair, Action::Undo, &before).await;
    assert!(kills > before.len(), "only {kills} kills");
    assert!(
        pair.command(&["--undo"])
            .await
            .ok()
            .contains("No move is under way")
    );
    assert_running(&pair, &pair.source, &before).await;
}

#[tokio::test]
async fn it_can_be_undone_after_any_write_until_the_handover() {
    let pair = Pair::new().await;
    pair.add_small_fleet().await;
    let before = objects(&pair.source).await;

    for writes in 1.. {
        assert!(
            Killer::default()
                .attempt(&pair, Action::Run, writes)
                .await
                .is_none()
        );
        if phase(&pair).await == "HandedOver" {
            assert!(writes > 4 * before.len(), "only {writes} writes");
            break;
        }
        assert_eq!(pair.relocation().undo().await.unwrap(), Outcome::Undone);
        pair.assert_settled(&pair.source, &before).await;
        pair.source.assert_servers(2, 0);
    }
    pair.relocation().run().await.unwrap();
    assert_running(&pair, &pair.target, &before).await;
}

#[tokio::test]
async fn what_others_write_meanwhile_moves_too_but_a_late_deletion_destroys_nothing() {
    let pair = Pair::new().await;
    let Pair { source, target } = &pair;
    for name in ["early", "late", "replaced", "spoiled"] {
        source
            .create(MACHINE, &object(MACHINE, name, simulated(json!({}))))
            .await
            .ok();
        source.await_ready(MACHINE, name).await;
    }
    let killer = Killer::default();
    assert!(killer.attempt(&pair, Action::Run, 30).await.is_none());
    let has_copies = async || target.list(MACHINE).await.len() == 4;
    killer.run_until(&pair, has_copies).await;
    assert_eq!(phase(&pair).await, "Copying");

    source.delete(MACHINE, "early").await.ok();
    target.delete(MACHINE, "spoiled").await.ok();
    let new = object(MACHINE, "new", simulated(json!({})));
    source.create(MACHINE, &new).await.ok();
    source.await_ready(MACHINE, "new").await;
    assert!(killer.attempt(&pair, Action::Run, 35).await.is_none());
    killer
        .run_until(&pair, async || phase(&pair).await == "HandedOver")
        .await;
    source.assert_servers(5, 0);
    pair.command(&["--undo"])
        .await
        .fails(1, "finish the move, and then move them back");

    source.delete(MACHINE, "late").await.ok();
    let edit = json!({"metadata": {"labels": {"edited": "late"}, "annotations": {MOVING: null}}});
    source.patch(MACHINE, "replaced", edit).await.ok();
    pair.relocation().run().await.unwrap();

    assert_eq!(objects(source).await, Objects::new());
    target.await_gone(MACHINE, "early").await;
    let machines = target.list(MACHINE).await;
    assert_eq!(names(&machines), ["late", "new", "replaced", "spoiled"]);
    assert!(machines.iter().all(|machine| !is_deleting(machine)));
    assert_eq!(machines[2]["metadata"]["labels"]["edited"], "late");
    source.assert_servers(5, 1);
}

#[tokio::test]
async fn the_originals_stay_if_the_target_has_lost_the_move() {
    let pair = Pair::new().await;
    let killer = Killer::default();
    killer
        .run_until(&pair, async || phase(&pair).await == "HandedOver")
        .await;
    pair.target.delete(CONFIG_MAP, RECORD).await.ok();

    let error = pair.relocation().run().await.unwrap_err();
    assert!(
        matches!(&error, MoveError::Blocked(obstacles) if *obstacles == [Obstacle::CopiesLost]),
        "{error}"
    );
    assert!(is_moving(&pair.source.get(CLUSTER, "c").await));

    // This is the manual's way to finish without the source.
    let kinds = "cluster-api,secrets,configmaps";
    let removals = ["cluster.k8s.io/moving-", "cluster.k8s.io/moved-from-"];
    let annotate = [&["annotate", "--all", kinds], &removals[..]].concat();
    pair.target.kubectl(&annotate).await.ok();
    let machine = object(MACHINE, "m", simulated(json!({})));
    pair.target.create(MACHINE, &machine).await.ok();
    pair.target.await_ready(MACHINE, "m").await;
    assert!(!is_moving(&pair.target.get(CLUSTER, "c").await));
}

#[tokio::test]
async fn an_undo_resumes_the_source_even_if_the_target_is_lost() {
    let pair = Pair::new().await;
    let has_copy = async || pair.target.get(CLUSTER, "c").await.is_object();
    Killer::default().run_until(&pair, has_copy).await;

    let refuse = |_| async { Err::<http::Response<Body>, _>("the target is lost") };
    let lost = Client::new(tower::service_fn(refuse), "default");
    let relocation = Move::new(pair.source.client.clone(), lost, &pair.source.name);
    let error = relocation.undo().await.unwrap_err();
    assert!(
        error.to_string().ends_with("in the target cluster"),
        "{error}"
    );
    assert!(!is_moving(&pair.source.get(CLUSTER, "c").await));
    assert!(is_moving(&pair.target.get(CLUSTER, "c").await));

    // The target comes back after it was given up.
    pair.source.delete(CONFIG_MAP, RECORD).await.ok();
    let before = objects(&pair.source).await;
    assert_eq!(pair.relocation().undo().await.unwrap(), Outcome::Undone);
    pair.assert_settled(&pair.source, &before).await;
}

#[tokio::test]
async fn a_move_that_stopped_before_the_pause_is_checked_again() {
    let pair = Pair::new().await;
    let has_probe = async || pair.source.get(HEALTH_CHECK, RECORD).await.is_object();
    Killer::default().run_until(&pair, has_probe).await;
    put_secret(&pair.target, "c-kubeconfig", "another").await;

    let error = pair.relocation().run().await.unwrap_err();
    assert!(matches!(error, MoveError::Refused(_)), "{error}");
    assert!(error.to_string().contains("with other contents"), "{error}");
    let expected = Objects::from([("Cluster/c".to_owned(), Value::Null)]);
    pair.assert_settled(&pair.source, &expected).await;
}

#[tokio::test]
async fn of_two_moves_at_once_only_one_acts() {
    let pair = Pair::new().await;
    let before = objects(&pair.source).await;
    let relocation = pair.relocation();
    let results = <[_; 2]>::from(tokio::join!(relocation.run(), relocation.run()));

    let moved = results
        .iter()
        .filter(|result| matches!(result, Ok(Outcome::Moved { .. })));
    assert_eq!(moved.count(), 1, "{results:?}");
    pair.assert_settled(&pair.target, &before).await;
}

#[tokio::test]
async fn a_move_that_loses_its_lease_to_a_stalled_server_goes_on_by_itself() {
    let pair = Pair::new().await;
    let before = objects(&pair.source).await;
    let has_recovered = Arc::new(AtomicBool::new(false));

    let client = pair.source.client.clone();
    let is_answering = has_recovered.clone();
    // Both the Lease's renewals and the move's own record are written with PUT.
    let send = move |request: http::Request<Body>| {
        let is_stalled = request.method() == "PUT" && !is_answering.load(SeqCst);
        let client = client.clone();
        async move {
            if is_stalled {
                std::future::pending::<()>().await;
            }
            client.send(request).await
        }
    };
    let source = Client::new(tower::service_fn(send), "default");
    let waited = has_recovered.clone();
    let relocation =
        Move::new(source, pair.target.client.clone(), &pair.source.name).on_progress(move |step| {
            waited.fetch_or(matches!(step, Progress::WaitingForLock(_)), SeqCst);
        });

    relocation.run().await.unwrap();
    assert!(has_recovered.load(SeqCst));
    pair.assert_settled(&pair.target, &before).await;
}
