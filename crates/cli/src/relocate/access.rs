//! The rights that a move needs, and the one that it grants.

use super::{
    api::{Api, allow, in_batches},
    error::{MoveError, Obstacle, Side},
    installation::Installation,
    kind::Kind,
    object::Object,
};
use serde_json::{Value, json};
use slipway_apply::{escaped, json::items};
use std::collections::BTreeSet;

/// The ClusterRole that lets the manager write a ControlPlane's Secrets, and its RoleBinding.
const ROLE: &str = "slipway-control-planes";
const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// The rights that the user lacks in this cluster. A dry run cannot show those on objects that do
/// not exist yet.
pub(super) async fn missing_rights(
    api: &Api,
    originals: &[Object],
) -> Result<Vec<Obstacle>, MoveError> {
    let mut kinds: BTreeSet<Kind> = originals.iter().map(|original| original.kind).collect();
    let mut needs: Vec<(&str, String, &[&str])> = Vec::new();
    match api.side {
        Side::Source => {
            needs.push((
                "",
                Kind::ConfigMap.plural(),
                &["create", "update", "delete"],
            ));
            needs.push((
                "coordination.k8s.io",
                "leases".to_owned(),
                &["create", "update"],
            ));
            let probe = Kind::MachineHealthCheck;
            needs.push((probe.group(), probe.plural(), &["create", "delete"]));
            for kind in kinds {
                needs.push((kind.group(), kind.plural(), &["patch", "delete"]));
                if kind == Kind::ControlPlane {
                    needs.push((kind.group(), kind.plural() + "/status", &["update"]));
                }
            }
        }
        Side::Target => {
            kinds.extend([Kind::ConfigMap, Kind::MachineHealthCheck]);
            for kind in kinds {
                let verbs = &["create", "update", "patch", "delete"];
                needs.push((kind.group(), kind.plural(), verbs));
                if kind.has_controller() {
                    needs.push((kind.group(), kind.plural() + "/status", &["update"]));
                }
            }
        }
    }

    let reviews = needs
        .iter()
        .map(|(group, resource, verbs)| review(api, group, resource, verbs));
    let obstacles = in_batches(reviews.collect()).await?;
    Ok(obstacles.into_iter().flatten().collect())
}

async fn review(
    api: &Api,
    group: &str,
    resource: &str,
    verbs: &[&str],
) -> Result<Option<Obstacle>, MoveError> {
    let (plural, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let mut denied = Vec::new();
    for verb in verbs {
        let review = json!({"spec": {"resourceAttributes": {
            "namespace": api.namespace,
            "group": group,
            "resource": plural,
            "subresource": subresource,
            "verb": verb,
        }}});
        let url = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let reply = api.post("review your rights", url, &review).await?;
        if reply.body["status"]["allowed"] != true {
            denied.push(*verb);
        }
    }
    Ok((!denied.is_empty()).then(|| Obstacle::Forbidden {
        side: api.side,
        verbs: denied.join(" or "),
        resource: resource.to_owned(),
    }))
}

/// The RoleBinding that a ControlPlane needs in its namespace.
pub(super) struct Binding(Value);

impl Binding {
    pub(super) fn new(installation: &Installation) -> Self {
        Self(json!({
            "metadata": {"name": ROLE},
            "roleRef": {"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": ROLE},
            "subjects": [{
                "kind": "ServiceAccount",
                "namespace": installation.installed.namespace,
                "name": installation.account,
            }],
        }))
    }

    /// Finds a RoleBinding of the same name that does not give the manager the role.
    pub(super) async fn check(&self, api: &Api) -> Result<Option<Obstacle>, MoveError> {
        let url = format!("{}/{ROLE}", bindings(api));
        let title = format!("the RoleBinding {ROLE}");
        let Some(stored) = api.read::<Value>(&format!("read {title}"), &url).await? else {
            return Ok(None);
        };
        let is_enough = stored["roleRef"] == self.0["roleRef"]
            && items(&stored["subjects"]).contains(&self.0["subjects"][0]);
        Ok((!is_enough).then_some(Obstacle::Differs(title)))
    }

    pub(super) async fn ensure(&self, api: &Api) -> Result<(), MoveError> {
        let action = format!("create the RoleBinding {ROLE}");
        allow(409, api.post(&action, &bindings(api), &self.0).await).map(drop)
    }
}

fn bindings(api: &Api) -> String {
    let namespace = escaped(&api.namespace);
    format!("/apis/{RBAC_GROUP}/v1/namespaces/{namespace}/rolebindings")
}
