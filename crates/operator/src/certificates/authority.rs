//! Decides when the CA and the serving certificate are due for renewal, and issues them.

use super::{crypto_provider::crypto, serving::parse_key_pair};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    sign::CertifiedKey,
};
use std::{collections::BTreeMap, sync::Arc};
use time::OffsetDateTime;

const DAY: SignedDuration = SignedDuration::from_hours(24);
const CA_LIFETIME_DAYS: i32 = 3650;
/// A CA is replaced this long before it expires, so that it outlives every certificate that it
/// signed. It stays in the bundle beside its successor until then.
const CA_RENEWAL_DAYS: i32 = 2 * SERVING_LIFETIME_DAYS;
const SERVING_LIFETIME_DAYS: i32 = 365;
/// A serving certificate is replaced this long before it expires.
const SERVING_RENEWAL_DAYS: i32 = 120;

// The keys of the Secret's data.
const CA_BUNDLE: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

/// The content of the certificate's Secret, as PEM. Any part may be missing or damaged.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Credentials {
    /// Every CA that is still trusted. The first one signs new certificates.
    pub(super) ca_bundle: String,
    ca_key: String,
    certificate: String,
    key: String,
}

impl Credentials {
    pub(super) fn from_secret_data(data: &BTreeMap<String, ByteString>) -> Self {
        let text = |key: &str| match data.get(key) {
            Some(bytes) => String::from_utf8_lossy(&bytes.0).into_owned(),
            None => String::new(),
        };
        Self {
            ca_bundle: text(CA_BUNDLE),
            ca_key: text(CA_KEY),
            certificate: text(CERTIFICATE),
            key: text(KEY),
        }
    }

    pub(super) fn to_secret_data(&self) -> BTreeMap<String, ByteString> {
        let mut data = BTreeMap::new();
        for (key, text) in [
            (CA_BUNDLE, &self.ca_bundle),
            (CA_KEY, &self.ca_key),
            (CERTIFICATE, &self.certificate),
            (KEY, &self.key),
        ] {
            data.insert(key.to_owned(), ByteString(text.as_bytes().to_vec()));
        }
        data
    }

    /// Replaces the CA and the serving certificate, each only if it is unusable or due.
    pub(super) fn renewed(
        mut self,
        hosts: &[String],
        now: Timestamp,
    ) -> Result<Self, rcgen::Error> {
        if !self.can_sign_until(now + DAY * CA_RENEWAL_DAYS) {
            self.issue_ca(now)?;
        }
        let renewal_horizon = now + DAY * SERVING_RENEWAL_DAYS;
        if !self.is_valid(hosts, now) || !self.is_valid(hosts, renewal_horizon) {
            self.issue_serving_certificate(hosts, now, SERVING_LIFETIME_DAYS)?;
        }
        Ok(self)
    }

    /// The files of a certificate that nobody will renew, without the key of its CA.
    pub(crate) fn issue_once(
        hosts: &[String],
        now: Timestamp,
    ) -> Result<[(&'static str, String); 3], rcgen::Error> {
        let mut issued = Self::default();
        issued.issue_ca(now)?;
        issued.issue_serving_certificate(hosts, now, CA_LIFETIME_DAYS)?;
        Ok([
            (CA_BUNDLE, issued.ca_bundle),
            (CERTIFICATE, issued.certificate),
            (KEY, issued.key),
        ])
    }

    /// The serving certificate with its key, if both parse and they match.
    pub(super) fn serving_key(&self) -> Option<CertifiedKey> {
        parse_key_pair(self.certificate.as_bytes(), self.key.as_bytes())
    }

    /// Whether an API server that has this CA bundle would accept `other`'s serving certificate.
    pub(super) fn trusts(&self, other: &Self, hosts: &[String], at: Timestamp) -> bool {
        let Some(serving_key) = other.serving_key() else {
            return false;
        };
        let Ok(certificate) = serving_key.end_entity_cert() else {
            return false;
        };

        let mut roots = RootCertStore::empty();
        let authorities = CertificateDer::pem_slice_iter(self.ca_bundle.as_bytes());
        roots.add_parsable_certificates(authorities.flatten());
        let builder = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), crypto());
        let Ok(verifier) = builder.build() else {
            return false;
        };

