//! Commands that are stopped halfway. Each run starts a control plane, so these tests are long.

use super::admin::*;
use crate::harness::*;
use std::{collections::BTreeSet, process::Command};

/// The steps in a command's output, without the times, counts and names that vary.
fn steps(output: &str) -> BTreeSet<String> {
    let lines = output
        .lines()
        .filter_map(|line| Some(line.split_once("s] ")?.1));
    let steps = lines.filter(|line| !line.starts_with("Waiting"));
    let first_words = |line: &str| {
        let words = line
            .split(' ')
            .filter(|word| word.chars().all(char::is_alphabetic));
        words.take(4).collect::<Vec<_>>().join(" ")
    };
    steps.map(first_words).collect()
}

/// Kills the command as soon as it reports a step that no run before it has, until a run ends.
/// Returns that run's output.
async fn kill_at_each_step(admin: &Admin, command: impl Fn() -> Command) -> String {
    let mut seen = BTreeSet::new();
    for kills in 0.. {
        let mut running = admin.spawn(command());
        // A command that has removed something is at its end, and is left to say so.
        let has_new_step =
            |output: &str| !steps(output).is_subset(&seen) && !output.contains("] Removed ");
        let (output, code) = admin.follow(&mut running, has_new_step).await;
        if let Some(code) = code {
            assert!(code == 0 && kills >= 4, "after {kills} kills: {output}");
            return output;
        }
        seen.extend(steps(&output));
    }
    unreachable!()
}

#[tokio::test]
async fn a_kill_at_every_step_builds_and_resets_each_server_once() {
    let admin = Admin::new(4).await;
    admin.describe(3, &[workers("workers", 1)]);

    let output = kill_at_each_step(&admin, || admin.create()).await;
    assert!(
        output.ends_with(CREATED) || output.ends_with("exists already\n"),
        "{output}"
    );
    let commands = ["init", "join", "reset"];
    assert_eq!(
        commands.map(|command| admin.hosts.count(command)),
        [1, 3, 0]
    );
    assert_eq!(admin.hosts.members().await.len(), 3);
    assert_eq!(admin.space().list(MACHINE).await.len(), 4);

    let output = kill_at_each_step(&admin, || admin.delete()).await;
    assert!(output.ends_with(DELETED), "{output}");
    admin.assert_all_is_gone();
}

#[tokio::test]
async fn a_half_made_cluster_is_taken_down_without_a_kubeconfig() {
    let admin = Admin::new(3).await;
    admin.describe(3, &[]);
    let mut creating = admin.hold_at("join", admin.create()).await;
    creating.signal("INT");
    let (output, code) = admin.follow(&mut creating, |_| false).await;
    assert_eq!(code, Some(1), "{output}");
    assert!(
        output.contains("`slipway delete cluster -n team prod` to take it down"),
        "{output}"
    );
    admin.hosts.release("join");

    run(admin.slipway("delete cluster prod --yes"))
        .await
        .fails(1, "There is an unfinished cluster team/prod here");
    run(admin.slipway("delete cluster -n team prod --yes --kubeconfig typo"))
        .await
        .fails(1, "may be a Cluster in the kubeconfig's cluster too");
    let delete = || admin.slipway("delete cluster -n team prod --yes");
    drop(admin.hold_at("reset", delete()).await);
    admin.hosts.release("reset");
    run(admin.create())
        .await
        .fails(1, "team/prod is being deleted");

    let output = admin.finish(delete()).await;
    assert!(output.ends_with(DELETED), "{output}");
    admin.assert_all_is_gone();
}

#[tokio::test]
async fn a_cluster_is_taken_down_from_the_middle_of_its_move() {
    for step in ["] Copying", "] Handed"] {
        let admin = Admin::new(1).await;
        admin.describe(1, &[]);
        let mut creating = admin.spawn(admin.create());
        let (output, code) = admin
            .follow(&mut creating, |output| output.contains(step))
            .await;
        assert_eq!(code, None, "{output}");
        drop(creating);

        let output = admin.finish(admin.delete()).await;
        assert!(output.ends_with(DELETED), "{output}");
        admin.assert_all_is_gone();
    }
}
