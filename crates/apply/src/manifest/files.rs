//! Finds and opens the files that `-f` names.

use super::{
    error::{Cause, ReadError},
    input::Input,
    limits,
    origin::Origin,
    parser,
};
use serde_json::{Value, json};
use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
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

/// Reads files and folders, and stdin for the path `-`, in the order given.
///
/// From a folder it reads the `.json`, `.yaml` and `.yml` files, in the order of their names.
pub fn read(paths: &[impl AsRef<Path>], folders: Folders) -> Input {
    let mut input = Input::default();
    for path in paths {
        let path = path.as_ref();
        if !is_stdin(path) && path.is_dir() {
            add_folder(&mut input, path, folders);
        } else {
            add_file(&mut input, path);
        }
    }
    input
}

/// Reads a file, or stdin for the path `-`, that holds one JSON or YAML document of any shape.
pub fn read_document(path: &Path) -> Result<Value, ReadError> {
    read_at_most_one(path)?.ok_or_else(|| error_at(path, Cause::NotOneDocument))
}

/// Like [`read_document`], but a file that is empty or has only comments reads as an empty map.
pub fn read_settings(path: &Path) -> Result<Value, ReadError> {
    Ok(read_at_most_one(path)?.unwrap_or(json!({})))
}

fn add_folder(input: &mut Input, folder: &Path, folders: Folders) {
    let paths = match sorted_entries(folder) {
        Ok(paths) => paths,
        Err(error) => {
            input.errors.push(error_at(folder, Cause::Io(error)));
            return;
        }
    };
    for path in paths {
        if path.is_dir() {
            if folders == Folders::Recursive && !path.is_symlink() {
                add_folder(input, &path, folders);
            }
        } else if has_manifest_extension(&path) {
            add_file(input, &path);
        }
    }
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

fn has_manifest_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension == *known)
}

fn add_file(input: &mut Input, path: &Path) {
    match read_bytes(path) {
        Ok(bytes) => parser::parse_into(input, &name_of(path), &bytes),
        Err(error) => input.errors.push(error),
    }
}

fn read_at_most_one(path: &Path) -> Result<Option<Value>, ReadError> {
    let mut values = Vec::new();
    for result in parser::documents(&name_of(path), &read_bytes(path)?) {
        let (document, _) = result?;
        if !document.value.is_null() {
            values.push(document.value);
        }
    }
    if values.len() > 1 {
        return Err(error_at(path, Cause::NotOneDocument));
    }
    Ok(values.pop())
}

/// Reads at most one byte more than a file may have, which is enough for the parser to refuse it.
fn read_bytes(path: &Path) -> Result<Vec<u8>, ReadError> {
    let limit = limits::FILE_BYTES as u64 + 1;
    let mut bytes = Vec::new();
    let result = if is_stdin(path) {
        io::stdin().lock().take(limit).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes))
    };
    match result {
        Ok(_) => Ok(bytes),
        Err(error) => Err(error_at(path, Cause::Io(error))),
    }
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call the file.
fn name_of(path: &Path) -> String {
    if is_stdin(path) {
        "<stdin>".to_owned()
    } else {
        path.display().to_string()
    }
}

fn error_at(path: &Path, cause: Cause) -> ReadError {
    let origin = Origin::file(&name_of(path));
    ReadError { origin, cause }
}
