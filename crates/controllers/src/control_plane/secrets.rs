//! Reads and writes the Secrets with a cluster's keys and its kubeconfig.

use super::{
    keys::{Keys, Pair, Purpose, Validity},
    kubeconfig,
};
use crate::{report::Wait, workloads::secret_name};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams},
};
use serde_json::json;
use slipway_api::{v1beta1::ApiEndpoint, well_known::label};
use slipway_operator::{Key, describe};

/// The reason while a cluster that exists lacks one of its keys.
pub(super) const KEYS_LOST: &str = "KeysLost";
const INVALID_KEYS: &str = "InvalidKeys";
/// Marks the Secrets that we made, which alone go with the cluster.
const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "slipway");

/// The Secrets of one Cluster. They have no owner, or the garbage collector would delete them after
/// a restore.
pub(super) struct ClusterSecrets {
    api: Api<Secret>,
    cluster: Key,
}

impl ClusterSecrets {
    pub(super) fn new(client: &Client, cluster: Key) -> Self {
        Self {
            api: Api::namespaced(client.clone(), cluster.namespace()),
            cluster,
        }
    }

    pub(super) async fn has_kubeconfig(&self) -> Result<bool, Wait> {
        Ok(self.get(&secret_name(&self.cluster)).await?.is_some())
    }

    /// Reads the four keys. If `may_make`, it makes those that are missing.
    pub(super) async fn keys(&self, may_make: bool) -> Result<Keys, Wait> {
        Ok(Keys([
            self.pair(Purpose::Cluster, may_make).await?,
            self.pair(Purpose::Etcd, may_make).await?,
            self.pair(Purpose::FrontProxy, may_make).await?,
            self.pair(Purpose::ServiceAccounts, may_make).await?,
        ]))
    }

    async fn pair(&self, purpose: Purpose, may_make: bool) -> Result<Pair, Wait> {
        let name = purpose.secret_name(self.cluster.name());
        let Some(secret) = self.get(&name).await? else {
            if !may_make {
                let message = format!(
                    "the Secret {name} is missing; no new key is made for a Cluster that has had \
                     one or has had Nodes, so restore it, from a backup or from \
                     /etc/kubernetes/pki on a member"
                );
                return Err(Wait::new(KEYS_LOST, message));
            }
            let pair = Pair::generate(purpose, Timestamp::now()).map_err(signing_failed)?;
            let data = [("tls.crt", &pair.public), ("tls.key", &pair.private)];
            self.create(&name, &data).await?;
            return Ok(pair);
        };

        let pair = Pair {
            public: value(&secret, "tls.crt"),
            private: value(&secret, "tls.key"),
        };
        match pair.fault(purpose) {
            Some(why) => Err(unusable(&name, why)),
            None => Ok(pair),
        }
    }

    /// Writes the kubeconfig if it is missing, and renews it if it is due. Returns when its
    /// certificate expires, if it has one.
    pub(super) async fn keep_kubeconfig(
        &self,
        ca: &Pair,
        endpoint: Option<&ApiEndpoint>,
        now: Timestamp,
    ) -> Result<Option<Timestamp>, Wait> {
        let name = secret_name(&self.cluster);
        let stored = self.get(&name).await?;
        let current = stored.as_ref().map(kubeconfig::Summary::of).transpose();
        let current = current.map_err(|why| unusable(&name, &why))?;

        // A mistyped endpoint can be corrected in a kubeconfig of ours, but a user's is left alone.
        let is_ours = stored.as_ref().is_none_or(is_made_by_us);
        let wanted = endpoint.map(|endpoint| format!("https://{}", endpoint.authority()));
        let found = current.as_ref().map(|current| current.server.clone());
        let Some(server) = wanted.filter(|_| is_ours).or(found) else {
            let message = "set spec.endpoint, unless the Cluster's provider is yet to report one";
            return Err(Wait::new("WaitingForEndpoint", message));
        };

        if let Some(current) = &current {
            if !current.trusts(ca) {
                let ca = Purpose::Cluster.secret_name(self.cluster.name());
                return Err(unusable(&name, &format!("it is for another CA than {ca}")));
            }
            let is_due = current
                .validity
                .is_some_and(|validity| validity.is_renewal_due(now));
            if !is_due && current.server == server {
                return Ok(current.validity.map(|validity| validity.not_after));
            }
        }

        let user = kubeconfig::issue_admin(ca, now).map_err(signing_failed)?;
        let text = kubeconfig::render(self.cluster.name(), &server, ca, &user);
        match stored {
            Some(stored) => self.replace_value(&stored, text).await?,
            None => self.create(&name, &[("value", &text)]).await?,
        }
        Ok(Validity::of_pem(&user.public).map(|validity| validity.not_after))
    }

