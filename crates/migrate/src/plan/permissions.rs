//! Asks the API server whether the user may do all that a run and a rollback need.

use crate::{
    Destination, Error, Migration,
    api::all,
    dependents::Search,
    object::{split_api_version, text},
    source::{Origin, Source},
    state::NAMESPACE,
};
use serde_json::json;
use slipway_operator::MIGRATION_USER;
use std::collections::BTreeSet;

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
const RBAC: &str = "rbac.authorization.k8s.io";
const WRITE: [&str; 5] = ["get", "create", "update", "patch", "delete"];

/// A verb, a group, a resource, and a namespace or none.
type Need = [String; 4];

impl Migration {
    pub(super) async fn missing_permissions(
        &self,
        source: &Source,
        destination: &Destination,
        search: &Search,
    ) -> Result<Vec<String>, Error> {
        let mut needs = BTreeSet::<Need>::new();
        let mut need = |verbs: &[&str], group: &str, resource: &str, namespace: &str| {
            needs.extend(
                verbs
                    .iter()
                    .map(|verb| [verb, group, resource, namespace].map(str::to_owned)),
            );
        };
        need(&["impersonate"], "", "users", "");
        need(&WRITE, "", "configmaps", NAMESPACE);
        need(
            &["get", "create", "update"],
            "coordination.k8s.io",
            "leases",
            NAMESPACE,
        );
        need(
            &WRITE,
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            "",
        );
        need(
            &WRITE,
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations",
            "",
        );
        ["clusterroles", "clusterrolebindings"]
            .iter()
            .for_each(|resource| need(&WRITE, RBAC, resource, ""));
        need(&["bind", "escalate"], RBAC, "clusterroles", "");
        match source.origin {
            Origin::Aggregated { .. } => need(
                &["update", "patch"],
                "apiregistration.k8s.io",
                "apiservices",
                "",
            ),
            Origin::Backup { .. } => need(&["get", "create"], "", "namespaces", ""),
            Origin::Crds { .. } => {
                need(
                    &["patch"],
                    "apiextensions.k8s.io",
                    "customresourcedefinitions/status",
                    "",
                );
                need(&["patch"], "apiregistration.k8s.io", "apiservices", "");
            }
        }
        source
            .kinds
            .iter()
            .for_each(|kind| need(&["list", "watch", "create"], &kind.group, &kind.plural, ""));
        search
            .forbidden
            .iter()
            .for_each(|kind| need(&["list"], &kind.group, &kind.plural, ""));
        search
            .dependents
            .iter()
            .for_each(|it| need(&["get", "patch"], &it.kind.group, &it.kind.plural, ""));
        for workload in &self.options.scale_down {
            need(
                &["get", "patch"],
                "apps",
                &format!("{}/scale", workload.plural()),
                "",
            );
            need(&["list"], "", "pods", "");
        }
        for object in destination
            .operator
            .iter()
            .flat_map(|(operator, installation)| operator.manifests(installation))
        {
            let group = split_api_version(text(&object["apiVersion"])).0;
            let plural = text(&object["kind"]).to_lowercase() + "s";
            need(
                &["get", "create", "patch"],
                group,
                &plural,
                text(&object["metadata"]["namespace"]),
            );
        }
        let answers = all(needs.iter().map(|need| self.lacks(need))).await?;
        Ok(answers.into_iter().flatten().collect())
    }

    async fn lacks(&self, [verb, group, path, namespace]: &Need) -> Result<Option<String>, Error> {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        let name = if verb == "impersonate" {
            MIGRATION_USER
        } else {
            ""
        };
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace, "name": name});
        let review = self
            .admin
            .create(
                REVIEWS,
                &json!({"spec": {"resourceAttributes": attributes}}),
            )
            .await?;
        let after = |separator: &str, part: &str| {
            if part.is_empty() {
                String::new()
            } else {
                format!("{separator}{part}")
            }
        };
        let group = after(".", group);
        let subresource = after("/", subresource);
        let name = after(" ", name);
        let namespace = after(" in ", namespace);
        Ok((review["status"]["allowed"] != true)
            .then(|| format!("{verb} {resource}{group}{subresource}{name}{namespace}")))
    }
}
