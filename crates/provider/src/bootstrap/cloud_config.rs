//! Writes user data in cloud-init's format.
//!
//! Every file and script is in base64, and the one command is a constant. So nothing that a user
//! wrote is ever read as YAML, as a template, or as part of a command line.

use data_encoding::BASE64;
use serde_json::{Value, json};

/// What stands for the provider ID in the JoinConfiguration, until `join.sh` knows it.
pub(super) const PROVIDER_ID: &str = "@PROVIDER_ID@";
/// It is not under /run, which is often mounted without the right to execute.
const FOLDER: &str = "/var/lib/slipway-bootstrap";

/// A file for cloud-init to write.
pub(super) struct File {
    pub(super) path: String,
    pub(super) content: Vec<u8>,
    pub(super) owner: Option<String>,
    pub(super) mode: String,
}

/// What the user has asked for, with the values from Secrets filled in.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) files: Vec<File>,
    pub(super) pre_join: Vec<String>,
    pub(super) post_join: Vec<String>,
}

impl Contents {
    /// Every file and script, one after another.
    pub(super) fn concatenated(&self) -> Vec<u8> {
        let files = self.files.iter().map(|file| file.content.as_slice());
        let scripts = self.pre_join.iter().chain(&self.post_join);
        let all: Vec<&[u8]> = files.chain(scripts.map(String::as_bytes)).collect();
        all.join(&b'\n')
    }

    /// The user data. `inputs` are the files from which `join.sh` joins, and `version` is empty if
    /// the Machine has none.
    pub(super) fn render(&self, inputs: &[(&str, String)], version: &str) -> String {
        let mut entries = vec![own_file("join.sh", include_str!("join.sh"), "0700")];
        for (name, text) in inputs {
            entries.push(own_file(name, text, "0600"));
        }
        for (stage, scripts) in [("pre-join", &self.pre_join), ("post-join", &self.post_join)] {
            for (index, script) in scripts.iter().enumerate() {
                // The shell sorts the names as text.
                entries.push(own_file(&format!("{stage}-{index:05}"), script, "0700"));
            }
        }
        entries.extend(self.files.iter().map(entry));
        // This comes last, so that `join.sh` can tell from it that all the others were written.
        entries.push(own_file("version", &format!("{version}\n"), "0600"));

        // JSON is YAML too.
        let config = json!({"write_files": entries, "runcmd": [[format!("{FOLDER}/join.sh")]]});
        format!("#cloud-config\n{config}\n")
    }
}

fn own_file(name: &str, text: &str, mode: &str) -> Value {
    entry(&File {
        path: format!("{FOLDER}/{name}"),
        content: text.into(),
        owner: None,
        mode: mode.to_owned(),
    })
}

fn entry(file: &File) -> Value {
    let mut entry = json!({
        "path": file.path,
        "encoding": "b64",
        "content": BASE64.encode(&file.content),
        "permissions": file.mode,
    });
    if let Some(owner) = &file.owner {
        entry["owner"] = json!(owner);
    }
    entry
}
