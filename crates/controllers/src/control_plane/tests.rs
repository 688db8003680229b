//! Tables of what the planner does in each situation. The simulation covers how they follow on.

use super::{
    plan::plan,
    record::{InPlace, Joining, Record, Settled, Stage},
    state::{Drift, Lifecycle, Member, MemberMachine, State},
    step::Step,
    template,
};
use crate::{
    deadline::plus_seconds,
    fixtures::{now, object},
};
use serde_json::json;
use slipway_api::v1beta1::ControlPlane;
use slipway_provider::JobState;

/// A control plane at rest, with one member for each letter.
fn healthy(names: &str) -> State {
    let machines = names.chars().map(|name| MemberMachine {
        name: name.into(),
        node: name.into(),
        provisioned: Some(now()),
        created: now(),
        ..MemberMachine::default()
    });
    let members = names.chars().zip(1..).map(|(name, id)| Member {
        id,
        name: name.into(),
        has_joined: true,
        ..Member::default()
    });
    State {
        replicas: names.len(),
        join_timeout_seconds: 600,
        repair_after_seconds: 300,
        record: Record {
            stage: Stage::Running,
            settled: Some(Settled {
                version: String::new(),
                settings: String::new(),
            }),
            ..Record::default()
        },
        machines: machines.collect(),
        api_answers: true,
        members: Ok(members.collect()),
        join_job: None,
        has_spare: true,
        obstacle: None,
        is_settled: true,
    }
}

/// Changes the state by words such as `c:dead`, which are about the Machine or member `c`.
fn apply(state: &mut State, change: &str) {
    let (name, word) = change.split_once(':').unwrap_or(("a", change));
    let index = usize::from(name.as_bytes()[0] - b'a');
    let long_ago = Some(plus_seconds(now(), -700));
    let joining = |deadline| {
        Some(Joining {
            machine: name.to_owned(),
            deadline,
        })
    };

    let members = state.members.as_mut().unwrap();
    match word {
        "dead" => members[index].etcd_problem = Some("dead".into()),
        "sick" => members[index].node_problem = Some("sick".into()),
        "long" => members[index].unhealthy_since = long_ago,
        "learner" => members[index].is_learner = true,
        "nameless" => members[index].name.clear(),
        "expiring" => members[index].is_renewal_due = true,
        "foreign" => members[index].adoption_problem = Some("foreign".into()),
        "no-member" => members.retain(|member| member.name != name),
        "no-machine" => state.machines.retain(|machine| machine.name != name),

        "old" => state.machines[index].drift = Drift::Settings,
        "other-server" => state.machines[index].drift = Drift::Server,
        "ssh" => state.machines[index].can_change_in_place = true,
        "protected" => state.machines[index].is_protected = true,
        "marked" => state.machines[index].is_marked = true,
        "held" => state.machines[index].lifecycle = Lifecycle::Deleted,
        "deleted" => state.machines[index].lifecycle = Lifecycle::AwaitsDrain,
        "draining" => state.machines[index].lifecycle = Lifecycle::Draining,
        "drained" => state.machines[index].lifecycle = Lifecycle::AwaitsRemoval,
        "released" => state.machines[index].lifecycle = Lifecycle::Released(now()),

        "next" => state.record.joining = joining(None),
        "joining" => state.record.joining = joining(Some(plus_seconds(now(), 1))),
        "overdue" => state.record.joining = joining(long_ago),
        "changing" => {
            state.record.in_place = Some(InPlace {
                machine: name.to_owned(),
                since: now(),
                version: Some(String::new()),
                cordons: true,
            });
        }
        "kubeadm-failed" => state.join_job = Some(JobState::Failed("code 1".into())),
        "first" => state.record.stage = Stage::Initializing,
        "no-api" => state.api_answers = false,
        "no-quorum" => state.members = Err("silence".into()),
        "no-spare" => state.has_spare = false,
        "no-repairs" => state.repair_after_seconds = 0,
        "adopting" => state.record.settled = None,
        "unsettled" => state.is_settled = false,
        replicas => state.replicas = replicas.parse().unwrap(),
    }
}

/// Each case has the members, the changes, and the start of the step or of the wait's reason.
#[track_caller]
fn assert_plans(cases: &[(&str, &str, &str)]) {
    for (names, changes, expected) in cases {
        let mut state = healthy(names);
        for change in changes.split_whitespace() {
            apply(&mut state, change);
        }
        let step = match plan(&state, now()) {
            Step::Wait(wait) => format!("{}: {}", wait.reason, wait.message),
            Step::Delete { machine, .. } => format!("Delete {machine}"),
            step => format!("{step:?}").replace('"', ""),
        };
        assert!(step.starts_with(expected), "{names} with {changes}: {step}");
    }
}

