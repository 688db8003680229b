//! Reads a workload cluster's kubeconfig from its Secret.
//!
//! The kubeconfig is not trusted, since anyone who can write the Secret may have written it.

use k8s_openapi::api::core::v1::Secret;
use kube::config::Kubeconfig;
use slipway_operator::Key;

const SECRET_KEY: &str = "value";

/// The name of the Secret, in the Cluster's namespace, that holds its kubeconfig.
pub(crate) fn secret_name(cluster: &Key) -> String {
    format!("{}-kubeconfig", cluster.name())
}

/// Why a Cluster that has had an API server of its own is unreachable without its Secret.
pub(crate) fn describe_lost_secret(cluster: &Key) -> String {
    format!("the Secret {} is gone", secret_name(cluster))
}

/// Parses the kubeconfig. It refuses one that would run a command or read one of the manager's own
/// files, such as its token.
pub fn parse(secret: &Secret) -> Result<Kubeconfig, String> {
    let bytes = secret.data.as_ref().and_then(|data| data.get(SECRET_KEY));
    let bytes = bytes.ok_or_else(|| format!("it has no key {SECRET_KEY:?}"))?;
    // The parser's own message quotes the text, which holds credentials.
    let kubeconfig = Kubeconfig::from_yaml(&String::from_utf8_lossy(&bytes.0))
        .map_err(|_| "it is not a kubeconfig")?;

    if let Some(field) = forbidden_field(&kubeconfig) {
        return Err(format!(
            "it uses {field}, but may not run commands or read files; embed the credentials"
        ));
    }
    Ok(kubeconfig)
}

/// The name of the first field in use that runs a command or reads a file.
fn forbidden_field(kubeconfig: &Kubeconfig) -> Option<&'static str> {
    for cluster in kubeconfig.clusters.iter().flat_map(|named| &named.cluster) {
        if cluster.certificate_authority.is_some() {
            return Some("certificate-authority");
        }
    }
    for user in kubeconfig
        .auth_infos
        .iter()
        .flat_map(|named| &named.auth_info)
    {
        let fields = [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ];
        for (field, is_used) in fields {
            if is_used {
                return Some(field);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use k8s_openapi::ByteString;
    use serde_json::{Value, json};

    fn parse_text(text: String) -> Result<Kubeconfig, String> {
        parse(&Secret {
            data: Some([("value".to_owned(), ByteString(text.into()))].into()),
            ..Secret::default()
        })
    }

    fn parse_with(cluster: Value, user: Value) -> Result<Kubeconfig, String> {
        let config = json!({
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        });
        parse_text(config.to_string())
    }

    #[test]
    fn commands_and_files_are_refused_by_name() {
        assert!(
            parse_with(
                json!({"certificate-authority-data": "YQ=="}),
                json!({"token": "t"})
            )
            .is_ok()
        );
        let error = parse_with(json!({"certificate-authority": "/ca"}), json!({})).unwrap_err();
        assert!(
            error.starts_with("it uses certificate-authority,"),
            "{error}"
        );
        for (field, value) in [
            ("exec", json!({"command": "true"})),
            (
                "auth-provider",
                json!({"name": "gcp", "config": {"cmd-path": "true"}}),
            ),
            ("tokenFile", json!("/token")),
            ("client-certificate", json!("/crt")),
            ("client-key", json!("/key")),
        ] {
            let error = parse_with(json!({}), json!({field: value})).unwrap_err();
            assert!(error.starts_with(&format!("it uses {field},")), "{error}");
        }
    }

    #[test]
    fn a_parse_error_does_not_quote_the_secret() {
        assert_eq!(
            parse_text("users: hunter2: [".to_owned()).unwrap_err(),
            "it is not a kubeconfig"
        );
    }
}
