//! The backup file, which holds the group as it was before a migration.

use crate::{
    console::Console,
    dependents::Dependent,
    error::{BackupError, Error},
    object::{name, text, uid, without_metadata},
    objects::Objects,
    source::{Origin, Source},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{self, Path, PathBuf},
    sync::Arc,
};
use tempfile::NamedTempFile;

const KIND: &str = "MigrationBackup";
const FORMAT_VERSION: u32 = 1;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// An API group's objects as a migration found them.
///
/// A run writes one before it changes anything, and
/// [`Options::from_backup`](crate::Options::from_backup) restores one into another cluster. The
/// objects may hold secrets, so this type has no `Debug`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Backup<Item = Box<RawValue>> {
    kind: String,
    format_version: u32,
    group: String,
    /// When it was taken, in RFC 3339.
    pub(crate) taken: String,
    /// The APIService or the CRDs that served the source.
    definitions: Vec<Value>,
    /// The whole objects, as JSON text. They are borrowed while a backup is written.
    items: Vec<Item>,
    /// The names and owner references of the objects' dependents outside the group.
    pub(crate) dependents: Vec<Value>,
}

/// The fields that every format of the file has.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    kind: String,
    format_version: u32,
}

impl Backup {
    /// Reads a backup that this release or an earlier one wrote.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = fs::read(path).map_err(|error| io_error(path, error))?;
        let json = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);

        let header: Header = serde_json::from_slice(json).map_err(|error| io_error(path, error))?;
        if header.kind != KIND {
            let path = path.to_owned();
            return Err(BackupError::NotABackup { path }.into());
        }
        if header.format_version != FORMAT_VERSION {
            return Err(Error::Backup(BackupError::UnknownFormat {
                path: path.to_owned(),
                found: header.format_version,
                supported: FORMAT_VERSION,
            }));
        }
        serde_json::from_slice(json).map_err(|error| io_error(path, error))
    }

    /// The API group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// Each of the group's objects, as JSON.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.items.iter().map(|item| item.get())
    }

    pub(crate) fn objects(&self) -> Result<Objects, Error> {
        let mut objects = Objects::default();
        for (index, item) in self.items().enumerate() {
            let object: Value = serde_json::from_str(item).unwrap_or_default();
            if [text(&object["kind"]), name(&object), uid(&object)].contains(&"") {
                return Err(BackupError::IncompleteItem { index }.into());
            }
            objects.insert(&object);
        }
        Ok(objects)
    }
}

impl<Item: Serialize> Backup<Item> {
    /// Writes the file and returns its absolute path.
    ///
    /// It overwrites nothing. An earlier backup moves to a numbered name, and any other file at the
    /// path is an error.
    fn write(&self, path: &Path) -> Result<PathBuf, Error> {
        let exists = path.symlink_metadata().is_ok();
        if exists && Backup::read(path).is_err() {
            let path = path.to_owned();
            return Err(BackupError::WouldOverwrite { path }.into());
        }
        self.write_durably(path, exists)
            .map_err(|error| io_error(path, error))
    }

    /// Gives the file its name only once it is complete and on disk.
    fn write_durably(&self, path: &Path, exists: bool) -> io::Result<PathBuf> {
        let path = path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);

        // A temporary file has the mode 0600 from the start.
        let file = NamedTempFile::new_in(folder)?;
        self.write_json(file.as_file())?;
        file.as_file().sync_all()?;

        if exists {
            fs::rename(&path, first_free_numbered_path(&path))?;
        }
        file.persist_noclobber(&path)?;
        File::open(folder)?.sync_all()?;
        Ok(path)
    }

    fn write_json(&self, file: &File) -> io::Result<()> {
        let mut writer = BufWriter::new(file);
        serde_json::to_writer_pretty(&mut writer, self)?;
        writer.flush()
    }
}

/// The first of `PATH.1`, `PATH.2` and so on that does not exist.
fn first_free_numbered_path(path: &Path) -> PathBuf {
    let mut number = 1;
    loop {
        let candidate = path.with_added_extension(number.to_string());
        if !candidate.exists() {
            return candidate;
        }
        number += 1;
    }
}

