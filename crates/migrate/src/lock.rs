//! Keeps everybody but the migrator from writing the group's objects, the garbage collector too.
//!
//! The lock is a mutating webhook. Those are called first, one at a time and in the order of their
//! configurations' names. The lock's sorts first, so a writer gets the lock's refusal and no other.

use crate::{
    api::{Api, concurrently},
    crd,
    error::{Error, NotReadyError},
    names::{MIGRATION_LOCK_PATH, MIGRATION_USER, NAMESPACE, migration_name},
    object::{items, text},
    state::State,
    version::supported_version,
    wait,
};
use http::Method;
use serde_json::{Value, json};
use slipway_apply::{Resource, escaped};
use std::time::Duration;

const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const VALIDATING: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
/// The webhook's name. The API server quotes it in each refusal, which is how we recognize them.
pub(crate) const WEBHOOK: &str = "migration-in-progress.slipway.invalid";
/// A name must start with a letter or a digit, and '-' sorts before all of those.
const SORTS_FIRST: &str = "0-0-";
/// Writers are waiting, and the API server usually notices an unlock within milliseconds.
const UNLOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The write lock on one API group.
pub(crate) struct WriteLock {
    admin: Api,
    migrator: Api,
    group: String,
    timeout: Duration,
}

impl WriteLock {
    pub(crate) fn new(admin: Api, migrator: Api, group: &str, timeout: Duration) -> Self {
        Self {
            admin,
            migrator,
            group: group.to_owned(),
            timeout,
        }
    }

    /// Locks without needing a manager: the webhook points nowhere, and fails closed.
    ///
    /// If the API server has match conditions, one lets the migrator through. If it does not and
    /// there is no operator, only the source's version is locked, so that the migrator can write
    /// through another.
    pub(crate) async fn lock(&self, state: &State) -> Result<(), Error> {
        let nowhere = json!({"service": {"namespace": NAMESPACE, "name": "migration-in-progress"}});
        let mut webhook = self.webhook(nowhere);
        if self.has_match_conditions().await? {
            exempt_migrator(&mut webhook);
        } else if !state.has_operator {
            webhook["rules"][0]["apiVersions"] = json!(state.source.versions());
        }
        self.register(webhook).await
    }

    /// Locks, and waits until only the migrator can write `kind`. If there is an operator, its
    /// manager answers the webhook.
    ///
    /// `kind` must be served by a CRD, since an old aggregated server would take the dry runs for
    /// real writes.
    pub(crate) async fn lock_for_migrator(
        &self,
        state: &State,
        kind: &Resource,
    ) -> Result<(), Error> {
        if state.has_operator {
            self.lock_through_manager().await?;
        } else {
            self.lock(state).await?;
        }

        let tells_users_apart = state.has_operator || self.has_match_conditions().await?;
        wait::until(self.timeout, "the lock on the copies", async || {
            self.check_migrator_can_write(kind).await?;
            match self.dry_run_create(&self.admin, kind).await {
                // Readers will need the manager for conversion. So the refusal must be its own, and
                // not the API server's failure to reach it.
                Err(error) if state.has_operator && is_failed_webhook_call(&error) => Err(error),
                Err(error) if is_from_lock(&error) => Ok(()),
                _ if !tells_users_apart => Ok(()),
                // If this lasts, the webhook that it names is called before the lock.
                Err(error) if refusing_webhook(&error.to_string()).is_some() => Err(error),
                _ => Err(NotReadyError::LockNotEnforced.into()),
            }
        })
        .await
    }

    pub(crate) async fn unlock(&self) -> Result<(), Error> {
        let urls = [self.url(), self.former_url()];
        concurrently(urls.iter().map(|url| self.admin.delete(url))).await?;
        Ok(())
    }

    /// Waits until the API server has noticed [`unlock`](Self::unlock).
    pub(crate) async fn wait_until_unlocked(&self, kind: &Resource) -> Result<(), Error> {
        let check = async || match self.dry_run_create(&self.admin, kind).await {
            Err(error) if is_from_lock(&error) => Err(error),
            _ => Ok(()),
        };
        let what = "the lock to be lifted";
        wait::until_every(UNLOCK_POLL_INTERVAL, self.timeout, what, check).await
    }

    async fn lock_through_manager(&self) -> Result<(), Error> {
        let what = "the manager's certificate; is the manager running";
        let find = async || self.manager_client_config().await;
        let client_config = wait::until(self.timeout, what, find).await?;

        let mut webhook = self.webhook(client_config);
        if self.has_match_conditions().await? {
            exempt_migrator(&mut webhook);
        }
        self.register(webhook).await
    }

    async fn has_match_conditions(&self) -> Result<bool, Error> {
        Ok(supported_version(&self.admin).await?.has_match_conditions())
    }

    /// The empty probe need not satisfy the schema, admission rules or other people's webhooks. So
    /// only a refusal by RBAC or the lock counts, or a failure of the operator's own webhooks.
    async fn check_migrator_can_write(&self, kind: &Resource) -> Result<(), Error> {
        let Err(error) = self.dry_run_create(&self.migrator, kind).await else {
            return Ok(());
        };
        if is_from_lock(&error) {
            return Err(error);
        }
        let message = error.to_string();
        let is_foreign = match refusing_webhook(&message) {
            Some(webhook) => !self.is_operators_webhook(webhook).await?,
            None => is_from_policy(&message),
        };
        if is_foreign || matches!(error.code(), Some(400 | 422)) {
            return Ok(());
        }
        Err(error)
    }

