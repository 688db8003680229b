//! Downloads from a server on loopback that is laid out like the real ones.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use flate2::{Compression, write::GzEncoder};
use tempfile::TempDir;

use super::*;
use crate::binaries::search::is_executable;

const KUBECTL_PATH: &str = "/k8s/v1.34.3/bin/linux/amd64/kubectl";
const ARCHIVE_PATH: &str = "/etcd/v3.5.21/etcd-v3.5.21-linux-amd64.tar.gz";
const SUMS_PATH: &str = "/etcd/v3.5.21/SHA256SUMS";

/// Raw HTTP responses by path.
type Site = HashMap<String, Vec<u8>>;

fn ok(body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    [
        format!(
            "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
            body.len()
        )
        .as_bytes(),
        body,
    ]
    .concat()
}

/// A site where each program's content is its name.
fn good_site() -> Site {
    let mut site = Site::new();
    for name in [API_SERVER, CONTROLLER_MANAGER, KUBECTL] {
        let path = format!("/k8s/v1.34.3/bin/linux/amd64/{name}");
        site.insert(format!("{path}.sha256"), ok(sha256(name.as_bytes())));
        site.insert(path, ok(name));
    }

    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for name in ["etcdctl", ETCD] {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        archive
            .append_data(
                &mut header,
                format!("etcd-v3.5.21-linux-amd64/{name}"),
                name.as_bytes(),
            )
            .unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let other = sha256(b"other");
    let ours = sha256(&archive);
    let sums = format!(
        "{other}  etcd-v3.5.21-linux-arm64.tar.gz\n{ours}  etcd-v3.5.21-linux-amd64.tar.gz\n"
    );
    site.insert(SUMS_PATH.into(), ok(sums));
    site.insert(
        ARCHIVE_PATH.into(),
        b"HTTP/1.1 302 Found\r\nconnection: close\r\nlocation: /blob\r\n\r\n".into(),
    );
    site.insert("/blob".into(), ok(archive));
    site
}

fn install_from(site: Site) -> Result<TempDir, Error> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let response = site.get(head[0].split(' ').nth(1).unwrap());
            stream
                .write_all(response.map_or(b"HTTP/1.1 404 Not Found\r\n\r\n", Vec::as_slice))
                .unwrap();
        }
    });
    install_from_url(&url)
}

fn install_from_url(url: &str) -> Result<TempDir, Error> {
    let prefix = tempfile::tempdir().unwrap();
    let kubernetes = format!("{url}/k8s");
    let etcd = format!("{url}/etcd");
    let releases = Releases {
        kubernetes,
        etcd,
        arch: "amd64",
        agent: agent(None),
    };
    releases
        .install("1.34.3".parse()?, prefix.path())
        .map(|()| prefix)
}

#[track_caller]
fn assert_refused(damage: impl FnOnce(&mut Site) -> Option<Vec<u8>>, path: &str, reason: &str) {
    let mut site = good_site();
    damage(&mut site).expect("the damage should hit a path that exists");
    let error = install_from(site).unwrap_err().to_string();
    assert!(error.contains(path) && error.contains(reason), "{error}");
}

#[test]
fn a_good_release_yields_four_executables() {
    let prefix = install_from(good_site()).unwrap();
    for name in [ETCD, API_SERVER, CONTROLLER_MANAGER, KUBECTL] {
        let path = prefix.path().join("bin").join(name);
        assert_eq!(fs::read_to_string(&path).unwrap(), name);
        assert!(is_executable(&path));
    }
}

#[test]
fn a_file_longer_than_one_progress_step_arrives_whole() {
    let content = vec![7; REPORT_INTERVAL_BYTES + 1];
    let mut site = good_site();
    site.insert(format!("{KUBECTL_PATH}.sha256"), ok(sha256(&content)));
    site.insert(KUBECTL_PATH.into(), ok(&content));
    assert!(fs::read(install_from(site).unwrap().path().join("bin/kubectl")).unwrap() == content);
}

#[test]
fn a_wrong_checksum_is_refused() {
    // SHA-256 of "abc", from FIPS 180.
    let reason =
        "has the SHA-256 checksum ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_refused(
        |site| site.insert(KUBECTL_PATH.into(), ok("abc")),
        KUBECTL_PATH,
        reason,
    );
    assert_refused(
        |site| site.insert(ARCHIVE_PATH.into(), ok("abc")),
        ARCHIVE_PATH,
        reason,
    );
}

#[test]
fn a_file_without_a_published_checksum_is_refused() {
    assert_refused(
        |site| site.insert(SUMS_PATH.into(), ok("<html>")),
        SUMS_PATH,
        "no checksum for etcd-",
    );
    assert_refused(|site| site.remove(SUMS_PATH), SUMS_PATH, "404");
}

#[test]
fn a_missing_file_is_reported() {
    assert_refused(|site| site.remove(KUBECTL_PATH), KUBECTL_PATH, "404");
}

#[test]
fn a_truncated_file_is_refused() {
    let mut truncated = ok(KUBECTL);
    truncated.pop();
    assert_refused(
        |site| site.insert(KUBECTL_PATH.into(), truncated),
        KUBECTL_PATH,
        "broke off",
    );
}

#[test]
fn a_server_with_an_untrusted_certificate_is_refused() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    let config = rustls::ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions();
    let config = config
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key)
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        rustls::ServerConnection::new(config.into())
            .unwrap()
            .complete_io(&mut listener.accept()?.0)
    });

    let error = install_from_url(&url).unwrap_err().to_string();
    assert!(error.contains("UnknownIssuer"), "{error}");
}