pub(crate) fn io_error(path: &Path, error: impl Into<io::Error>) -> Error {
    Error::Backup(BackupError::Io {
        path: path.to_owned(),
        source: error.into(),
    })
}

/// Writes one group's backups, and tells the admin where they are.
pub(crate) struct BackupWriter {
    group: String,
    /// `None` for a dated file in the current folder.
    path: Option<PathBuf>,
    console: Arc<dyn Console>,
}

impl BackupWriter {
    pub(crate) fn new(group: &str, path: Option<PathBuf>, console: Arc<dyn Console>) -> Self {
        Self {
            group: group.to_owned(),
            path,
            console,
        }
    }

    /// Writes a backup and returns its absolute path.
    pub(crate) fn write(
        &self,
        source: &Source,
        objects: &Objects,
        dependents: &[Dependent],
    ) -> Result<PathBuf, Error> {
        let path = self
            .path
            .clone()
            .unwrap_or_else(|| self.dated_path("backup"));
        self.write_to(&path, source, objects, dependents)
    }

    /// Writes a backup of objects whose late writes were not replayed, beside the main one.
    pub(crate) fn write_conflicts(
        &self,
        source: &Source,
        objects: &Objects,
    ) -> Result<PathBuf, Error> {
        let name = self.dated_path("conflicts");
        let path = self
            .path
            .as_ref()
            .map_or(name.clone(), |main| main.with_file_name(name));
        self.write_to(&path, source, objects, &[])
    }

    fn dated_path(&self, what: &str) -> PathBuf {
        let date = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        format!("slipway-{what}-{}-{date}.json", self.group).into()
    }

    fn write_to(
        &self,
        path: &Path,
        source: &Source,
        objects: &Objects,
        dependents: &[Dependent],
    ) -> Result<PathBuf, Error> {
        let definitions = match &source.origin {
            Origin::Aggregated { .. } => source.api_services().into_iter().cloned().collect(),
            Origin::Crds { definitions } => definitions.clone(),
            Origin::Backup { .. } => Vec::new(),
        };
        let items: Vec<&RawValue> = objects
            .packed()
            .values()
            .filter_map(|packed| serde_json::from_str(&packed.json).ok())
            .collect();
        // Annotations are left out, since kubectl's last-applied one can hold a whole Secret.
        let dependents = dependents
            .iter()
            .map(|dependent| without_metadata(&dependent.object, &["annotations", "managedFields"]))
            .collect();
        let backup = Backup {
            kind: KIND.to_owned(),
            format_version: FORMAT_VERSION,
            group: self.group.clone(),
            taken: format!("{:.0}", Timestamp::now()),
            definitions,
            items,
            dependents,
        };
        let path = backup.write(path)?;

        let line = format!("Backed up {} objects to {}", objects.len(), path.display());
        self.console.progress(&line);
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use slipway_operator::describe;
    use std::os::unix::fs::PermissionsExt;

    fn first_format() -> Backup {
        Backup::read(Path::new("tests/fixtures/backup-v1.json")).unwrap()
    }

    #[test]
    fn the_first_format_is_read() {
        let backup = first_format();
        assert_eq!(backup.items.len(), 1);
        assert_eq!(backup.dependents.len(), 1);
        assert_eq!(backup.group, "cluster.k8s.io");
    }

    #[test]
    fn earlier_backups_move_to_numbered_names() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup.json");
        for group in ["first", "second", "third"] {
            let mut backup = first_format();
            backup.group = group.to_owned();
            backup.write(&path).unwrap();
        }

        let groups = ["backup.json.1", "backup.json.2", "backup.json"]
            .map(|name| Backup::read(&folder.path().join(name)).unwrap().group);
        assert_eq!(groups, ["first", "second", "third"]);
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_later_format_is_neither_read_nor_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup.json");
        fs::write(&path, r#"{"kind": "MigrationBackup", "formatVersion": 2}"#).unwrap();

        let error = Backup::read(&path).err().unwrap();
        assert!(describe(&error).contains("its format is 2"));
        let error = first_format().write(&path).unwrap_err();
        assert!(describe(&error).contains("a file that is not a backup has that name"));
    }
}