#[test]
fn there_is_one_first_member_and_only_a_person_gives_it_up() {
    assert_plans(&[
        ("", "first no-api", "BeginJoin"),
        ("", "first no-api a:next", "CreateMachine"),
        ("a", "first no-api a:next", "HandOver"),
        ("a", "first a:next", "RecordRunning"),
        ("a", "first a:released", "WaitingForMachines"),
        ("a", "first a:joining", "RecordRunning"),
        ("a", "first a:joining a:deleted", "RecordRunning"),
        ("a", "first no-api a:overdue", "InitFailed"),
        ("a", "first a:joining kubeadm-failed", "InitFailed: code 1"),
        ("a", "first no-api a:overdue a:deleted", "EndJoin"),
        ("a", "first no-api a:deleted", "Release(a)"),
        ("a", "first no-api a:released", "WaitingForMachines"),
        ("", "1 no-quorum", "NoQuorum"),
    ]);
}

#[test]
fn a_member_that_never_started_is_removed_and_one_that_is_joining_is_not() {
    assert_plans(&[
        ("a", "3", "BeginJoin"),
        ("ab", "3 b:dead", "MemberUnhealthy: no member is added"),
        ("ab", "3 b:next b:no-member", "HandOver"),
        (
            "ab",
            "3 b:joining b:learner b:nameless b:long",
            "MemberJoining",
        ),
        ("ab", "3 b:joining b:learner b:deleted", "MemberJoining"),
        ("ab", "3 b:joining b:deleted b:no-member", "MemberJoining"),
        (
            "ab",
            "3 b:joining b:learner b:deleted kubeadm-failed",
            "RemoveMember(2)",
        ),
        ("ab", "3 b:overdue b:learner b:nameless", "Delete b"),
        (
            "ab",
            "3 b:overdue b:learner b:nameless b:deleted",
            "RemoveMember(2)",
        ),
        ("ab", "3 b:joining", "EndJoin"),
        (
            "ab",
            "3 b:learner b:nameless b:no-machine",
            "MemberWithoutMachine",
        ),
        (
            "ab",
            "3 no-repairs b:learner b:long b:no-machine",
            "RemoveMember(2)",
        ),
    ]);
}

#[test]
fn a_member_leaves_only_if_those_that_stay_can_spare_it() {
    assert_plans(&[
        ("abc", "a:deleted", "AllowDrain(a)"),
        ("abc", "a:drained", "RemoveMember(1)"),
        ("abc", "a:drained a:no-member", "Release(a)"),
        ("abc", "a:deleted a:dead", "RemoveMember(1)"),
        ("abc", "a:drained b:dead", "MemberUnhealthy"),
        ("abcde", "3 a:draining b:deleted", "RemovingMember"),
        ("abcde", "3 a:held", "RemovingMember"),
        ("a", "a:deleted", "BeginJoin"),
        ("abcd", "3 a:old", "Delete a"),
        ("abcd", "3 a:old d:learner", "MemberUnhealthy"),
        ("abcd", "3 a:old d:dead", "MemberUnhealthy"),
        ("abcd", "3 a:old c:marked", "Delete c"),
        ("abcd", "3 a:protected", "Delete b"),
    ]);
}

#[test]
fn a_member_is_repaired_once_its_time_is_up() {
    assert_plans(&[
        ("abc", "", "NothingToDo"),
        ("abc", "c:dead", "MemberUnhealthy"),
        ("abc", "c:dead c:long", "Delete c"),
        ("abc", "c:dead c:long no-repairs", "MemberUnhealthy"),
        ("abc", "c:dead c:long c:protected", "MemberUnhealthy"),
        ("abc", "c:dead c:long c:changing", "ChangeInPlace"),
        ("abc", "b:sick b:long c:dead", "MemberUnhealthy"),
        (
            "abc",
            "a:sick a:long b:sick b:long c:sick c:long",
            "MemberUnhealthy",
        ),
        ("abc", "c:dead c:long no-quorum", "NoQuorum"),
        ("abc", "c:no-member", "Delete c"),
        ("a", "a:sick a:long", "BeginJoin"),
        (
            "ab",
            "1 a:sick a:long b:next b:no-member no-spare",
            "HandOver",
        ),
        ("abc", "c:no-machine", "Adopt(3)"),
        ("abc", "c:foreign c:no-machine", "MemberWithoutMachine"),
    ]);
}

