//! Lints and builds a crate that `slipway new` wrote.
//!
//! Cargo would first build all its dependencies, which takes minutes. This gives the compiler those
//! that the workspace has built already. The crate's own manifest still says what its targets and
//! dependencies are.

use super::command::{repository, run};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

/// The libraries that this test was built with, by package name.
static LIBRARIES: LazyLock<BTreeMap<String, PathBuf>> = LazyLock::new(|| {
    let mut build = cargo(
        &repository(),
        "test --no-run --frozen --workspace --test e2e",
    );
    let output = build.arg("--message-format=json").output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );

    let mut artifacts: Vec<Value> = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    // A library that a macro uses too is built a second time for that, with fewer features.
    artifacts.sort_by_key(|artifact| artifact["features"].as_array().map(Vec::len));
    let library = |artifact: &Value| {
        let mut files = artifact["filenames"]
            .as_array()?
            .iter()
            .filter_map(Value::as_str);
        let file = files.find(|file| file.ends_with(".rlib"))?;
        Some((artifact["target"]["name"].as_str()?.to_owned(), file.into()))
    };
    artifacts.iter().filter_map(library).collect()
});

/// Cargo in `folder`, with the environment that a shell would give it.
pub fn cargo(folder: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(args.split(' ')).current_dir(folder);
    // Cargo sets these for a test. A build script that watches one would run again.
    for (name, _) in env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// A crate whose every target has passed clippy with no warning, and whose binary is built.
pub struct GeneratedCrate {
    folder: PathBuf,
    /// What `cargo metadata` says of it.
    package: Value,
}

impl GeneratedCrate {
    pub async fn build(folder: &Path) -> Self {
        let metadata = run(cargo(folder, "metadata --no-deps --format-version=1"))
            .await
            .ok();
        let mut metadata: Value = serde_json::from_str(&metadata).unwrap();
        let built = Self {
            folder: folder.to_owned(),
            package: metadata["packages"][0].take(),
        };
        fs::create_dir_all(built.output()).unwrap();

        for (kind, args) in [
            ("lib", ["--crate-type=lib", "--emit=link"]),
            ("bin", ["--crate-type=bin", "--emit=link"]),
            ("test", ["--test", "--emit=metadata"]),
        ] {
            for target in built.targets(kind) {
                run(built.compiler("clippy-driver", target, &args))
                    .await
                    .ok();
            }
        }
        built
    }

    /// Its binary. It knows no cluster unless the test names one.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.executable(self.targets("bin")[0]);
        command.args(args);
        command
    }

    /// Builds `tests/NAME.rs`, and returns the command that runs it.
    pub async fn test(&self, name: &str) -> Command {
        let mut tests = self.targets("test").into_iter();
        let target = tests.find(|target| target["name"] == name).unwrap();
        run(self.compiler("rustc", target, &["--test"])).await.ok();
        self.executable(target)
    }

    /// Rustdoc on its library, with warnings denied.
    pub fn rustdoc(&self, args: &[&str]) -> Command {
        self.compiler("rustdoc", self.targets("lib")[0], args)
    }

    fn output(&self) -> PathBuf {
        self.folder.join("target")
    }

    fn targets(&self, kind: &str) -> Vec<&Value> {
        let targets = self.package["targets"].as_array().unwrap().iter();
        targets.filter(|target| target["kind"][0] == kind).collect()
    }

    fn executable(&self, target: &Value) -> Command {
        let mut command = Command::new(self.output().join(crate_name(target)));
        command.current_dir(&self.folder);
        command.env("KUBECONFIG", "/nonexistent/kubeconfig");
        command
    }

    fn compiler(&self, program: &str, target: &Value, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.arg(target["src_path"].as_str().unwrap()).args(args);
        command.args(["--crate-name", &crate_name(target), "--deny=warnings"]);
        command.args(["--edition", target["edition"].as_str().unwrap()]);
        // Rustdoc makes a folder with the binary's name.
        let subfolder = if program == "rustdoc" { "doc" } else { "" };
        command.arg("--out-dir").arg(self.output().join(subfolder));
        command.current_dir(&self.folder);
        command.env("CARGO_MANIFEST_DIR", &self.folder);
        command.env(
            "CARGO_PKG_VERSION",
            self.package["version"].as_str().unwrap(),
        );

        let mut link = |name: &str, file: &Path| {
            command.arg(format!("--extern={name}={}", file.display()));
            command.arg(format!("-Ldependency={}", file.parent().unwrap().display()));
        };
        for dependency in self.package["dependencies"].as_array().unwrap() {
            let name = crate_name(dependency);
            link(&name, &LIBRARIES[&name]);
        }
        if target["kind"][0] != "lib" {
            let name = crate_name(&self.package);
            link(&name, &self.output().join(format!("lib{name}.rlib")));
        }
        command
    }
}

fn crate_name(named: &Value) -> String {
    named["name"].as_str().unwrap().replace('-', "_")
}

/// The text of each file at any depth, by its path from `folder`.
pub fn files_under(folder: &Path) -> BTreeMap<String, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            let inner = files_under(&entry.path()).into_iter();
            files.extend(inner.map(|(path, text)| (format!("{name}/{path}"), text)));
        } else {
            files.insert(name, fs::read_to_string(entry.path()).unwrap());
        }
    }
    files
}
