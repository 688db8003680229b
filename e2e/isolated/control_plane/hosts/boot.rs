//! Does with user data what cloud-init would.

use super::Host;
use crate::{harness::*, isolated::ssh::sshd};
use k8s_openapi::ByteString;
use slipway_testenv::Process;
use std::{collections::BTreeMap, fs};

/// The text of each file that the user data writes, by its path without the first slash.
pub fn files_of(user_data: &str) -> BTreeMap<String, String> {
    let entry = |file: &Value| {
        let content: ByteString = serde_json::from_value(file["content"].clone()).unwrap();
        let path = text(&file["path"]).trim_start_matches('/').to_owned();
        (path, String::from_utf8(content.0).unwrap())
    };
    let config = parse(user_data);
    items(&config["write_files"]).iter().map(entry).collect()
}

impl Host {
    /// Writes the files, and starts the script. It logs to `var/log/boot.log`.
    pub fn boot(&self, user_data: &str, provider_id: &str) {
        // A new server has none of the last one's files.
        fs::remove_dir_all(self.file("var/lib")).ok();
        fs::write(self.file("provider-id"), provider_id).unwrap();
        for (path, content) in files_of(user_data) {
            let path = self.file(&path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }

        let config = parse(user_data);
        let script = text(&config["runcmd"][0][0]);
        let mut command = sshd::shell(&self.root, r#"exec sh "$SLIPWAY_ROOT$0""#);
        // Without this, a member would wait for its keys on every address of this machine.
        command
            .arg(script)
            .env("SLIPWAY_ADDRESS", self.address.to_string());
        let process = Process::spawn(command, &self.file("var/log/boot.log")).unwrap();
        self.state().boot = Some(process);
    }
}

fn parse(user_data: &str) -> Value {
    serde_json::from_str(user_data.strip_prefix("#cloud-config\n").unwrap()).unwrap()
}
