//! The rules for a Host.

use super::common::Rules;
use crate::v1beta1::{Host, Login};
use slipway_core::{Fault, Faults, Path, admission::Validator, names::check_subdomain};
use std::net::IpAddr;

impl Validator<Host> for Rules {
    fn validate(&self, host: &Host, faults: &mut Faults) {
        let spec = &host.spec;
        check_login(&spec.login(), &Path::new("spec"), faults);
        if let Some(login) = spec.jump_login() {
            check_login(&login, &Path::new("spec.jumpHost"), faults);
        }

        faults.refuse(spec.join.check(&Path::new("spec")));
        if let Some(machine) = spec.claimed_by() {
            faults.refuse(check_subdomain(Path::new("spec.claimedBy"), machine));
        }
    }

    fn validate_change(&self, host: &Host, stored: Option<&Host>, faults: &mut Faults) {
        let Some(stored) = stored else { return };
        let Some(machine) = stored.spec.claimed_by() else {
            return;
        };

        // The address or the identity may change alone. Changing both points the Host at another
        // server, and the first would never be reset.
        if stored.spec.address != host.spec.address
            && identity(&stored.spec.login()) != identity(&host.spec.login())
        {
            let detail = "a claimed Host cannot become another server";
            faults.refuse(Fault::forbidden(Path::new("spec.address"), detail));
        }

        if host.spec.claimed_by().is_some_and(|new| new != machine) {
            let detail = format!("the Machine {machine} has this Host");
            faults.refuse(Fault::forbidden(Path::new("spec.claimedBy"), detail));
        }
    }
}

/// What identifies the server: the trusted key and, if that is a CA's, the certificate's principal.
fn identity(login: &Login) -> (Option<String>, Option<String>) {
    let principal = login.has_ca().then(|| login.principal().to_owned());
    (login.trusted_key(), principal)
}

fn check_login(login: &Login, path: &Path, faults: &mut Faults) {
    let address = &login.address;
    let is_ip = address.parse::<IpAddr>().is_ok();
    let is_dns_name = check_subdomain(Path::default(), &address.to_lowercase()).is_none();
    if !is_ip && !is_dns_name {
        let detail = "must be an IP address or a DNS name, without a port";
        faults.refuse(Fault::invalid(path.field("address"), address, detail));
    }
    if !(1..=65535).contains(&login.port()) {
        let detail = "must be from 1 to 65535";
        faults.refuse(Fault::invalid(path.field("port"), login.port(), detail));
    }
    if !login.user().bytes().all(|byte| byte.is_ascii_graphic()) {
        let detail = "must be a user name";
        faults.refuse(Fault::invalid(path.field("user"), login.user(), detail));
    }

    let secret = &login.key_secret.name;
    faults.refuse(check_subdomain(path.field("keySecret.name"), secret));
    check_trusted_key(login, path, faults);
}

fn check_trusted_key(login: &Login, path: &Path, faults: &mut Faults) {
    if login.trusted_key().is_none() {
        let field = if login.has_ca() { "hostCA" } else { "hostKey" };
        // The value is not shown, because the user may have pasted a private key by mistake.
        let detail = "must be one public key, such as `ssh-ed25519 AAAA...`";
        faults.refuse(Fault::invalid_unshown(path.field(field), detail));
    }
    if login.has_ca() && !login.host_key.is_empty() {
        let detail = "may not be set together with hostCA";
        faults.refuse(Fault::forbidden(path.field("hostKey"), detail));
    }
    if login.host_key.trim_start().starts_with("@cert-authority") {
        let detail = "is a CA's key, which belongs in hostCA";
        faults.refuse(Fault::forbidden(path.field("hostKey"), detail));
    }
}
