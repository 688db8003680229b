//! Where a new crate gets the framework from, since it is not published.

use crate::{Error, names::refusal, template::fill};
use serde_json::json;
use std::{
    fs,
    path::{Path, PathBuf},
};

const CRATE_FOLDER: &str = "crates/framework";

/// The source of a new crate's dependency on `slipway-framework`.
#[derive(Clone, Debug)]
pub struct Framework(Source);

#[derive(Clone, Debug)]
enum Source {
    /// The absolute path of a checkout's root.
    Checkout(String),
    Git(String),
}

impl Framework {
    /// The checkout that this program was built from, which is sure to fit the code that it writes.
    pub fn of_this_build() -> Result<Self, Error> {
        let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
        Self::checkout(folders.nth(2).unwrap_or(Path::new("/")))
    }

    /// A git URL, or else the path of a checkout.
    pub fn parse(source: &str) -> Result<Self, Error> {
        let Some((_, address)) = source.split_once("://") else {
            return Self::checkout(Path::new(source));
        };
        let host = address.split('/').next().unwrap_or_default();
        if let Some((user, _)) = host.rsplit_once('@')
            && user.contains(':')
        {
            let reason = "Cargo.toml would show its password. Give that to git's credential helper";
            return Err(refusal(
                "framework's URL",
                &source.replace(user, "***"),
                reason,
            ));
        }
        if address.is_empty() || !source.chars().all(|letter| letter.is_ascii_graphic()) {
            return Err(refusal("framework's URL", source, "it is not a URL"));
        }
        Ok(Self(Source::Git(source.to_owned())))
    }

    /// Takes the checkout's root, or the framework's own folder in it.
    fn checkout(path: &Path) -> Result<Self, Error> {
        let missing = || Error::NoFramework(path.to_owned());
        let mut root = fs::canonicalize(path).map_err(|_| missing())?;
        if root.ends_with(CRATE_FOLDER) {
            root.pop();
            root.pop();
        }
        if !root.join(CRATE_FOLDER).join("Cargo.toml").is_file() {
            return Err(missing());
        }

        // A Dockerfile's COPY would expand these.
        let is_special = |letter: char| letter.is_control() || "$\\\"'".contains(letter);
        match root.to_str() {
            Some(root) if !root.contains(is_special) => Ok(Self(Source::Checkout(root.to_owned()))),
            _ => {
                let reason = "a Dockerfile cannot name it. Move the checkout, or give its git URL";
                Err(refusal("framework's path", &root.to_string_lossy(), reason))
            }
        }
    }

    /// The key and value in `Cargo.toml` that say where it is. A JSON string is one of TOML too.
    pub(crate) fn dependency(&self) -> String {
        match &self.0 {
            Source::Checkout(root) => format!("path = {}", json!(format!("{root}/{CRATE_FOLDER}"))),
            Source::Git(url) => format!("git = {}", json!(url)),
        }
    }

    /// The lock file with the versions that the framework was tested with, if it is at hand.
    pub(crate) fn lock_file(&self) -> Option<PathBuf> {
        match &self.0 {
            Source::Checkout(root) => Some(Path::new(root).join("Cargo.lock")),
            Source::Git(_) => None,
        }
    }

    /// The Dockerfile's lines that bring it into the builder.
    pub(crate) fn docker_steps(&self) -> String {
        match &self.0 {
            Source::Checkout(root) => fill(
                include_str!("../templates/common/checkout.Dockerfile.in"),
                &[("root", root)],
            ),
            Source::Git(_) => String::new(),
        }
    }

    /// The command that builds the image, but for its tag and folder.
    pub(crate) fn docker_build(&self) -> String {
        match &self.0 {
            // The path has no quote of its own.
            Source::Checkout(root) => format!("docker build --build-context 'slipway={root}'"),
            Source::Git(_) => "docker build".to_owned(),
        }
    }
}