#[test]
fn an_adoption_removes_and_rebuilds_nothing() {
    assert_plans(&[
        ("abc", "adopting", "EndAdoption"),
        (
            "abc",
            "adopting 1",
            "AdoptionMismatch: the cluster has 3 members",
        ),
        (
            "abc",
            "adopting b:old",
            "AdoptionMismatch: b has another version",
        ),
        (
            "abc",
            "adopting c:dead c:long c:no-machine",
            "MemberWithoutMachine",
        ),
    ]);
}

#[test]
fn a_rollout_replaces_where_it_can_and_changes_in_place_where_it_must() {
    let in_place = "BeginInPlace { machine: b, is_renewal: false";
    assert_plans(&[
        ("abc", "b:old b:ssh", "BeginJoin"),
        ("abc", "b:old b:ssh no-spare", in_place),
        ("abc", "b:old b:ssh b:protected", in_place),
        ("abc", "b:old b:ssh no-spare c:sick", "MemberUnhealthy"),
        ("abc", "b:other-server b:ssh no-spare", "NoSpareServer"),
        (
            "abcd",
            "3 b:old b:ssh no-spare d:released d:no-member",
            "RollingOut",
        ),
        ("abc", "b:old b:protected", "Protected"),
        ("abc", "b:expiring", "BeginJoin"),
        (
            "abc",
            "b:expiring b:ssh",
            "BeginInPlace { machine: b, is_renewal: true",
        ),
        (
            "abc",
            "b:changing b:dead",
            "ChangeInPlace { may_start: true",
        ),
        (
            "abc",
            "b:changing c:sick",
            "ChangeInPlace { may_start: false",
        ),
        ("a", "a:changing no-quorum", "ChangeInPlace"),
        (
            "abc",
            "b:expiring b:ssh b:other-server no-spare",
            "BeginInPlace",
        ),
        (
            "abcd",
            "3 b:expiring b:ssh a:old d:next d:no-member",
            "BeginInPlace",
        ),
        ("abc", "unsettled b:old", "BeginJoin"),
        ("abc", "unsettled", "UpdateAddons"),
    ]);
}

#[test]
fn only_what_kubeadm_cannot_change_needs_a_new_server() {
    let with = |patch| {
        let mut spec = json!({"version": "1.33.4", "provider": {"config": {"kind": "A"}}});
        json_patch::merge(&mut spec, &patch);
        object::<ControlPlane>("c", json!({"spec": spec}))
    };
    let machine = template::new_machine(&with(json!({})), "m");
    let kubeadm = |configuration| json!({"kubeadm": {"clusterConfiguration": configuration}});

    for (patch, expected) in [
        (
            json!({"version": "v1.33.4", "replicas": 5, "schedulable": false}),
            Drift::None,
        ),
        (kubeadm(json!({"apiServer": {}})), Drift::None),
        (json!({"version": "1.34.3"}), Drift::Settings),
        (kubeadm(json!({"imageRepository": "r"})), Drift::Settings),
        (
            kubeadm(json!({"apiServer": {"certSANs": ["a"]}})),
            Drift::Server,
        ),
        (json!({"provider": {"config": {"size": 2}}}), Drift::Server),
        (json!({"schedulable": true}), Drift::Server),
    ] {
        assert_eq!(
            template::drift(&machine, &with(patch.clone()).spec),
            expected,
            "{patch}"
        );
    }
}

/// A release that computed other digests would replace every member of every cluster.
#[test]
fn a_stored_record_and_stored_digests_still_read_the_same() {
    let record =
        r#"{"stage":"Running","joining":{"machine":"a","deadline":"2026-01-01T00:00:00Z"}}"#;
    let annotations = json!({"cluster.k8s.io/control-plane-record": record});
    let spec = json!({
        "version": "1.34.3",
        "provider": {"config": {"kind": "A"}},
        "kubeadm": {"clusterConfiguration": {"imageRepository": "r"}},
    });
    let stored: ControlPlane = object(
        "c",
        json!({"metadata": {"annotations": annotations}, "spec": spec}),
    );

    assert!(Record::read(&stored).unwrap().unwrap().has_handed_over());
    let annotations = template::new_machine(&stored, "m").metadata.annotations;
    assert_eq!(
        annotations.unwrap()["cluster.k8s.io/member-settings"],
        "f9b606b2c23b/034077520750"
    );
}
