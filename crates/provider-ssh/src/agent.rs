//! Runs the steps of `agent.sh` on a server.
//!
//! The command line is the same for every Machine. Whatever a user wrote is sent on stdin, so that
//! no shell ever parses it as a command.

use crate::{
    report::{Job, Report},
    session::Session,
};
use slipway_api::v1beta1::Host;
use slipway_operator::Writer;
use slipway_provider::{Error, MachineRequest};

const SCRIPT: &str = include_str!("agent.sh");
/// The command that reads the script from stdin and runs it.
///
/// The user's login shell parses the command line, and it may be csh or fish. One line in single
/// quotes is all that shells agree on, so the script itself comes on stdin, after its length. `dd`
/// reads exactly that much, and leaves the rest of stdin to the script.
const LOADER: &str =
    r#"sh -c 'read -r size; echo started; eval "$(dd bs=1 count="$size" 2> /dev/null)"' slipway"#;
/// The directory in which `agent.sh` keeps its state and its jobs' logs.
pub(crate) const STATE_DIR: &str = "/var/lib/slipway";

/// An SSH session to one server, on behalf of one Machine.
pub(crate) struct Agent<'a> {
    writer: &'a Writer,
    session: Session,
    needs_sudo: bool,
    /// The server records this as its owner.
    provider_id: &'a str,
}

impl<'a> Agent<'a> {
    pub(crate) async fn connect(
        request: MachineRequest<'a>,
        host: &Host,
        provider_id: &'a str,
    ) -> Result<Self, Error> {
        Ok(Self {
            writer: request.writer,
            session: Session::open(host, request).await?,
            needs_sudo: host.spec.login().user() != "root",
            provider_id,
        })
    }

    pub(crate) async fn inspect(&self) -> Result<Report, Error> {
        let output = self.run("inspect", "", b"").await?;
        Report::parse(&output).ok_or_else(|| Error::retryable("its answer makes no sense"))
    }

    /// Starts a job, and does not wait for it. `argument` must be one line.
    pub(crate) async fn start(&self, job: Job, argument: &str, file: &str) -> Result<(), Error> {
        self.run(job.name(), argument, file.as_bytes()).await?;
        Ok(())
    }

    /// Starts the script in the archive of a member's set-up, unless a join was ever started.
    pub(crate) async fn start_member(&self, archive: &[u8]) -> Result<(), Error> {
        self.run("member", "", archive).await?;
        Ok(())
    }

    /// Becomes the owner of a server that has none, if it runs the etcd member of this name.
    pub(crate) async fn adopt(&self, member: &str) -> Result<(), Error> {
        self.run("adopt", member, b"").await?;
        Ok(())
    }

    /// Removes our files from the server, which leaves it without an owner.
    pub(crate) async fn remove_state(&self) -> Result<(), Error> {
        self.run("forget", "", b"").await?;
        Ok(())
    }

    /// Runs one step of the script, and returns its output.
    async fn run(&self, step: &'static str, argument: &str, file: &[u8]) -> Result<String, Error> {
        let sudo = if self.needs_sudo { "sudo -n " } else { "" };
        let command = format!("{sudo}{LOADER} {step}");
        let head = format!(
            "{}\n{SCRIPT}{}\n{argument}\n",
            SCRIPT.len(),
            self.provider_id
        );
        let input = [head.as_bytes(), file].concat();

        self.writer.require_lease()?;
        let (code, output) = self.session.run(&command, &input).await?;

        if !output.lines().any(|line| line.ends_with("started")) {
            let needed = if self.needs_sudo {
                "sudo without a password, and run sh"
            } else {
                "run sh"
            };
            let message = format!("no command started (code {code}); can the user {needed}?");
            return Err(Error::retryable(message));
        }
        if code != 0 {
            let message = format!("the step {step} ended with the code {code}");
            return Err(Error::retryable(message));
        }
        Ok(output)
    }
}
