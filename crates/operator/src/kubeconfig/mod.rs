//! Turns a kubeconfig into a client's settings, with the meaning that kubectl gives it.
//!
//! kube's own loader has other rules for `NO_PROXY`, fails on a missing file in `KUBECONFIG`, and lets values through
//! that later make its client panic. The proxies and the credentials themselves are kube's.

mod certificates;
mod credentials;
mod proxy;

pub(crate) use certificates::advice;

use http::Uri;
use kube::{
    Config,
    config::{Kubeconfig, KubeconfigError},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// kube panics if the server's URL and a request's path are too long together.
const MAX_SERVER_LENGTH: usize = 2048;

/// Why a kubeconfig cannot be used. No message quotes a credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// None of the files exists.
    #[error("there is no kubeconfig at {0}")]
    NotFound(String),
    /// A file is not a kubeconfig.
    #[error("{} is not a kubeconfig: see line {line}", path.display())]
    #[non_exhaustive]
    Syntax {
        /// The file.
        path: PathBuf,
        /// Where the parser stopped.
        line: u64,
    },
    /// A file cannot be read, or lacks the context, the cluster or its server.
    #[error(transparent)]
    Load(#[from] KubeconfigError),
    /// A value cannot be used.
    #[error("{field} {problem}")]
    #[non_exhaustive]
    Value {
        /// The field, or the environment variable.
        field: &'static str,
        /// What is wrong with it, and how to mend it.
        problem: String,
    },
}

impl Error {
    /// Whether no cluster was chosen at all, as opposed to one that cannot be used.
    pub fn names_no_cluster(&self) -> bool {
        matches!(
            self,
            Self::NotFound(_) | Self::Load(KubeconfigError::CurrentContextNotSet)
        )
    }

    fn value(field: &'static str, problem: impl Into<String>) -> Self {
        Self::Value {
            field,
            problem: problem.into(),
        }
    }
}

/// Merges the files that exist. The first to set a value wins.
pub fn read(paths: &[PathBuf]) -> Result<Kubeconfig, Error> {
    let existing: Vec<&PathBuf> = paths
        .iter()
        .filter(|path| !matches!(path.try_exists(), Ok(false)))
        .collect();
    if existing.is_empty() {
        let names: Vec<String> = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        return Err(Error::NotFound(names.join(" or ")));
    }
    let mut merged = Kubeconfig::default();
    for path in existing {
        merged = merged.merge(read_file(path)?)?;
    }
    Ok(merged)
}

fn read_file(path: &Path) -> Result<Kubeconfig, Error> {
    let mut kubeconfig = Kubeconfig::read_from(path).map_err(|error| match error {
        // The parser's own message quotes the text, which holds credentials.
        KubeconfigError::Parse(error) => Error::Syntax {
            path: path.to_owned(),
            line: error.location().map_or(1, |location| location.line()),
        },
        error => error.into(),
    })?;
    // kubectl writes an empty one into a file that has none.
    kubeconfig.current_context.take_if(|name| name.is_empty());
    Ok(kubeconfig)
}

/// The settings for a context, or for the current one. The proxy may come from the environment.
pub fn config(kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Config, Error> {
    let name = context
        .or(kubeconfig.current_context.as_deref())
        .ok_or(KubeconfigError::CurrentContextNotSet)?;
    let context = kubeconfig
        .contexts
        .into_iter()
        .find(|named| named.name == name)
        .and_then(|named| named.context);
    let context = context.ok_or_else(|| KubeconfigError::LoadContext(name.to_owned()))?;
    let cluster = kubeconfig
        .clusters
        .into_iter()
        .find(|named| named.name == context.cluster);
    let cluster = cluster.and_then(|named| named.cluster);
    let cluster = tidied(cluster.ok_or(KubeconfigError::LoadClusterOfContext(context.cluster))?)?;
    let user = kubeconfig
        .auth_infos
        .into_iter()
        .find(|named| Some(&named.name) == context.user.as_ref());
    let user = tidied(user.and_then(|named| named.auth_info).unwrap_or_default())?;

    let mut config = Config::new(server_url(
        cluster
            .server
            .as_deref()
            .ok_or(KubeconfigError::MissingClusterUrl)?,
    )?);
    if let Some(namespace) = context.namespace.filter(|namespace| !namespace.is_empty()) {
        config.default_namespace = namespace;
    }
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |name| {
        std::env::var(name).ok()
    })?;
    config.root_cert = certificates::authorities(&cluster)?;
    certificates::check_client(&user)?;
    config.auth_info = credentials::prepare(user, &cluster)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name;
    Ok(config)
}

/// To kubectl an empty string is no value, and base64 may be wrapped over several lines.
fn tidied<T: Serialize + DeserializeOwned>(entry: T) -> Result<T, Error> {
    let tidy = || {
        let mut fields: serde_json::Map<String, Value> =
            serde_json::from_value(serde_json::to_value(entry)?)?;
        for (name, value) in &mut fields {
            match value {
                Value::String(text) if name.ends_with("-data") => {
                    text.retain(|letter| !letter.is_whitespace())
                }
                Value::String(text) if name != "password" => *text = text.trim().to_owned(),
                _ => {}
            }
        }
        fields.retain(|_, value| value != "");
        serde_json::from_value(fields.into())
    };
    tidy().map_err(|_| Error::value("a cluster or user", "has a field that cannot be read"))
}

fn server_url(text: &str) -> Result<Uri, Error> {
    let is_usable = |url: &Uri| {
        matches!(url.scheme_str(), Some("https" | "http"))
            && url.host().is_some_and(|host| !host.is_empty())
    };
    let url = text
        .parse()
        .ok()
        .filter(|url| text.len() <= MAX_SERVER_LENGTH && is_usable(url));
    url.ok_or_else(|| {
        Error::value(
            "server",
            "must be a URL with a scheme and a host, such as https://10.0.0.1:6443",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn load(cluster: Value, user: Value) -> Result<Config, Error> {
        let document = json!({
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": cluster}],
            "users": [{"name": "a", "user": user}],
        });
        config(Kubeconfig::from_yaml(&document.to_string()).unwrap(), None)
    }

    #[test]
    fn what_would_make_the_client_panic_is_refused_without_quoting_it() {
        let long = format!("https://a/{}", "b".repeat(MAX_SERVER_LENGTH));
        for server in [
            "10.0.0.1:6443",
            "api.example",
            "/path",
            "ftp://a",
            "https://",
            "*",
            &long,
        ] {
            let error = load(json!({"server": server}), json!({}))
                .unwrap_err()
                .to_string();
            assert!(
                error.starts_with("server must be a URL with a scheme"),
                "{server}: {error}"
            );
        }
        let error = load(
            json!({"server": "https://localhost"}),
            json!({"token": "hunter\n2"}),
        )
        .unwrap_err();
        assert_eq!(
            error.to_string(),
            "token has a line break or another character that no HTTP header may have"
        );
    }

    #[test]
    fn empty_fields_and_a_final_line_break_mean_nothing() {
        let cluster =
            json!({"server": "https://localhost\n", "certificate-authority": "", "proxy-url": ""});
        let config = load(cluster, json!({"token": "t\n", "client-certificate": ""})).unwrap();
        assert_eq!(json!(config.auth_info), json!({"token": "t"}));
        assert!(config.root_cert.is_none() && config.proxy_url.is_none());
    }
}
