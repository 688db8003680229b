//! The admin's kubeconfig of a cluster whose CA we have. These are pure functions.

use super::keys::{Pair, Validity};
use crate::workloads::parse_kubeconfig;
use data_encoding::BASE64_MIME;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::json;

const LIFETIME: SignedDuration = SignedDuration::from_hours(24 * 365);
const USER: &str = "kubernetes-admin";
/// kubeadm binds this group to `cluster-admin`. Unlike `system:masters`, it can be shut out again.
const GROUP: &str = "kubeadm:cluster-admins";

/// What the current context of a stored kubeconfig has.
pub(super) struct Summary {
    pub(super) server: String,
    authorities: Vec<u8>,
    /// That of its client certificate, if it has one.
    pub(super) validity: Option<Validity>,
}

impl Summary {
    pub(super) fn of(secret: &Secret) -> Result<Self, String> {
        let kubeconfig = parse_kubeconfig(secret)?;
        let is_current = |name: &String| Some(name) == kubeconfig.current_context.as_ref();
        let mut contexts = kubeconfig.contexts.iter();
        let context = contexts
            .find_map(|named| named.context.as_ref().filter(|_| is_current(&named.name)))
            .ok_or("it has no current context")?;

        let mut clusters = kubeconfig.clusters.iter();
        let cluster = clusters
            .find_map(|named| {
                named
                    .cluster
                    .as_ref()
                    .filter(|_| named.name == context.cluster)
            })
            .ok_or("it lacks the cluster of its current context")?;
        let mut users = kubeconfig.auth_infos.iter();
        let user = users.find(|named| Some(&named.name) == context.user.as_ref());
        let certificate =
            user.and_then(|named| named.auth_info.as_ref()?.client_certificate_data.as_ref());

        Ok(Self {
            server: cluster.server.clone().ok_or("it names no server")?,
            authorities: decode(cluster.certificate_authority_data.as_ref()),
            validity: Validity::of_pem(&decode(certificate)),
        })
    }

    /// Whether it trusts a certificate with this CA's key.
    pub(super) fn trusts(&self, ca: &Pair) -> bool {
        let wanted = public_keys(&ca.public);
        let trusted = public_keys(&self.authorities);
        wanted.first().is_some_and(|key| trusted.contains(key))
    }
}

pub(super) fn issue_admin(ca: &Pair, now: Timestamp) -> Result<Pair, rcgen::Error> {
    ca.issue(USER, Some(GROUP), now, LIFETIME)
}

/// The kubeconfig's text. JSON is YAML too.
pub(super) fn render(cluster: &str, server: &str, ca: &Pair, user: &Pair) -> Vec<u8> {
    // The names differ from other clusters', so that kubectl can merge several files.
    let user_name = format!("{cluster}-admin");
    let context = format!("{user_name}@{cluster}");
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": cluster, "cluster": {
            "server": server,
            "certificate-authority-data": ByteString(ca.public.clone()),
        }}],
        "users": [{"name": user_name, "user": {
            "client-certificate-data": ByteString(user.public.clone()),
            "client-key-data": ByteString(user.private.clone()),
        }}],
        "contexts": [{"name": context, "context": {"cluster": cluster, "user": user_name}}],
        "current-context": context,
    });
    format!("{kubeconfig:#}\n").into()
}

fn decode(base64: Option<&String>) -> Vec<u8> {
    let decoded = base64.and_then(|text| BASE64_MIME.decode(text.as_bytes()).ok());
    decoded.unwrap_or_default()
}

fn public_keys(pem: &[u8]) -> Vec<Vec<u8>> {
    let mut keys = Vec::new();
    for der in CertificateDer::pem_slice_iter(pem).flatten() {
        if let Ok((_, certificate)) = x509_parser::parse_x509_certificate(&der) {
            keys.push(certificate.public_key().raw.to_vec());
        }
    }
    keys
}
