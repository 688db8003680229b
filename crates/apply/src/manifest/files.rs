//! Finds and opens the files that `-f` names.

use super::{Cause, Input, Origin, limits};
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
        let mut entries = match fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(entries) => entries,
            Err(error) => return self.refuse(Origin::file(&folder.to_string_lossy()), Cause::Io(error)),
        };
        entries.sort_by_key(fs::DirEntry::file_name);
        for path in entries.iter().map(fs::DirEntry::path) {
            if path.is_dir() {
                if folders == Folders::Recursive && !path.is_symlink() {
                    self.add_folder(&path, folders);
                }
            } else if path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found == *known)) {
                self.add_stream(&path.to_string_lossy(), File::open(&path));
            }
        }
    }

    fn add_stream(&mut self, name: &str, stream: io::Result<impl Read>) {
        let mut bytes = Vec::new();
        match stream.and_then(|stream| stream.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)) {
            Ok(_) => self.add(name, &bytes),
            Err(error) => self.refuse(Origin::file(name), Cause::Io(error)),
        }
    }
}
