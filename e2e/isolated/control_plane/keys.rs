//! Steps about a cluster's keys.

use super::fixture::{Fixture, NAME, ready_message};
use crate::harness::*;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use std::{fs, os::unix::fs::PermissionsExt};

/// Each Secret's suffix, and kubeadm's files for its `tls.crt` and its `tls.key`.
pub const KEYS: [(&str, &str, &str); 4] = [
    ("ca", "ca.crt", "ca.key"),
    ("etcd", "etcd/ca.crt", "etcd/ca.key"),
    ("proxy", "front-proxy-ca.crt", "front-proxy-ca.key"),
    ("sa", "sa.pub", "sa.key"),
];

/// Stores a CA of the user's own for the cluster, and returns its certificate.
pub async fn bring_own_ca(fixture: &Fixture<'_>) -> String {
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = params.self_signed(&key).unwrap().pem();
    let data = json!({"tls.crt": certificate, "tls.key": key.serialize_pem()});
    fixture.store("ca", data).await;
    certificate
}

/// Every member has the Secrets' keys, where only root can read them.
pub async fn assert_members_have_the_keys(fixture: &Fixture<'_>) {
    let members = fixture.voters().await;
    for (suffix, public, private) in KEYS {
        let certificate = fixture.secret(suffix, "tls.crt").await;
        let key = fixture.secret(suffix, "tls.key").await;
        for host in members.iter().map(|node| fixture.hosts.of_node(node)) {
            assert_eq!(fs::read_to_string(host.pki(public)).unwrap(), certificate);
            assert_eq!(fs::read_to_string(host.pki(private)).unwrap(), key);
            let mode = host.pki(private).metadata().unwrap().permissions().mode();
            assert_eq!(mode & 0o777, 0o600, "{private}");
        }
    }
}

/// None of the four private keys is in the text.
pub async fn assert_has_no_key(fixture: &Fixture<'_>, text: &str) {
    for (suffix, ..) in KEYS {
        let key = fixture.secret(suffix, "tls.key").await;
        // The second line of a P-256 key's base64 has none of the header that all keys share.
        let line = key.lines().nth(2).unwrap();
        assert!(!text.contains(line), "it has the key of {NAME}-{suffix}");
    }
}

pub async fn a_lost_key_is_an_error_and_is_not_made_again(fixture: &Fixture<'_>) {
    let name = format!("{NAME}-etcd");
    let backup = json!({
        "tls.crt": fixture.secret("etcd", "tls.crt").await,
        "tls.key": fixture.secret("etcd", "tls.key").await,
    });
    let mut stored = fixture.space.get(SECRET, &name).await;
    fixture.space.delete(SECRET, &name).await.ok();
    let stopped = fixture.await_decision("KeysLost").await;
    let message = ready_message(&stopped);
    assert!(message.contains(&format!("{name} is missing")), "{message}");
    assert_eq!(fixture.space.get(SECRET, &name).await, Value::Null);

    // Another CA in its place is no better.
    let wrong = json!({
        "tls.crt": fixture.secret("proxy", "tls.crt").await,
        "tls.key": fixture.secret("proxy", "tls.key").await,
    });
    stored["metadata"] = json!({"name": name, "labels": stored["metadata"]["labels"]});
    stored["stringData"] = wrong;
    fixture.space.create(SECRET, &stored).await.ok();
    let stopped = fixture.await_decision("KeysLost").await;
    let message = ready_message(&stopped);
    assert!(message.contains("another key than before"), "{message}");

    let restore = json!({"stringData": backup});
    fixture.space.patch(SECRET, &name, restore).await.ok();
    fixture.await_decision("Ready").await;
}
