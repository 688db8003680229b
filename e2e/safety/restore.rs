//! A backup can be restored in any order, with no special steps.

use super::*;

const KINDS: [Kind; 4] = [CLUSTER, DEPLOYMENT, SET, MACHINE];

/// Builds seven servers and destroys two: a deployment that has rolled once, a set, and a Machine
/// on its own.
async fn start_fleet(space: &Space<'_>) {
    space.create(CLUSTER, &cluster("c")).await.ok();
    start_pool(space, 2, json!({})).await;
    space
        .patch(
            DEPLOYMENT,
            "a",
            json!({"spec": {"template": {"spec": {"version": kubelet(1)}}}}),
        )
        .await
        .ok();
    space
        .create(SET, &pool(SET, "b", 2, simulated(json!({}))))
        .await
        .ok();
    crate::machines::start(space, "single", json!({})).await;
    await_fleet(space).await;
}

async fn await_fleet(space: &Space<'_>) -> Vec<String> {
    space.await_ready(DEPLOYMENT, "a").await;
    space.await_ready(SET, "b").await;
    let is_whole = |machines: &Vec<Value>| machines.len() == 5 && machines.iter().all(is_ready);
    names(
        &until(
            "five ready Machines",
            async || space.list(MACHINE).await,
            is_whole,
        )
        .await,
    )
}

/// Restores the kinds in `order`. With `gaps`, waits until the controllers have seen each kind
/// before it restores the next.
async fn restore(space: &Space<'_>, backup: &Backup, order: [Kind; 4], gaps: bool) {
    for kind in order {
        for object in backup.of_kind(kind) {
            space.create(kind, object).await.ok();
        }
        let are_seen = |objects: &Vec<Value>| {
            objects
                .iter()
                .all(|object| object["status"]["conditions"].is_array())
        };
        if gaps {
            until(
                "a look at each object",
                async || space.list(kind).await,
                are_seen,
            )
            .await;
        }
    }
}

