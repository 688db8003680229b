//! Takes user data apart, and runs it as far as that can be done without a server.

use crate::harness::*;
use k8s_openapi::ByteString;
use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command};
use tempfile::TempDir;

const FOLDER: &str = "var/lib/slipway-bootstrap";

/// A server's file system, after cloud-init has written the files of its user data.
pub struct Root(TempDir);

impl Root {
    pub fn unpack(user_data: &str) -> Self {
        let root = Self(TempDir::new().unwrap());
        let config: Value =
            serde_json::from_str(user_data.strip_prefix("#cloud-config\n").unwrap()).unwrap();
        assert_eq!(config["runcmd"], json!([[format!("/{FOLDER}/join.sh")]]));
        for file in items(&config["write_files"]) {
            let content: ByteString = serde_json::from_value(file["content"].clone()).unwrap();
            let mode = u32::from_str_radix(text(&file["permissions"]), 8).unwrap();
            root.write(text(&file["path"]), &content.0, mode);
        }
        root
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path.trim_start_matches('/'))
    }

    pub fn provider_id_template(&self) -> String {
        fs::read_to_string(self.path(FOLDER).join("provider-id")).unwrap()
    }

    pub fn join_configuration(&self) -> Value {
        serde_json::from_slice(&fs::read(self.path(FOLDER).join("kubeadm.in")).unwrap()).unwrap()
    }

    /// Runs the join script with stand-ins for the programs that it calls. That for kubeadm prints
    /// its configuration.
    pub async fn boot(&self, kubelet_version: &str, provider_id: &str) -> Ran {
        for (program, script) in [
            ("kubelet", "echo \"Kubernetes v$KUBELET_VERSION\""),
            ("cloud-init", "echo \"$PROVIDER_ID\""),
            ("kubeadm", "cat \"$3\"; echo"),
        ] {
            self.write(
                &format!("bin/{program}"),
                format!("#!/bin/sh\n{script}\n").as_bytes(),
                0o755,
            );
        }
        let mut command = Command::new("sh");
        command
            .arg(self.path(FOLDER).join("join.sh"))
            .env(
                "PATH",
                format!("{}:/usr/bin:/bin", self.path("bin").display()),
            )
            .env("KUBELET_VERSION", kubelet_version)
            .env("PROVIDER_ID", provider_id);
        let ran = run(command).await;
        assert!(!self.path(FOLDER).exists(), "the token stays on the disk");
        ran
    }

    /// Another process writes the file. A script that this one had open while another test forked
    /// could not be run.
    fn write(&self, path: &str, content: &[u8], mode: u32) {
        let path = self.path(path);
        let staged = self.path("staged");
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&staged, content).unwrap();
        assert!(
            Command::new("cp")
                .arg(&staged)
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
    }
}

/// Has Debian's cloud-init check the user data against its schema.
pub async fn check_schema(user_data: &str) -> Ran {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("user-data");
    let settings = folder.path().join("cloud.cfg");
    fs::write(&file, user_data).unwrap();
    fs::write(&settings, "datasource_list: [NoCloud]\n").unwrap();

    let libraries = tool_path("cloud-init")
        .parent()
        .unwrap()
        .join("../lib/python3/dist-packages");
    let mut command = tool("cloud-init", &["schema", "--config-file"]);
    command
        .arg(file)
        .env("PYTHONPATH", libraries)
        .env("CLOUD_CFG", settings);
    run(command).await
}
