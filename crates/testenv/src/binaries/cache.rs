//! The cache of installed programs. An entry appears whole or not at all.

use std::{
    env::{self, consts},
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use super::{
    programs::{API_SERVER, CONTROLLER_MANAGER, ETCD, KUBECTL},
    progress::report_progress,
    search::is_executable,
};
use crate::{Error, scratch::Scratch, version::Version};

pub(super) fn root() -> Result<PathBuf, Error> {
    let configured = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|dir| dir.is_absolute());
    let base = configured.or_else(|| Some(env::home_dir()?.join(".cache")));
    base.map(|base| base.join("slipway"))
        .ok_or_else(|| Error::Install("neither XDG_CACHE_HOME nor HOME is set".into()))
}

/// Returns the folder that holds the programs of `version`.
///
/// On a miss, `install` gets a staging folder and a path inside it, under which it must create
/// `bin/`.
pub(super) fn get_or_install(
    root: &Path,
    version: Version,
    install: impl FnOnce(&Scratch, &Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let entry = root.join(format!(
        "kubernetes-{version}-{}-{}",
        consts::OS,
        consts::ARCH
    ));
    let prefix = entry.join("installed");
    if first_missing(&prefix).is_none() {
        return Ok(prefix.join("bin"));
    }

    fs::create_dir_all(&entry).map_err(Error::file("create", &entry))?;
    let _lock = lock(&entry.join("lock"), version)?;
    // Whoever held the lock may have done the work.
    if first_missing(&prefix).is_some() {
        // Clears a damaged entry, and staging folders that a power cut left.
        for leftover in fs::read_dir(&entry)
            .map_err(Error::file("read", &entry))?
            .flatten()
        {
            if leftover.path().is_dir() {
                let _ = fs::remove_dir_all(leftover.path());
            }
        }
        report_progress(format_args!(
            "Installing Kubernetes {version} into {} (once)",
            entry.display()
        ));
        let staging = Scratch::create_in(&entry)?;
        let staged = staging.path().join("installed");
        install(&staging, &staged)?;
        if let Some(program) = first_missing(&staged) {
            return Err(Error::Install(format!(
                "the installed files lack {program}"
            )));
        }
        fs::rename(&staged, &prefix).map_err(Error::file("create", &prefix))?;
        report_progress(format_args!("Installed Kubernetes {version}"));
    }
    Ok(prefix.join("bin"))
}

fn first_missing(prefix: &Path) -> Option<&'static str> {
    let programs = [ETCD, API_SERVER, CONTROLLER_MANAGER, KUBECTL];
    programs
        .into_iter()
        .find(|name| !is_executable(&prefix.join("bin").join(name)))
}

/// The kernel releases the lock when its holder dies.
fn lock(path: &Path, version: Version) -> Result<File, Error> {
    let file = File::create(path).map_err(Error::file("create", path))?;
    let locked = match file.try_lock() {
        Ok(()) => Ok(()),
        Err(TryLockError::Error(error)) => Err(error),
        Err(TryLockError::WouldBlock) => {
            report_progress(format_args!(
                "Waiting for another install of Kubernetes {version}"
            ));
            file.lock()
        }
    };
    locked.map(|()| file).map_err(Error::file("lock", path))
}

#[cfg(test)]
mod tests {
    use std::{
        os::unix::fs::symlink,
        sync::atomic::{AtomicUsize, Ordering},
        thread,
    };

    use super::*;

    const VERSION: Version = Version {
        minor: 99,
        patch: Some(0),
    };

    fn install_all(_: &Scratch, prefix: &Path) -> Result<(), Error> {
        fs::create_dir_all(prefix.join("bin")).unwrap();
        for name in [ETCD, API_SERVER, CONTROLLER_MANAGER, KUBECTL] {
            symlink("/bin/sh", prefix.join("bin").join(name)).unwrap();
        }
        Ok(())
    }

    #[test]
    fn racing_callers_install_once() {
        let root = tempfile::tempdir().unwrap();
        let installs = AtomicUsize::new(0);
        let install = |staging: &Scratch, prefix: &Path| {
            installs.fetch_add(1, Ordering::Relaxed);
            install_all(staging, prefix)
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert!(
                        get_or_install(root.path(), VERSION, install)
                            .unwrap()
                            .join(KUBECTL)
                            .exists()
                    )
                });
            }
        });
        assert_eq!(installs.into_inner(), 1);
    }

    #[test]
    fn an_incomplete_install_is_refused_and_not_kept() {
        let root = tempfile::tempdir().unwrap();
        let incomplete = get_or_install(root.path(), VERSION, |staging, prefix| {
            install_all(staging, prefix)?;
            fs::remove_file(prefix.join("bin/kubectl")).map_err(Error::io("remove"))
        });
        assert!(incomplete.unwrap_err().to_string().contains("lack kubectl"));

        let entry = fs::read_dir(&root).unwrap().next().unwrap().unwrap().path();
        let kept: Vec<_> = fs::read_dir(entry)
            .unwrap()
            .map(|file| file.unwrap().file_name())
            .collect();
        assert_eq!(kept, ["lock"]);
    }

    #[test]
    fn a_damaged_entry_is_installed_again() {
        let root = tempfile::tempdir().unwrap();
        let etcd = get_or_install(root.path(), VERSION, install_all)
            .unwrap()
            .join(ETCD);
        fs::remove_file(&etcd).unwrap();
        get_or_install(root.path(), VERSION, install_all).unwrap();
        assert!(etcd.exists());
    }
}
