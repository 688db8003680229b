//! A cluster's three CAs and its key for ServiceAccounts, and the certificates that they sign.

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SignatureAlgorithm, SigningKey,
};
use rustls::{
    SignatureScheme,
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, SubjectPublicKeyInfoDer, pem::PemObject},
    sign::Signer,
};
use slipway_provider::bootstrap::sha256;
use time::OffsetDateTime;

const CA_LIFETIME: SignedDuration = SignedDuration::from_hours(24 * 3650);
/// A certificate is valid from this long ago, for servers whose clocks are behind.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
const ALGORITHMS: [(SignatureScheme, &SignatureAlgorithm); 3] = [
    (SignatureScheme::RSA_PKCS1_SHA256, &rcgen::PKCS_RSA_SHA256),
    (
        SignatureScheme::ECDSA_NISTP256_SHA256,
        &rcgen::PKCS_ECDSA_P256_SHA256,
    ),
    (
        SignatureScheme::ECDSA_NISTP384_SHA384,
        &rcgen::PKCS_ECDSA_P384_SHA384,
    ),
];

/// What a key is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Cluster,
    Etcd,
    FrontProxy,
    ServiceAccounts,
}

/// A private key with its certificate or its public key, as PEM. It has no `Debug`.
#[derive(Clone)]
pub(super) struct Pair {
    pub(super) public: Vec<u8>,
    pub(super) private: Vec<u8>,
}

/// One pair for each [`Purpose`], in the order of [`Purpose::ALL`].
pub(super) struct Keys(pub(super) [Pair; 4]);

/// When a certificate is valid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Validity {
    not_before: Timestamp,
    pub(super) not_after: Timestamp,
}

impl Purpose {
    pub(super) const ALL: [Self; 4] = [
        Self::Cluster,
        Self::Etcd,
        Self::FrontProxy,
        Self::ServiceAccounts,
    ];

    /// Cluster API's name for its Secret.
    pub(super) fn secret_name(self, cluster: &str) -> String {
        match self {
            Self::Cluster => format!("{cluster}-ca"),
            Self::Etcd => format!("{cluster}-etcd"),
            Self::FrontProxy => format!("{cluster}-proxy"),
            Self::ServiceAccounts => format!("{cluster}-sa"),
        }
    }

    /// kubeadm's names for its public file and its private one.
    fn files(self) -> [&'static str; 2] {
        match self {
            Self::Cluster => ["ca.crt", "ca.key"],
            Self::Etcd => ["etcd/ca.crt", "etcd/ca.key"],
            Self::FrontProxy => ["front-proxy-ca.crt", "front-proxy-ca.key"],
            Self::ServiceAccounts => ["sa.pub", "sa.key"],
        }
    }

    /// kubeadm's name for its CA, if it has one.
    fn common_name(self) -> Option<&'static str> {
        match self {
            Self::Cluster => Some("kubernetes"),
            Self::Etcd => Some("etcd-ca"),
            Self::FrontProxy => Some("front-proxy-ca"),
            Self::ServiceAccounts => None,
        }
    }
}

impl Keys {
    pub(super) fn get(&self, purpose: Purpose) -> &Pair {
        &self.0[purpose as usize]
    }

    /// Each file's content, by its path under `/etc/kubernetes/pki`.
    pub(super) fn files(&self) -> Vec<(&'static str, &[u8])> {
        let mut files = Vec::new();
        for purpose in Purpose::ALL {
            let [public, private] = purpose.files();
            files.push((public, self.get(purpose).public.as_slice()));
            files.push((private, self.get(purpose).private.as_slice()));
        }
        files
    }

    /// Tells these keys from any others. It stays the same if a CA's certificate is extended.
    pub(super) fn digest(&self) -> String {
        let public_keys: Vec<Vec<u8>> = self.0.iter().filter_map(Pair::public_key).collect();
        sha256(&public_keys.concat())[..16].to_owned()
    }

