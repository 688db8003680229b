//! Decides when certificates are due, and issues them.

use super::crypto;
use jiff::{SignedDuration, Timestamp};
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
use std::sync::Arc;
use time::OffsetDateTime;

const DAY: SignedDuration = SignedDuration::from_hours(24);
const CA_DAYS: i32 = 3650;
/// A CA gets a successor while it can still outlive a whole serving certificate, so that the two overlap.
const CA_RENEWAL_DAYS: i32 = 2 * SERVING_DAYS;
const SERVING_DAYS: i32 = 365;
const SERVING_RENEWAL_DAYS: i32 = 120;

/// The content of the Secret, as PEM. Any part may be missing or damaged.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Credentials {
    /// Every CA that is still trusted. The first one signs.
    pub(super) ca_bundle: String,
    pub(super) ca_key: String,
    pub(super) certificate: String,
    pub(super) key: String,
}

impl Credentials {
    /// The same credentials if they will serve `hosts` for a good while yet, and otherwise mended ones.
    pub(super) fn renewed(
        mut self,
        hosts: &[String],
        now: Timestamp,
    ) -> Result<Self, rcgen::Error> {
        if !self.can_sign_until(now + DAY * CA_RENEWAL_DAYS) {
            let key = new_key()?;
            let mut params = params(
                &[],
                &format!("webhook-ca-{:08x}", fastrand::u32(..)),
                now,
                CA_DAYS,
            )?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
            let still_valid = pem_blocks(&self.ca_bundle)
                .filter(|pem| inspect(pem).is_some_and(|(end, _)| end > now));
            self.ca_bundle = params.self_signed(&key)?.pem() + &still_valid.collect::<String>();
            self.ca_key = key.serialize_pem();
        }
        if !(self.serves(hosts, now) && self.serves(hosts, now + DAY * SERVING_RENEWAL_DAYS)) {
            let issuer =
                Issuer::from_ca_cert_pem(&self.ca_bundle, KeyPair::from_pem(&self.ca_key)?)?;
            let key = new_key()?;
            let mut params = params(hosts, "webhook", now, SERVING_DAYS)?;
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            params.use_authority_key_identifier_extension = true;
            self.certificate = params.signed_by(&key, &issuer)?.pem();
            self.key = key.serialize_pem();
        }
        Ok(self)
    }

    /// The serving pair, if it parses and its halves belong together.
    pub(super) fn serving_key(&self) -> Option<CertifiedKey> {
        super::serving::pair(self.certificate.as_bytes(), self.key.as_bytes())
    }

    /// Whether a replica can go on serving `other`'s certificate once this bundle is published.
    pub(super) fn trusts(&self, other: &Self, hosts: &[String], now: Timestamp) -> bool {
        Self {
            ca_bundle: self.ca_bundle.clone(),
            ..other.clone()
        }
        .serves(hosts, now)
    }

    /// With the CA of a certificate that is in use, which a deleted or replaced Secret would lack.
    pub(super) fn also_trusting(
        mut self,
        in_use: Option<&Self>,
        hosts: &[String],
        now: Timestamp,
    ) -> Self {
        if let Some(in_use) =
            in_use.filter(|it| it.serves(hosts, now) && !self.trusts(it, hosts, now))
        {
            self.ca_bundle = format!("{}\n{}", self.ca_bundle.trim_end(), in_use.ca_bundle)
                .trim_start()
                .to_owned();
        }
        self
    }

    fn can_sign_until(&self, time: Timestamp) -> bool {
        let (Some((end, public_key)), Ok(key)) =
            (inspect(&self.ca_bundle), KeyPair::from_pem(&self.ca_key))
        else {
            return false;
        };
        end > time && public_key == key.public_key_raw()
    }

    /// Makes the check that the API server will make.
    fn serves(&self, hosts: &[String], at: Timestamp) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            CertificateDer::pem_slice_iter(self.ca_bundle.as_bytes()).flatten(),
        );
        let verifier =
            WebPkiServerVerifier::builder_with_provider(Arc::new(roots), crypto()).build();
        let (Ok(verifier), Some(serving)) = (verifier, self.serving_key()) else {
            return false;
        };
        let at = UnixTime::since_unix_epoch(at.as_duration().unsigned_abs());
        let verify = |host: &str| {
            let certificate = serving.end_entity_cert().ok()?;
            let name = ServerName::try_from(host).ok()?;
            verifier
                .verify_server_cert(certificate, &[], &name, &[], at)
                .ok()
        };
        hosts.iter().all(|host| verify(host).is_some())
    }
}

/// The API server checks the chain on each connection, and Go is many times slower on rcgen's default, P-384.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn params(
    hosts: &[String],
    name: &str,
    now: Timestamp,
    days: i32,
) -> Result<CertificateParams, rcgen::Error> {
    let date = |time: Timestamp| {
        OffsetDateTime::from_unix_timestamp(time.as_second()).map_err(|_| rcgen::Error::Time)
    };
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    // A day early, for API servers whose clocks run behind.
    params.not_before = date(now - DAY)?;
    params.not_after = date(now + DAY * days)?;
    Ok(params)
}

fn pem_blocks(bundle: &str) -> impl Iterator<Item = &str> {
    bundle.split_inclusive("-----END CERTIFICATE-----\n")
}

/// The expiry and the public key of the first certificate.
fn inspect(pem: &str) -> Option<(Timestamp, Vec<u8>)> {
    let der = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
    let (_, certificate) = x509_parser::parse_x509_certificate(&der).ok()?;
    let end = Timestamp::from_second(certificate.validity().not_after.timestamp()).ok()?;
    Some((
        end,
        certificate.public_key().subject_public_key.data.to_vec(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hosts() -> Vec<String> {
        ["hook.system.svc", "127.0.0.1", "::1"]
            .map(str::to_owned)
            .into()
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
            let mixed = |bundle: &Credentials, pair: &Credentials| {
                Credentials {
                    ca_bundle: bundle.ca_bundle.clone(),
                    ..pair.clone()
                }
                .serves(&hosts(), day(number))
            };
            assert!(
                mixed(&current, &next) && mixed(&next, &current),
                "day {number}"
            );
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
        for broken in [
            first.clone(),
            Credentials {
                key: first.ca_key.clone(),
                ..first.clone()
            },
        ] {
            let mended = broken.renewed(&hosts(), day(0)).unwrap();
            assert!(mended.serves(&hosts(), day(0)) && mended.ca_bundle == first.ca_bundle);
        }
        let mended = Credentials {
            ca_key: "junk".into(),
            ..first.clone()
        }
        .renewed(&hosts(), day(0))
        .unwrap();
        assert!(mended.serves(&hosts(), day(0)) && mended.ca_bundle.ends_with(&first.ca_bundle));
    }
}
