//! What is kept on disk about one cluster: a record, and the local control plane's data.

use super::kubeconfig::WrittenFile;
use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    env, fmt,
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{self, Path, PathBuf},
};
use tempfile::NamedTempFile;

const RECORD: &str = "record.json";
const CLUSTER_KUBECONFIG: &str = "cluster.kubeconfig";
/// Where the local control plane keeps its objects.
const ETCD: &str = "etcd";

/// A Cluster's namespace and name. Both must have been checked, since they become a path.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ClusterName {
    pub(super) namespace: String,
    pub(super) name: String,
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Each phase is on disk before its first step is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(super) enum Phase {
    /// No server has been touched, or all are gone.
    #[default]
    Empty,
    /// The local control plane has the Cluster.
    Building,
    /// The objects may be on their way into the new cluster.
    MovingIn,
    /// The cluster manages itself, and only the record is kept.
    Created,
    /// The objects may be on their way back, for a deletion.
    MovingOut,
    /// The local control plane has the Cluster, and deletes it.
    Deleting,
}

impl Phase {
    /// Whether the local control plane may have the only record of a server.
    pub(super) fn is_unfinished(self) -> bool {
        !matches!(self, Self::Empty | Self::Created)
    }

    pub(super) fn is_deletion(self) -> bool {
        matches!(self, Self::MovingOut | Self::Deleting)
    }
}

/// It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record {
    pub(super) phase: Phase,
    /// The cluster's `HOST:PORT`, once it is known. It tells apart clusters of one name.
    pub(super) endpoint: Option<String>,
    /// The kubeconfig that was written for the user.
    pub(super) kubeconfig: Option<WrittenFile>,
    /// References to the objects to delete if they are taken out of the file.
    pub(super) applied: Vec<Value>,
}

/// The folder that has every cluster's state.
pub(super) struct Root(PathBuf);

impl Root {
    pub(super) fn new(chosen: Option<&Path>) -> anyhow::Result<Self> {
        let folder = match chosen {
            Some(folder) => path::absolute(folder)?,
            None => state_home()
                .context("there is no home folder; pass --state-dir")?
                .join("slipway"),
        };
        Ok(Self(folder.join("clusters")))
    }

    pub(super) fn has(&self, cluster: &ClusterName) -> bool {
        self.folder(cluster).exists()
    }

    /// The clusters whose creation or deletion has begun here, and has not ended.
    pub(super) fn unfinished(&self) -> Vec<ClusterName> {
        let mut clusters = Vec::new();
        for namespace in names_in(&self.0) {
            for name in names_in(&self.0.join(&namespace)) {
                let cluster = ClusterName {
                    namespace: namespace.clone(),
                    name,
                };
                let record = read_record(&self.folder(&cluster));
                if record.is_ok_and(|record| record.phase.is_unfinished()) {
                    clusters.push(cluster);
                }
            }
        }
        clusters
    }

    /// Makes the cluster's folder if need be, and locks it against other runs.
    pub(super) fn open(&self, cluster: &ClusterName) -> anyhow::Result<State> {
        let folder = self.folder(cluster);
        let lock = match lock(&folder) {
            Ok(lock) => lock,
            Err(TryLockError::WouldBlock) => bail!(
                "another slipway command is at work on the cluster {cluster}, and has locked {}",
                folder.display()
            ),
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot use {}", folder.display()));
            }
        };
        let state = State {
            record: read_record(&folder)?,
            folder,
            lock,
        };
        // etcd may not recover from a crash in its very first moments, so what is of no value goes.
        state.remove_leftovers()?;
        state.write(RECORD, &serde_json::to_string_pretty(&state.record)?)?;
        Ok(state)
    }

    fn folder(&self, cluster: &ClusterName) -> PathBuf {
        self.0.join(&cluster.namespace).join(&cluster.name)
    }
}

fn state_home() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from);
    let chosen = chosen.filter(|folder| folder.is_absolute());
    chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.collect()
}

/// The lock is on the folder itself. The kernel releases it however the process ends.
fn lock(folder: &Path) -> Result<File, TryLockError> {
    let file = create_private(folder).map_err(TryLockError::Error)?;
    file.try_lock()?;
    // The last holder may have removed the folder after we opened it.
    let locked = file.metadata().map_err(TryLockError::Error)?;
    match fs::metadata(folder) {
        Ok(current) if current.ino() == locked.ino() => Ok(file),
        _ => Err(TryLockError::WouldBlock),
    }
}

fn create_private(folder: &Path) -> io::Result<File> {
    let ancestors = folder.ancestors();
    let missing = ancestors.take_while(|path| !path.exists()).count();
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700).create(folder)?;
    // A new folder survives a power loss only once its parent is synced.
    for parent in folder.ancestors().skip(1).take(missing) {
        File::open(parent)?.sync_all()?;
    }

    let file = File::open(folder)?;
    file.set_permissions(Permissions::from_mode(0o700))?;
    Ok(file)
}

fn read_record(folder: &Path) -> anyhow::Result<Record> {
    let path = folder.join(RECORD);
    let damaged = || {
        format!(
            "cannot read {}, and its folder may have the only record of some servers",
            path.display()
        )
    };
    match fs::read(&path) {
        Ok(bytes) => serde_json::from_slice(&bytes).with_context(damaged),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            ensure!(!folder.join(ETCD).exists(), damaged());
            Ok(Record::default())
        }
        Err(error) => Err(error).with_context(damaged),
    }
}