    /// When the first of the CAs expires.
    pub(super) fn expiry(&self) -> Option<Timestamp> {
        let validities = self
            .0
            .iter()
            .filter_map(|pair| Validity::of_pem(&pair.public));
        validities.map(|validity| validity.not_after).min()
    }
}

impl Pair {
    pub(super) fn generate(purpose: Purpose, now: Timestamp) -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate()?;
        let public = match purpose.common_name() {
            None => key.public_key_pem(),
            Some(name) => {
                let mut params = params(name, now, CA_LIFETIME)?;
                params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
                params.key_usages.push(KeyUsagePurpose::KeyCertSign);
                params.self_signed(&key)?.pem()
            }
        };
        Ok(Self {
            public: public.into(),
            private: key.serialize_pem().into(),
        })
    }

    /// Says why kubeadm could not use it, if it could not.
    pub(super) fn fault(&self, purpose: Purpose) -> Option<&'static str> {
        let Some(from_private) = self.public_key() else {
            return Some("its tls.key is no RSA or ECDSA key in PEM, without a passphrase");
        };
        if purpose == Purpose::ServiceAccounts {
            let mut given = SubjectPublicKeyInfoDer::pem_slice_iter(&self.public).flatten();
            let is_given = given.any(|given| *given == *from_private);
            return (!is_given).then_some("its tls.crt is not the public key of its tls.key");
        }

        let der = CertificateDer::from_pem_slice(&self.public).unwrap_or(Vec::new().into());
        match x509_parser::parse_x509_certificate(&der) {
            Err(_) => Some("its tls.crt is no certificate in PEM"),
            Ok((_, certificate)) if !certificate.is_ca() => Some("its tls.crt is not a CA's"),
            Ok((_, certificate)) if certificate.public_key().raw != from_private => {
                Some("its tls.crt and tls.key do not belong together")
            }
            Ok(_) => None,
        }
    }

    /// Issues a client certificate, if this is a CA.
    pub(super) fn issue(
        &self,
        user: &str,
        group: Option<&str>,
        now: Timestamp,
        lifetime: SignedDuration,
    ) -> Result<Self, rcgen::Error> {
        let mut params = params(user, now, lifetime)?;
        if let Some(group) = group {
            let name = &mut params.distinguished_name;
            name.push(DnType::OrganizationName, group);
        }
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];

        let authority = CertificateDer::from_pem_slice(&self.public)
            .map_err(|_| rcgen::Error::CouldNotParseCertificate)?;
        let signer = self.signer().ok_or(rcgen::Error::CouldNotParseKeyPair)?;
        let issuer = Issuer::from_ca_cert_der(&authority, signer)?;
        let key = KeyPair::generate()?;
        Ok(Self {
            public: params.signed_by(&key, &issuer)?.pem().into(),
            private: key.serialize_pem().into(),
        })
    }

    /// The SubjectPublicKeyInfo that belongs to the private key.
    fn public_key(&self) -> Option<Vec<u8>> {
        Some(self.signer()?.public_key)
    }

    fn signer(&self) -> Option<AnyKey> {
        let key = any_supported_type(&PrivateKeyDer::from_pem_slice(&self.private).ok()?).ok()?;
        let (signer, algorithm) = ALGORITHMS
            .into_iter()
            .find_map(|(scheme, algorithm)| Some((key.choose_scheme(&[scheme])?, algorithm)))?;
        Some(AnyKey {
            signer,
            algorithm,
            public_key: key.public_key()?.to_vec(),
        })
    }
}

/// Lets rcgen sign with a key that rustls has read. rcgen itself reads only PKCS #8, and kubeadm
/// writes PKCS #1 and SEC 1.
struct AnyKey {
    signer: Box<dyn Signer>,
    algorithm: &'static SignatureAlgorithm,
    public_key: Vec<u8>,
}

