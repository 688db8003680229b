//! Decides whether the server that answers is the one that a Host means.

use jiff::Timestamp;
use russh::keys::{
    Algorithm, Certificate, EcdsaCurve, HashAlg, PublicKey, PublicKeyOrCertificate,
    ssh_key::certificate::CertType,
};
use slipway_api::v1beta1::Login;

const RSA: [Algorithm; 2] = [
    Algorithm::Rsa {
        hash: Some(HashAlg::Sha512),
    },
    Algorithm::Rsa {
        hash: Some(HashAlg::Sha256),
    },
];

pub(crate) enum Trust {
    Key(PublicKey),
    Authority { key: PublicKey, principal: String },
}

impl Trust {
    pub(crate) fn of(login: &Login) -> Result<Self, String> {
        let key = login
            .trusted_key()
            .and_then(|key| PublicKey::from_openssh(&key).ok());
        match key {
            Some(key) if login.has_ca() => Ok(Self::Authority {
                key,
                principal: login.principal().to_owned(),
            }),
            Some(key) => Ok(Self::Key(key)),
            None => Err(format!(
                "{} is not a public key",
                if login.has_ca() { "hostCA" } else { "hostKey" }
            )),
        }
    }

    /// A server has several keys, and must be asked for one that can be checked.
    pub(crate) fn ask_for(&self, preferred: &mut russh::Preferred) {
        match self {
            Self::Key(key) if key.algorithm().is_rsa() => preferred.key = RSA.to_vec().into(),
            Self::Key(key) => preferred.key = vec![key.algorithm()].into(),
            Self::Authority { .. } => {
                let curves = [
                    EcdsaCurve::NistP256,
                    EcdsaCurve::NistP384,
                    EcdsaCurve::NistP521,
                ];
                let ecdsa = curves.map(|curve| Algorithm::Ecdsa { curve });
                preferred.host_key_certificates = [Algorithm::Ed25519]
                    .into_iter()
                    .chain(ecdsa)
                    .chain(RSA)
                    .collect();
            }
        }
    }

    /// The error is text for a status. It has nothing of a key but its fingerprint.
    pub(crate) fn check(
        &self,
        presented: &PublicKeyOrCertificate,
        now: Timestamp,
    ) -> Result<(), String> {
        match (self, presented) {
            (Self::Key(pinned), PublicKeyOrCertificate::PublicKey { key, .. })
                if key.key_data() == pinned.key_data() =>
            {
                Ok(())
            }
            (Self::Key(_), PublicKeyOrCertificate::PublicKey { key, .. }) => Err(format!(
                "its host key {} is not the pinned one",
                key.fingerprint(HashAlg::Sha256)
            )),
            (
                Self::Authority { key, principal },
                PublicKeyOrCertificate::Certificate(certificate),
            ) => check_certificate(certificate, key, principal, now)
                .map_err(|why| format!("its host certificate {why}")),
            (Self::Authority { .. }, _) => Err("it has no host certificate".to_owned()),
            (Self::Key(_), _) => {
                Err("it presents a certificate, and not the pinned key".to_owned())
            }
        }
    }
}

fn check_certificate(
    certificate: &Certificate,
    authority: &PublicKey,
    principal: &str,
    now: Timestamp,
) -> Result<(), String> {
    let now = now.as_second().unsigned_abs();
    if !is_current(certificate, now) {
        Err("has expired, or is not valid yet".to_owned())
    } else if certificate
        .validate_at(now, [&authority.fingerprint(HashAlg::Sha256)])
        .is_err()
    {
        Err("is not signed by hostCA".to_owned())
    } else if certificate.cert_type() != CertType::Host
        || !certificate.critical_options().is_empty()
    {
        Err("is a user's, or has a critical option".to_owned())
    } else if !certificate
        .valid_principals()
        .iter()
        .any(|name| name.eq_ignore_ascii_case(principal))
    {
        // One without principals would let any server of that CA pass for this one.
        Err(format!(
            "is not for {principal:?}; set hostKeyAlias to a name that it has"
        ))
    } else {
        Ok(())
    }
}

pub(crate) fn is_current(certificate: &Certificate, unix_time: u64) -> bool {
    (certificate.valid_after()..certificate.valid_before()).contains(&unix_time)
}
