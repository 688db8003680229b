//! The next step on a server, from what it reports.

use crate::agent::{Exit, Owner, Report, STATE};

const RETRY_SECONDS: i64 = 30;

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Prepare,
    Join,
    Reset,
    /// Removes our files from the server.
    Forget,
    /// Lets the Machine go, and keeps the Host from the next one.
    SetAside,
    /// A job is at work.
    Await(&'static str),
    /// It takes time or an admin.
    Blocked(String),
    Done,
}

/// `preparation` identifies the script and the version that it must have run for, if there is a script.
pub(crate) fn to_join(
    report: &Report,
    preparation: Option<&str>,
    version: Option<&semver::Version>,
) -> Step {
    match report {
        Report {
            owner: Owner::Other,
            ..
        } => Step::Blocked(format!(
            "the server has another Machine's files; if that is gone, run kubeadm reset and remove {STATE}"
        )),
        Report {
            owner: Owner::Cluster,
            ..
        } => {
            Step::Blocked("the server is in a cluster already; run kubeadm reset on it".to_owned())
        }
        Report {
            running: Some(job), ..
        } => Step::Await(job),
        Report {
            join: Some(Exit { code: 0, .. }),
            reset: None,
            ..
        } => Step::Done,
        // An earlier Machine of this name was interrupted in its deletion.
        Report { reset: Some(_), .. } => Step::Forget,
        _ if preparation.is_some_and(|wanted| report.prepared_for != wanted) => Step::Prepare,
        _ if preparation.is_some() && report.prepare.is_none_or(|exit| exit.code != 0) => again(
            report.prepare,
            Step::Prepare,
            "the prepare script",
            "prepare",
        ),
        Report { kubelet: None, .. } | Report { kubeadm: None, .. } => {
            Step::Blocked("kubelet or kubeadm is not on root's PATH".to_owned())
        }
        Report {
            kubelet: Some(found),
            ..
        } if let Some(wanted) = version.filter(|wanted| *wanted != found) => Step::Blocked(
            format!("its kubelet is {found}, and the Machine's version is {wanted}"),
        ),
        _ => again(report.join, Step::Join, "kubeadm join", "join"),
    }
}

/// A server that we never touched is left as it is.
pub(crate) fn to_leave(report: &Report) -> Step {
    match report {
        Report {
            owner: Owner::Nobody,
            ..
        } => Step::Done,
        Report {
            owner: Owner::Other | Owner::Cluster,
            ..
        } => Step::SetAside,
        Report {
            running: Some(job), ..
        } => Step::Await(job),
        Report {
            reset: Some(Exit { code: 0, .. }),
            ..
        } => Step::Forget,
        _ => again(report.reset, Step::Reset, "kubeadm reset", "reset"),
    }
}

/// The job's own output stays on the server, since it may hold a token.
fn again(last: Option<Exit>, step: Step, what: &str, log: &str) -> Step {
    match last.filter(|exit| (0..RETRY_SECONDS).contains(&exit.seconds_ago)) {
        Some(Exit { code, .. }) => Step::Blocked(format!(
            "{what} ended with the code {code}, and will be repeated; see {STATE}/{log}.log"
        )),
        None => step,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::release;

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
        let kubelet = release("Kubernetes v1.34.3+k3s1");
        let kubeadm = release("v1.34.0");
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
                    kubelet: release("v1.33.0"),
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
                    running: Some("kubeadm join"),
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
                "Forget",
            ),
        ] {
            let step = format!(
                "{:?}",
                to_join(&report, Some("new"), release("1.34.3").as_ref())
            );
            assert!(step.contains(expected), "{report:?} gave {step}");
        }
        assert_eq!(
            to_join(
                &Report {
                    prepare: JUST_FAILED,
                    ..prepared()
                },
                None,
                None
            ),
            Step::Join
        );
    }

    #[test]
    fn only_our_own_server_is_reset() {
        for (report, expected) in [
            (
                Report {
                    owner: Owner::Cluster,
                    ..prepared()
                },
                Step::SetAside,
            ),
            (
                Report {
                    owner: Owner::Other,
                    ..prepared()
                },
                Step::SetAside,
            ),
            (
                Report {
                    running: Some("kubeadm join"),
                    ..prepared()
                },
                Step::Await("kubeadm join"),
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
                Step::Forget,
            ),
            (Report::default(), Step::Done),
        ] {
            assert_eq!(to_leave(&report), expected);
        }
    }
}
