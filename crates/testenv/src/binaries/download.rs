//! Installing from the release downloads of Kubernetes and etcd.

use std::{
    env::consts,
    fmt::Display,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
    time::Duration,
};

use flate2::read::GzDecoder;
use ring::digest;
use rustls::crypto::CryptoProvider;
use ureq::{Agent, Proxy, tls::TlsConfig};

use super::{
    programs::{API_SERVER, CONTROLLER_MANAGER, ETCD, KUBECTL},
    progress::report_progress,
};
use crate::{Error, version::Version};

const ETCD_VERSION: &str = "v3.5.21";
const REPORT_INTERVAL_BYTES: usize = 16 << 20;

/// Where the two projects publish their releases.
pub(super) struct Releases {
    kubernetes: String,
    etcd: String,
    arch: &'static str,
    agent: Agent,
}

impl Releases {
    pub(super) fn official() -> Result<Self, Error> {
        let arch = match (consts::OS, consts::ARCH) {
            ("linux", "x86_64") => "amd64",
            ("linux", "aarch64") => "arm64",
            (os, arch) => {
                return Err(Error::Install(format!(
                    "there is no download for {os} on {arch}, and no micromamba"
                )));
            }
        };
        Ok(Self {
            kubernetes: "https://dl.k8s.io/release".into(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".into(),
            arch,
            agent: agent(Proxy::try_from_env()),
        })
    }

    /// Puts the four programs into `prefix/bin`. After an error, nothing in there can be trusted.
    pub(super) fn install(&self, version: Version, prefix: &Path) -> Result<(), Error> {
        let bin = prefix.join("bin");
        fs::create_dir_all(&bin).map_err(Error::file("create", &bin))?;

        let release = Version {
            patch: version.patch.or(Some(0)),
            ..version
        };
        for name in [API_SERVER, CONTROLLER_MANAGER, KUBECTL] {
            let url = format!(
                "{}/v{release}/bin/linux/{}/{name}",
                self.kubernetes, self.arch
            );
            let checksum = self.published_checksum(&format!("{url}.sha256"), name)?;
            let path = bin.join(name);
            write_program(&path, &self.verified(&url, checksum)?[..])
                .map_err(Error::file("write", &path))?;
        }

        let folder = format!("etcd-{ETCD_VERSION}-linux-{}", self.arch);
        let release = format!("{}/{ETCD_VERSION}", self.etcd);
        let name = format!("{folder}.tar.gz");
        let checksum = self.published_checksum(&format!("{release}/SHA256SUMS"), &name)?;
        let archive = self.verified(&format!("{release}/{name}"), checksum)?;
        unpack(&archive, &Path::new(&folder).join(ETCD), &bin.join(ETCD))
            .map_err(Error::io(format!("unpack {name}")))
    }

    /// Reads either a bare checksum or a list in the format of `sha256sum`.
    fn published_checksum(&self, url: &str, name: &str) -> Result<String, Error> {
        let text = self
            .agent
            .get(url)
            .call()
            .and_then(|mut response| response.body_mut().read_to_string());
        let text = text.map_err(|error| failed(url, error))?;
        let checksum = text.lines().find_map(|line| {
            let mut words = line.split_whitespace();
            let checksum = words
                .next()
                .filter(|word| word.len() == 2 * digest::SHA256_OUTPUT_LEN)?;
            words
                .next()
                .is_none_or(|file| file.trim_start_matches('*') == name)
                .then_some(checksum)
        });
        checksum
            .map(str::to_lowercase)
            .ok_or_else(|| failed(url, format!("it has no checksum for {name}")))
    }

    /// Holds the file in memory, so that nothing unverified reaches the disk.
    fn verified(&self, url: &str, expected: String) -> Result<Vec<u8>, Error> {
        report_progress(format_args!("  Downloading {url}"));
        let body = self
            .agent
            .get(url)
            .call()
            .map_err(|error| failed(url, error))?
            .into_body();
        let total = body
            .content_length()
            .map(|bytes| format!(" of {}", bytes >> 20))
            .unwrap_or_default();
        let mut reader = body.into_reader();
        let mut content = Vec::new();
        loop {
            let read = reader
                .by_ref()
                .take(REPORT_INTERVAL_BYTES as u64)
                .read_to_end(&mut content);
            if read.map_err(|error| failed(url, format!("it broke off: {error}")))?
                < REPORT_INTERVAL_BYTES
            {
                break;
            }
            report_progress(format_args!("    {}{total} MiB", content.len() >> 20));
        }

        let actual = sha256(&content);
        if actual == expected {
            Ok(content)
        } else {
            Err(Error::Checksum {
                url: url.to_owned(),
                expected,
                actual,
            })
        }
    }
}

fn crypto_provider() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum algorithms, but the workspace uses it throughout"
    )]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn agent(proxy: Option<Proxy>) -> Agent {
    Agent::config_builder()
        .tls_config(
            TlsConfig::builder()
                .unversioned_rustls_crypto_provider(crypto_provider())
                .build(),
        )
        .proxy(proxy)
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(Some(Duration::from_mins(30)))
        .build()
        .into()
}

fn sha256(content: &[u8]) -> String {
    data_encoding::HEXLOWER.encode(digest::digest(&digest::SHA256, content).as_ref())
}

fn unpack(archive: &[u8], member: &Path, destination: &Path) -> io::Result<()> {
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let entry = entry?;
        if entry.path()? == member {
            return write_program(destination, entry);
        }
    }
    Err(io::Error::other(format!("it lacks {}", member.display())))
}

fn write_program(path: &Path, mut content: impl Read) -> io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o755)
        .open(path)?;
    io::copy(&mut content, &mut file)?;
    file.sync_all()
}

fn failed(url: &str, reason: impl Display) -> Error {
    Error::Download {
        url: url.to_owned(),
        reason: reason.to_string(),
    }
}

#[cfg(test)]
mod tests;
