//! The RBAC role that lets the migration's user write the group's objects.

use crate::{
    api::Api,
    error::Error,
    install,
    names::{MIGRATION_USER, migration_name},
};
use serde_json::json;
use slipway_apply::escaped;

const RBAC: &str = "rbac.authorization.k8s.io";

/// Gives the migrator its rights on the objects of the named CRDs.
pub(crate) async fn grant(admin: &Api, group: &str, crds: &[String]) -> Result<(), Error> {
    let mut resources = Vec::new();
    for plural in crds.iter().filter_map(|name| name.split('.').next()) {
        resources.push(plural.to_owned());
        resources.push(format!("{plural}/status"));
        resources.push(format!("{plural}/finalizers"));
    }

    let name = migration_name(group);
    let role = json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": "ClusterRole",
        "metadata": {"name": name},
        "rules": [{
            "apiGroups": [group],
            "resources": resources,
            "verbs": ["create", "delete", "get", "list", "patch", "update"],
        }],
    });
    let binding = json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": MIGRATION_USER}],
    });

    let applier = install::applier(admin).await?;
    install::apply_all(&applier, &[role, binding]).await
}

/// Deletes the role and its binding.
pub(crate) async fn revoke(admin: &Api, group: &str) -> Result<(), Error> {
    let name = migration_name(group);
    for plural in ["clusterrolebindings", "clusterroles"] {
        let url = format!("/apis/{RBAC}/v1/{plural}/{}", escaped(&name));
        admin.delete(&url).await?;
    }
    Ok(())
}
