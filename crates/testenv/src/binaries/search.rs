//! Finding programs that are already on this machine.

use std::{
    env,
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
    process::Command,
};

use super::programs::{API_SERVER, Binaries, CONTROLLER_MANAGER, ETCD, KUBECTL};
use crate::version::Version;

/// Folders to look in, best first.
pub(super) struct SearchPath(Vec<PathBuf>);

impl SearchPath {
    pub(super) fn from_env() -> Self {
        let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
        let path = env::var_os("PATH").unwrap_or_default();
        Self(
            assets
                .into_iter()
                .chain(env::split_paths(&path))
                .filter_map(|dir| path::absolute(dir).ok())
                .collect(),
        )
    }

    /// All four programs, or nothing.
    pub(super) fn binaries(&self, wanted: Option<Version>) -> Option<Binaries> {
        let etcd = self.candidates(ETCD).next()?;
        let (api_server, Version { minor, .. }) = self.first_of_version(API_SERVER, wanted)?;
        let (controller_manager, _) =
            self.first_of_version(CONTROLLER_MANAGER, Some(Version { minor, patch: None }))?;
        let (kubectl, _) =
            self.first_of_version(KUBECTL, wanted.map(|_| Version { minor, patch: None }))?;
        Some(Binaries {
            etcd,
            api_server,
            controller_manager,
            kubectl,
            minor,
        })
    }

    pub(super) fn candidates(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.0
            .iter()
            .map(move |dir| dir.join(name))
            .filter(|path| is_executable(path))
    }

    fn first_of_version(&self, name: &str, wanted: Option<Version>) -> Option<(PathBuf, Version)> {
        let args: &[&str] = if name == KUBECTL {
            &["version", "--client"]
        } else {
            &["--version"]
        };
        self.candidates(name).find_map(|path| {
            let output = Command::new(&path).args(args).output().ok()?;
            let found = Version::reported_in(&String::from_utf8_lossy(&output.stdout))?;
            wanted
                .is_none_or(|wanted| wanted.accepts(found))
                .then_some((path, found))
        })
    }
}

pub(super) fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::watchdog::shell;

    const ALL: &[&str] = &[ETCD, API_SERVER, CONTROLLER_MANAGER, KUBECTL];

    fn folder_of(version: &str, programs: &[&str]) -> TempDir {
        let dir = tempfile::tempdir().unwrap();
        // A shell writes them: a file open in this process could leak into another test's fork and
        // be "busy".
        let script = format!(
            r#"for p; do printf '#!/bin/sh\necho Kubernetes v{version}\n' >$p; chmod +x $p; done"#
        );
        assert!(
            shell(&script)
                .args(programs)
                .current_dir(&dir)
                .status()
                .unwrap()
                .success()
        );
        dir
    }

    fn search(dirs: &[&TempDir], wanted: Option<&str>) -> Option<Binaries> {
        SearchPath(dirs.iter().map(|dir| dir.path().to_owned()).collect())
            .binaries(wanted.map(|version| version.parse().unwrap()))
    }

    #[test]
    fn the_first_folder_wins_unless_another_version_is_asked_for() {
        let old = folder_of("1.22.4", ALL);
        let new = folder_of("1.34.3", ALL);
        assert_eq!(search(&[&old, &new], None).unwrap().minor, 22);

        let found = search(&[&old, &new], Some("1.34")).unwrap();
        assert!(
            [found.api_server, found.controller_manager, found.kubectl]
                .iter()
                .all(|path| path.starts_with(&new))
        );

        assert!(search(&[&old, &new], Some("1.29")).is_none());
        assert!(search(&[&old, &new], Some("1.34.1")).is_none());
    }

    #[test]
    fn a_missing_controller_manager_is_taken_only_from_the_same_minor() {
        let assets = folder_of("1.29.4", &[ETCD, API_SERVER, KUBECTL]);
        assert!(
            search(
                &[&assets, &folder_of("1.34.3", &[CONTROLLER_MANAGER])],
                None
            )
            .is_none()
        );
        assert!(
            search(
                &[&assets, &folder_of("1.29.1", &[CONTROLLER_MANAGER])],
                None
            )
            .is_some()
        );
    }
}