#[tokio::test]
async fn a_pool_whose_members_never_come_back_says_so_and_goes_on_when_told() {
    let space = counted_space().await;
    let identity = "cluster.k8s.io/identity";
    let restored = merged(
        pool(DEPLOYMENT, "a", 2, simulated(json!({}))),
        annotated(identity, "a/an-earlier-uid"),
    );
    space.create(DEPLOYMENT, &restored).await.ok();
    let waiting = space
        .await_reason(DEPLOYMENT, "a", "Ready", "WaitingForRestore")
        .await;
    assert!(
        text(&condition(&waiting, "Ready")["message"]).contains(identity),
        "{waiting}"
    );
    space.assert_servers(0, 0);

    space
        .patch(DEPLOYMENT, "a", annotated(identity, Value::Null))
        .await
        .ok();
    space.await_ready(DEPLOYMENT, "a").await;
    space.assert_servers(2, 0);
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn objects_come_back_in_any_order_and_no_server_is_built_or_destroyed() {
        let (site, manager) = Site::with_ledger(&[ALONE]).await;
        let orders = [
            [CLUSTER, DEPLOYMENT, SET, MACHINE],
            [DEPLOYMENT, MACHINE, SET, CLUSTER],
            [SET, CLUSTER, DEPLOYMENT, MACHINE],
            [SET, MACHINE, DEPLOYMENT, CLUSTER],
            [MACHINE, DEPLOYMENT, CLUSTER, SET],
            [MACHINE, SET, CLUSTER, DEPLOYMENT],
        ];
        let prepare = async |(index, order): (usize, [Kind; 4])| {
            let space = site.space().await;
            start_fleet(&space).await;
            let backup = Backup::take(&space, &KINDS).await;
            (
                space,
                if index < orders.len() {
                    backup
                } else {
                    backup.without_owners()
                },
                order,
            )
        };
        let trials = futures::future::join_all(
            orders
                .iter()
                .chain(&orders)
                .copied()
                .enumerate()
                .map(prepare),
        )
        .await;
        manager.stop("TERM").await;
        for (space, ..) in &trials {
            space.lose(&KINDS).await;
        }
        let manager = site.ledger_manager(&[ALONE]).await;
        manager.await_log("controllers started").await;
        site.await_webhooks().await;

        let check = async |(space, backup, _): &(Space<'_>, Backup, [Kind; 4])| {
            let machines = await_fleet(space).await;
            assert_eq!(
                machines,
                backup.of_kind(MACHINE).map(name).collect::<Vec<_>>()
            );
            assert_eq!(
                names(&space.list(SET).await),
                backup.of_kind(SET).map(name).collect::<Vec<_>>()
            );
            space.assert_servers(7, 2);
        };
        let restores = trials.iter().map(async |trial| {
            restore(&trial.0, &trial.1, trial.2, true).await;
            check(trial).await;
        });
        futures::future::join_all(restores).await;

        // A pause still keeps the controllers out of a restore.
        let (space, backup, order) = &trials[0];
        let pause = async |value| {
            space
                .patch(
                    CRD,
                    "machines.cluster.k8s.io",
                    annotated("operator.slipway/paused", value),
                )
                .await
        };
        pause(json!("")).await.ok();
        manager
            .await_log("has the annotation operator.slipway/paused")
            .await;
        space.lose(&KINDS).await;
        restore(space, backup, *order, false).await;
        assert!(
            space
                .list(MACHINE)
                .await
                .iter()
                .all(|machine| machine["status"]["conditions"].is_null())
        );
        pause(Value::Null).await.ok();
        check(&trials[0]).await;

        // The restored objects have their owners again, so deleting the Cluster deletes them all.
        space.delete(CLUSTER, "c").await.ok();
        space.await_gone(CLUSTER, "c").await;
        space.assert_servers(7, 7);
    }

    #[tokio::test]
    async fn odd_backups_cost_no_server_either() {
        let (site, manager) = Site::with_ledger(&[ALONE]).await;
        let old = site.space().await;
        let paused = site.space().await;
        let draining = site.space().await;
        let setless = site.space().await;
        start_fleet(&old).await;
        start_pool(&paused, 2, json!({})).await;
        paused
            .patch(
                DEPLOYMENT,
                "a",
                merged(annotated(PAUSED, ""), annotated(PROTECT, "")),
            )
            .await
            .ok();
        let hook = "pre-terminate.delete.hook.machine.cluster.k8s.io/test";
        start_pool(
            &draining,
            4,
            json!({"spec": {"template": annotated(hook, "")}}),
        )
        .await;
        draining
            .patch(DEPLOYMENT, "a/scale", json!({"spec": {"replicas": 3}}))
            .await
            .ok();
        let machines = until(
            "a deletion",
            async || draining.list(MACHINE).await,
            |all| all.iter().any(is_deleting),
        )
        .await;
        let leaving = name(
            machines
                .iter()
                .find(|machine| is_deleting(machine))
                .unwrap(),
        );
        setless
            .create(SET, &pool(SET, "a", 2, simulated(json!({}))))
            .await
            .ok();
        setless.await_ready(SET, "a").await;

        manager.stop("TERM").await;
        let _webhooks = site.ledger_manager(&["--controllers=none"]).await;
        site.await_webhooks().await;
        let old_kinds = KINDS.map(Kind::old);
        let mut backups = Vec::new();
        for (space, kinds) in [
            (&old, &old_kinds[..]),
            (&paused, &KINDS),
            (&draining, &KINDS),
            (&setless, &[SET]),
        ] {
            backups.push((space, Backup::take(space, kinds).await));
            space.lose(kinds).await;
        }
        let _manager = site
            .ledger_manager(&["--webhook-bind-address=127.0.0.1:0"])
            .await;
        let lost_owner = names(&setless.list(MACHINE).await);
        for machine in &lost_owner {
            setless
                .await_reason(MACHINE, machine, "Deleting", "OwnerGone")
                .await;
        }
        for (space, backup) in &backups {
            for (kind, object) in &backup.0 {
                space.create(*kind, object).await.ok();
            }
        }

        await_fleet(&old).await;
        old.assert_servers(7, 2);

        // A paused pool adopts nothing, but the objects that it selects are still protected.
        for kind in [SET, MACHINE] {
            assert_refused(
                &paused.delete(kind, name(&paused.list(kind).await[0])).await,
                PROTECT,
            );
        }
        paused.assert_servers(2, 0);

        draining
            .await_reason(MACHINE, leaving, "Deleting", "WaitingForPreTerminateHook")
            .await;
        draining
            .patch(MACHINE, leaving, annotated(hook, Value::Null))
            .await
            .ok();
        draining.await_ready(DEPLOYMENT, "a").await;
        draining.await_gone(MACHINE, leaving).await;
        draining.assert_servers(4, 1);

        setless
            .patch(SET, "a", annotated("cluster.k8s.io/identity", Value::Null))
            .await
            .ok();
        let waiting = setless
            .await_reason(SET, "a", "Ready", "MachinesLeftBehind")
            .await;
        assert!(
            text(&condition(&waiting, "Ready")["message"]).contains(&lost_owner[0]),
            "{waiting}"
        );
        setless.assert_servers(2, 0);
    }
}
