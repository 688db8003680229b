//! When etcd may lose a member, or gain one. These are pure functions.

use super::state::Member;

/// Why `leaving` may not be removed now, if it may not.
///
/// A member is given up only if all that stay are at least as well as it is. So a dead member goes
/// before a sick one, and a healthy one waits until its replacement has caught up.
pub(super) fn removal_risk(members: &[Member], leaving: &Member) -> Option<String> {
    if leaving.is_learner {
        return None;
    }
    let staying: Vec<&Member> = members
        .iter()
        .filter(|member| member.id != leaving.id)
        .collect();
    if !staying.iter().any(|member| member.is_healthy()) {
        return Some("no other member is healthy".to_owned());
    }

    let worse = staying.iter().find(|member| {
        (leaving.is_voting() && !member.is_voting())
            || (leaving.is_healthy() && !member.is_healthy())
    });
    if let Some(member) = worse {
        return Some(describe(member));
    }

    let voters = staying.iter().filter(|member| !member.is_learner).count();
    let voting = staying.iter().filter(|member| member.is_voting()).count();
    (voting * 2 <= voters).then(|| format!("only {voting} of the other {voters} members vote"))
}

/// Why no member may be added now, if none may. A new member raises the quorum before it can help.
pub(super) fn addition_risk(members: &[Member]) -> Option<String> {
    members
        .iter()
        .find(|member| !member.is_voting())
        .map(describe)
}

/// What is wrong with the first of these members that is unhealthy, if any is.
pub(super) fn first_problem<'a>(members: impl IntoIterator<Item = &'a Member>) -> Option<String> {
    members
        .into_iter()
        .find(|member| !member.is_healthy())
        .map(describe)
}

fn describe(member: &Member) -> String {
    let problem = member.problem().unwrap_or_default();
    format!("the member {} is unhealthy: {problem}", member.title())
}
