//! The SSH provider against OpenSSH's own daemon, set up as hardened servers are.

use super::*;
use slipway_testenv::{Process, free_port};
use std::{
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::Path,
};

const NOBODY: u32 = 65534;

async fn keygen(folder: &Path, arguments: &str) {
    let mut keygen = tool("ssh-keygen", &["-q", "-N", ""]);
    keygen.args(arguments.split(' ')).current_dir(folder);
    run(keygen).await.ok();
}

/// Runs sshd over the server's files, for one user `admin` whose login shell is tcsh. Returns its
/// port.
///
/// It never runs as root, and so can change nothing but those files.
async fn start_daemon(server: &Server, keys: &Path, settings: &str) -> (u16, Process) {
    let root = server.file("");
    let port = free_port().unwrap();
    let own = fs::metadata(&root).unwrap();
    let (uid, gid) = if own.uid() == 0 {
        (NOBODY, NOBODY)
    } else {
        (own.uid(), own.gid())
    };
    let home = root.display();
    fs::write(
        server.file("passwd"),
        format!(
            "admin:x:{uid}:{gid}::{home}:{}\n",
            tool_path("tcsh").display()
        ),
    )
    .unwrap();
    fs::write(server.file("group"), format!("admin:x:{gid}:\n")).unwrap();
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nPidFile none\nStrictModes no\nPasswordAuthentication no\n\
         SetEnv SLIPWAY_ROOT={home} PATH={home}bin:/usr/bin:/bin\n{}",
        settings.replace("KEYS", &format!("{home}keys"))
    );
    fs::write(server.file("sshd_config"), config).unwrap();
    let mut hand_over = std::process::Command::new("sh");
    hand_over
        .args([
            "-ec",
            &format!(r#"cp -r "$0" keys; chown -R {uid}:{gid} ."#),
        ])
        .arg(keys)
        .current_dir(&root);
    run(hand_over).await.ok();

    let mut sshd = tool(
        "sshd",
        &[
            "-D",
            "-e",
            "-f",
            server.file("sshd_config").to_str().unwrap(),
        ],
    );
    sshd.env("LD_PRELOAD", "libnss_wrapper.so")
        .uid(uid)
        .gid(gid);
    sshd.env("NSS_WRAPPER_PASSWD", server.file("passwd"))
        .env("NSS_WRAPPER_GROUP", server.file("group"));
    let process = Process::spawn(sshd, &server.file("sshd.log")).unwrap();
    await_listening(port).await;
    (port, process)
}

