//! One user's way into the API server, as a file or as a client.

use std::{
    error::Error as StdError, fs::File, io::Write, os::unix::fs::OpenOptionsExt, path::Path,
};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{
    Error,
    pki::{Authority, Identity},
};

pub(crate) struct Kubeconfig<'a> {
    pub(crate) port: u16,
    pub(crate) authority: &'a Authority,
    pub(crate) identity: &'a Identity,
    pub(crate) namespace: &'a str,
}

impl Kubeconfig<'_> {
    /// Writes a file that refers to no other, and that only its owner can read.
    pub(crate) fn write(&self, path: &Path) -> Result<(), Error> {
        let cluster = json!({ "server": self.url(), "certificate-authority-data": base64(&self.authority.pem()) });
        let context =
            json!({ "cluster": "slipway", "user": "slipway", "namespace": self.namespace });
        let document = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": "slipway", "cluster": cluster }],
            "users": [{ "name": "slipway", "user": self.user() }],
            "contexts": [{ "name": "slipway", "context": context }],
            "current-context": "slipway",
        });
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path);
        file.and_then(|mut file| writeln!(file, "{document:#}"))
            .map_err(Error::file("write", path))
    }

    /// Does not go through kube's loader, which would send loopback traffic to an `HTTPS_PROXY`.
    pub(crate) fn client(&self) -> Result<kube::Client, Error> {
        let build = || -> Result<_, Box<dyn StdError>> {
            tokio::runtime::Handle::try_current()?; // kube would panic without one.
            let mut config = kube::Config::new(self.url().parse()?);
            config.default_namespace = self.namespace.to_owned();
            config.root_cert = Some(vec![self.authority.der()]);
            config.auth_info = serde_json::from_value(self.user())?;
            config.default_retry = false;
            Ok(config.try_into()?)
        };
        build().map_err(|error| Error::Client(error.to_string()))
    }

    fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    fn user(&self) -> Value {
        json!({
            "client-certificate-data": base64(&self.identity.certificate),
            "client-key-data": base64(&self.identity.key),
        })
    }
}

fn base64(pem: &str) -> Value {
    json!(ByteString(pem.into()))
}
