//! The file that holds everything as it was.

use crate::{
    Error, Migration,
    object::{name, text, uid, without},
    objects::Objects,
    source::{Origin, Source},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf, absolute},
};

const KIND: &str = "MigrationBackup";
const FORMAT_VERSION: u32 = 1;

/// An API group's objects as a migration found them. It may hold secrets, so it has no `Debug`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    kind: String,
    format_version: u32,
    /// The API group.
    pub(crate) group: String,
    /// When it was taken, in RFC 3339.
    pub(crate) taken: String,
    /// The APIService or the CRDs that served the source.
    pub(crate) definitions: Vec<Value>,
    /// The objects, whole, as JSON text.
    pub(crate) items: Vec<Box<RawValue>>,
    /// The names and owner references of the objects outside the group that they own.
    pub(crate) dependents: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    kind: String,
    format_version: u32,
}

impl Backup {
    /// The API group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// Each of the group's objects, as JSON.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.items.iter().map(|item| item.get())
    }

    /// Opens a backup of this or any earlier release.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let read = || {
            let bytes = fs::read(path)?;
            let json = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
            match serde_json::from_slice::<Header>(json)? {
                Header { kind, .. } if kind != KIND => {
                    Err(io::Error::other("it is not a migration backup"))
                }
                Header {
                    format_version: FORMAT_VERSION,
                    ..
                } => Ok(serde_json::from_slice(json)?),
                Header {
                    format_version: other,
                    ..
                } => Err(io::Error::other(format!(
                    "its format is {other}, and this release reads {FORMAT_VERSION}"
                ))),
            }
        };
        read().map_err(|source| Error::Backup {
            path: path.to_owned(),
            source,
        })
    }

    pub(crate) fn objects(&self) -> Result<Objects, Error> {
        let read = |(index, item): (usize, &RawValue)| {
            let object: Value = serde_json::from_str(item.get()).unwrap_or_default();
            let is_whole = [name(&object), uid(&object), text(&object["kind"])]
                .iter()
                .all(|it| !it.is_empty());
            is_whole.then_some(object).ok_or_else(|| {
                Error::Unfit(format!(
                    "items[{index}] of the backup lacks a kind, a name or a UID"
                ))
            })
        };
        self.items
            .iter()
            .map(Box::as_ref)
            .enumerate()
            .map(read)
            .collect()
    }

    /// Overwrites nothing: an earlier backup moves aside to a numbered name, and any other file is an error.
    fn write(&self, path: &Path) -> Result<PathBuf, Error> {
        let is_taken = path.symlink_metadata().is_ok();
        if is_taken && Self::read(path).is_err() {
            let source = io::Error::other("a file that is not a backup has that name");
            return Err(Error::Backup {
                path: path.to_owned(),
                source,
            });
        }
        let write = || {
            let path = absolute(path)?;
            let folder = path.parent().unwrap_or(&path);
            // A temporary file has the mode 0600 from the start.
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            let mut writer = BufWriter::new(file.as_file_mut());
            serde_json::to_writer_pretty(&mut writer, self)?;
            writer.flush()?;
            drop(writer);
            file.as_file().sync_all()?;
            if is_taken {
                let mut free = (1..).map(|number| path.with_added_extension(number.to_string()));
                free.find(|it| !it.exists())
                    .map_or(Ok(()), |aside| fs::rename(&path, aside))?;
            }
            file.persist_noclobber(&path)?;
            File::open(folder)?.sync_all()?;
            Ok(path)
        };
        write().map_err(|source| Error::Backup {
            path: path.to_owned(),
            source,
        })
    }
}

impl Migration {
    /// Only writes a backup of the group, whoever serves it, and returns its path. It works on clusters too old to migrate.
    pub async fn back_up_now(&self) -> Result<PathBuf, Error> {
        let source = self.served_source().await?;
        let objects = self.admin.objects(&source.kinds).await?;
        let dependents = self.every_dependent().await?;
        self.back_up(&source, &objects, dependents.iter().map(|it| &it.object))
    }

    /// Returns the file's full path.
    pub(crate) fn back_up<'a>(
        &self,
        source: &Source,
        objects: &Objects,
        dependents: impl Iterator<Item = &'a Value>,
    ) -> Result<PathBuf, Error> {
        let now = Timestamp::now();
        let dated = || {
            format!(
                "slipway-backup-{}-{}.json",
                self.group,
                now.strftime("%Y%m%dT%H%M%SZ")
            )
            .into()
        };
        // An annotation can hold a whole Secret.
        let reference = |dependent: &Value| {
            let mut reference = without(dependent, &["metadata"]);
            reference["metadata"] =
                without(&dependent["metadata"], &["annotations", "managedFields"]);
            reference
        };
        let backup = Backup {
            kind: KIND.to_owned(),
            format_version: FORMAT_VERSION,
            group: self.group.clone(),
            taken: format!("{now:.0}"),
            definitions: match &source.origin {
                Origin::Aggregated { api_service } => vec![api_service.clone()],
                Origin::Crds { definitions } => definitions.clone(),
                Origin::Backup { .. } => Vec::new(),
            },
            items: objects
                .packed()
                .values()
                .filter_map(|it| RawValue::from_string(it.json.to_string()).ok())
                .collect(),
            dependents: dependents.map(reference).collect(),
        };
        let path = backup.write(&self.options.backup.clone().unwrap_or_else(dated))?;
        self.say(format!(
            "Backed up {} objects to {}",
            objects.len(),
            path.display()
        ));
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use slipway_operator::describe;
    use std::os::unix::fs::PermissionsExt;

    #[test]
    fn the_first_format_opens_and_no_file_is_ever_overwritten() {
        let backup = Backup::read(Path::new("tests/fixtures/backup-v1.json")).unwrap();
        assert_eq!(
            (backup.items.len(), backup.dependents.len(), &*backup.group),
            (1, 1, "cluster.k8s.io")
        );

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("backup.json");
        for group in ["first", "second", "third"] {
            Backup {
                group: group.into(),
                ..backup.clone()
            }
            .write(&path)
            .unwrap();
        }
        let group_in = |name| Backup::read(&folder.path().join(name)).unwrap().group;
        assert_eq!(
            ["backup.json.1", "backup.json.2", "backup.json"].map(group_in),
            ["first", "second", "third"]
        );
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        fs::write(&path, r#"{"kind": "MigrationBackup", "formatVersion": 2}"#).unwrap();
        assert!(describe(&Backup::read(&path).err().unwrap()).contains("its format is 2"));
        assert!(
            describe(&backup.write(&path).unwrap_err())
                .contains("a file that is not a backup has that name")
        );
    }
}
