//! The rules for a Host.

use super::Rules;
use crate::{
    non_empty,
    v1beta1::{Host, HostSpec, Login},
};
use slipway_core::{Fault, Faults, Path, admission::Validator, names::check_subdomain};
use std::net::IpAddr;

/// The kubelet's flags that the provider or kubeadm sets, with where each comes from.
const RESERVED_FLAGS: [(&str, &str); 5] = [
    ("container-runtime-endpoint", "spec.criSocket"),
    ("hostname-override", "the Machine's name"),
    ("node-labels", "the Machine's spec.node.labels"),
    ("provider-id", "the provider"),
    ("register-with-taints", "the Machine's spec.node.taints"),
];

fn path(field: &str) -> Path {
    Path::new("spec").field(field)
}

impl Validator<Host> for Rules {
    fn validate(&self, Host { spec, .. }: &Host, faults: &mut Faults) {
        check_login(&spec.login(), &Path::new("spec"), faults);
        if let Some(login) = spec.jump_login() {
            check_login(&login, &path("jumpHost"), faults);
        }
        check_join_settings(spec, faults);
        faults.refuse(
            spec.claimed_by()
                .and_then(|name| check_subdomain(path("claimedBy"), name)),
        );
    }

    fn validate_change(&self, host: &Host, stored: Option<&Host>, faults: &mut Faults) {
        // Either alone may change. Both at once make it another server, and the first would never be reset.
        let is_another = |old: &Host| {
            old.spec.address != host.spec.address
                && identity(&old.spec.login()) != identity(&host.spec.login())
        };
        if stored.is_some_and(|old| old.spec.claimed_by().is_some() && is_another(old)) {
            faults.refuse([Fault::forbidden(
                path("address"),
                "a claimed Host cannot become another server",
            )]);
        }
        if let Some((old, _)) = stored
            .and_then(|it| it.spec.claimed_by())
            .zip(host.spec.claimed_by())
            .filter(|(old, new)| old != new)
        {
            faults.refuse([Fault::forbidden(
                path("claimedBy"),
                format!("the Machine {old} has this Host"),
            )]);
        }
    }
}

/// What the server proves of itself: its own key, or a name under a CA.
fn identity(login: &Login) -> (Option<String>, Option<String>) {
    (
        login.trusted_key(),
        login.has_ca().then(|| login.principal().to_owned()),
    )
}

fn check_login(login: &Login, path: &Path, faults: &mut Faults) {
    if login.address.parse::<IpAddr>().is_err()
        && check_subdomain(Path::default(), &login.address.to_lowercase()).is_some()
    {
        let detail = "must be an IP address or a DNS name, without a port";
        faults.refuse(Fault::invalid(
            path.field("address"),
            &login.address,
            detail,
        ));
    }
    if !(1..=65535).contains(&login.port()) {
        faults.refuse(Fault::invalid(
            path.field("port"),
            login.port(),
            "must be from 1 to 65535",
        ));
    }
    if !login.user().bytes().all(|byte| byte.is_ascii_graphic()) {
        faults.refuse(Fault::invalid(
            path.field("user"),
            login.user(),
            "must be a user name",
        ));
    }
    faults.refuse(check_subdomain(
        path.field("keySecret").field("name"),
        &login.key_secret.name,
    ));
    if login.trusted_key().is_none() {
        let field = if login.has_ca() { "hostCA" } else { "hostKey" };
        // It may be a private key by mistake.
        faults.refuse(Fault::invalid_unshown(
            path.field(field),
            "must be one public key, such as `ssh-ed25519 AAAA...`",
        ));
    }
    if login.has_ca() && !login.host_key.is_empty() {
        faults.refuse(Fault::forbidden(
            path.field("hostKey"),
            "may not be set together with hostCA",
        ));
    }
    if login.host_key.trim_start().starts_with("@cert-authority") {
        faults.refuse(Fault::forbidden(
            path.field("hostKey"),
            "is a CA's key, which belongs in hostCA",
        ));
    }
}

/// kubeadm writes the kubelet's flags into one line of a file, which systemd splits at spaces and quotes.
fn check_join_settings(spec: &HostSpec, faults: &mut Faults) {
    let is_word = |text: &str| {
        text.bytes()
            .all(|byte| byte.is_ascii_graphic() && !b"\"'\\".contains(&byte))
    };
    let is_socket = |text: &&str| {
        is_word(text)
            && text
                .strip_prefix("unix://")
                .unwrap_or(text)
                .starts_with('/')
    };
    if let Some(socket) = non_empty(&spec.cri_socket).filter(|socket| !is_socket(socket)) {
        faults.refuse(Fault::invalid(
            path("criSocket"),
            socket,
            "must be a socket, such as unix:///run/crio/crio.sock",
        ));
    }
    for (index, check) in spec.ignore_preflight_errors.iter().enumerate() {
        if check.is_empty() || !is_word(check) || check.contains(',') {
            faults.refuse(Fault::invalid(
                path("ignorePreflightErrors").index(index),
                check,
                "must name one check, such as Swap",
            ));
        }
    }
    for (flag, value) in &spec.kubelet_extra_args {
        let path = path("kubeletExtraArgs").key(flag);
        let is_flag = flag.starts_with(|letter: char| letter.is_ascii_lowercase())
            && flag
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if let Some((_, source)) = RESERVED_FLAGS.iter().find(|(reserved, _)| reserved == flag) {
            faults.refuse(Fault::forbidden(path, format!("comes from {source}")));
        } else if !is_flag {
            faults.refuse(Fault::invalid(
                path,
                flag,
                "must be a flag's name without its dashes, such as max-pods",
            ));
        } else if !is_word(value) {
            faults.refuse(Fault::invalid(
                path,
                value,
                "may have no spaces, quotes or backslashes",
            ));
        }
    }
}

pub(crate) fn claim(host: &Host) -> Option<Fault> {
    let detail = |machine| {
        format!("the Machine {machine} has this Host; delete that first, or set this field to \"\"")
    };
    host.spec
        .claimed_by()
        .map(|machine| Fault::forbidden(path("claimedBy"), detail(machine)))
}
