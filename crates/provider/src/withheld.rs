//! The Secrets that go neither to a provider nor into user data, whoever names them.

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use slipway_operator::tls::has_ca_key;

/// Cluster API's names for a Cluster's CAs and its key for ServiceAccounts, after the Cluster's own.
const AUTHORITY_SUFFIXES: [&str; 4] = ["-ca", "-etcd", "-proxy", "-sa"];
const CREDENTIAL_TYPES: [&str; 3] = [
    "bootstrap.kubernetes.io/token",
    "cluster.x-k8s.io/secret",
    "kubernetes.io/service-account-token",
];

/// The Cluster that a Secret of this name would belong to, if there is such a Cluster.
pub(crate) fn cluster_named_by(name: &str) -> Option<&str> {
    AUTHORITY_SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
}

/// Why the Secret is withheld, if it is. `is_of_cluster` says that [`cluster_named_by`] exists.
pub(crate) fn reason(secret: &Secret, is_of_cluster: bool) -> Option<&'static str> {
    if secret.name_any().ends_with("-kubeconfig") {
        return Some("is a Cluster's kubeconfig");
    }
    if is_of_cluster {
        return Some("has the keys of a Cluster");
    }
    if CREDENTIAL_TYPES.contains(&secret.type_.as_deref().unwrap_or_default()) {
        return Some("holds credentials for a cluster");
    }

    let values = secret.data.iter().flatten();
    let values: Vec<&[u8]> = values.map(|(_, value)| value.0.as_slice()).collect();
    let text = values.join(&b'\n');
    has_ca_key(&text, &text).then_some("holds a CA's private key")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::authority;
    use k8s_openapi::ByteString;
    use slipway_operator::tls::issue_certificate;

    fn secret(name: &str, type_: &str, values: &[&str]) -> Secret {
        let mut secret = Secret::default();
        secret.metadata.name = Some(name.to_owned());
        secret.type_ = Some(type_.to_owned());
        for (index, value) in values.iter().enumerate() {
            let value = ByteString(value.as_bytes().to_vec());
            let data = secret.data.get_or_insert_default();
            data.insert(index.to_string(), value);
        }
        secret
    }

    #[test]
    fn a_clusters_keys_are_withheld_under_any_name_and_a_clients_are_not() {
        let (ca, ca_key) = authority();
        let [(_, issuer), (_, leaf), (_, leaf_key)] = issue_certificate(&["a".into()]).unwrap();
        let in_yaml = format!("key: |\r\n  {}", ca_key.replace('\n', "\r\n  "));
        let token = "kubernetes.io/service-account-token";

        for (secret, is_of_cluster, expected) in [
            (secret("cloud", "Opaque", &["key"]), false, ""),
            (secret("registry-ca", "Opaque", &[&ca]), false, ""),
            (
                secret("a", "Opaque", &[&issuer, &leaf, &leaf_key]),
                false,
                "",
            ),
            (secret("a-kubeconfig", "Opaque", &[]), false, "kubeconfig"),
            (secret("a-sa", "Opaque", &[]), true, "keys of a Cluster"),
            (secret("a", token, &[]), false, "credentials"),
            (
                secret("a", "Opaque", &[&ca, &ca_key]),
                false,
                "CA's private key",
            ),
            (
                secret("a", "Opaque", &[&in_yaml, &ca]),
                false,
                "CA's private key",
            ),
        ] {
            let why = reason(&secret, is_of_cluster).unwrap_or_default();
            let is_right = why.contains(expected) && why.is_empty() == expected.is_empty();
            assert!(is_right, "{}: {why:?}", secret.name_any());
        }
    }
}