        let at = UnixTime::since_unix_epoch(at.as_duration().unsigned_abs());
        hosts.iter().all(|host| {
            let Ok(name) = ServerName::try_from(host.as_str()) else {
                return false;
            };
            let verdict = verifier.verify_server_cert(certificate, &[], &name, &[], at);
            verdict.is_ok()
        })
    }

    /// Adds the CAs of a certificate that is being served, if the bundle lacks them.
    ///
    /// A Secret that was deleted or replaced has lost them, and publishing its bundle would make
    /// the API server reject every replica that still serves the old certificate.
    pub(super) fn keep_trusting(&mut self, in_use: &Self, hosts: &[String], now: Timestamp) {
        if in_use.is_valid(hosts, now) && !self.trusts(in_use, hosts, now) {
            let joined = format!("{}\n{}", self.ca_bundle.trim_end(), in_use.ca_bundle);
            self.ca_bundle = joined.trim_start().to_owned();
        }
    }

    /// Whether the serving certificate is valid for all `hosts`, under its own CA bundle.
    fn is_valid(&self, hosts: &[String], at: Timestamp) -> bool {
        self.trusts(self, hosts, at)
    }

    /// Whether we have the key of the bundle's first CA, and that CA is still valid at `time`.
    fn can_sign_until(&self, time: Timestamp) -> bool {
        let Some(ca) = CertificateInfo::parse(&self.ca_bundle) else {
            return false;
        };
        let Ok(key) = KeyPair::from_pem(&self.ca_key) else {
            return false;
        };
        ca.not_after > time && ca.public_key == key.public_key_raw()
    }

    /// Puts a new CA first in the bundle, and drops those that have expired.
    fn issue_ca(&mut self, now: Timestamp) -> Result<(), rcgen::Error> {
        let key = generate_key()?;
        let name = format!("webhook-ca-{:08x}", fastrand::u32(..));
        let mut params = certificate_params(&[], &name, now, CA_LIFETIME_DAYS)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];

        let mut bundle = params.self_signed(&key)?.pem();
        for pem in pem_blocks(&self.ca_bundle) {
            if CertificateInfo::parse(pem).is_some_and(|ca| ca.not_after > now) {
                bundle.push_str(pem);
            }
        }
        self.ca_bundle = bundle;
        self.ca_key = key.serialize_pem();
        Ok(())
    }

    fn issue_serving_certificate(
        &mut self,
        hosts: &[String],
        now: Timestamp,
        lifetime_days: i32,
    ) -> Result<(), rcgen::Error> {
        let issuer = Issuer::from_ca_cert_pem(&self.ca_bundle, KeyPair::from_pem(&self.ca_key)?)?;
        let key = generate_key()?;
        let mut params = certificate_params(hosts, "webhook", now, lifetime_days)?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;

        self.certificate = params.signed_by(&key, &issuer)?.pem();
        self.key = key.serialize_pem();
        Ok(())
    }
}

/// Generates a P-256 key. The API server verifies the chain on each connection, and Go is many
/// times slower at that with rcgen's default, P-384.
fn generate_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn certificate_params(
    hosts: &[String],
    common_name: &str,
    now: Timestamp,
    lifetime_days: i32,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    // It is backdated by a day, for API servers whose clocks run behind.
    params.not_before = to_date_time(now - DAY)?;
    params.not_after = to_date_time(now + DAY * lifetime_days)?;
    Ok(params)
}

fn to_date_time(time: Timestamp) -> Result<OffsetDateTime, rcgen::Error> {
    OffsetDateTime::from_unix_timestamp(time.as_second()).map_err(|_| rcgen::Error::Time)
}

fn pem_blocks(bundle: &str) -> impl Iterator<Item = &str> {
    bundle.split_inclusive("-----END CERTIFICATE-----\n")
}

struct CertificateInfo {
    not_after: Timestamp,
    public_key: Vec<u8>,
}

impl CertificateInfo {
    /// Reads the first certificate in `pem`.
    fn parse(pem: &str) -> Option<Self> {
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
        let (_, certificate) = x509_parser::parse_x509_certificate(&der).ok()?;
        let not_after = certificate.validity().not_after.timestamp();
        Some(Self {
            not_after: Timestamp::from_second(not_after).ok()?,
            public_key: certificate.public_key().subject_public_key.data.to_vec(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts() -> [String; 3] {
        ["hook.system.svc", "127.0.0.1", "::1"].map(str::to_owned)
    }

    fn day(number: i32) -> Timestamp {
        "2027-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + DAY * number
    }

    #[test]
    fn over_the_years_each_new_certificate_is_trusted_by_the_bundle_before_it() {
        let mut current = Credentials::default().renewed(&hosts(), day(0)).unwrap();
        assert!(current.clone().renewed(&hosts(), day(200)).unwrap() == current);

        let first_key = current.ca_key.clone();
        for number in (0..7000).step_by(50) {
            let next = current.clone().renewed(&hosts(), day(number)).unwrap();
            assert!(current.trusts(&next, &hosts(), day(number)), "day {number}");
            assert!(next.trusts(&current, &hosts(), day(number)), "day {number}");
            current = next;
        }
        assert!(current.ca_key != first_key);
        assert_eq!(pem_blocks(&current.ca_bundle).count(), 2);
    }

    #[test]
    fn a_new_host_or_a_damaged_pair_gets_a_new_certificate_from_the_same_ca() {
        let first = Credentials::default()
            .renewed(&hosts()[..1], day(0))
            .unwrap();
        let with_wrong_key = Credentials {
            key: first.ca_key.clone(),
            ..first.clone()
        };
        for unusable in [first.clone(), with_wrong_key] {
            let renewed = unusable.renewed(&hosts(), day(0)).unwrap();
            assert!(renewed.is_valid(&hosts(), day(0)));
            assert_eq!(renewed.ca_bundle, first.ca_bundle);
        }

        let without_ca_key = Credentials {
            ca_key: "junk".into(),
            ..first.clone()
        };
        let renewed = without_ca_key.renewed(&hosts(), day(0)).unwrap();
        assert!(renewed.is_valid(&hosts(), day(0)));
        assert!(renewed.ca_bundle.ends_with(&first.ca_bundle));
    }
}
