//! Fits a kubeconfig's user to what kube expects of one.

use super::Error;
use http::HeaderValue;
use kube::config::{AuthInfo, AuthProviderConfig, Cluster};
use serde_json::json;

/// A JWT whose only claim is `{"exp":0}`.
const EXPIRED_ID_TOKEN: &str = "e30.eyJleHAiOjB9.";

pub(super) fn prepare(mut user: AuthInfo, cluster: &Cluster) -> Result<AuthInfo, Error> {
    if json!(user)["token"]
        .as_str()
        .is_some_and(|token| HeaderValue::from_str(token).is_err())
    {
        return Err(Error::value(
            "token",
            "has a line break or another character that no HTTP header may have",
        ));
    }
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = Some(cluster.try_into()?);
    }
    if let Some(provider) = user
        .auth_provider
        .as_mut()
        .filter(|provider| provider.name == "oidc")
    {
        complete_oidc(provider);
    }
    Ok(user)
}

/// kubectl refreshes without an earlier ID token, and for a public client without a secret. kube demands both.
fn complete_oidc(provider: &mut AuthProviderConfig) {
    provider.config.retain(|_, value| !value.is_empty());
    provider
        .config
        .entry("id-token".to_owned())
        .or_insert_with(|| EXPIRED_ID_TOKEN.to_owned());
    provider
        .config
        .entry("client-secret".to_owned())
        .or_default();
    if let Some(issuer) = provider.config.get_mut("idp-issuer-url") {
        issuer.truncate(issuer.trim_end_matches('/').len());
    }
}
