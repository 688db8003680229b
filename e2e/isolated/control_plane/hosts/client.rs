//! JSON over HTTPS, for the stand-ins. Unlike a test, they must live through a server's errors.

use crate::harness::*;
use anyhow::{Context, Result};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use std::{
    net::SocketAddr,
    path::Path,
    time::{Duration, Instant},
};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Client(pub kube::Client);

impl Client {
    /// `user` is as in a kubeconfig.
    pub fn new(address: SocketAddr, ca: &Path, user: Value) -> Result<Self> {
        let mut config = kube::Config::new(format!("https://{address}").parse()?);
        config.root_cert = Some(vec![CertificateDer::from_pem_file(ca)?.to_vec()]);
        config.auth_info = serde_json::from_value(user)?;
        config.default_retry = false;
        Ok(Self(config.try_into()?))
    }

    pub async fn get(&self, url: &str) -> Result<Value> {
        self.call("GET", url, "", &Value::Null).await
    }

    pub async fn is_gone(&self, url: &str) -> bool {
        let reply = self.get(url).await;
        reply.is_err() && unless_code(404, reply).is_ok()
    }

    pub async fn post(&self, url: &str, body: &Value) -> Result<Value> {
        self.call("POST", url, "application/json", body).await
    }

    /// Succeeds too if the object exists.
    pub async fn create(&self, url: &str, object: &Value) -> Result<()> {
        unless_code(409, self.post(url, object).await)
    }

    pub async fn patch(&self, url: &str, patch: &Value) -> Result<Value> {
        self.call("PATCH", url, MERGE, patch).await
    }

    /// Deletes at once, and succeeds too if the object is gone.
    pub async fn delete(&self, url: &str) -> Result<()> {
        let url = format!("{url}?gracePeriodSeconds=0");
        unless_code(404, self.call("DELETE", &url, "", &Value::Null).await)
    }

    async fn call(&self, method: &str, url: &str, type_: &str, body: &Value) -> Result<Value> {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = http::Request::builder()
            .method(method)
            .uri(url)
            .header("content-type", type_)
            .body(body)?;
        let reply = tokio::time::timeout(CALL_TIMEOUT, self.0.request_text(request)).await??;
        Ok(serde_json::from_str(&reply).unwrap_or_default())
    }
}

fn unless_code(code: u16, reply: Result<Value>) -> Result<()> {
    let Err(error) = reply else {
        return Ok(());
    };
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) if status.code == code => Ok(()),
        _ => Err(error),
    }
}

/// Tries until it succeeds, as kubeadm does with most of its calls.
pub async fn retry<T, F>(what: &str, attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let start = Instant::now();
    loop {
        let outcome = attempt().await;
        if outcome.is_ok() || start.elapsed().as_secs() > PATIENCE {
            return outcome.with_context(|| format!("cannot {what}"));
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
