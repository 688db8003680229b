//! The step in which a member's host dies.

use super::fixture::{Fixture, OLD, ready_message};
use crate::harness::*;

/// Returns its name. Its host stays off.
pub async fn a_dead_member_is_replaced(fixture: &Fixture<'_>) -> String {
    let before = fixture.voters().await;
    let dead = before.first().unwrap();
    fixture.hosts.of_node(dead).power_off();
    let waiting = fixture.await_decision("MemberUnhealthy").await;
    assert!(ready_message(&waiting).contains(dead), "{waiting}");
    assert_eq!(fixture.voters().await, before);

    // It leaves before its successor joins, which would raise the quorum to three.
    fixture.hosts.hold("join");
    let joins = fixture.hosts.count("join");
    fixture.change(json!({"repairAfterSeconds": 1})).await.ok();
    fixture.await_runs("join", joins + 1).await;
    assert_eq!(fixture.hosts.calls().last().unwrap().voters, 2);
    let patient = json!({"repairAfterSeconds": null});
    fixture.change(patient).await.ok();
    fixture.hosts.release("join");

    let after = fixture.await_ready(3, OLD).await;
    assert_eq!(Vec::from_iter(before.difference(&after)), [dead]);
    dead.clone()
}
