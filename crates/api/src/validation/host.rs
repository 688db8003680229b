//! The rules for a Host.

use super::Rules;
use crate::v1beta1::Host;
use slipway_core::{Fault, Faults, Path, admission::Validator, names::check_subdomain};
use std::net::IpAddr;

fn path(field: &str) -> Path {
    Path::new("spec").field(field)
}

impl Validator<Host> for Rules {
    fn validate(&self, Host { spec, .. }: &Host, faults: &mut Faults) {
        if spec.address.parse::<IpAddr>().is_err()
            && check_subdomain(Path::default(), &spec.address.to_lowercase()).is_some()
        {
            faults.refuse([Fault::invalid(
                path("address"),
                &spec.address,
                "must be an IP address or a DNS name, without a port",
            )]);
        }
        if !(1..=65535).contains(&spec.port()) {
            faults.refuse([Fault::invalid(path("port"), spec.port(), "must be from 1 to 65535")]);
        }
        if !spec.user().bytes().all(|byte| byte.is_ascii_graphic()) {
            faults.refuse([Fault::invalid(path("user"), spec.user(), "must be a user name")]);
        }
        faults.refuse(check_subdomain(path("keySecret").field("name"), &spec.key_secret.name));
        if spec.public_key().is_none() {
            // It may be a private key by mistake.
            faults.refuse([Fault::invalid_unshown(
                path("hostKey"),
                "must be one public key, such as `ssh-ed25519 AAAA...`",
            )]);
        }
        faults.refuse(spec.claimed_by().and_then(|name| check_subdomain(path("claimedBy"), name)));
    }

    fn validate_change(&self, host: &Host, stored: Option<&Host>, faults: &mut Faults) {
        // Either alone may change. Both at once make it another server, and the first would never be reset.
        let is_another =
            |old: &Host| old.spec.address != host.spec.address && old.spec.public_key() != host.spec.public_key();
        if stored.is_some_and(|old| old.spec.claimed_by().is_some() && is_another(old)) {
            faults.refuse([Fault::forbidden(path("address"), "a claimed Host cannot become another server")]);
        }
        if let Some((old, _)) =
            stored.and_then(|it| it.spec.claimed_by()).zip(host.spec.claimed_by()).filter(|(old, new)| old != new)
        {
            faults.refuse([Fault::forbidden(path("claimedBy"), format!("the Machine {old} has this Host"))]);
        }
    }
}

pub(crate) fn claim(host: &Host) -> Option<Fault> {
    let detail = |machine| format!("the Machine {machine} has this Host; delete that first, or set this field to \"\"");
    host.spec.claimed_by().map(|machine| Fault::forbidden(path("claimedBy"), detail(machine)))
}
