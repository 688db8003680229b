//! Asks the API server whether the user may do all that a run and a rollback need.

use crate::{
    api::{Api, concurrently},
    dependents::{Dependent, Search},
    destination::Destination,
    error::Error,
    foreign_admission::{ADMISSION, ForeignAdmission},
    names::{MIGRATION_USER, NAMESPACE},
    object::{group_of, namespace, text},
    options::Options,
    source::{Origin, Source},
};
use serde_json::json;
use std::{collections::BTreeSet, fmt};

const API_EXTENSIONS: &str = "apiextensions.k8s.io";
const API_REGISTRATION: &str = "apiregistration.k8s.io";
const COORDINATION: &str = "coordination.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";
const READ_WRITE: &[&str] = &["get", "create", "update", "patch", "delete"];

/// One verb on one resource. The order of the fields is the order in which a plan lists them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Permission {
    verb: &'static str,
    group: String,
    /// A plural, or `PLURAL/SUBRESOURCE`.
    resource: String,
    /// Empty for the whole cluster.
    namespace: String,
}

/// The permissions that a migration needs.
#[derive(Default)]
pub(super) struct Permissions(BTreeSet<Permission>);

impl Permissions {
    fn add(&mut self, verbs: &[&'static str], group: &str, resource: &str) {
        self.add_in("", verbs, group, resource);
    }

    fn add_in(&mut self, namespace: &str, verbs: &[&'static str], group: &str, resource: &str) {
        for verb in verbs {
            self.0.insert(Permission {
                verb,
                group: group.to_owned(),
                resource: resource.to_owned(),
                namespace: namespace.to_owned(),
            });
        }
    }
}

pub(super) fn required(
    source: &Source,
    destination: &Destination,
    search: &Search,
    admission: &ForeignAdmission,
    options: &Options,
) -> Permissions {
    let mut needs = Permissions::default();

    // Every migration needs its state, its Lease, the CRDs, the write lock and the migrator.
    needs.add_in(NAMESPACE, READ_WRITE, "", "configmaps");
    needs.add_in(
        NAMESPACE,
        &["get", "create", "update"],
        COORDINATION,
        "leases",
    );
    needs.add(READ_WRITE, API_EXTENSIONS, "customresourcedefinitions");
    needs.add(READ_WRITE, ADMISSION, "mutatingwebhookconfigurations");
    needs.add(&["impersonate"], "", "users");
    needs.add(READ_WRITE, RBAC, "clusterroles");
    needs.add(READ_WRITE, RBAC, "clusterrolebindings");
    needs.add(&["bind", "escalate"], RBAC, "clusterroles");

    match source.origin {
        Origin::Aggregated { .. } => {
            needs.add(&["update", "patch"], API_REGISTRATION, "apiservices");
        }
        Origin::Backup { .. } => needs.add(&["get", "create"], "", "namespaces"),
        Origin::Crds { .. } => {
            needs.add(
                &["patch"],
                API_EXTENSIONS,
                "customresourcedefinitions/status",
            );
            needs.add(&["patch"], API_REGISTRATION, "apiservices");
        }
    }
    for kind in &source.kinds {
        needs.add(&["list", "watch", "create"], &kind.group, &kind.plural);
    }

    for kind in &search.forbidden {
        needs.add(&["list"], &kind.group, &kind.plural);
    }
    for Dependent { kind, .. } in &search.dependents {
        needs.add(&["get", "patch"], &kind.group, &kind.plural);
    }

    for plural in &admission.forbidden {
        needs.add(&["list"], ADMISSION, plural);
    }

    for workload in &options.restart {
        let verbs = ["get", "patch"];
        needs.add_in(workload.namespace(), &verbs, "apps", &workload.plural());
    }
    for workload in &options.scale_down {
        let scale = format!("{}/scale", workload.plural());
        needs.add(&["get", "patch"], "apps", &scale);
        needs.add(&["list"], "", "pods");
    }

    for manifest in destination.operator_manifests() {
        let plural = text(&manifest["kind"]).to_lowercase() + "s";
        let verbs = ["get", "create", "patch"];
        needs.add_in(namespace(&manifest), &verbs, group_of(&manifest), &plural);
    }
    needs
}

/// Describes each of the permissions that the user lacks.
pub(super) async fn missing(api: &Api, required: &Permissions) -> Result<Vec<String>, Error> {
    let reviews = required
        .0
        .iter()
        .map(|permission| permission.is_granted(api));
    let answers = concurrently(reviews).await?;

    let mut missing = Vec::new();
    for (permission, is_granted) in required.0.iter().zip(answers) {
        if !is_granted {
            missing.push(permission.to_string());
        }
    }
    Ok(missing)
}

impl Permission {
    async fn is_granted(&self, api: &Api) -> Result<bool, Error> {
        let (resource, subresource) = self.resource_and_subresource();
        let attributes = json!({
            "verb": self.verb,
            "group": self.group,
            "resource": resource,
            "subresource": subresource,
            "namespace": self.namespace,
            "name": self.object_name(),
        });
        api.is_allowed(attributes).await
    }

    fn resource_and_subresource(&self) -> (&str, &str) {
        self.resource
            .split_once('/')
            .unwrap_or((&self.resource, ""))
    }

    /// Impersonation is needed for one user only. Any other permission is for all names.
    fn object_name(&self) -> &'static str {
        if self.verb == "impersonate" {
            MIGRATION_USER
        } else {
            ""
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (resource, subresource) = self.resource_and_subresource();
        write!(f, "{} {resource}", self.verb)?;
        let optional_parts = [
            (".", self.group.as_str()),
            ("/", subresource),
            (" ", self.object_name()),
            (" in ", self.namespace.as_str()),
        ];
        for (separator, part) in optional_parts {
            if !part.is_empty() {
                write!(f, "{separator}{part}")?;
            }
        }
        Ok(())
    }
}
