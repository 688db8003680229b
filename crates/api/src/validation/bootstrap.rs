//! The rules for a Machine's files and commands.

use crate::{
    unset::non_empty,
    v1beta1::{Bootstrap, BootstrapFile, SecretValue},
};
use slipway_core::{Fault, Path, names::check_subdomain};
use std::collections::BTreeSet;

impl Bootstrap {
    /// Returns the faults for which no user data could be made from this, which is at `path`.
    pub fn check(&self, path: &Path) -> Vec<Fault> {
        let mut faults = self.join.check(path);
        let mut bytes = 0;

        let mut seen = BTreeSet::new();
        for (index, file) in self.files.iter().enumerate() {
            let path = path.field("files").index(index);
            faults.extend(check_file(file, &path));
            faults.extend(check_source(
                "content",
                &file.content,
                &file.secret_ref,
                &path,
            ));
            if !seen.insert(&file.path) {
                faults.push(Fault::duplicate(path.field("path"), &file.path));
            }
            bytes += file.content.as_ref().map_or(0, String::len);
        }

        for (field, commands) in [
            ("preJoinCommands", &self.pre_join_commands),
            ("postJoinCommands", &self.post_join_commands),
        ] {
            for (index, command) in commands.iter().enumerate() {
                let path = path.field(field).index(index);
                faults.extend(check_source(
                    "run",
                    &command.run,
                    &command.secret_ref,
                    &path,
                ));
                bytes += command.run.as_ref().map_or(0, String::len);
            }
        }

        if bytes > Self::MAX_BYTES {
            let detail = format!(
                "may have {} KiB of files and commands",
                Self::MAX_BYTES / 1024
            );
            faults.push(Fault::too_long(path.clone(), detail));
        }
        faults
    }
}

fn check_file(file: &BootstrapFile, path: &Path) -> Vec<Fault> {
    let mut faults = Vec::new();
    if !is_file_path(&file.path) {
        let detail = "must be the absolute path of a file, in ASCII and with no . or .. in it";
        faults.push(Fault::invalid(path.field("path"), &file.path, detail));
    }
    if let Some(owner) = non_empty(&file.owner)
        && !owner.splitn(2, ':').all(is_account_name)
    {
        let detail = "must be USER or USER:GROUP, by name";
        faults.push(Fault::invalid(path.field("owner"), owner, detail));
    }
    if let Some(mode) = non_empty(&file.permissions)
        && !is_mode(mode)
    {
        let detail = r#"must be an octal mode in quotes, such as "0644""#;
        faults.push(Fault::invalid(path.field("permissions"), mode, detail));
    }
    faults
}

/// Checks that text is given either in the field `inline` or in a Secret.
fn check_source(
    inline: &str,
    text: &Option<String>,
    secret: &Option<SecretValue>,
    path: &Path,
) -> Option<Fault> {
    let secret_path = path.field("secretRef");
    match (text, secret) {
        (Some(_), None) => None,
        (None, None) => Some(Fault::required(path.field(inline), "set this or secretRef")),
        (Some(_), Some(_)) => {
            let detail = format!("set either this or {inline}");
            Some(Fault::forbidden(secret_path, detail))
        }
        (None, Some(secret)) if secret.key.is_empty() => {
            Some(Fault::required(secret_path.field("key"), "name the key"))
        }
        (None, Some(secret)) => check_subdomain(secret_path.field("name"), &secret.name),
    }
}

fn is_file_path(text: &str) -> bool {
    let is_printable = text
        .bytes()
        .all(|byte| byte == b' ' || byte.is_ascii_graphic());
    let Some(relative) = text.strip_prefix('/') else {
        return false;
    };
    is_printable
        && relative
            .split('/')
            .all(|name| !matches!(name, "" | "." | ".."))
}

/// cloud-init looks an owner up by name, so a number would fail on the server.
fn is_account_name(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    text.starts_with(|letter: char| letter == '_' || letter.is_ascii_alphabetic())
        && text.bytes().all(is_allowed)
}

fn is_mode(text: &str) -> bool {
    (3..=4).contains(&text.len()) && text.bytes().all(|digit| (b'0'..=b'7').contains(&digit))
}
