//! Steps about certificates that grow old.

use super::{
    fixture::{Fixture, NAME},
    hosts::parse_one,
};
use crate::harness::*;
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use k8s_openapi::ByteString;
use rcgen::{CertificateParams, DnType, Issuer, KeyPair, date_time_ymd};
use std::{fs, process::Command};
use x509_parser::{extensions::GeneralName, pem::parse_x509_pem};

const DAY: SignedDuration = SignedDuration::from_hours(24);
const METRIC: &str = "slipway_control_plane_certificate_expiry_timestamp_seconds";

/// A certificate and its key, with about a month of a year's life left.
struct Aged {
    certificate: String,
    key: String,
    expires: i64,
}

pub async fn the_kubeconfig_works_and_is_renewed(fixture: &Fixture<'_>) {
    let first = fixture.secret("kubeconfig", "value").await;
    assert_is_admin(fixture, &first).await;

    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "old");
    let group = "kubeadm:cluster-admins";
    params
        .distinguished_name
        .push(DnType::OrganizationName, group);
    let aged = issue_aged(fixture, "ca", params).await;
    let mut kubeconfig = parse_one(&first).unwrap();
    kubeconfig["users"][0]["user"] = json!({
        "client-certificate-data": ByteString(aged.certificate.into()),
        "client-key-data": ByteString(aged.key.into()),
    });
    let patch = json!({"stringData": {"value": kubeconfig.to_string()}});
    let name = format!("{NAME}-kubeconfig");
    fixture.space.patch(SECRET, &name, patch).await.ok();

    fixture.await_decision("Ready").await;
    let renewed = fixture.secret("kubeconfig", "value").await;
    let user = &parse_one(&renewed).unwrap()["users"][0]["user"];
    let certificate: ByteString =
        serde_json::from_value(user["client-certificate-data"].clone()).unwrap();
    let expires = expiry(&certificate.0);
    assert!(expires > in_days(360).as_second());
    await_metric(fixture, "kubeconfig", expires).await;
    assert_is_admin(fixture, &renewed).await;
}

/// Only the member whose certificate is old is renewed, and it keeps its server.
pub async fn a_members_certificates_are_renewed(fixture: &Fixture<'_>) {
    let hosts = &fixture.hosts;
    let members = fixture.voters().await;
    let host = hosts.of_node(members.last().unwrap());
    let pids = || Vec::from_iter(members.iter().map(|node| hosts.of_node(node).etcd_pid()));
    let before = pids();

    let certificate = fs::read(host.pki("etcd/server.crt")).unwrap();
    let params = CertificateParams::new(addresses(&certificate)).unwrap();
    let aged = issue_aged(fixture, "etcd", params).await;
    hosts.hold("certs");
    fs::write(host.pki("etcd/server.crt"), &aged.certificate).unwrap();
    fs::write(host.pki("etcd/server.key"), &aged.key).unwrap();
    fixture.await_decision("ChangingInPlace").await;
    await_metric(fixture, "members", aged.expires).await;

    hosts.release("certs");
    fixture.await_decision("Ready").await;
    let expiry_of = |node: &String| {
        let path = hosts.of_node(node).pki("etcd/server.crt");
        expiry(&fs::read(path).unwrap())
    };
    let first = members.iter().map(expiry_of).min().unwrap();
    assert!(first > in_days(360).as_second());
    await_metric(fixture, "members", first).await;

    let restarted = before.iter().zip(pids()).map(|(old, new)| *old != new);
    assert_eq!(Vec::from_iter(restarted), [false, false, true]);
    assert_eq!(hosts.count("certs"), 1);
    assert_eq!(fixture.voters().await, members);
}

async fn assert_is_admin(fixture: &Fixture<'_>, kubeconfig: &str) {
    let hosts = &fixture.hosts;
    let file = hosts.dir().join("kubeconfig");
    fs::write(&file, kubeconfig).unwrap();
    let mut kubectl = Command::new(hosts.program("kubectl"));
    kubectl.args(["auth", "can-i", "*", "*", "--all-namespaces"]);
    kubectl.env("KUBECONFIG", file).env("HOME", hosts.dir());
    assert_eq!(run(kubectl).await.ok(), "yes\n");
}

async fn issue_aged(fixture: &Fixture<'_>, ca: &str, mut params: CertificateParams) -> Aged {
    let midnight = |days| {
        let date = in_days(days).to_zoned(TimeZone::UTC).date();
        let [month, day] = [date.month(), date.day()].map(i8::unsigned_abs);
        date_time_ymd(date.year().into(), month, day)
    };
    params.not_before = midnight(-335);
    params.not_after = midnight(30);

    let signer = KeyPair::from_pem(&fixture.secret(ca, "tls.key").await).unwrap();
    let issuer = Issuer::from_ca_cert_pem(&fixture.secret(ca, "tls.crt").await, signer).unwrap();
    let key = KeyPair::generate().unwrap();
    Aged {
        certificate: params.signed_by(&key, &issuer).unwrap().pem(),
        key: key.serialize_pem(),
        expires: params.not_after.unix_timestamp(),
    }
}

async fn await_metric(fixture: &Fixture<'_>, certificate: &str, expected: i64) {
    let label = format!(r#"cluster="{NAME}",certificate="{certificate}""#);
    let look = async || {
        let metrics = http_get(fixture.metrics_port, "/metrics").await;
        let mut lines = metrics.lines();
        let line = lines.find(|line| line.starts_with(METRIC) && line.contains(&label))?;
        line.rsplit(' ').next()?.parse::<i64>().ok()
    };
    let what = format!("{METRIC} to be {expected}");
    until(&what, look, |value| *value == Some(expected)).await;
}

fn in_days(days: i32) -> Timestamp {
    Timestamp::now() + DAY * days
}

fn expiry(pem: &[u8]) -> i64 {
    let (_, pem) = parse_x509_pem(pem).unwrap();
    pem.parse_x509().unwrap().validity().not_after.timestamp()
}

/// The IPv4 addresses that a certificate is for.
fn addresses(pem: &[u8]) -> Vec<String> {
    let (_, pem) = parse_x509_pem(pem).unwrap();
    let certificate = pem.parse_x509().unwrap();
    let names = certificate.subject_alternative_name().unwrap().unwrap();
    let address = |name: &GeneralName<'_>| match name {
        GeneralName::IPAddress([a, b, c, d]) => Some(format!("{a}.{b}.{c}.{d}")),
        _ => None,
    };
    let names = names.value.general_names.iter();
    names.filter_map(address).collect()
}
