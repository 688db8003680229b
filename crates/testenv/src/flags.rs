//! The servers' command lines, for Kubernetes 1.17 and later. File names are those that
//! [`crate::pki`] writes.

use std::{env, ffi::OsString, path::Path, process::Command};

use crate::{binaries::Binaries, pki::FRONT_PROXY_USER};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Ports {
    pub(crate) etcd_client: u16,
    pub(crate) etcd_peer: u16,
    pub(crate) api_server: u16,
}

/// Without a `data_dir`, the data is in `dir` and is never synced to disk.
pub(crate) fn etcd(
    binaries: &Binaries,
    dir: &Path,
    data_dir: Option<&Path>,
    ports: Ports,
) -> Command {
    let client_url = format!("https://127.0.0.1:{}", ports.etcd_client);
    let peer_url = format!("https://127.0.0.1:{}", ports.etcd_peer);
    let mut command = Command::new(&binaries.etcd);
    command.args([
        format!("--listen-client-urls={client_url}"),
        format!("--advertise-client-urls={client_url}"),
        format!("--listen-peer-urls={peer_url}"),
        format!("--initial-advertise-peer-urls={peer_url}"),
        format!("--initial-cluster=default={peer_url}"),
    ]);
    // Every local user can reach loopback, so both ports demand a certificate.
    command.args(["--client-cert-auth", "--peer-client-cert-auth"]);
    command.args(files(data_dir.unwrap_or(dir), [("--data-dir", "etcd")]));
    if data_dir.is_none() {
        command.arg("--unsafe-no-fsync");
    }
    command.args(files(
        dir,
        [
            ("--cert-file", "etcd.crt"),
            ("--key-file", "etcd.key"),
            ("--trusted-ca-file", "etcd-ca.crt"),
            ("--peer-cert-file", "etcd.crt"),
            ("--peer-key-file", "etcd.key"),
            ("--peer-trusted-ca-file", "etcd-ca.crt"),
        ],
    ));

    // etcd takes settings from these variables too, and they were meant for some other etcd.
    for (name, _) in
        env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ETCD_"))
    {
        command.env_remove(name);
    }
    if cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64"); // etcd 3.4 refuses to start without it.
    }
    command
}

pub(crate) fn api_server(binaries: &Binaries, dir: &Path, ports: Ports) -> Command {
    let mut command = Command::new(&binaries.api_server);
    command.args([
        &format!("--etcd-servers=https://127.0.0.1:{}", ports.etcd_client),
        &format!("--secure-port={}", ports.api_server),
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none", // Endpoints may not hold a loopback address.
        "--service-cluster-ip-range=10.96.0.0/16",
        "--allow-privileged=true",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        &format!("--requestheader-allowed-names={FRONT_PROXY_USER}"),
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
    ]);
    command.args(files(
        dir,
        [
            ("--etcd-cafile", "etcd-ca.crt"),
            ("--etcd-certfile", "etcd.crt"),
            ("--etcd-keyfile", "etcd.key"),
            ("--tls-cert-file", "kube-apiserver.crt"),
            ("--tls-private-key-file", "kube-apiserver.key"),
            ("--client-ca-file", "kube-apiserver-ca.crt"),
            ("--service-account-key-file", "service-account.pub"),
            ("--service-account-signing-key-file", "service-account.key"),
            (
                "--requestheader-client-ca-file",
                "front-proxy-client-ca.crt",
            ),
            ("--proxy-client-cert-file", "front-proxy-client.crt"),
            ("--proxy-client-key-file", "front-proxy-client.key"),
        ],
    ));
    if binaries.minor < 20 {
        command.arg("--insecure-port=0");
    }
    command
}

pub(crate) fn controller_manager(binaries: &Binaries, dir: &Path) -> Command {
    let mut command = Command::new(&binaries.controller_manager);
    command.args([
        // Before 1.24, a Pod is refused until its ServiceAccount has a Secret from the token
        // controller.
        "--controllers=garbagecollector,namespace,serviceaccount,serviceaccount-token,disruption,\
         clusterrole-aggregation,ttl-after-finished",
        "--leader-elect=false",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
        "--secure-port=0",
    ]);
    command.args(files(
        dir,
        [
            ("--kubeconfig", "kubeconfig"),
            ("--root-ca-file", "kube-apiserver-ca.crt"),
            ("--service-account-private-key-file", "service-account.key"),
        ],
    ));
    if binaries.minor < 22 {
        command.arg("--port=0");
    }
    command
}

/// Turns each flag and file name into `--flag=dir/name`.
fn files<const N: usize>(dir: &Path, flags: [(&str, &str); N]) -> [OsString; N] {
    flags.map(|(flag, name)| {
        let mut argument = OsString::from(format!("{flag}="));
        argument.push(dir.join(name));
        argument
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_data_that_is_thrown_away_goes_unsynced() {
        let binaries = Binaries {
            etcd: "etcd".into(),
            api_server: "".into(),
            controller_manager: "".into(),
            kubectl: "".into(),
            minor: 34,
        };
        let ports = Ports {
            etcd_client: 1,
            etcd_peer: 2,
            api_server: 3,
        };
        for (data_dir, flag, skips_sync) in [
            (None, "--data-dir=/scratch/etcd", true),
            (Some(Path::new("/kept")), "--data-dir=/kept/etcd", false),
        ] {
            let command = etcd(&binaries, Path::new("/scratch"), data_dir, ports);
            let has = |flag: &str| command.get_args().any(|argument| argument == flag);
            assert!(has(flag));
            assert_eq!(has("--unsafe-no-fsync"), skips_sync);
        }
    }
}
