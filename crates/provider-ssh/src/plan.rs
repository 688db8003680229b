//! Picks the next step on a server, from what it reports. These are pure functions.

use crate::{
    agent::STATE_DIR,
    report::{Exit, Job, Owner, Report},
};
use semver::Version;

/// How long after a job has failed it is started again.
const RETRY_SECONDS: i64 = 30;
/// A failing upgrade takes the member down for minutes. This leaves time to correct its settings.
const UPGRADE_RETRY_SECONDS: i64 = 300;

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    /// Starts the Host's prepare script.
    Prepare,
    /// Starts `kubeadm join`.
    Join,
    /// Starts `kubeadm reset`.
    Reset,
    /// Removes our files from the server.
    RemoveState,
    /// Lets the Machine go without a reset, and keeps other Machines off the Host.
    MarkStranded,
    /// Waits for a job that is running.
    Await(Job),
    /// Nothing can be done, for this reason, until time passes or an admin acts.
    Blocked(String),
    Done,
}

/// The next step towards joining the cluster.
///
/// If the Host has a prepare script, `preparation` identifies that and the version that it must
/// have run for. `version` is the kubelet version that the Machine asks for.
pub(crate) fn to_join(
    report: &Report,
    preparation: Option<&str>,
    version: Option<&Version>,
) -> Step {
    match report.owner {
        Owner::Us | Owner::Nobody => {}
        Owner::Other => {
            return Step::Blocked(format!(
                "the server has another Machine's files; if that is gone, run kubeadm reset and \
                 remove {STATE_DIR}"
            ));
        }
        Owner::Cluster => {
            let why = "the server is in a cluster already; run kubeadm reset on it";
            return Step::Blocked(why.to_owned());
        }
    }
    if let Some(job) = report.running {
        return Step::Await(job);
    }
    if report.reset.is_some() {
        // The deletion of an earlier Machine of this name was interrupted.
        return Step::RemoveState;
    }
    if has_succeeded(report.join) {
        return Step::Done;
    }

    if let Some(preparation) = preparation {
        if report.prepared_for != preparation {
            return Step::Prepare;
        }
        if !has_succeeded(report.prepare) {
            return back_off(Job::Prepare, report.prepare).unwrap_or(Step::Prepare);
        }
    }
    if let Some(why) = check_programs(report, version) {
        return Step::Blocked(why);
    }
    back_off(Job::Join, report.join).unwrap_or(Step::Join)
}

/// The next step towards leaving the cluster. A server that is not ours is never reset.
pub(crate) fn to_leave(report: &Report) -> Step {
    match report.owner {
        Owner::Us => {}
        Owner::Nobody => return Step::Done,
        Owner::Other | Owner::Cluster => return Step::MarkStranded,
    }
    if let Some(job) = report.running {
        return Step::Await(job);
    }
    if has_succeeded(report.reset) {
        return Step::RemoveState;
    }
    back_off(Job::Reset, report.reset).unwrap_or(Step::Reset)
}

/// Says what is wrong with the server's kubelet or kubeadm, if anything is.
pub(crate) fn check_programs(report: &Report, version: Option<&Version>) -> Option<String> {
    if report.kubelet.is_none() || report.kubeadm.is_none() {
        return Some("kubelet or kubeadm is not on root's PATH".to_owned());
    }
    let found = report.kubelet.as_ref()?;
    let wanted = version?;
    if found == wanted {
        return None;
    }
    Some(format!(
        "its kubelet is {found}, and the Machine's version is {wanted}"
    ))
}

pub(crate) fn has_succeeded(exit: Option<Exit>) -> bool {
    exit.is_some_and(|exit| exit.code == 0)
}

