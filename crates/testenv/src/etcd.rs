//! etcd's own API, through its JSON gateway.

use std::{error::Error, path::Path};

use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

pub(crate) async fn compact(dir: &Path, port: u16) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
    config.root_cert = Some(vec![CertificateDer::from_pem_file(dir.join("etcd-ca.crt"))?.to_vec()]);
    let identity =
        json!({"client-certificate": dir.join("etcd.crt").to_str(), "client-key": dir.join("etcd.key").to_str()});
    config.auth_info = serde_json::from_value(identity)?;
    let client = kube::Client::try_from(config)?;
    let request =
        |call: &str, body: Value| http::Request::post(format!("/v3/kv/{call}")).body(body.to_string().into_bytes());
    // A write first, since etcd refuses to compact twice at one revision. Keys are in base64.
    let written: Value = client.request(request("put", json!({"key": "AA=="}))?).await?;
    client
        .request_text(request("compaction", json!({"revision": written["header"]["revision"], "physical": true}))?)
        .await?;
    Ok(())
}
