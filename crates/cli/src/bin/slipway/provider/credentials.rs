//! `slipway provider credentials`

use anyhow::Context;
use slipway_core::{Path, names::check_subdomain};
use slipway_framework::commands::output;
use slipway_operator::tls::issue_certificate;
use slipway_provider::protocol::{TOKEN_KEY, new_token};
use std::{
    fs::{DirBuilder, File},
    io::Write,
    net::IpAddr,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::PathBuf,
};

/// Write a provider's certificate, and a token by which it knows the manager, into a folder.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder for tls.crt, tls.key, ca.crt and token. None of them may exist yet.
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// A DNS name or an IP address at which the manager calls the provider. A Service's is
    /// NAME.NAMESPACE.svc.
    #[arg(long = "host", value_name = "HOST", required = true, value_parser = parse_host)]
    hosts: Vec<String>,
}

fn parse_host(text: &str) -> Result<String, &'static str> {
    let host = text.to_lowercase();
    if host.parse::<IpAddr>().is_err() && check_subdomain(Path::default(), &host).is_some() {
        return Err("it must be a DNS name or an IP address, with no scheme or port");
    }
    Ok(host)
}

impl Args {
    pub(super) fn run(self) -> anyhow::Result<()> {
        let mut files = issue_certificate(&self.hosts)?.to_vec();
        files.push((TOKEN_KEY, new_token()?));

        let folder = &self.folder;
        if let Some(path) = files
            .iter()
            .map(|(name, _)| folder.join(name))
            .find(|path| path.exists())
        {
            anyhow::bail!(
                "{} exists already, and may be in use; choose another folder",
                path.display()
            );
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        for (name, text) in files {
            let path = folder.join(name);
            File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&path)
                .and_then(|mut file| file.write_all(text.as_bytes()))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        output::progress(format_args!(
            "Wrote tls.crt, tls.key, ca.crt and token to {}.",
            folder.display()
        ));
        Ok(())
    }
}
