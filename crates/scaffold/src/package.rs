//! Puts a new crate on disk: all of it, or nothing.

use crate::{Error, Framework, Sources, code::rustfmt, names, template::fill};
use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

const MANIFEST: &str = "Cargo.toml";
const RECORDING: &str = "tests/recording.json";

/// The files that every operator has.
const COMMON_FILES: [(&str, &str); 5] = [
    (MANIFEST, include_str!("../templates/common/Cargo.toml.in")),
    (
        "Dockerfile",
        include_str!("../templates/common/Dockerfile.in"),
    ),
    (
        ".dockerignore",
        include_str!("../templates/common/dockerignore.in"),
    ),
    (
        ".gitignore",
        include_str!("../templates/common/gitignore.in"),
    ),
    (
        "src/main.rs",
        include_str!("../templates/common/main.rs.in"),
    ),
];

/// A crate that is yet to be written: its folder, its name, and where its framework is.
#[derive(Debug)]
pub struct Package {
    folder: PathBuf,
    pub(crate) name: String,
    framework: Framework,
}

impl Package {
    /// A crate that is named after its `folder`. It fails at once if the name will not do or the
    /// folder exists, so that no work is spent on a crate that cannot be written.
    pub fn new(folder: &Path, framework: Framework) -> Result<Self, Error> {
        let name = folder.file_name().unwrap_or(folder.as_os_str());
        let name = name.to_string_lossy().into_owned();
        names::check_operator(&name)?;

        if folder.symlink_metadata().is_ok() {
            return Err(Error::Exists(folder.to_owned()));
        }
        if let Some(parent) = folder.parent()
            && !Path::new(".").join(parent).is_dir()
        {
            return Err(Error::NoParent(parent.to_owned()));
        }
        Ok(Self {
            folder: folder.to_owned(),
            name,
            framework,
        })
    }

    /// Fills in a template with `values`, and with those that any template may use.
    pub(crate) fn fill(&self, template: &str, values: &[(&str, &str)]) -> String {
        let library = self.name.replace('-', "_");
        let dependency = self.framework.dependency();
        let docker_steps = self.framework.docker_steps();
        let docker_build = self.framework.docker_build();
        let common = [
            ("name", self.name.as_str()),
            ("library", &library),
            ("rust_version", env!("CARGO_PKG_RUST_VERSION")),
            ("dependency", &dependency),
            ("docker_steps", &docker_steps),
            ("docker_build", &docker_build),
        ];
        fill(template, &[&common, values].concat())
    }

    /// Writes the crate, and returns notes for the user. After an error, the folder is gone again.
    pub fn write(&self, mut sources: Sources) -> Result<Vec<String>, Error> {
        for (path, template) in COMMON_FILES {
            sources.add(path, self.fill(template, &[]));
        }
        format(&mut sources);

        // This fails if the folder has appeared since `new`, so all that is in it is ours.
        fs::create_dir(&self.folder).map_err(|source| match source.kind() {
            io::ErrorKind::AlreadyExists => Error::Exists(self.folder.clone()),
            _ => Error::Write {
                path: self.folder.clone(),
                source,
            },
        })?;
        if let Err(error) = self.write_files(&sources) {
            let _ = fs::remove_dir_all(&self.folder);
            return Err(error);
        }
        Ok(sources.notes)
    }

    fn write_files(&self, sources: &Sources) -> Result<(), Error> {
        for (path, text) in &sources.files {
            self.write_file(path, text)?;
        }
        if let Some(recording) = &sources.recording {
            recording.write(&self.folder.join(RECORDING))?;
        }
        if self.is_workspace_member() {
            return Ok(());
        }

        let workspace = include_str!("../templates/common/workspace.toml.in");
        self.write_file(
            MANIFEST,
            &format!("{}\n{workspace}", sources.files[MANIFEST]),
        )?;
        // The first build keeps the versions in it, and drops the packages that it does not need.
        if let Some(path) = self.framework.lock_file()
            && let Ok(lock) = fs::read_to_string(path)
        {
            self.write_file("Cargo.lock", &lock)?;
        }
        Ok(())
    }

    fn write_file(&self, path: &str, text: &str) -> Result<(), Error> {
        let path = self.folder.join(path);
        let folder = path.parent().unwrap_or(&self.folder);
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
        written.map_err(|source| Error::Write { path, source })
    }

    /// Whether the `members` of a workspace above take the crate in, as `crates/*` would.
    ///
    /// Cargo refuses such a crate if it has a workspace of its own, and any other if it has none.
    fn is_workspace_member(&self) -> bool {
        let located = Command::new("cargo")
            .args(["locate-project", "--workspace", "--message-format=plain"])
            .current_dir(&self.folder)
            .output();
        let Ok(output) = located else {
            return false;
        };
        let root = String::from_utf8_lossy(&output.stdout);
        let own = fs::canonicalize(self.folder.join(MANIFEST)).ok();
        output.status.success() && fs::canonicalize(root.trim_end()).ok() != own
    }
}

/// The code builds without this, so a missing rustfmt is only worth a note.
fn format(sources: &mut Sources) {
    for (path, text) in &mut sources.files {
        if !path.ends_with(".rs") {
            continue;
        }
        match rustfmt::format(text) {
            Ok(formatted) => *text = formatted,
            Err(error) => {
                let note = format!("run `cargo fmt`, since rustfmt did not format {path}: {error}");
                sources.notes.push(note);
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package_in(parent: &Path) -> Package {
        Package::new(&parent.join("greeter"), Framework::of_this_build().unwrap()).unwrap()
    }

    #[test]
    fn a_failed_write_leaves_nothing() {
        let parent = tempfile::tempdir().unwrap();
        let mut sources = Sources::default();
        sources.add("a", String::new());
        sources.add("a/below-a-file", String::new());

        let error = package_in(parent.path()).write(sources).unwrap_err();
        assert!(error.to_string().contains("below-a-file"), "{error}");
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_folder_that_appears_meanwhile_is_left_alone() {
        let parent = tempfile::tempdir().unwrap();
        let package = package_in(parent.path());
        fs::create_dir(&package.folder).unwrap();
        fs::write(package.folder.join(MANIFEST), "theirs").unwrap();

        let error = package.write(Sources::default()).unwrap_err();
        assert!(matches!(error, Error::Exists(_)), "{error}");
        let manifest = fs::read_to_string(package.folder.join(MANIFEST));
        assert_eq!(manifest.unwrap(), "theirs");
    }
}
