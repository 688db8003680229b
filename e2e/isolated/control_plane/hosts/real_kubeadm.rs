//! What the real kubeadm does for the stand-in. None of it reaches beyond the host's root folder.

use super::{Host, Rack, host::PKI, manifests::parse};
use crate::harness::*;
use anyhow::{Context, Result, ensure};
use std::{collections::BTreeMap, fs, path::Path, process::Command};

/// The files that all members share. kubeadm cannot join a member without them.
const SHARED: [&str; 8] = [
    "ca.crt",
    "ca.key",
    "etcd/ca.crt",
    "etcd/ca.key",
    "front-proxy-ca.crt",
    "front-proxy-ca.key",
    "sa.key",
    "sa.pub",
];

const LEAVES: [&str; 7] = [
    "apiserver",
    "apiserver-etcd-client",
    "apiserver-kubelet-client",
    "etcd/healthcheck-client",
    "etcd/peer",
    "etcd/server",
    "front-proxy-client",
];

/// The real kubeadm, for one host and one ClusterConfiguration.
pub struct RealKubeadm<'a> {
    pub rack: &'a Rack,
    pub host: &'a Host,
    pub cluster: &'a Value,
}

pub async fn validate(rack: &Rack, file: &str) -> Result<()> {
    kubeadm(rack, &["config", "validate", "--config", file]).await?;
    Ok(())
}

pub fn require_shared_files(host: &Host) -> Result<()> {
    for file in SHARED {
        ensure!(host.pki(file).exists(), "the host lacks {PKI}/{file}");
    }
    Ok(())
}

impl RealKubeadm<'_> {
    /// The ClusterConfiguration with kubeadm's defaults, as it would be uploaded.
    pub async fn defaulted(&self) -> Result<String> {
        let file = self.write_configuration(self.cluster)?;
        let output = kubeadm(self.rack, &["config", "migrate", "--old-config", &file]).await?;
        let is_cluster = |document: &&str| document.contains("kind: ClusterConfiguration");
        let document = output.split("---\n").find(is_cluster);
        Ok(document.context("no ClusterConfiguration")?.to_owned())
    }

    /// Each image, by the last part of its name.
    pub async fn images(&self) -> Result<BTreeMap<String, String>> {
        let file = self.write_configuration(self.cluster)?;
        let output = kubeadm(self.rack, &["config", "images", "list", "--config", &file]).await?;
        let entry = |image: &str| {
            let (_, last) = image.rsplit_once('/')?;
            Some((last.split_once(':')?.0.to_owned(), image.to_owned()))
        };
        Ok(output.lines().filter_map(entry).collect())
    }

    /// Issues the host's certificates and kubeconfigs. It makes any CA that the host lacks.
    pub async fn issue(&self) -> Result<()> {
        let pki = self.host.file(PKI);
        let file = self.write_configuration(&self.for_loopback(&pki))?;
        kubeadm(
            self.rack,
            &["init", "phase", "certs", "all", "--config", &file],
        )
        .await?;

        let folder = self.host.file("etc/kubernetes");
        let folder = format!("--kubeconfig-dir={}", folder.display());
        let phase = ["init", "phase", "kubeconfig", "all"];
        kubeadm(
            self.rack,
            &[&phase[..], &["--config", &file, &folder]].concat(),
        )
        .await?;
        Ok(())
    }

    /// Replaces every certificate but the CAs'. The real `certs renew` would also rewrite this
    /// machine's own kubeconfigs.
    pub async fn renew(&self) -> Result<()> {
        require_shared_files(self.host)?;
        let staged = self.host.file("renewed");
        fs::create_dir_all(staged.join("etcd"))?;
        for file in SHARED {
            fs::copy(self.host.pki(file), staged.join(file))?;
        }
        let file = self.write_configuration(&self.for_loopback(&staged))?;
        kubeadm(
            self.rack,
            &["init", "phase", "certs", "all", "--config", &file],
        )
        .await?;
        for leaf in LEAVES {
            for file in [format!("{leaf}.crt"), format!("{leaf}.key")] {
                fs::rename(staged.join(&file), self.host.pki(&file))?;
            }
        }
        Ok(fs::remove_dir_all(staged)?)
    }

    fn for_loopback(&self, pki: &Path) -> Value {
        let mut api_names = items(&self.cluster["apiServer"]["certSANs"]).to_vec();
        api_names.push(json!(self.rack.api_server_address().ip()));
        let etcd_names = json!([self.host.address, self.rack.etcd_balancer_address().ip()]);
        let mut changes = json!({
            "certificatesDir": pki,
            "apiServer": {"certSANs": api_names},
            "etcd": {"local": {"serverCertSANs": etcd_names, "peerCertSANs": [self.host.address]}},
        });
        // RSA keys are slow to make. CAs that kubeadm makes itself keep its default.
        if pki.join("ca.key").exists() {
            changes["encryptionAlgorithm"] = json!("ECDSA-P256");
        }
        merged(self.cluster.clone(), changes)
    }

    /// Returns the file's path.
    fn write_configuration(&self, cluster: &Value) -> Result<String> {
        // With no version, kubeadm would ask the internet for the latest.
        let version = text(&cluster["kubernetesVersion"]).trim_start_matches('v');
        ensure!(version.starts_with("1."), "there is no kubernetesVersion");

        let init = json!({
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "InitConfiguration",
            // kubeadm refuses a loopback address. This one is for documentation, and only becomes a
            // name in certificates.
            "localAPIEndpoint": {"advertiseAddress": "198.51.100.1"},
            "nodeRegistration": {
                "name": self.host.name,
                // With none, kubeadm would look for this machine's container runtime.
                "criSocket": format!("unix://{}", self.host.file("cri.sock").display()),
            },
        });
        let file = self.host.file("real-kubeadm.yaml");
        fs::write(&file, format!("{init}\n---\n{cluster}\n"))?;
        Ok(file.display().to_string())
    }
}

/// The document of this kind in a configuration file.
pub fn document(file: &str, kind: &str) -> Result<Value> {
    let documents = parse(&fs::read_to_string(file)?)?;
    let found = documents.into_iter().find(|found| found["kind"] == kind);
    found.with_context(|| format!("{file} has no {kind}"))
}

async fn kubeadm(rack: &Rack, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(rack.program("kubeadm"));
    command.args(arguments).env_remove("KUBECONFIG");
    let ran = run(command).await;
    // It only warns about a field that it does not know.
    let is_clean = ran.code == 0 && !ran.stderr.contains("error unmarshaling");
    ensure!(is_clean, "kubeadm {}: {}", arguments.join(" "), ran.stderr);
    Ok(ran.stdout)
}
