//! Turns a kubeconfig into a [`kube::Config`], with the meaning that kubectl gives it.
//!
//! kube's own loader differs from kubectl: it has other rules for `NO_PROXY`, fails on a missing
//! file in `KUBECONFIG`, and accepts values that later make its client panic. This module replaces
//! only the loading. The proxies and the authentication are still kube's.
//!
//! ```no_run
//! use slipway_operator::kubeconfig;
//!
//! let merged = kubeconfig::read(&["admin.conf".into(), "extra.conf".into()])?;
//! let config = kubeconfig::config(merged, Some("staging"))?;
//! println!("the server is {}", config.cluster_url);
//! # Ok::<(), kubeconfig::Error>(())
//! ```

mod certificates;
mod credentials;
mod error;
mod proxy;

pub(crate) use certificates::advice;
pub use error::Error;

use http::Uri;
use kube::{
    Config,
    config::{AuthInfo, Cluster, Context, Kubeconfig, KubeconfigError},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

/// kube panics if the server's URL and a request's path are too long together.
const MAX_SERVER_LENGTH: usize = 2048;

/// Reads and merges kubeconfig files, as kubectl does with those in `KUBECONFIG`.
///
/// The first file to set a value wins. Missing files are skipped, but at least one must exist.
pub fn read(paths: &[PathBuf]) -> Result<Kubeconfig, Error> {
    // A path that cannot even be checked is kept, so that reading it reports the reason.
    let existing: Vec<&PathBuf> = paths
        .iter()
        .filter(|path| path.try_exists().unwrap_or(true))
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
    // kubectl writes `current-context: ""` into a file that has no current context.
    kubeconfig.current_context.take_if(|name| name.is_empty());
    Ok(kubeconfig)
}

/// Makes the client configuration for the named context, or else for the current one.
///
/// Unless the cluster has a `proxy-url`, the proxy comes from this process's `HTTPS_PROXY`,
/// `HTTP_PROXY` and `NO_PROXY`. A kubeconfig can name local files and programs to run, so check one
/// that comes from an untrusted source before passing it here.
pub fn config(kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Config, Error> {
    let context = find_context(&kubeconfig, context)?;
    let cluster = normalize(find_cluster(&kubeconfig, &context)?)?;
    let user = normalize(&find_user(&kubeconfig, &context).unwrap_or_default())?;

    let Some(server) = &cluster.server else {
        return Err(KubeconfigError::MissingClusterUrl.into());
    };
    let mut config = Config::new(parse_server_url(server)?);
    if let Some(namespace) = context.namespace
        && !namespace.is_empty()
    {
        config.default_namespace = namespace;
    }

    let proxy_url = cluster.proxy_url.as_deref();
    let environment = |name: &str| std::env::var(name).ok();
    config.proxy_url = proxy::choose(&config.cluster_url, proxy_url, environment)?;

    config.root_cert = certificates::authorities(&cluster)?;
    certificates::check_client(&user)?;
    config.auth_info = credentials::prepare(user, &cluster)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name;
    Ok(config)
}

fn find_context(kubeconfig: &Kubeconfig, name: Option<&str>) -> Result<Context, Error> {
    let Some(name) = name.or(kubeconfig.current_context.as_deref()) else {
        return Err(KubeconfigError::CurrentContextNotSet.into());
    };
    let entry = kubeconfig.contexts.iter().find(|entry| entry.name == name);
    entry
        .and_then(|entry| entry.context.clone())
        .ok_or_else(|| KubeconfigError::LoadContext(name.to_owned()).into())
}

fn find_cluster<'a>(kubeconfig: &'a Kubeconfig, context: &Context) -> Result<&'a Cluster, Error> {
    let name = &context.cluster;
    let entry = kubeconfig.clusters.iter().find(|entry| entry.name == *name);
    entry
        .and_then(|entry| entry.cluster.as_ref())
        .ok_or_else(|| KubeconfigError::LoadClusterOfContext(name.clone()).into())
}

fn find_user(kubeconfig: &Kubeconfig, context: &Context) -> Option<AuthInfo> {
    let name = context.user.as_ref()?;
    let users = &kubeconfig.auth_infos;
    let entry = users.iter().find(|entry| entry.name == *name)?;
    entry.auth_info.clone()
}

/// Cleans up the string fields of a cluster or a user, so that kube reads them as kubectl does.
///
/// To kubectl an empty string is no value, and base64 may be wrapped over several lines.
fn normalize<T: Serialize + DeserializeOwned>(entry: &T) -> Result<T, Error> {
    // serde's own message is dropped, because it could quote a credential.
    let unreadable = || Error::value("a cluster or user", "has a field that cannot be read");
    let Ok(Value::Object(mut fields)) = serde_json::to_value(entry) else {
        return Err(unreadable());
    };
    normalize_strings(&mut fields);
    serde_json::from_value(fields.into()).map_err(|_| unreadable())
}

fn normalize_strings(fields: &mut Map<String, Value>) {
    for (name, value) in fields.iter_mut() {
        let Value::String(text) = value else {
            continue;
        };
        if name.ends_with("-data") {
            text.retain(|character| !character.is_whitespace());
        } else if name != "password" {
            *text = text.trim().to_owned();
        }
    }
    fields.retain(|_, value| value != "");
}

fn parse_server_url(text: &str) -> Result<Uri, Error> {
    if text.len() <= MAX_SERVER_LENGTH
        && let Ok(url) = text.parse::<Uri>()
        && matches!(url.scheme_str(), Some("https" | "http"))
        && url.host().is_some_and(|host| !host.is_empty())
    {
        return Ok(url);
    }
    Err(Error::value(
        "server",
        "must be a URL with a scheme and a host, such as https://10.0.0.1:6443",
    ))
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
