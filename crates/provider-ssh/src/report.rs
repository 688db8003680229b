//! What `agent.sh` reports about a server.

use semver::Version;
use slipway_provider::bootstrap::parse_version;

/// Who is using a server.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Owner {
    /// The Machine that is asking.
    Us,
    /// Another Machine. That may happen if two Hosts have the same address.
    Other,
    /// It was joined to a cluster without us.
    Cluster,
    #[default]
    Nobody,
}

/// A long step. It runs on the server, detached from the SSH session that started it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Job {
    Prepare,
    Join,
    Reset,
    Upgrade,
    Renew,
}

impl Job {
    /// The step of `agent.sh` that starts it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Join => "join",
            Self::Reset => "reset",
            Self::Upgrade => "upgrade",
            Self::Renew => "renew",
        }
    }

    /// The name of its files on the server.
    pub(crate) fn files(self) -> &'static str {
        match self {
            Self::Upgrade | Self::Renew => "change",
            _ => self.name(),
        }
    }

    /// What status messages call it.
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Prepare => "the prepare script",
            Self::Join => "kubeadm join",
            Self::Reset => "kubeadm reset",
            Self::Upgrade => "kubeadm upgrade",
            Self::Renew => "kubeadm certs renew",
        }
    }
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Exit {
    pub(crate) code: i64,
    pub(crate) seconds_ago: i64,
}

/// The state of a server.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Report {
    pub(crate) owner: Owner,
    pub(crate) kubelet: Option<Version>,
    pub(crate) kubeadm: Option<Version>,
    pub(crate) running: Option<Job>,
    /// Identifies the script and the Kubernetes version of the last prepare job.
    pub(crate) prepared_for: String,
    pub(crate) prepare: Option<Exit>,
    pub(crate) join: Option<Exit>,
    /// Whether a join has ever been started, even one that a reboot cut short.
    pub(crate) has_begun_join: bool,
    pub(crate) reset: Option<Exit>,
    /// The ID of the last upgrade or renewal.
    pub(crate) changed_for: String,
    pub(crate) change: Option<Exit>,
}

impl Report {
    /// Parses the output of the step `inspect`.
    ///
    /// The server is not trusted, so none of its text is kept where a status could show it.
    pub(crate) fn parse(output: &str) -> Option<Self> {
        let owner = match field(output, "owner")? {
            "us" => Owner::Us,
            "nobody" => Owner::Nobody,
            "cluster" => Owner::Cluster,
            _ => Owner::Other,
        };
        let running = field(output, "running").map(|job| match job {
            "prepare" => Job::Prepare,
            "join" | "member" => Job::Join,
            "upgrade" => Job::Upgrade,
            "renew" => Job::Renew,
            _ => Job::Reset,
        });
        Some(Self {
            owner,
            kubelet: field(output, "kubelet").and_then(parse_version),
            kubeadm: field(output, "kubeadm").and_then(parse_version),
            running,
            prepared_for: field(output, "prepared-for").unwrap_or_default().to_owned(),
            prepare: exit(output, Job::Prepare),
            join: exit(output, Job::Join),
            has_begun_join: field(output, "began") == Some("join"),
            reset: exit(output, Job::Reset),
            changed_for: field(output, "changed-for").unwrap_or_default().to_owned(),
            change: exit(output, Job::Upgrade),
        })
    }
}

/// The value of the last line `NAME=VALUE`. A login script may print lines of its own before ours.
fn field<'a>(output: &'a str, name: &str) -> Option<&'a str> {
    output
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
}

fn exit(output: &str, job: Job) -> Option<Exit> {
    let (code, seconds_ago) = field(output, job.files())?.split_once(' ')?;
    Some(Exit {
        code: code.parse().ok()?,
        seconds_ago: seconds_ago.parse().ok()?,
    })
}
