//! Picks the next step on a control-plane member's server. These are pure functions.

use crate::{
    agent::STATE_DIR,
    plan::{Step, back_off, check_programs, has_succeeded},
    report::{Exit, Job, Owner, Report},
};
use semver::Version;
use slipway_provider::JobState;

/// A new kubelet may restart every container once, and their Pods show as ready until it has. No
/// condition tells that this is over, and the next member must not restart meanwhile.
const SETTLING_SECONDS: i64 = 20;

/// A change in place.
pub(crate) struct Goal<'a> {
    pub(crate) id: &'a str,
    /// Identifies the run of the prepare script that it needs, if any.
    pub(crate) preparation: Option<&'a str>,
    /// The version to upgrade to. Without one, the certificates are renewed.
    pub(crate) version: Option<&'a Version>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    Start(Job),
    Report(JobState),
}

pub(crate) fn running(job: Job) -> JobState {
    JobState::Running(format!("waiting for {}", job.description()))
}

/// The state of the one run of `kubeadm init` or `kubeadm join` that a member gets.
pub(crate) fn member_state(report: &Report) -> JobState {
    if let Some(why) = check_owner(report) {
        return why;
    }
    let ending = match report.join {
        _ if report.running.is_some() => return JobState::Running("waiting for kubeadm".into()),
        None if !report.has_begun_join => return JobState::NotStarted,
        None => "was interrupted".to_owned(),
        Some(Exit { code: 0, .. }) => return JobState::Succeeded,
        Some(Exit { code, .. }) => format!("ended with the code {code}"),
    };
    JobState::Failed(format!("kubeadm {ending}; see {STATE_DIR}/join.log"))
}

pub(crate) fn to_change(report: &Report, goal: &Goal<'_>) -> Action {
    if let Some(why) = check_owner(report) {
        return Action::Report(why);
    }
    if let Some(job) = report.running {
        return Action::Report(running(job));
    }
    let job = goal.version.map_or(Job::Renew, |_| Job::Upgrade);
    let last = report.change.filter(|_| report.changed_for == goal.id);
    if let Some(exit) = last.filter(|exit| exit.code == 0) {
        let is_settling = job == Job::Upgrade && (0..SETTLING_SECONDS).contains(&exit.seconds_ago);
        return Action::Report(match is_settling {
            true => JobState::Running("waiting for its Pods to restart".to_owned()),
            false => JobState::Succeeded,
        });
    }

    if let Some(preparation) = goal.preparation {
        let last = report
            .prepare
            .filter(|_| report.prepared_for == preparation);
        if !has_succeeded(last) {
            return retry(Job::Prepare, last);
        }
    }
    match check_programs(report, goal.version) {
        Some(why) => Action::Report(JobState::Failed(why)),
        None => retry(job, last),
    }
}

fn retry(job: Job, last: Option<Exit>) -> Action {
    match back_off(job, last) {
        Some(Step::Blocked(why)) => Action::Report(JobState::Failed(why)),
        _ => Action::Start(job),
    }
}

fn check_owner(report: &Report) -> Option<JobState> {
    matches!(report.owner, Owner::Other | Owner::Cluster)
        .then(|| JobState::Failed("the server is not this Machine's".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(lines: &str) -> Report {
        let programs = "owner=us\nkubelet=v1.34.3\nkubeadm=v1.34.3";
        Report::parse(&format!("{programs}\n{}", lines.replace(", ", "\n"))).unwrap()
    }

    #[test]
    fn kubeadm_runs_once_on_a_member() {
        for (lines, expected) in [
            ("", "NotStarted"),
            ("owner=nobody", "NotStarted"),
            ("owner=cluster", "not this Machine's"),
            ("began=join, running=join", "Running"),
            ("began=join", "was interrupted"),
            ("began=join, join=1 999", "ended with the code 1"),
            ("began=join, join=0 1", "Succeeded"),
        ] {
            let state = format!("{:?}", member_state(&report(lines)));
            assert!(state.contains(expected), "{lines}: {state}");
        }
    }

    #[test]
    fn an_upgrade_prepares_checks_and_then_runs_kubeadm() {
        let version = Version::new(1, 34, 3);
        let upgrade = Goal {
            id: "new",
            preparation: Some("p"),
            version: Some(&version),
        };
        let ready = "prepared-for=p, prepare=0 1";
        for (lines, expected) in [
            ("prepared-for=old, prepare=0 1".to_owned(), "Start(Prepare)"),
            ("prepared-for=p, prepare=7 1".to_owned(), "prepare.log"),
            ("prepared-for=p, prepare=7 99".to_owned(), "Start(Prepare)"),
            (format!("{ready}, kubelet=v1.33.4"), "its kubelet is 1.33.4"),
            (
                format!("{ready}, changed-for=old, change=0 1"),
                "Start(Upgrade)",
            ),
            (format!("{ready}, changed-for=new"), "Start(Upgrade)"),
            (format!("{ready}, running=upgrade"), "Running"),
            (
                format!("{ready}, changed-for=new, change=1 99"),
                "change.log",
            ),
            ("changed-for=new, change=0 1".to_owned(), "Running"),
            ("changed-for=new, change=0 99".to_owned(), "Succeeded"),
        ] {
            let action = format!("{:?}", to_change(&report(&lines), &upgrade));
            assert!(action.contains(expected), "{lines}: {action}");
        }

        let renewal = Goal {
            id: "new",
            preparation: None,
            version: None,
        };
        assert_eq!(to_change(&report(""), &renewal), Action::Start(Job::Renew));
    }
}