    async fn is_operators_webhook(&self, name: &str) -> Result<bool, Error> {
        for url in [MUTATING, VALIDATING] {
            let configurations = self.admin.get_or_null(url).await?;
            if operators_webhooks(&configurations, &self.group).any(|own| own["name"] == name) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Finds out what a write by `user` would meet.
    async fn dry_run_create(&self, user: &Api, kind: &Resource) -> Result<Value, Error> {
        let crd = self.admin.get_or_null(&crd::url(&kind.crd_name())).await?;
        let namespace = if crd["spec"]["scope"] == "Cluster" {
            ""
        } else {
            NAMESPACE
        };
        let url = format!("{}?dryRun=All", kind.collection_url(namespace));
        let probe = kind.with_type_meta(json!({"metadata": {"generateName": "probe-"}}));
        user.probe(Method::POST, &url, &probe).await
    }

    /// How to reach the manager's lock endpoint. It is derived from the operator's own webhooks for
    /// the group, once the manager has published its CA in them.
    async fn manager_client_config(&self) -> Result<Value, Error> {
        let configurations = self.admin.get_or_null(VALIDATING).await?;
        let webhook = operators_webhooks(&configurations, &self.group)
            .next()
            .unwrap_or(&Value::Null);

        let mut config = webhook["clientConfig"].clone();
        if !config["caBundle"].is_string() {
            return Err(NotReadyError::NoWebhookCa.into());
        }
        match text(&config["url"]).split_once("/validate/") {
            Some((origin, _)) => config["url"] = json!(format!("{origin}{MIGRATION_LOCK_PATH}")),
            None => config["service"]["path"] = json!(MIGRATION_LOCK_PATH),
        }
        Ok(config)
    }

    fn webhook(&self, client_config: Value) -> Value {
        json!({
            "name": WEBHOOK,
            "clientConfig": client_config,
            "rules": [{
                "apiGroups": [self.group],
                "apiVersions": ["*"],
                "resources": ["*/*"],
                "operations": ["*"],
            }],
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Fail",
            "matchPolicy": "Exact",
            "sideEffects": "None",
        })
    }

    /// Creates the webhook configuration, or replaces the webhook in the existing one.
    async fn register(&self, webhook: Value) -> Result<(), Error> {
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": self.name()},
            "webhooks": [webhook],
        });
        match self.admin.create(MUTATING, &configuration).await {
            Ok(_) => {}
            Err(error) if error.code() == Some(409) => {
                let patch = json!({"webhooks": [webhook]});
                self.admin.patch(&self.url(), &patch).await?;
            }
            Err(error) => return Err(error),
        }
        self.admin.delete(&self.former_url()).await
    }

    fn name(&self) -> String {
        format!("{SORTS_FIRST}{}", migration_name(&self.group))
    }

    fn url(&self) -> String {
        format!("{MUTATING}/{}", escaped(&self.name()))
    }

    /// Where a migration that an earlier release began has its lock.
    fn former_url(&self) -> String {
        format!("{MUTATING}/{}", escaped(&migration_name(&self.group)))
    }
}

/// Makes the API server skip the webhook for the migrator's writes.
fn exempt_migrator(webhook: &mut Value) {
    webhook["matchConditions"] = json!([{
        "name": "not-the-migrator",
        "expression": format!("request.userInfo.username != '{MIGRATION_USER}'"),
    }]);
}

/// The webhooks that an operator has for the group, out of a list of configurations.
fn operators_webhooks<'a>(list: &'a Value, group: &'a str) -> impl Iterator<Item = &'a Value> {
    items(&list["items"])
        .iter()
        .filter(|configuration| {
            configuration["metadata"]["annotations"]["operator.slipway/namespace"].is_string()
        })
        .flat_map(|configuration| items(&configuration["webhooks"]))
        .filter(move |webhook| webhook["rules"][0]["apiGroups"][0] == group)
}

/// The webhook that the API server's message says refused a request, or could not be called.
fn refusing_webhook(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once(" webhook \"")?;
    Some(rest.split_once('"')?.0)
}

fn is_from_policy(message: &str) -> bool {
    message.contains("' denied request")
}

fn is_from_lock(error: &Error) -> bool {
    error.to_string().contains(WEBHOOK)
}

fn is_failed_webhook_call(error: &Error) -> bool {
    error.to_string().contains("failed calling webhook")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_its_webhook() {
        for (message, expected) in [
            (
                r#"POST /a: admission webhook "a.io" denied the request: no "b""#,
                Some("a.io"),
            ),
            (
                r#"Internal error occurred: failed calling webhook "a.io": EOF"#,
                Some("a.io"),
            ),
            (
                r#"things is forbidden: User "a" cannot create resource"#,
                None,
            ),
            ("conversion webhook for a.io/v1, Kind=Thing failed", None),
        ] {
            assert_eq!(refusing_webhook(message), expected, "{message}");
        }
    }
}