#[tokio::test]
async fn it_joins_a_hardened_server_behind_a_jump_host_with_certificates() {
    let site = Site::bare().await;
    let (space, _manager) = prepare(&site, &[PROVIDERS]).await;
    let keys = tempfile::tempdir().unwrap();
    for arguments in [
        "-t ed25519 -f ca",
        "-t ed25519 -f other-ca",
        "-t ecdsa -f host",
        "-t rsa -b 2048 -f jump",
        "-t rsa -b 2048 -f user",
        "-s ca -I host -h -n rack1-a host.pub",
        "-s ca -I user -n admin user.pub",
    ] {
        keygen(keys.path(), arguments).await;
    }
    let read = |name: &str| fs::read_to_string(keys.path().join(name)).unwrap();
    let credentials = json!({"ssh-privatekey": read("user"), "certificate": read("user-cert.pub")});
    space
        .create(
            SECRET,
            &json!({"metadata": {"name": "signed"}, "stringData": credentials}),
        )
        .await
        .ok();

    let server = Server::start(&space, &key(1)).await;
    let bastion = Server::start(&space, &key(1)).await;
    let fips = "KexAlgorithms ecdh-sha2-nistp384\nCiphers aes256-ctr\nMACs hmac-sha2-512-etm@openssh.com\nAuthorizedKeysFile none\n\
                HostKey KEYS/host\nHostCertificate KEYS/host-cert.pub\nTrustedUserCAKeys KEYS/ca.pub\n";
    let (port, _daemon) = start_daemon(&server, keys.path(), fips).await;
    let groups_only = "KexAlgorithms diffie-hellman-group16-sha512\nCiphers aes256-gcm@openssh.com\nHostKey KEYS/jump\n\
                       AuthorizedKeysFile KEYS/user.pub\n";
    let (jump_port, _jump_daemon) = start_daemon(&bastion, keys.path(), groups_only).await;

    let jump_host = json!({
        "address": "127.0.0.1",
        "port": jump_port,
        "user": "admin",
        "keySecret": {"name": "signed"},
        "hostKey": read("host.pub"),
    });
    let spec = json!({
        "address": "127.0.0.1", "port": port, "user": "admin", "keySecret": {"name": "signed"},
        "hostCA": read("other-ca.pub"), "jumpHost": jump_host,
        "prepareScript": "echo 'it'\\''s here!' > prepared",
        "criSocket": "unix:///run/crio/crio.sock",
        "ignorePreflightErrors": ["Swap"],
        "kubeletExtraArgs": {"max-pods": "50"},
    });
    space
        .create(
            HOST,
            &merged(
                object(HOST, "a", spec),
                json!({"metadata": {"labels": {"pool": "a"}}}),
            ),
        )
        .await
        .ok();
    space
        .create(MACHINE, &object(MACHINE, "m", on_hosts("a")))
        .await
        .ok();
    for (complaint, cure) in [
        (
            "its jump host: it has no host key of the pinned type",
            json!({"jumpHost": {"hostKey": read("jump.pub")}}),
        ),
        (
            "its host certificate is not signed by hostCA",
            json!({"hostCA": format!("@cert-authority * {}", read("ca.pub"))}),
        ),
        (
            "set hostKeyAlias to a name that it has",
            json!({"hostKeyAlias": "rack1-a"}),
        ),
        (
            "it refuses the key for the user admin",
            json!({"keySecret": {"certificateKey": "certificate"}}),
        ),
    ] {
        await_message(&space, "m", complaint).await;
        space.patch(HOST, "a", json!({"spec": cure})).await.ok();
        // Any change to the Machine makes the controller retry without waiting for its backoff.
        space
            .patch(MACHINE, "m", annotated("tried", complaint))
            .await
            .ok();
    }
    space.await_ready(MACHINE, "m").await;
    assert_eq!(server.read("prepared"), "it's here!\n");
    let registration =
        serde_json::from_str::<Value>(&server.read("joined.json")).unwrap()["nodeRegistration"]
            .take();
    assert_eq!(registration["criSocket"], "unix:///run/crio/crio.sock");
    assert_eq!(registration["ignorePreflightErrors"], json!(["Swap"]));
    assert_eq!(
        registration["kubeletExtraArgs"][0],
        json!({"name": "max-pods", "value": "50"})
    );

    space.delete(MACHINE, "m").await.ok();
    space.await_gone(MACHINE, "m").await;
    assert_eq!(
        server.read("last-call"),
        "reset --force --cri-socket=unix:///run/crio/crio.sock\n"
    );

    let refusal = space
        .create(MACHINE, &object(MACHINE, &"m".repeat(64), on_hosts("a")))
        .await;
    assert!(
        text(&refusal.body["message"]).contains("at most 63 characters"),
        "{refusal:?}"
    );
    for (mistake, reason) in [
        (
            json!({"hostKey": read("host.pub")}),
            "may not be set together with hostCA",
        ),
        (
            json!({"kubeletExtraArgs": {"--v": "2"}}),
            "without its dashes",
        ),
        (
            json!({"kubeletExtraArgs": {"provider-id": "a"}}),
            "comes from the provider",
        ),
        (json!({"criSocket": "/a\nb"}), "must be a socket"),
        (
            json!({"jumpHost": {"address": "a:22"}}),
            "spec.jumpHost.address",
        ),
    ] {
        let refusal = space.patch(HOST, "a", json!({"spec": mistake})).await;
        assert!(
            text(&refusal.body["message"]).contains(reason),
            "{refusal:?}"
        );
    }
}