/// Blocks if the job's last run has only just ended. The message gives the path of its log and does
/// not quote it, since that may hold a token.
pub(crate) fn back_off(job: Job, last: Option<Exit>) -> Option<Step> {
    let pause = if job == Job::Upgrade {
        UPGRADE_RETRY_SECONDS
    } else {
        RETRY_SECONDS
    };
    let exit = last.filter(|exit| (0..pause).contains(&exit.seconds_ago))?;
    Some(Step::Blocked(format!(
        "{} ended with the code {}, and will be repeated; see {STATE_DIR}/{}.log",
        job.description(),
        exit.code,
        job.files(),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use slipway_provider::bootstrap::parse_version;

    const OK: Option<Exit> = Some(Exit {
        code: 0,
        seconds_ago: 0,
    });
    const JUST_FAILED: Option<Exit> = Some(Exit {
        code: 7,
        seconds_ago: 1,
    });
    const LONG_FAILED: Option<Exit> = Some(Exit {
        code: 7,
        seconds_ago: 99,
    });

    fn prepared() -> Report {
        let kubelet = parse_version("Kubernetes v1.34.3+k3s1");
        let kubeadm = parse_version("v1.34.0");
        Report {
            owner: Owner::Us,
            kubelet,
            kubeadm,
            prepared_for: "new".into(),
            prepare: OK,
            ..Report::default()
        }
    }

    #[test]
    fn a_server_is_prepared_checked_and_joined_in_that_order() {
        for (report, expected) in [
            (Report::default(), "Prepare"),
            (
                Report {
                    owner: Owner::Cluster,
                    ..prepared()
                },
                "in a cluster already",
            ),
            (
                Report {
                    owner: Owner::Other,
                    ..prepared()
                },
                "another Machine's files",
            ),
            (
                Report {
                    prepared_for: "old".into(),
                    ..prepared()
                },
                "Prepare",
            ),
            (
                Report {
                    prepare: None,
                    ..prepared()
                },
                "Prepare",
            ),
            (
                Report {
                    prepare: JUST_FAILED,
                    ..prepared()
                },
                "the prepare script ended with the code 7",
            ),
            (
                Report {
                    prepare: LONG_FAILED,
                    ..prepared()
                },
                "Prepare",
            ),
            (
                Report {
                    kubelet: parse_version("v1.33.0"),
                    ..prepared()
                },
                "its kubelet is 1.33.0, and the Machine's version is 1.34.3",
            ),
            (
                Report {
                    kubeadm: None,
                    ..prepared()
                },
                "not on root's PATH",
            ),
            (prepared(), "Join"),
            (
                Report {
                    running: Some(Job::Join),
                    join: LONG_FAILED,
                    ..prepared()
                },
                "Await",
            ),
            (
                Report {
                    join: JUST_FAILED,
                    ..prepared()
                },
                "join.log",
            ),
            (
                Report {
                    join: OK,
                    prepared_for: "old".into(),
                    kubelet: None,
                    ..prepared()
                },
                "Done",
            ),
            (
                Report {
                    join: OK,
                    reset: OK,
                    ..prepared()
                },
                "RemoveState",
            ),
        ] {
            let step = format!(
                "{:?}",
                to_join(&report, Some("new"), parse_version("1.34.3").as_ref())
            );
            assert!(step.contains(expected), "{report:?} gave {step}");
        }

        let without_script = Report {
            prepare: JUST_FAILED,
            ..prepared()
        };
        assert_eq!(to_join(&without_script, None, None), Step::Join);
    }

    #[test]
    fn only_our_own_server_is_reset() {
        for (report, expected) in [
            (
                Report {
                    owner: Owner::Cluster,
                    ..prepared()
                },
                Step::MarkStranded,
            ),
            (
                Report {
                    owner: Owner::Other,
                    ..prepared()
                },
                Step::MarkStranded,
            ),
            (
                Report {
                    running: Some(Job::Join),
                    ..prepared()
                },
                Step::Await(Job::Join),
            ),
            (
                Report {
                    reset: LONG_FAILED,
                    ..prepared()
                },
                Step::Reset,
            ),
            (
                Report {
                    reset: OK,
                    ..prepared()
                },
                Step::RemoveState,
            ),
            (Report::default(), Step::Done),
        ] {
            assert_eq!(to_leave(&report), expected);
        }
    }
}
