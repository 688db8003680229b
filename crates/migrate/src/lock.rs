//! Keeps everybody but the migrator from writing to the copies. That includes the garbage collector.
//!
//! It is a mutating webhook, since those are called first and in turn: a writer gets this refusal and no other.

use crate::{
    Error, Migration,
    api::escaped,
    destination::apply,
    object::{Resource, crd_url, items, name},
    state::{NAMESPACE, State},
};
use http::Method;
use serde_json::{Value, json};
use slipway_operator::{MIGRATION_LOCK_PATH, MIGRATION_USER};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io";
/// The API server quotes it in each refusal.
const WEBHOOK: &str = "migration-in-progress.slipway.invalid";

impl Migration {
    /// Gives the migrator its rights on the group.
    pub(crate) async fn admit_migrator(&self, state: &State) -> Result<(), Error> {
        let plurals = state.crds.iter().filter_map(|name| name.split('.').next());
        let resources = Vec::from_iter(
            plurals.flat_map(|it| ["", "/status", "/finalizers"].map(|sub| format!("{it}{sub}"))),
        );
        let verbs = ["create", "delete", "get", "list", "patch", "update"];
        let api_version = format!("{RBAC}/v1");
        let metadata = json!({"name": self.name()});
        let rules = json!([{"apiGroups": [self.group], "resources": resources, "verbs": verbs}]);
        let role = json!({"apiVersion": api_version, "kind": "ClusterRole", "metadata": metadata, "rules": rules});
        let binding = json!({
            "apiVersion": api_version,
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": self.name()},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": MIGRATION_USER}],
        });
        apply(&self.applier().await?, &[role, binding]).await
    }

    pub(crate) async fn dismiss_migrator(&self) -> Result<(), Error> {
        for plural in ["clusterrolebindings", "clusterroles"] {
            self.admin
                .delete(
                    &format!("/apis/{RBAC}/v1/{plural}/{}", escaped(&self.name())),
                    "Background",
                )
                .await?;
        }
        Ok(())
    }

    /// Locks with no server to ask: the webhook points nowhere, and fails closed.
    ///
    /// Where the API server has match conditions, they let the migrator through. Elsewhere the staging version, if there
    /// is one, is left open.
    pub(crate) async fn lock(&self, state: &State) -> Result<(), Error> {
        let mut webhook = self
            .webhook(json!({"service": {"namespace": NAMESPACE, "name": "migration-in-progress"}}));
        if !self.exempt_migrator(&mut webhook).await? && !state.has_operator {
            webhook["rules"][0]["apiVersions"] = json!([state.source.version]);
        }
        self.register(webhook).await
    }

    /// Locks, and waits until the migrator alone can write `kind`. An operator's manager is asked who may.
    ///
    /// `kind` must be served by a CRD, since an old aggregated server would take the dry runs for writes.
    pub(crate) async fn lock_for_migrator(
        &self,
        state: &State,
        kind: &Resource,
    ) -> Result<(), Error> {
        if state.has_operator {
            let address = self.until(
                "the manager's certificate; is the manager running",
                async || self.managers_address().await,
            );
            let mut webhook = self.webhook(address.await?);
            self.exempt_migrator(&mut webhook).await?;
            self.register(webhook).await?;
        } else {
            self.lock(state).await?;
        }
        let is_checkable = state.has_operator || self.check_version().await?.has_match_conditions();
        let check = async || {
            self.check_migrator_can_write(kind).await?;
            match self.try_write(&self.admin, kind).await {
                // Readers will need the manager for conversion, so the refusal must be its own.
                Err(error)
                    if state.has_operator
                        && error.to_string().contains("failed calling webhook") =>
                {
                    Err(error)
                }
                Err(error) if error.to_string().contains(WEBHOOK) => Ok(()),
                _ if !is_checkable => Ok(()),
                _ => Err(Error::Unfit(
                    "the API server does not call it yet".to_owned(),
                )),
            }
        };
        self.until("the lock on the copies", check).await
    }

    /// Spares the migrator's writes the call, and says whether this API server can.
    async fn exempt_migrator(&self, webhook: &mut Value) -> Result<bool, Error> {
        let can = self.check_version().await?.has_match_conditions();
        if can {
            let expression = format!("request.userInfo.username != '{MIGRATION_USER}'");
            webhook["matchConditions"] =
                json!([{"name": "not-the-migrator", "expression": expression}]);
        }
        Ok(can)
    }

    pub(crate) async fn unlock(&self) -> Result<(), Error> {
        let url = format!(
            "/apis/{ADMISSION}/mutatingwebhookconfigurations/{}",
            escaped(&self.name())
        );
        self.admin.delete(&url, "Background").await
    }

    /// Waits until the API server has noticed [`unlock`](Self::unlock).
    pub(crate) async fn await_unlocked(&self, kind: &Resource) -> Result<(), Error> {
        let check = async || match self.try_write(&self.admin, kind).await {
            Err(error) if error.to_string().contains(WEBHOOK) => Err(error),
            _ => Ok(()),
        };
        self.until("the lock to be lifted", check).await
    }

    /// A refusal by the schema, or by somebody else's webhook, still shows that ours were passed.
    pub(crate) async fn check_migrator_can_write(&self, kind: &Resource) -> Result<(), Error> {
        match self.try_write(&self.migrator, kind).await {
            Err(error) if !matches!(error.code(), Some(400 | 422)) => Err(error),
            _ => Ok(()),
        }
    }

    async fn try_write(&self, api: &crate::api::Api, kind: &Resource) -> Result<Value, Error> {
        let crd = self
            .admin
            .get(&crd_url(&kind.crd_name()))
            .await?
            .unwrap_or_default();
        let url = kind.url(if crd["spec"]["scope"] == "Cluster" {
            ""
        } else {
            NAMESPACE
        }) + "?dryRun=All";
        api.probe(
            Method::POST,
            &url,
            &kind.stamp(json!({"metadata": {"generateName": "probe-"}})),
        )
        .await
    }

    /// Where the operator's own webhooks for the group are, once its manager has published a CA there.
    pub(crate) async fn managers_address(&self) -> Result<Value, Error> {
        let all = self
            .admin
            .get(&format!(
                "/apis/{ADMISSION}/validatingwebhookconfigurations"
            ))
            .await?
            .unwrap_or_default();
        let is_operators =
            |it: &&Value| it["metadata"]["annotations"]["operator.slipway/namespace"].is_string();
        let mut webhooks = items(&all["items"])
            .iter()
            .filter(is_operators)
            .flat_map(|it| items(&it["webhooks"]));
        let webhook = webhooks
            .find(|it| it["rules"][0]["apiGroups"][0] == self.group)
            .unwrap_or(&Value::Null);
        let mut address = webhook["clientConfig"].clone();
        if !address["caBundle"].is_string() {
            return Err(Error::Unfit(
                "the webhook registration has no caBundle".to_owned(),
            ));
        }
        match address["url"]
            .as_str()
            .and_then(|url| url.split_once("/validate/"))
        {
            Some((origin, _)) => address["url"] = json!(format!("{origin}{MIGRATION_LOCK_PATH}")),
            None => address["service"]["path"] = json!(MIGRATION_LOCK_PATH),
        }
        Ok(address)
    }

    fn webhook(&self, client_config: Value) -> Value {
        json!({
            "name": WEBHOOK,
            "clientConfig": client_config,
            "rules": [{"apiGroups": [self.group], "apiVersions": ["*"], "resources": ["*/*"], "operations": ["*"]}],
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Fail",
            "matchPolicy": "Exact",
            "sideEffects": "None",
        })
    }

    async fn register(&self, webhook: Value) -> Result<(), Error> {
        let metadata = json!({"name": self.name()});
        let lock = json!({"apiVersion": ADMISSION, "kind": "MutatingWebhookConfiguration", "metadata": metadata, "webhooks": [webhook]});
        let collection = format!("/apis/{ADMISSION}/mutatingwebhookconfigurations");
        match self.admin.create(&collection, &lock).await {
            Err(error) if error.code() == Some(409) => {
                let url = format!("{collection}/{}", escaped(name(&lock)));
                self.admin
                    .patch(&url, &json!({"webhooks": lock["webhooks"]}))
                    .await
                    .map(drop)
            }
            result => result.map(drop),
        }
    }
}
