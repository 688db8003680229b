//! `slipway status`, `rollout` and `wait`, and `kubectl wait`.

use crate::harness::*;
use slipway_testenv::Process;
use tokio::net::{TcpListener, TcpStream};

const CAUSE: &str = "kubernetes.io/change-cause";

async fn cli(space: &Space<'_>, line: &str) -> Ran {
    let args: Vec<_> = line.split(' ').chain(["-n", &space.name]).collect();
    run(space.site.slipway(&args)).await
}

fn workers(replicas: i64, knobs: Value) -> Value {
    pool(DEPLOYMENT, "workers", replicas, simulated(knobs))
}

async fn rolled_out(space: &Space<'_>) -> Value {
    let stdout = cli(space, "rollout status md/workers --timeout 2m")
        .await
        .ok();
    assert_eq!(
        stdout,
        "machinedeployment \"workers\" successfully rolled out\n"
    );
    space.get(DEPLOYMENT, "workers").await
}

#[tokio::test]
async fn a_healthy_cluster_is_waited_for_and_drawn_down_to_its_nodes() {
    let space = space().await;
    space.create(CLUSTER, &cluster("prod")).await.ok();
    space
        .create(DEPLOYMENT, &workers(2, json!({"bootSeconds": 1})))
        .await
        .ok();
    space
        .create(
            HEALTH_CHECK,
            &object(
                HEALTH_CHECK,
                "workers",
                json!({"selector": {"matchLabels": {"pool": "workers"}}}),
            ),
        )
        .await
        .ok();
    assert_eq!(
        cli(&space, "wait prod --timeout 2m").await.ok(),
        "2 of 2 Machines are healthy\n"
    );
    assert_eq!(
        space
            .nodes()
            .await
            .iter()
            .filter(|node| is_ready(node))
            .count(),
        2
    );
    for kind in ["cl", "ma", "ms", "md", "mhc"] {
        let met = space
            .kubectl(&[
                "wait",
                "--for=condition=Ready",
                "--timeout=2m",
                "--all",
                kind,
            ])
            .await
            .ok();
        assert!(met.contains("condition met"), "{kind}: {met}");
    }

    let tree = cli(&space, "status").await.ok();
    let starts: Vec<_> = tree
        .lines()
        .skip(1)
        .map(|line| line.split('/').next().unwrap())
        .collect();
    let expected = "Cluster
└── MachineDeployment
    └── MachineSet
        ├── Machine
        │   └── Node
        └── Machine
            └── Node";
    assert_eq!(starts.join("\n"), expected);
    let column = |line: &str| {
        line[..line.find("True").or(line.find("READY")).unwrap()]
            .chars()
            .count()
    };
    assert!(
        tree.lines()
            .all(|line| column(line) == column(&tree[..tree.find('\n').unwrap()])),
        "{tree}"
    );

    let json: Value =
        serde_json::from_str(&cli(&space, "status workers -o json").await.ok()).unwrap();
    assert_eq!(
        json["items"][0]["replicas"],
        json!({"available": 2, "desired": 2})
    );
    let everywhere = cli(&space, "status -A").await.ok();
    assert!(
        everywhere
            .lines()
            .any(|line| line.starts_with(&space.name) && line.contains("Cluster/prod"))
    );
    cli(&space, "status md/prod")
        .await
        .fails(1, "MachineDeployment \"prod\" not found");
    cli(&space, "status pod/prod")
        .await
        .fails(2, "unknown kind");
    cli(&space, "wait typo --timeout 1s")
        .await
        .fails(1, "Cluster \"typo\" not found");

    space
        .patch(DEPLOYMENT, "workers", json!({"spec": {"replicas": 3}}))
        .await
        .ok();
    assert_eq!(
        cli(&space, "wait --timeout 2m").await.ok(),
        "3 of 3 Machines are healthy\n"
    );
}

#[tokio::test]
async fn what_is_stuck_is_listed_with_its_reason_as_plain_text() {
    let space = space().await;
    cli(&space, "wait --timeout 0")
        .await
        .fails(1, "no Clusters or Machines found");
    space
        .create(
            MACHINE,
            &object(
                MACHINE,
                "broken",
                simulated(json!({"fault": "CreateTerminal"})),
            ),
        )
        .await
        .ok();
    let paused = annotated("cluster.k8s.io/paused", "");
    space
        .create(
            MACHINE,
            &merged(object(MACHINE, "noisy", json!({})), paused),
        )
        .await
        .ok();
    space
        .await_reason(MACHINE, "noisy", "Paused", "Paused")
        .await;
    space
        .patch(
            MACHINE,
            "noisy/status",
            json!({"status": {"failureMessage": "a\u{1b}[2J\n\tb\u{9b}"}}),
        )
        .await
        .ok();
    space
        .await_reason(MACHINE, "broken", "Ready", "Failed")
        .await;

    let listed = cli(&space, "wait --timeout 1s")
        .await
        .fails(1, "0 of 2 Machines are healthy")
        .stdout;
    for text in [listed, cli(&space, "status").await.ok()] {
        assert!(
            text.contains("CreateError: simulated terminal fault"),
            "{text}"
        );
        assert!(text.contains(r"a\u{1b}[2J\n\tb\u{9b}"), "{text}");
    }
    assert!(
        cli(&space, "status -o json")
            .await
            .ok()
            .contains(r"a\u001b[2J\n\tb\u009b")
    );
}

