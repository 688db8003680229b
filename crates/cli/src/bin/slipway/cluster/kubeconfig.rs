//! `slipway kubeconfig`, and the kubeconfig that `slipway create cluster` writes.

use crate::{retry::retrying, scope};
use anyhow::{Context, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, config::Kubeconfig};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use slipway_api::v1beta1::Cluster;
use slipway_controllers::inspect;
use slipway_framework::commands::{connection::Connection, output};
use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Cluster.
    #[arg(value_parser = scope::parse_name)]
    name: String,
    /// The Cluster's namespace, instead of the context's.
    #[arg(short, long, value_name = "NAME", value_parser = scope::parse_name)]
    namespace: Option<String>,
}

pub(crate) async fn run(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let client = retrying(connection.client()?);
    let namespace = args.namespace.as_deref();
    let namespace = namespace.unwrap_or(client.default_namespace());
    let name = &args.name;

    let clusters = Api::<Cluster>::namespaced(client.clone(), namespace);
    let cluster = clusters.get_metadata_opt(name).await;
    ensure!(
        cluster.context("cannot read the Cluster")?.is_some(),
        "Cluster {name:?} not found in namespace {namespace:?}"
    );
    let kubeconfig = fetch(&client, namespace, name).await?;
    output::print(to_text(&kubeconfig)?.trim_end())?;
    Ok(())
}

/// Reads a Cluster's kubeconfig. Whoever could write its Secret must not get to run a command here,
/// so it is held to the controllers' rules.
pub(super) async fn fetch(
    client: &Client,
    namespace: &str,
    cluster: &str,
) -> anyhow::Result<Kubeconfig> {
    let name = secret_name(cluster);
    let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
    let secret = secrets.get_opt(&name).await;
    let Some(secret) = secret.with_context(|| format!("cannot read the Secret {name}"))? else {
        bail!(
            "there is no Secret {name}: the Cluster has no control plane yet, or its Nodes join \
             the cluster that manages it"
        );
    };
    inspect::parse_kubeconfig(&secret)
        .map_err(|reason| anyhow!("cannot use the Secret {name}: {reason}"))
}

pub(super) fn secret_name(cluster: &str) -> String {
    format!("{cluster}-kubeconfig")
}

/// The text has only the fields that were parsed, and so checked.
pub(super) fn to_text(kubeconfig: &Kubeconfig) -> anyhow::Result<String> {
    output::yaml(&[serde_json::to_value(kubeconfig)?])
}

/// A file of the user's that we wrote. It counts as ours for as long as nobody changes it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct WrittenFile {
    pub(super) path: PathBuf,
    sha256: String,
}

impl WrittenFile {
    pub(super) fn new(path: &Path, text: &str) -> Self {
        Self {
            path: path.to_owned(),
            sha256: sha256(text.as_bytes()),
        }
    }

    pub(super) fn is_intact(&self) -> bool {
        self.path.is_file() && fs::read(&self.path).is_ok_and(|bytes| sha256(&bytes) == self.sha256)
    }
}

fn sha256(bytes: &[u8]) -> String {
    data_encoding::HEXLOWER.encode(digest(&SHA256, bytes).as_ref())
}

/// Fails if [`write_new`] would. `path` must be absolute.
pub(super) fn check_free(path: &Path) -> anyhow::Result<()> {
    let shown = path.display();
    ensure!(
        path.symlink_metadata().is_err(),
        "{shown} exists, and is never overwritten; move it away, or pass --write-kubeconfig"
    );
    NamedTempFile::new_in(folder_of(path)).with_context(|| format!("cannot write {shown}"))?;
    Ok(())
}

/// Creates a file in one step, which only its owner can read. It fails if the path is taken.
pub(super) fn write_new(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || -> io::Result<()> {
        let mut file = NamedTempFile::new_in(folder_of(path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        File::open(folder_of(path))?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::{MetadataExt, symlink};

    #[test]
    fn a_file_is_private_and_ours_until_it_is_changed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("prod.kubeconfig");
        let written = WrittenFile::new(&path, "ours");
        assert!(!written.is_intact());

        check_free(&path).unwrap();
        write_new(&path, "ours").unwrap();
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o600);
        assert!(written.is_intact());
        fs::write(&path, "edited").unwrap();
        assert!(!written.is_intact());
    }

    #[test]
    fn nothing_is_overwritten_or_written_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        let link = folder.path().join("link");
        fs::write(&file, "theirs").unwrap();
        symlink(folder.path().join("absent"), &link).unwrap();

        for path in [&file, &link] {
            let refusal = check_free(path).unwrap_err().to_string();
            assert!(refusal.contains("is never overwritten"), "{refusal}");
            let error = format!("{:#}", write_new(path, "ours").unwrap_err());
            assert!(error.contains("exists"), "{error}");
        }
        assert_eq!(fs::read_to_string(&file).unwrap(), "theirs");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