    /// Deletes the Secrets that we made. The kubeconfig goes first, since it says that a cluster exists.
    pub(super) async fn delete(&self) -> Result<(), Wait> {
        let keys = Purpose::ALL.map(|purpose| purpose.secret_name(self.cluster.name()));
        for name in [secret_name(&self.cluster)].iter().chain(&keys) {
            if self.get(name).await?.as_ref().is_some_and(is_made_by_us) {
                let deleted = self.api.delete(name, &DeleteParams::default()).await;
                deleted.map_err(|error| self.write_failed(name, &error))?;
            }
        }
        Ok(())
    }

    async fn get(&self, name: &str) -> Result<Option<Secret>, Wait> {
        self.api.get_opt(name).await.map_err(|error| {
            let message = format!("cannot read the Secret {name}: {}", describe(&error));
            Wait::new("RequestFailed", message)
        })
    }

    async fn create(&self, name: &str, data: &[(&str, &Vec<u8>)]) -> Result<(), Wait> {
        let mut secret = Secret {
            type_: Some("cluster.x-k8s.io/secret".to_owned()),
            ..Secret::default()
        };
        secret.metadata.name = Some(name.to_owned());
        for (key, value) in [(label::CLUSTER_NAME, self.cluster.name()), MANAGED_BY] {
            secret.labels_mut().insert(key.to_owned(), value.to_owned());
        }
        for (key, value) in data {
            let entries = secret.data.get_or_insert_default();
            entries.insert((*key).to_owned(), ByteString((*value).clone()));
        }
        let created = self.api.create(&PostParams::default(), &secret).await;
        created.map_err(|error| self.write_failed(name, &error))?;
        Ok(())
    }

    async fn replace_value(&self, stored: &Secret, value: Vec<u8>) -> Result<(), Wait> {
        let name = stored.name_any();
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": stored.resource_version()},
            "data": {"value": ByteString(value)},
        }));
        let patched = self.api.patch(&name, &PatchParams::default(), &patch).await;
        patched.map_err(|error| self.write_failed(&name, &error))?;
        Ok(())
    }

    /// A refusal may quote the Secret, so the message gives only its status code.
    fn write_failed(&self, name: &str, error: &kube::Error) -> Wait {
        let failure = format!("cannot write the Secret {name}");
        let namespace = self.cluster.namespace();
        match error {
            kube::Error::Api(status) if status.is_forbidden() => {
                let message = format!(
                    "{failure}: HTTP 403; in the namespace {namespace}, bind the ClusterRole \
                     slipway-control-planes to the manager's ServiceAccount"
                );
                Wait::new("SecretsForbidden", message)
            }
            kube::Error::Api(status) => {
                Wait::new("RequestFailed", format!("{failure}: HTTP {}", status.code))
            }
            _ => Wait::new("RequestFailed", failure),
        }
    }
}

fn is_made_by_us(secret: &Secret) -> bool {
    let (key, us) = MANAGED_BY;
    secret.labels().get(key).is_some_and(|maker| maker == us)
}

/// A file from a Windows editor may start with a byte-order mark, which no PEM reader takes.
fn value(secret: &Secret, key: &str) -> Vec<u8> {
    let bytes = secret.data.as_ref().and_then(|data| data.get(key));
    let bytes = bytes.map_or(&[][..], |bytes| &bytes.0);
    bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes).into()
}

fn unusable(name: &str, why: &str) -> Wait {
    let message = format!("the Secret {name} is unusable: {why}");
    Wait::new(INVALID_KEYS, message)
}

fn signing_failed(error: rcgen::Error) -> Wait {
    Wait::new(INVALID_KEYS, format!("cannot make a certificate: {error}"))
}
