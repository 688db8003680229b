//! The four programs: found on this machine, or else installed.

mod cache;
mod conda;
mod download;
mod search;

use std::{
    fmt,
    io::{self, Write},
    path::PathBuf,
    thread,
};

use tokio::sync::oneshot;

use self::{download::Releases, search::SearchPath};
use crate::{Error, version::Version};

const ETCD: &str = "etcd";
const API_SERVER: &str = "kube-apiserver";
const CONTROLLER_MANAGER: &str = "kube-controller-manager";
const KUBECTL: &str = "kubectl";

#[derive(Clone, Debug)]
pub(crate) struct Binaries {
    pub(crate) etcd: PathBuf,
    pub(crate) api_server: PathBuf,
    pub(crate) controller_manager: PathBuf,
    pub(crate) kubectl: PathBuf,
    pub(crate) minor: u32,
}

impl Binaries {
    pub(crate) async fn find_or_install(wanted: Option<Version>) -> Result<Self, Error> {
        // Not `spawn_blocking`: a runtime waits for that when it shuts down, so Ctrl-C would wait for the install.
        let (sender, receiver) = oneshot::channel();
        let work = move || drop(sender.send(Self::find_or_install_blocking(wanted)));
        thread::Builder::new()
            .spawn(work)
            .map_err(Error::io("start a thread"))?;
        receiver
            .await
            .map_err(|_| Error::Install("the installer panicked".into()))?
    }

    fn find_or_install_blocking(wanted: Option<Version>) -> Result<Self, Error> {
        let search_path = SearchPath::from_env();
        if let Some(found) = search_path.binaries(wanted) {
            return Ok(found);
        }
        let version = wanted.unwrap_or(Version::DEFAULT).with_known_patch();
        let bin =
            cache::get_or_install(
                &cache::root()?,
                version,
                |staging, prefix| match conda::PROGRAMS
                    .iter()
                    .find_map(|name| search_path.candidates(name).next())
                {
                    Some(program) => conda::install(&program, version, staging, prefix),
                    None => Releases::official()?.install(version, prefix),
                },
            )?;
        Ok(Self {
            etcd: bin.join(ETCD),
            api_server: bin.join(API_SERVER),
            controller_manager: bin.join(CONTROLLER_MANAGER),
            kubectl: bin.join(KUBECTL),
            minor: version.minor,
        })
    }
}

/// Not `eprintln!`, which the test harness captures: a first run would seem to hang.
fn report_progress(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{message}");
}
