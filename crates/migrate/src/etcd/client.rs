//! A connection to the cluster's etcd, and the keys under which it holds custom resources.

use super::EtcdOptions;
use crate::{
    api::Api,
    error::{Error, EtcdError},
    names::NAMESPACE,
    object::{name, namespace, namespace_url, resource_version},
};
use etcdrs::{
    Client, Revision,
    client::{Put, TransactionCheck, TransactionCheckOp},
};
use serde_json::Value;
use slipway_apply::Resource;
use slipway_operator::describe;
use std::{fs, path::Path, time::Duration};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// A member of the etcd that the cluster's API server uses.
pub(crate) struct Etcd {
    client: Client,
    /// It starts with a slash unless it is empty, and does not end with one.
    prefix: String,
}

/// What etcd holds under a key.
pub(crate) struct Stored {
    pub(crate) value: Vec<u8>,
    /// The revision of the last write, which the API server shows as the resourceVersion.
    pub(crate) revision: String,
}

/// A value for a key that is absent, or that is as we last saw it.
pub(crate) struct Write {
    pub(crate) key: String,
    pub(crate) value: String,
    /// The revision that the key must have. With `None` it must be absent.
    pub(crate) replaces: Option<String>,
}

impl Etcd {
    /// Connects to the first endpoint that answers, and checks that it holds the cluster's own
    /// `kube-system` Namespace. It only reads.
    pub(crate) async fn connect(options: &EtcdOptions, api: &Api) -> Result<Self, Error> {
        let tls = tls_config(options)?;
        let mut failures = Vec::new();
        for address in &options.endpoints {
            let etcd = Self::at(address, tls.as_ref(), &options.prefix)?;
            let key = format!("{}/namespaces/{NAMESPACE}", etcd.prefix);
            match etcd.get(&key).await {
                Ok(stored) => {
                    let shown = api.get_or_null(&namespace_url(NAMESPACE)).await?;
                    return match stored {
                        Some(stored) if stored.revision == resource_version(&shown) => Ok(etcd),
                        _ => Err(EtcdError::NotTheClusters { key }.into()),
                    };
                }
                Err(error) => failures.push(format!("{address}: {error}")),
            }
        }
        Err(EtcdError::Unreachable { failures }.into())
    }

    fn at(address: &str, tls: Option<&ClientTlsConfig>, prefix: &str) -> Result<Self, EtcdError> {
        let invalid = |cause: &(dyn std::error::Error + 'static)| EtcdError::Endpoint {
            address: address.to_owned(),
            cause: describe(cause),
        };
        let mut endpoint = Endpoint::from_shared(url_of(address, tls.is_some())?)
            .map_err(|error| invalid(&error))?
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT);
        if let Some(tls) = tls {
            endpoint = endpoint
                .tls_config(tls.clone())
                .map_err(|error| invalid(&error))?;
        }

        // A transaction whose answer is lost may have been applied, so none is sent twice.
        let client = Client::builder().add_endpoint(endpoint).retry_never();
        Ok(Self {
            client: client.build().map_err(|error| invalid(&error))?,
            prefix: clean_prefix(prefix),
        })
    }

    /// Where the API server keeps this object of a CRD.
    pub(crate) fn key(&self, kind: &Resource, object: &Value) -> String {
        let folder = format!("{}/{}/{}", self.prefix, kind.group, kind.plural);
        match namespace(object) {
            "" => format!("{folder}/{}", name(object)),
            namespace => format!("{folder}/{namespace}/{}", name(object)),
        }
    }

    pub(crate) async fn get(&self, key: &str) -> Result<Option<Stored>, EtcdError> {
        let response = self.client.get(key).await.map_err(request_failed)?;
        Ok(response.into_record().map(|record| Stored {
            value: record.value().to_vec(),
            revision: record.metadata().modified_revision.get().to_string(),
        }))
    }

    /// Makes all of the writes or none, and returns the revision that their keys then have.
    pub(crate) async fn write(&self, writes: &[Write]) -> Result<String, EtcdError> {
        let puts = writes.iter().map(|write| {
            Put::new(write.key.as_str())
                .value(write.value.as_str())
                .into()
        });
        let response = self
            .client
            .transaction()
            .when(writes.iter().map(precondition))
            .and_then(puts)
            .commit()
            .await
            .map_err(request_failed)?;
        if !response.succeeded() {
            let keys = writes.iter().map(|write| write.key.clone()).collect();
            return Err(EtcdError::KeyNotOurs { keys });
        }
        Ok(response.revision().get().to_string())
    }
}