#[tokio::test]
async fn a_watch_shows_changes_until_it_is_interrupted() {
    let space = space().await;
    let log = space
        .site
        .control_plane
        .dir()
        .join(format!("{}.log", space.name));
    let mut watch = Process::spawn(
        space
            .site
            .slipway(&["status", "--watch", "-n", &space.name]),
        &log,
    )
    .unwrap();
    let read = async || std::fs::read_to_string(&log).unwrap();
    until("the first look", read, |text| {
        text.contains("no Clusters or Machines found")
    })
    .await;
    space
        .create(MACHINE, &object(MACHINE, "late", simulated(json!({}))))
        .await
        .ok();
    until("the Node", read, |text| text.contains("└── Node/")).await;
    watch.signal("INT").unwrap();
    assert!(
        until(
            "the end",
            async || watch.try_wait().unwrap(),
            Option::is_some
        )
        .await
        .unwrap()
        .success()
    );
}

#[tokio::test]
async fn wait_rides_out_a_dropped_connection() {
    let space = space().await;
    space
        .create(MACHINE, &object(MACHINE, "one", simulated(json!({}))))
        .await
        .ok();
    let config = std::fs::read_to_string(space.site.control_plane.kubeconfig()).unwrap();
    let server = space.site.control_plane.kubeconfig();
    let server = kube::config::Kubeconfig::read_from(server)
        .unwrap()
        .clusters
        .remove(0)
        .cluster
        .unwrap()
        .server
        .unwrap();
    let server = server.trim_start_matches("https://");
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let path = space
        .site
        .control_plane
        .dir()
        .join(format!("{}.kubeconfig", space.name));
    std::fs::write(
        &path,
        config.replace(server, &relay.local_addr().unwrap().to_string()),
    )
    .unwrap();

    let relay = async {
        // Close the first connection at once, and relay all later ones.
        let first = relay.accept().await;
        drop(first);

        loop {
            let mut near = relay.accept().await.unwrap().0;
            let mut far = TcpStream::connect(server).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    };
    let command = slipway(&[
        "wait",
        "--timeout=2m",
        "-n",
        &space.name,
        "--kubeconfig",
        path.to_str().unwrap(),
    ]);
    let ran = tokio::select! { ran = run(command) => ran, never = relay => never };
    assert!(
        ran.code == 0 && ran.stderr.contains("trying again"),
        "{ran:?}"
    );
}

#[tokio::test]
async fn undo_restores_a_template_that_only_v1alpha1_admits() {
    let space = space().await;
    let config = json!({"kind": "SimulatedMachine", "unknown": null});
    let spec = json!({"versions": {"kubelet": "latest"}, "providerConfig": {"value": config}});
    let mut first = pool(DEPLOYMENT.old(), "workers", 0, spec);
    first["metadata"]["annotations"] = json!({CAUSE: "first"});
    space.create(DEPLOYMENT.old(), &first).await.ok();
    let first = rolled_out(&space).await;
    assert_eq!(
        first["spec"]["template"]["spec"]["provider"]["config"],
        config
    );
    cli(&space, "rollout undo workers")
        .await
        .fails(1, "no earlier revision");

    let spec = simulated(json!({"bootSeconds": 1}));
    let mut edit = json!({
        "metadata": {"annotations": {CAUSE: "second"}},
        "spec": {"template": {"spec": spec}},
    });
    edit["spec"]["template"]["spec"]["provider"]["config"]["unknown"] = Value::Null;
    edit["spec"]["deletePolicy"] = "Oldest".into();
    space.patch(DEPLOYMENT, "workers", edit).await.ok();
    let second = rolled_out(&space).await;
    let history = cli(&space, "rollout history md workers").await.ok();
    let rows: Vec<_> = history
        .lines()
        .skip(2)
        .map(|line| (&line[..1], line.rsplit(' ').next().unwrap()))
        .collect();
    assert_eq!(rows, [("1", "first"), ("2", "second")]);
    let details = cli(&space, "rollout history workers --revision 1")
        .await
        .ok();
    assert!(
        details.contains("version: latest") && !details.contains("machine-template-hash"),
        "{details}"
    );

    cli(&space, "rollout undo workers --to-revision 9")
        .await
        .fails(1, "no revision 9");
    assert!(
        cli(&space, "rollout undo workers --to-revision 2")
            .await
            .ok()
            .contains("skipped rollback")
    );
    for flag in ["--dry-run", "--dry-run=server"] {
        assert!(
            cli(&space, &format!("rollout undo workers {flag}"))
                .await
                .ok()
                .ends_with("dry run)\n")
        );
        assert_eq!(
            space.get(DEPLOYMENT, "workers").await["spec"],
            second["spec"]
        );
    }

    let undone = cli(&space, "rollout undo machinedeployment/workers").await;
    let is_warned = undone
        .stderr
        .contains("warning: spec.template.spec.versions.kubelet");
    assert_eq!(is_warned, space.site.relays_warnings(), "{undone:?}");
    assert_eq!(
        undone.ok(),
        "machinedeployment.cluster.k8s.io/workers rolled back\n"
    );
    let third = rolled_out(&space).await;
    assert_eq!(
        third["spec"],
        merged(first["spec"].clone(), json!({"deletePolicy": "Oldest"}))
    );
    assert_eq!(third["metadata"]["annotations"][CAUSE], "first");
    cli(&space, "rollout status workers --revision 3")
        .await
        .ok();
    cli(&space, "rollout status workers --revision 2")
        .await
        .fails(1, "is at revision 3");
}

#[tokio::test]
async fn restart_replaces_the_machines_unless_paused_and_undo_goes_back() {
    let space = space().await;
    space.create(DEPLOYMENT, &workers(2, json!({}))).await.ok();
    let first = rolled_out(&space).await;
    let before = names(&space.list(MACHINE).await);

    cli(&space, "rollout resume workers")
        .await
        .fails(1, "is not paused");
    assert!(
        cli(&space, "rollout pause workers")
            .await
            .ok()
            .ends_with("/workers paused\n")
    );
    cli(&space, "rollout pause workers")
        .await
        .fails(1, "is already paused");
    cli(&space, "rollout restart workers")
        .await
        .fails(1, "rollout resume");
    cli(&space, "rollout resume workers").await.ok();

    cli(&space, "rollout restart workers").await.ok();
    rolled_out(&space).await;
    let after = names(&space.list(MACHINE).await);
    assert!(
        after.len() == 2 && after.iter().all(|name| !before.contains(name)),
        "{before:?} {after:?}"
    );

    cli(&space, "rollout pause workers").await.ok();
    cli(&space, "rollout undo workers")
        .await
        .fails(1, "rollout resume");
    cli(&space, "rollout resume workers").await.ok();
    cli(&space, "rollout undo workers").await.ok();
    assert_eq!(rolled_out(&space).await["spec"], first["spec"]);

    cli(&space, "rollout restart ms/workers")
        .await
        .fails(2, "has no rollout");
    cli(&space, "rollout status typo")
        .await
        .fails(1, "not found");
}

#[tokio::test]
async fn a_stalled_rollout_times_out_or_passes_its_deadline() {
    let space = space().await;
    space
        .create(DEPLOYMENT, &workers(1, json!({"fault": "NeverReady"})))
        .await
        .ok();
    space
        .await_reason(DEPLOYMENT, "workers", "Ready", "WaitingForMachines")
        .await;
    let step = "0 of 1 updated Machines are available";
    assert!(
        cli(&space, "rollout status workers --watch=false")
            .await
            .ok()
            .contains(step)
    );
    cli(&space, "rollout status workers --timeout 1s")
        .await
        .fails(1, &format!("timed out after 1s: {step}"));

    space
        .patch(
            DEPLOYMENT,
            "workers",
            json!({"spec": {"progressDeadlineSeconds": 1}}),
        )
        .await
        .ok();
    cli(&space, "rollout status workers --timeout 2m")
        .await
        .fails(1, "exceeded its progress deadline");
    assert!(
        cli(&space, "status")
            .await
            .ok()
            .contains("ProgressDeadlineExceeded: no progress")
    );
}

#[tokio::test]
async fn a_rollback_that_was_planned_before_another_edit_is_a_conflict() {
    use slipway::rollout::{History, undo};

    let space = space().await;
    let upgrade = |version| json!({"spec": {"template": {"spec": {"version": version}}}});
    space.create(DEPLOYMENT, &workers(0, json!({}))).await.ok();
    rolled_out(&space).await;
    space
        .patch(DEPLOYMENT, "workers", upgrade("1.34.1"))
        .await
        .ok();
    let seen = serde_json::from_value(rolled_out(&space).await).unwrap();
    let sets = space
        .list(SET)
        .await
        .into_iter()
        .map(|set| serde_json::from_value(set).unwrap());
    let edit = undo(&seen, History::new(&seen, sets).get(0).unwrap())
        .unwrap()
        .unwrap();

    space
        .patch(DEPLOYMENT, "workers", upgrade("1.34.2"))
        .await
        .ok();
    for (kind, patch) in [
        (DEPLOYMENT, edit.patch),
        (DEPLOYMENT.old(), edit.v1alpha1_patch.unwrap()),
    ] {
        let kube::api::Patch::Json(steps) = patch else {
            panic!("{patch:?}")
        };
        let reply = space
            .call(
                "PATCH",
                kind,
                "/workers",
                "application/json-patch+json",
                &json!(steps),
            )
            .await;
        assert_eq!(
            (reply.code, text(&reply.body["reason"])),
            (409, "Conflict"),
            "{reply:?}"
        );
    }
}
