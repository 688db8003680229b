//! Finds and opens the files that `-f` names.

use super::{Cause, Input, Origin, ReadError, limits};
use serde_json::Value;
use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// How much of a folder to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Folders {
    /// Only its own files.
    Shallow,
    /// Its subfolders too, but not links to folders, which could loop.
    Recursive,
}

/// Reads files, folders and `-` for stdin, in order. Of a folder it takes `.json`, `.yaml` and `.yml` files, by name.
pub fn read(paths: &[impl AsRef<Path>], folders: Folders) -> Input {
    let mut input = Input::default();
    for path in paths.iter().map(AsRef::as_ref) {
        if path.as_os_str() == "-" {
            input.add_stream("<stdin>", Ok(io::stdin().lock()));
        } else if path.is_dir() {
            input.add_folder(path, folders);
        } else {
            input.add_stream(&path.to_string_lossy(), File::open(path));
        }
    }
    input
}

impl Input {
    fn add_folder(&mut self, folder: &Path, folders: Folders) {
        let mut entries =
            match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
                Ok(entries) => entries,
                Err(error) => {
                    return self.refuse(Origin::file(&folder.to_string_lossy()), Cause::Io(error));
                }
            };
        entries.sort_by_key(fs::DirEntry::file_name);
        for path in entries.iter().map(fs::DirEntry::path) {
            if path.is_dir() {
                if folders == Folders::Recursive && !path.is_symlink() {
                    self.add_folder(&path, folders);
                }
            } else if path
                .extension()
                .is_some_and(|found| EXTENSIONS.iter().any(|known| found == *known))
            {
                self.add_stream(&path.to_string_lossy(), File::open(&path));
            }
        }
    }

    fn add_stream(&mut self, name: &str, stream: io::Result<impl Read>) {
        match bytes_of(name, stream) {
            Ok(bytes) => self.add(name, &bytes),
            Err(error) => self.errors.push(error),
        }
    }
}

/// Reads a file, or `-` for stdin, that holds one JSON or YAML document of any shape.
pub fn read_document(path: &Path) -> Result<Value, ReadError> {
    read_at_most_one(path)?.ok_or_else(|| not_one_document(path))
}

/// As [`read_document`], but a file with nothing in it but comments is an empty map.
pub fn read_settings(path: &Path) -> Result<Value, ReadError> {
    Ok(read_at_most_one(path)?.unwrap_or_else(|| Value::Object(Default::default())))
}

fn read_at_most_one(path: &Path) -> Result<Option<Value>, ReadError> {
    let name = name_of(path);
    let bytes = if path.as_os_str() == "-" {
        bytes_of(&name, Ok(io::stdin().lock()))
    } else {
        bytes_of(&name, File::open(path))
    };
    let mut documents = super::documents(&name, &bytes?)
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    documents.retain(|(document, _)| !document.value.is_null());
    if documents.len() > 1 {
        return Err(not_one_document(path));
    }
    Ok(documents.pop().map(|(document, _)| document.value))
}

fn name_of(path: &Path) -> String {
    if path.as_os_str() == "-" {
        "<stdin>".to_owned()
    } else {
        path.display().to_string()
    }
}

fn not_one_document(path: &Path) -> ReadError {
    ReadError {
        origin: Origin::file(&name_of(path)),
        cause: Cause::NotOneDocument,
    }
}

fn bytes_of(name: &str, stream: io::Result<impl Read>) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    let read = stream.and_then(|stream| {
        stream
            .take(limits::FILE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
    });
    read.map(|_| bytes).map_err(|error| ReadError {
        origin: Origin::file(name),
        cause: Cause::Io(error),
    })
}
