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

/// How a server must prove its identity.
pub(crate) enum Trust {
    /// With exactly this host key.
    Key(PublicKey),
    /// With a host certificate that this CA has signed for this principal.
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
            None if login.has_ca() => Err("hostCA is not a public key".to_owned()),
            None => Err("hostKey is not a public key".to_owned()),
        }
    }

    /// A server has host keys of several types. This asks it for one that can be checked.
    pub(crate) fn set_preferred_algorithms(&self, preferred: &mut russh::Preferred) {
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

    /// Checks what the server presented. The error goes into a status, so it shows no more of a key
    /// than its fingerprint.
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
        return Err("has expired, or is not valid yet".to_owned());
    }
    let fingerprint = authority.fingerprint(HashAlg::Sha256);
    if certificate.validate_at(now, [&fingerprint]).is_err() {
        return Err("is not signed by hostCA".to_owned());
    }
    if certificate.cert_type() != CertType::Host || !certificate.critical_options().is_empty() {
        return Err("is a user's, or has a critical option".to_owned());
    }

    // A certificate without principals is refused too. It would let any server of that CA pass for
    // this one.
    let principals = certificate.valid_principals();
    if !principals
        .iter()
        .any(|name| name.eq_ignore_ascii_case(principal))
    {
        return Err(format!(
            "is not for {principal:?}; set hostKeyAlias to a name that it has"
        ));
    }
    Ok(())
}

/// Whether the time is within the certificate's period of validity.
pub(crate) fn is_current(certificate: &Certificate, unix_time: u64) -> bool {
    (certificate.valid_after()..certificate.valid_before()).contains(&unix_time)
}
