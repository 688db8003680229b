//! etcd's own API, through its JSON gateway. Keys are in base64 there.

use std::{error::Error, path::Path};

use data_encoding::BASE64;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

pub(crate) async fn compact(dir: &Path, port: u16) -> Outcome<()> {
    // A write first, since etcd refuses to compact twice at one revision.
    let written = call(dir, port, "put", json!({"key": "AA=="})).await?;
    call(
        dir,
        port,
        "compaction",
        json!({"revision": written["header"]["revision"], "physical": true}),
    )
    .await?;
    Ok(())
}

/// Deletes everything in these folders, in one transaction.
pub(crate) async fn delete(dir: &Path, port: u16, folders: &[String]) -> Outcome<()> {
    let deletion = |folder: &String| json!({"request_delete_range": key_range(folder)});
    let deletions: Vec<Value> = folders.iter().map(deletion).collect();
    call(dir, port, "txn", json!({"success": deletions})).await?;
    Ok(())
}

/// The values in this folder, which must be JSON.
pub(crate) async fn read(dir: &Path, port: u16, folder: &str) -> Outcome<Vec<Value>> {
    let response = call(dir, port, "range", key_range(folder)).await?;
    let mut objects = Vec::new();
    for pair in response["kvs"].as_array().into_iter().flatten() {
        let encoded = pair["value"].as_str().unwrap_or_default();
        objects.push(serde_json::from_slice(&BASE64.decode(encoded.as_bytes())?)?);
    }
    Ok(objects)
}

fn key_range(folder: &str) -> Value {
    let bound = |last: char| BASE64.encode(format!("/registry/{folder}{last}").as_bytes());
    // `0` is the character after `/`.
    json!({"key": bound('/'), "range_end": bound('0')})
}

async fn call(dir: &Path, port: u16, method: &str, body: Value) -> Outcome<Value> {
    let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
    config.root_cert = Some(vec![
        CertificateDer::from_pem_file(dir.join("etcd-ca.crt"))?.to_vec(),
    ]);
    let identity = json!({"client-certificate": dir.join("etcd.crt").to_str(), "client-key": dir.join("etcd.key").to_str()});
    config.auth_info = serde_json::from_value(identity)?;
    let request =
        http::Request::post(format!("/v3/kv/{method}")).body(body.to_string().into_bytes())?;
    Ok(kube::Client::try_from(config)?.request(request).await?)
}