impl PublicKeyData for AnyKey {
    fn der_bytes(&self) -> &[u8] {
        &self.public_key
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.algorithm
    }
}

impl SigningKey for AnyKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        let signature = self.signer.sign(message);
        signature.map_err(|_| rcgen::Error::RemoteKeyError)
    }
}

fn params(
    common_name: &str,
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<CertificateParams, rcgen::Error> {
    let convert = |time: Timestamp| {
        OffsetDateTime::from_unix_timestamp(time.as_second()).map_err(|_| rcgen::Error::Time)
    };
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params.not_before = convert(now - CLOCK_SKEW)?;
    params.not_after = convert(now + lifetime)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    Ok(params)
}

impl Validity {
    pub(super) fn of(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let validity = certificate.validity();
        Some(Self {
            not_before: Timestamp::from_second(validity.not_before.timestamp()).ok()?,
            not_after: Timestamp::from_second(validity.not_after.timestamp()).ok()?,
        })
    }

    /// That of the first certificate in the text.
    pub(super) fn of_pem(pem: &[u8]) -> Option<Self> {
        Self::of(&CertificateDer::from_pem_slice(pem).ok()?)
    }

    /// Whether less than a third of its life is left.
    ///
    /// Its life counts from when it was issued. Otherwise one that lasts only minutes would be due
    /// from the start, and be renewed without end.
    pub(super) fn is_renewal_due(&self, now: Timestamp) -> bool {
        let life = self.not_after.duration_since(self.not_before) - CLOCK_SKEW;
        self.not_after.duration_since(now) < life / 3
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::now;

    #[test]
    fn only_a_pair_that_belongs_together_is_taken() {
        let new = |purpose| Pair::generate(purpose, now()).unwrap();
        let mixed = |public: &Pair, private: &Pair| Pair {
            public: public.public.clone(),
            private: private.private.clone(),
        };
        let ca = new(Purpose::Etcd);
        let accounts = new(Purpose::ServiceAccounts);
        let leaf = ca.issue("a", None, now(), CLOCK_SKEW).unwrap();
        let from_windows = Pair {
            public: String::from_utf8_lossy(&ca.public)
                .replace('\n', "\r\n")
                .into(),
            private: String::from_utf8_lossy(&ca.private)
                .replace('\n', "\r\n")
                .into(),
        };
        let swapped = Pair {
            public: ca.private.clone(),
            private: ca.public.clone(),
        };

        for (pair, purpose, expected) in [
            (&ca, Purpose::Etcd, ""),
            (&from_windows, Purpose::Etcd, ""),
            (&accounts, Purpose::ServiceAccounts, ""),
            (&swapped, Purpose::Etcd, "its tls.key is no RSA"),
            (&accounts, Purpose::Etcd, "no certificate"),
            (&leaf, Purpose::Etcd, "not a CA's"),
            (&mixed(&ca, &leaf), Purpose::Etcd, "do not belong together"),
            (
                &mixed(&accounts, &ca),
                Purpose::ServiceAccounts,
                "not the public key",
            ),
        ] {
            let fault = pair.fault(purpose).unwrap_or_default();
            let is_right = fault.contains(expected) && fault.is_empty() == expected.is_empty();
            assert!(is_right, "{expected}: {fault}");
        }
    }

    #[test]
    fn a_certificate_is_due_with_a_third_of_its_life_left() {
        let ca = Pair::generate(Purpose::Cluster, now()).unwrap();
        for minutes in [1, 90, 525_600] {
            let life = SignedDuration::from_mins(minutes);
            let leaf = ca.issue("a", None, now(), life).unwrap();
            let validity = Validity::of_pem(&leaf.public).unwrap();
            let is_due =
                [0, 6, 7, 11].map(|tenths| validity.is_renewal_due(now() + life * tenths / 10));
            assert_eq!(is_due, [false, false, true, true], "{minutes} minutes");
        }
    }
}
