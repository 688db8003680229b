//! Adapts a kubeconfig's user to what kube's authentication expects.

use super::error::Error;
use http::HeaderValue;
use kube::config::{AuthInfo, AuthProviderConfig, Cluster};
use serde_json::json;

/// A JWT whose only claim is `{"exp":0}`. kube refreshes it before the first request.
const EXPIRED_ID_TOKEN: &str = "e30.eyJleHAiOjB9.";

pub(super) fn prepare(mut user: AuthInfo, cluster: &Cluster) -> Result<AuthInfo, Error> {
    check_token(&user)?;
    if let Some(exec) = &mut user.exec
        && exec.provide_cluster_info
    {
        exec.cluster = Some(cluster.try_into()?);
    }
    if let Some(provider) = &mut user.auth_provider
        && provider.name == "oidc"
    {
        complete_oidc(provider);
    }
    Ok(user)
}

/// kube panics on a token that is not a valid header value.
fn check_token(user: &AuthInfo) -> Result<(), Error> {
    // The token is a secret string, which serializing the user exposes.
    if let Some(token) = json!(user)["token"].as_str()
        && HeaderValue::from_str(token).is_err()
    {
        let problem = "has a line break or another character that no HTTP header may have";
        return Err(Error::value("token", problem));
    }
    Ok(())
}

/// Fills in the OIDC fields that kube requires and kubectl does not.
///
/// kubectl can refresh without an earlier ID token, and for a public client without a secret.
fn complete_oidc(provider: &mut AuthProviderConfig) {
    let config = &mut provider.config;
    config.retain(|_, value| !value.is_empty());
    config
        .entry("id-token".to_owned())
        .or_insert_with(|| EXPIRED_ID_TOKEN.to_owned());
    config.entry("client-secret".to_owned()).or_default();

    // kube appends the discovery path to the issuer, which would double a trailing slash.
    if let Some(issuer) = config.get_mut("idp-issuer-url") {
        issuer.truncate(issuer.trim_end_matches('/').len());
    }
}
