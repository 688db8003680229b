//! The steps that `agent.sh` takes on a server, and what it reports.
//!
//! The command line is the same for every Machine. Whatever a user wrote travels on stdin.

use crate::session::Session;
use slipway_operator::Writer;
use slipway_provider::Error;

const SCRIPT: &str = include_str!("agent.sh");
/// The user's login shell parses the command line, and may be csh or fish. All agree on one line in single quotes, so
/// the script comes on stdin, after its length. `dd` reads no further than it is told to.
const LOADER: &str =
    r#"sh -c 'read -r size; echo started; eval "$(dd bs=1 count="$size" 2> /dev/null)"' slipway"#;
pub(crate) const STATE: &str = "/var/lib/slipway";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Owner {
    Us,
    /// Another Machine, which it may be through a second Host with the same address.
    Other,
    /// It was joined to a cluster without us.
    Cluster,
    #[default]
    Nobody,
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Exit {
    pub(crate) code: i64,
    pub(crate) seconds_ago: i64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Report {
    pub(crate) owner: Owner,
    pub(crate) kubelet: Option<semver::Version>,
    pub(crate) kubeadm: Option<semver::Version>,
    pub(crate) running: Option<&'static str>,
    pub(crate) prepared_for: String,
    pub(crate) prepare: Option<Exit>,
    pub(crate) join: Option<Exit>,
    pub(crate) reset: Option<Exit>,
}

/// Reads `1.34.3`, or a program's answer such as `Kubernetes v1.34.3+k3s1`. A suffix is dropped.
pub(crate) fn release(text: &str) -> Option<semver::Version> {
    let version = text.split_whitespace().last()?;
    version
        .strip_prefix('v')
        .unwrap_or(version)
        .split(['-', '+'])
        .next()?
        .parse()
        .ok()
}

impl Report {
    /// A login script may print lines of its own. None of the server's text is kept where a status could show it.
    fn parse(output: &str) -> Option<Self> {
        let field = |name: &str| {
            output
                .lines()
                .rev()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
        };
        let exit = |job| {
            let (code, seconds_ago) = field(job)?.split_once(' ')?;
            Some(Exit {
                code: code.parse().ok()?,
                seconds_ago: seconds_ago.parse().ok()?,
            })
        };
        Some(Self {
            owner: match field("owner")? {
                "us" => Owner::Us,
                "nobody" => Owner::Nobody,
                "cluster" => Owner::Cluster,
                _ => Owner::Other,
            },
            kubelet: field("kubelet").and_then(release),
            kubeadm: field("kubeadm").and_then(release),
            running: field("running").map(|job| match job {
                "prepare" => "the prepare script",
                "join" => "kubeadm join",
                _ => "kubeadm reset",
            }),
            prepared_for: field("prepared-for").unwrap_or_default().to_owned(),
            prepare: exit("prepare"),
            join: exit("join"),
            reset: exit("reset"),
        })
    }
}

pub(crate) struct Agent<'a> {
    pub(crate) writer: &'a Writer,
    pub(crate) session: Session,
    pub(crate) needs_sudo: bool,
    pub(crate) provider_id: String,
}

impl Agent<'_> {
    pub(crate) async fn inspect(&self) -> Result<Report, Error> {
        Report::parse(&self.run("inspect", "", "").await?)
            .ok_or_else(|| Error::retryable("its answer makes no sense"))
    }

    /// `argument` is one line.
    pub(crate) async fn run(
        &self,
        step: &'static str,
        argument: &str,
        file: &str,
    ) -> Result<String, Error> {
        let sudo = if self.needs_sudo { "sudo -n " } else { "" };
        let input = format!(
            "{}\n{SCRIPT}{}\n{argument}\n{file}",
            SCRIPT.len(),
            self.provider_id
        );
        self.writer.require_lease()?;
        let (code, output) = self
            .session
            .run(&format!("{sudo}{LOADER} {step}"), input.as_bytes())
            .await?;
        if !output.lines().any(|line| line.ends_with("started")) {
            let causes = if self.needs_sudo {
                "sudo without a password, and run sh"
            } else {
                "run sh"
            };
            return Err(Error::retryable(format!(
                "no command started (code {code}); can the user {causes}?"
            )));
        }
        if code == 0 {
            Ok(output)
        } else {
            Err(Error::retryable(format!(
                "the step {step} ended with the code {code}"
            )))
        }
    }
}
