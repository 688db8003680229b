//! The rules for the settings that are passed to `kubeadm join`.

use crate::{unset::non_empty, v1beta1::JoinSettings};
use slipway_core::{Fault, Path};

/// The kubelet's flags that the provider or kubeadm sets, with where each comes from.
const RESERVED_FLAGS: [(&str, &str); 5] = [
    ("container-runtime-endpoint", "criSocket"),
    ("hostname-override", "the Machine's name"),
    ("node-labels", "the Machine's spec.node.labels"),
    ("provider-id", "the provider"),
    ("register-with-taints", "the Machine's spec.node.taints"),
];

impl JoinSettings {
    /// Returns the faults of the settings, which are fields of the object at `path`.
    pub(super) fn check(&self, path: &Path) -> Vec<Fault> {
        let mut faults = Vec::new();
        if let Some(socket) = non_empty(&self.cri_socket)
            && !is_socket(socket)
        {
            let detail = "must be a socket, such as unix:///run/crio/crio.sock";
            faults.push(Fault::invalid(path.field("criSocket"), socket, detail));
        }

        for (index, check) in self.ignore_preflight_errors.iter().enumerate() {
            if check.is_empty() || !is_single_word(check) || check.contains(',') {
                let path = path.field("ignorePreflightErrors").index(index);
                let detail = "must name one check, such as Swap";
                faults.push(Fault::invalid(path, check, detail));
            }
        }

        for (flag, value) in &self.kubelet_extra_args {
            faults.extend(check_flag(
                flag,
                value,
                path.field("kubeletExtraArgs").key(flag),
            ));
        }
        faults
    }
}

fn check_flag(flag: &str, value: &str, path: Path) -> Option<Fault> {
    if let Some((_, source)) = RESERVED_FLAGS
        .iter()
        .find(|(reserved, _)| *reserved == flag)
    {
        return Some(Fault::forbidden(path, format!("comes from {source}")));
    }
    if !is_flag_name(flag) {
        let detail = "must be a flag's name without its dashes, such as max-pods";
        return Some(Fault::invalid(path, flag, detail));
    }
    let detail = "may have no spaces, quotes or backslashes";
    (!is_single_word(value)).then(|| Fault::invalid(path, value, detail))
}

/// Whether `text` reaches the kubelet as one argument. kubeadm writes the kubelet's flags into one
/// line of a file, which systemd splits at spaces and quotes.
fn is_single_word(text: &str) -> bool {
    text.bytes()
        .all(|byte| byte.is_ascii_graphic() && !b"\"'\\".contains(&byte))
}

fn is_socket(text: &str) -> bool {
    let path = text.strip_prefix("unix://").unwrap_or(text);
    is_single_word(text) && path.starts_with('/')
}

fn is_flag_name(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_lowercase())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
