//! Signs that the old controllers still run. None is proof, and their absence is none either.

use super::Plan;
use crate::{
    Destination, Migration, OldController,
    api::escaped,
    object::{Key, Resource, items, name, namespace, text},
    objects::Objects,
    source::{Origin, Source},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use std::collections::BTreeSet;

const RECENT: SignedDuration = SignedDuration::from_mins(5);
/// Before Leases, a leader kept its record in this annotation of a ConfigMap or an Endpoints.
const LEADER: &str = "control-plane.alpha.kubernetes.io/leader";

fn kind(group: &str, kind: &str, plural: &str) -> Resource {
    Resource {
        group: group.into(),
        version: "v1".into(),
        kind: kind.into(),
        plural: plural.into(),
        subresources: Vec::new(),
    }
}

fn is_recent(time: &Value) -> bool {
    text(time)
        .parse::<Timestamp>()
        .is_ok_and(|time| Timestamp::now().duration_since(time) < RECENT)
}

impl Migration {
    pub(crate) async fn look_for_old_controllers(
        &self,
        source: &Source,
        destination: &Destination,
        objects: &Objects,
        plan: &mut Plan,
    ) {
        let manifests = Vec::from_iter(
            destination
                .operator
                .iter()
                .flat_map(|(operator, it)| operator.manifests(it)),
        );
        let is_ours =
            |workload: &Value| manifests.iter().any(|it| Key::of(it) == Key::of(workload));
        let hints = Vec::from_iter(
            destination
                .operator
                .iter()
                .flat_map(|(operator, _)| operator.predecessors())
                .chain(&self.options.controller_hints),
        );
        let is_hinted = |text: &str| hints.iter().any(|hint| text.contains(*hint));
        let workloads = self
            .readable(&[
                kind("apps", "Deployment", "deployments"),
                kind("apps", "StatefulSet", "statefulsets"),
            ])
            .await;
        let accounts = self.accounts_with_rights().await;
        let serves = self.old_servers_selector(source).await;
        for workload in &self.options.scale_down {
            match workloads
                .iter()
                .find(|it| OldController::of(it) == *workload)
            {
                None => plan
                    .blockers
                    .push(format!("there is no {workload} to scale down")),
                Some(it) if serves(it) => plan.blockers.push(format!(
                    "{workload} runs the old server, which must stay up"
                )),
                Some(_) => {}
            }
        }
        for workload in workloads
            .iter()
            .filter(|it| it["spec"]["replicas"] != 0 && !serves(it))
        {
            let pod = &workload["spec"]["template"]["spec"];
            let account = format!(
                "{}/{}",
                namespace(workload),
                pod["serviceAccountName"].as_str().unwrap_or("default")
            );
            let words = items(&pod["containers"])
                .iter()
                .map(|it| format!("{} {} {}", it["name"], it["image"], it["command"]));
            let sign = match accounts.contains(&account) {
                _ if is_ours(workload) => continue,
                true => format!("runs as {account}, which has rights on {}", self.group),
                false if is_hinted(&words.chain([name(workload).into()]).collect::<String>()) => {
                    "looks like one".to_owned()
                }
                false => continue,
            };
            plan.old_controllers
                .push(format!("{} {sign}", OldController::of(workload)));
        }
        plan.old_controllers
            .extend(self.live_leaders(is_hinted).await);

        for workload in workloads.iter().filter(|it| serves(it)) {
            let containers = items(&workload["spec"]["template"]["spec"]["containers"])
                .iter()
                .map(|it| text(&it["name"]));
            let sign = |it| {
                format!(
                    "{} runs the container {it} beside the old server; take it out of the Pod",
                    OldController::of(workload)
                )
            };
            plan.old_controllers.extend(
                containers
                    .filter(|name| name.contains("controller"))
                    .map(sign),
            );
        }

        let recent_writers = |object: Value| {
            let entries = items(&object["metadata"]["managedFields"])
                .iter()
                .filter(|it| is_recent(&it["time"]));
            Vec::from_iter(entries.map(|it| text(&it["manager"]).to_owned()))
        };
        let writers = BTreeSet::from_iter(objects.values().flat_map(recent_writers));
        plan.old_controllers.extend(
            writers
                .iter()
                .map(|writer| format!("{writer} wrote to the source in the last {RECENT:#}")),
        );
    }

    /// A kind that cannot be read gives no sign.
    async fn readable(&self, kinds: &[Resource]) -> Vec<Value> {
        self.admin
            .objects(kinds)
            .await
            .unwrap_or_default()
            .values()
            .collect()
    }

    async fn live_leaders(&self, is_hinted: impl Fn(&str) -> bool) -> Vec<String> {
        let mut holders = self
            .readable(&[kind("coordination.k8s.io", "Lease", "leases")])
            .await;
        for older in [
            kind("", "ConfigMap", "configmaps"),
            kind("", "Endpoints", "endpoints"),
        ] {
            let has_record = |it: &Value| it["metadata"]["annotations"][LEADER].is_string();
            holders.extend(
                self.admin
                    .search(&older, has_record)
                    .await
                    .unwrap_or_default(),
            );
        }
        let sign = |object: &Value| {
            let record = serde_json::from_str(text(&object["metadata"]["annotations"][LEADER]))
                .unwrap_or(object["spec"].clone());
            let words = format!("{} {}", name(object), record["holderIdentity"]);
            let is_sign =
                is_recent(&record["renewTime"]) && is_hinted(&words) && name(object) != self.name();
            is_sign.then(|| {
                format!(
                    "{} is being renewed by {}",
                    Key::of(object),
                    record["holderIdentity"]
                )
            })
        };
        holders
            .iter()
            .filter(|it| namespace(it) != "kube-node-lease")
            .filter_map(sign)
            .collect()
    }

    /// The ServiceAccounts, as `namespace/name`, whose roles name the group.
    async fn accounts_with_rights(&self) -> BTreeSet<String> {
        let rbac = ["ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding"];
        let rbac = self
            .readable(
                &rbac.map(|it| kind("rbac.authorization.k8s.io", it, &(it.to_lowercase() + "s"))),
            )
            .await;
        let names_group = |role: &&Value| {
            items(&role["rules"])
                .iter()
                .flat_map(|it| items(&it["apiGroups"]))
                .any(|it| *it == self.group)
        };
        let roles = Vec::from_iter(rbac.iter().filter(names_group));
        let binds = |binding: &Value, role: &Value| {
            let reference = &binding["roleRef"];
            reference["kind"] == role["kind"]
                && reference["name"] == name(role)
                && ["", namespace(binding)].contains(&namespace(role))
        };
        let subjects = rbac
            .iter()
            .filter(|it| roles.iter().any(|role| binds(it, role)))
            .flat_map(|it| items(&it["subjects"]));
        subjects
            .map(|it| format!("{}/{}", text(&it["namespace"]), text(&it["name"])))
            .collect()
    }

    /// Tells whether a workload's Pods are behind the old server's Service.
    async fn old_servers_selector(&self, source: &Source) -> impl Fn(&Value) -> bool {
        let mut service = Value::Null;
        if let Origin::Aggregated { api_service } = &source.origin {
            let [namespace, name] =
                ["namespace", "name"].map(|it| escaped(text(&api_service["spec"]["service"][it])));
            let read = self
                .admin
                .get(&format!("/api/v1/namespaces/{namespace}/services/{name}"))
                .await;
            service = read.ok().flatten().unwrap_or_default();
        }
        move |workload| {
            let labels = &workload["spec"]["template"]["metadata"]["labels"];
            let selector = service["spec"]["selector"]
                .as_object()
                .filter(|_| namespace(&service) == namespace(workload));
            selector
                .is_some_and(|selector| selector.iter().all(|(key, value)| labels[key] == *value))
        }
    }
}