/// One cluster's folder, locked. Dropping it removes whatever its phase no longer needs, so it must
/// outlive the local control plane.
pub(super) struct State {
    folder: PathBuf,
    lock: File,
    record: Record,
}

impl State {
    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn record(&self) -> &Record {
        &self.record
    }

    pub(super) fn phase(&self) -> Phase {
        self.record.phase
    }

    /// Returns once the change is on disk.
    pub(super) fn update(&mut self, change: impl FnOnce(&mut Record)) -> anyhow::Result<()> {
        let mut record = self.record.clone();
        change(&mut record);
        self.write(RECORD, &serde_json::to_string_pretty(&record)?)?;
        self.record = record;
        Ok(())
    }

    pub(super) fn enter(&mut self, phase: Phase) -> anyhow::Result<()> {
        self.update(|record| record.phase = phase)
    }

    /// Keeps the way into the cluster. In the middle of a move, the local side may not have it.
    pub(super) fn save_cluster_kubeconfig(&self, text: &str) -> anyhow::Result<()> {
        self.write(CLUSTER_KUBECONFIG, text)
    }

    pub(super) fn cluster_kubeconfig(&self) -> PathBuf {
        self.folder.join(CLUSTER_KUBECONFIG)
    }

    /// Replaces a file in one step, and syncs it. Only its owner can read it.
    pub(super) fn write(&self, name: &str, text: &str) -> anyhow::Result<()> {
        let path = self.folder.join(name);
        let write = || {
            let mut file = NamedTempFile::new_in(&self.folder)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            self.lock.sync_all()
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Removes all but the record, unless there is work to go on with.
    fn remove_leftovers(&self) -> anyhow::Result<()> {
        if self.phase().is_unfinished() {
            return Ok(());
        }
        for name in names_in(&self.folder) {
            let path = self.folder.join(&name);
            let removed = match name.as_str() {
                RECORD => continue,
                _ if path.is_dir() => fs::remove_dir_all(&path),
                _ => fs::remove_file(&path),
            };
            // A control plane whose owner was killed removes its own keys meanwhile.
            if let Err(error) = removed
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error).with_context(|| format!("cannot remove {}", path.display()));
            }
        }
        Ok(self.lock.sync_all()?)
    }

    /// Ends a command. Unlike a drop, it reports what could not be removed.
    pub(super) fn close(self) -> anyhow::Result<()> {
        self.remove_leftovers()
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if self.remove_leftovers().is_ok() && self.phase() == Phase::Empty {
            fs::remove_file(self.folder.join(RECORD)).ok();
            fs::remove_dir(&self.folder).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prod() -> ClusterName {
        ClusterName {
            namespace: "team".to_owned(),
            name: "prod".to_owned(),
        }
    }

    fn open_with_data(root: &Root, phase: Phase) -> State {
        let mut state = root.open(&prod()).unwrap();
        fs::create_dir(state.folder().join(ETCD)).unwrap();
        state.save_cluster_kubeconfig("secret").unwrap();
        state.enter(phase).unwrap();
        state
    }

    fn refusal(root: &Root) -> String {
        root.open(&prod()).err().unwrap().to_string()
    }

    #[test]
    fn the_data_is_kept_exactly_while_there_is_work_to_go_on_with() {
        let all = [CLUSTER_KUBECONFIG, ETCD, RECORD];
        for (phase, expected) in [
            (Phase::Empty, &[][..]),
            (Phase::Building, &all),
            (Phase::MovingIn, &all),
            (Phase::Created, &[RECORD]),
            (Phase::MovingOut, &all),
            (Phase::Deleting, &all),
        ] {
            let home = tempfile::tempdir().unwrap();
            let root = Root::new(Some(home.path())).unwrap();
            open_with_data(&root, phase).close().unwrap();

            let mut names = names_in(&root.folder(&prod()));
            names.sort();
            assert_eq!(names, expected, "{phase:?}");
            assert_eq!(root.has(&prod()), phase != Phase::Empty);
            assert_eq!(root.unfinished() == [prod()], expected == all);
            assert_eq!(root.open(&prod()).unwrap().phase(), phase);
        }
    }

    #[test]
    fn it_is_private_and_admits_one_run_at_a_time() {
        let home = tempfile::tempdir().unwrap();
        let root = Root::new(Some(home.path())).unwrap();
        fs::create_dir_all(root.folder(&prod())).unwrap();
        let state = open_with_data(&root, Phase::Building);

        let mode = |path: &Path| fs::metadata(path).unwrap().mode() & 0o777;
        assert_eq!(mode(state.folder()), 0o700);
        assert_eq!(mode(&state.cluster_kubeconfig()), 0o600);
        assert!(refusal(&root).contains("another slipway command is at work"));
        drop(state);
        root.open(&prod()).unwrap();
    }

    #[test]
    fn data_whose_record_is_damaged_or_lost_is_left_alone() {
        let home = tempfile::tempdir().unwrap();
        let root = Root::new(Some(home.path())).unwrap();
        drop(open_with_data(&root, Phase::Building));
        let folder = root.folder(&prod());

        fs::write(folder.join(RECORD), "{}").unwrap();
        assert!(refusal(&root).contains("the only record of some servers"));
        fs::remove_file(folder.join(RECORD)).unwrap();
        assert!(refusal(&root).contains("the only record of some servers"));
        assert!(folder.join(ETCD).exists());
    }
}
