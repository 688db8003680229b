//! The keys and certificates of one control plane.

use std::{fs, path::Path};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};

use crate::Error;

/// The name under which the API server calls aggregated API servers.
pub(crate) const FRONT_PROXY_USER: &str = "front-proxy-client";

/// A certificate and its key, in PEM.
pub(crate) struct Identity {
    pub(crate) certificate: String,
    pub(crate) key: String,
}

/// A certificate authority, whose key is never written to disk.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

/// Writes what the servers read into `dir`, which must be private. Returns the authority that the
/// API server trusts for users.
pub(crate) fn write_server_files(dir: &Path) -> Result<Authority, Error> {
    let write = |name: String, pem: &str| {
        let path = dir.join(name);
        fs::write(&path, pem).map_err(Error::file("write", &path))
    };
    let write_with_own_authority = |name: &str| {
        let authority = Authority::new(&format!("{name}-ca")).map_err(failed)?;
        let identity = authority.issue_for_loopback(name).map_err(failed)?;
        write(format!("{name}-ca.crt"), &authority.pem())?;
        write(format!("{name}.crt"), &identity.certificate)?;
        write(format!("{name}.key"), &identity.key)?;
        Ok(authority)
    };

    let signing_key = new_key().map_err(failed)?;
    write("service-account.key".into(), &signing_key.serialize_pem())?;
    write("service-account.pub".into(), &signing_key.public_key_pem())?;

    // Separate authorities: a user's certificate must neither open etcd nor vouch for other users.
    write_with_own_authority("etcd")?;
    write_with_own_authority(FRONT_PROXY_USER)?;
    write_with_own_authority("kube-apiserver")
}

impl Authority {
    fn new(name: &str) -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![
            KeyUsagePurpose::KeyCertSign,
            KeyUsagePurpose::DigitalSignature,
        ];
        CertifiedIssuer::self_signed(params, new_key()?).map(Self)
    }

    pub(crate) fn pem(&self) -> String {
        self.0.pem()
    }

    pub(crate) fn der(&self) -> Vec<u8> {
        self.0.der().to_vec()
    }

    pub(crate) fn issue_for_admin(&self) -> Result<Identity, Error> {
        let mut params = client("admin");
        params
            .distinguished_name
            .push(DnType::OrganizationName, "system:masters");
        self.sign(&params).map_err(failed)
    }

    pub(crate) fn issue_for_service_account(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Identity, Error> {
        let mut params = client(&format!("system:serviceaccount:{namespace}:{name}"));
        params
            .distinguished_name
            .push(DnType::OrganizationName, "system:serviceaccounts");
        // rcgen keeps one value for each type, so the second group names the same attribute by its
        // OID.
        let organization = DnType::CustomDnType(vec![2, 5, 4, 10]);
        params
            .distinguished_name
            .push(organization, format!("system:serviceaccounts:{namespace}"));
        self.sign(&params).map_err(failed)
    }

    /// Valid for both ends of a connection, as etcd dials itself.
    fn issue_for_loopback(&self, name: &str) -> Result<Identity, rcgen::Error> {
        let mut params = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, name);
        params.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        self.sign(&params)
    }

    fn sign(&self, params: &CertificateParams) -> Result<Identity, rcgen::Error> {
        let key = new_key()?;
        Ok(Identity {
            certificate: params.signed_by(&key, &self.0)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

/// The API server opens a connection to etcd for each kind, and Go is many times slower on rcgen's
/// default, P-384.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

fn client(user: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, user);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    params
}

fn failed(error: rcgen::Error) -> Error {
    Error::Certificate(error.to_string())
}
