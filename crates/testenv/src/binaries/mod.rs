//! The four programs: found on this machine, or else installed.

mod cache;
mod conda;
mod download;
mod programs;
mod progress;
mod search;

use std::thread;

use tokio::sync::oneshot;

pub(crate) use self::programs::Binaries;
use self::{
    download::Releases,
    programs::{API_SERVER, CONTROLLER_MANAGER, ETCD, KUBECTL},
    search::SearchPath,
};
use crate::{Error, version::Version};

impl Binaries {
    pub(crate) async fn find_or_install(wanted: Option<Version>) -> Result<Self, Error> {
        // This is a plain thread. A runtime waits for `spawn_blocking` when it shuts down, so
        // Ctrl-C would wait for the install.
        let (sender, receiver) = oneshot::channel();
        let work = move || {
            // The receiver is gone if the caller was cancelled.
            sender.send(Self::find_or_install_blocking(wanted)).ok();
        };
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
        let installer = conda::PROGRAMS
            .iter()
            .find_map(|name| search_path.candidates(name).next());
        let bin = cache::get_or_install(
            &cache::root()?,
            version,
            |staging, prefix| match installer {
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