fn precondition(write: &Write) -> TransactionCheck {
    let key = write.key.as_str();
    let revision = write.replaces.as_ref().and_then(|text| text.parse().ok());
    match revision.and_then(Revision::new) {
        Some(revision) => {
            TransactionCheck::modified_revision(key, TransactionCheckOp::Equal, revision)
        }
        None => TransactionCheck::not_present(key),
    }
}

/// The outer layers of a gRPC error repeat each other, so only the innermost is kept.
fn request_failed(error: impl std::error::Error + 'static) -> EtcdError {
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    let cause = match cause.downcast_ref::<tonic::Status>() {
        Some(status) => status.message().to_owned(),
        None => cause.to_string(),
    };
    EtcdError::Request { cause }
}

fn tls_config(options: &EtcdOptions) -> Result<Option<ClientTlsConfig>, EtcdError> {
    let identity = match (&options.cert, &options.key) {
        (Some(cert), Some(key)) => Some(Identity::from_pem(read(cert)?, read(key)?)),
        (None, None) => None,
        _ => return Err(EtcdError::IncompleteIdentity),
    };
    let Some(cacert) = &options.cacert else {
        return match identity {
            Some(_) => Err(EtcdError::NoAuthority),
            None => Ok(None),
        };
    };

    let config = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(cacert)?));
    Ok(Some(match identity {
        Some(identity) => config.identity(identity),
        None => config,
    }))
}

fn read(path: &Path) -> Result<String, EtcdError> {
    let pem = fs::read_to_string(path).map_err(|cause| EtcdError::File {
        path: path.to_owned(),
        cause,
    })?;
    Ok(pem.trim_start_matches('\u{feff}').to_owned())
}

/// Like etcdctl, it takes an address without a scheme, and uses TLS there if it has certificates.
fn url_of(address: &str, has_tls: bool) -> Result<String, EtcdError> {
    let address = address.trim();
    match (address.split_once("://"), has_tls) {
        (None, true) => Ok(format!("https://{address}")),
        (None, false) => Ok(format!("http://{address}")),
        (Some(("https", _)), true) | (Some(("http", _)), false) => Ok(address.to_owned()),
        (Some(("https", _)), false) => Err(EtcdError::NoAuthority),
        (Some(_), _) => Err(EtcdError::Endpoint {
            address: address.to_owned(),
            cause: "it must be https:// with certificates, or http:// without".to_owned(),
        }),
    }
}

/// The API server joins its prefix to each key as a path, so slashes around it make no difference.
fn clean_prefix(prefix: &str) -> String {
    let parts = prefix.split('/').filter(|part| !part.is_empty());
    parts.flat_map(|part| ["/", part]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_uses_tls_exactly_if_there_are_certificates() {
        for (address, has_tls, expected) in [
            ("a:1", true, "https://a:1"),
            (" a:1", false, "http://a:1"),
            ("https://a:1", true, "https://a:1"),
            ("http://a:1", false, "http://a:1"),
            ("https://a:1", false, "--etcd-cacert"),
            ("http://a:1", true, "https:// with certificates"),
            ("unix:///a", false, "or http:// without"),
        ] {
            let found = url_of(address, has_tls).unwrap_or_else(|error| error.to_string());
            assert!(found.contains(expected), "{address}: {found}");
        }
    }

    #[test]
    fn slashes_around_a_prefix_make_no_difference() {
        for (prefix, expected) in [("/a", "/a"), ("a/", "/a"), ("/a//b/", "/a/b"), ("/", "")] {
            assert_eq!(clean_prefix(prefix), expected);
        }
    }
}
