//! Looks for evidence that the old controllers still run.
//!
//! These are heuristics: a finding is no proof, and neither is the lack of one. So a request that
//! fails counts as having found nothing.

use crate::{
    api::Api,
    destination::Destination,
    names::migration_name,
    object::{Key, items, managed_fields, name, namespace, namespace_url, text},
    objects::Objects,
    old_controller::OldController,
    source::{Origin, Source},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use slipway_apply::{Resource, escaped};
use std::collections::BTreeSet;

const RECENT: SignedDuration = SignedDuration::from_mins(5);
/// Before Leases, a leader kept its record in this annotation of a ConfigMap or an Endpoints.
const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Looks for one group's old controllers.
pub(super) struct Detector<'a> {
    pub(super) api: &'a Api,
    pub(super) group: &'a str,
    pub(super) destination: &'a Destination,
    /// Parts of names to look for, in addition to the operator's predecessors.
    pub(super) extra_hints: &'a [String],
}

/// What was found out about the old controllers.
pub(crate) struct Detection {
    /// One line for each thing that suggests a running controller.
    pub(crate) evidence: Vec<String>,
    /// Why any of the workloads that the admin named cannot be scaled down.
    pub(crate) blockers: Vec<String>,
}

impl Detector<'_> {
    pub(super) async fn detect(
        &self,
        source: &Source,
        objects: &Objects,
        scale_down: &[OldController],
    ) -> Detection {
        let workload_kinds = [
            Resource::new("apps", "v1", "Deployment", "deployments"),
            Resource::new("apps", "v1", "StatefulSet", "statefulsets"),
        ];
        let workloads = self.list_or_nothing(&workload_kinds).await;
        let accounts = self.accounts_with_rights().await;
        let service = self.old_server_service(source).await;

        let mut evidence = self.suspect_workloads(&workloads, &accounts, &service);
        evidence.extend(self.active_leaders().await);
        evidence.extend(containers_beside_old_server(&workloads, &service));
        evidence.extend(recent_writers(objects));
        Detection {
            evidence,
            blockers: scale_down_blockers(scale_down, &workloads, &service),
        }
    }

    /// The running workloads that have rights on the group, or that match a hint.
    fn suspect_workloads(
        &self,
        workloads: &[Value],
        accounts: &BTreeSet<String>,
        old_server: &Value,
    ) -> Vec<String> {
        let ours: BTreeSet<Key> = self
            .destination
            .operator_manifests()
            .iter()
            .map(Key::of)
            .collect();

        let mut evidence = Vec::new();
        for workload in workloads {
            let is_stopped = workload["spec"]["replicas"] == 0;
            if is_stopped || selects(old_server, workload) || ours.contains(&Key::of(workload)) {
                continue;
            }

            let suspect = OldController::of(workload);
            let account = service_account(workload);
            if accounts.contains(&account) {
                let group = self.group;
                evidence.push(format!(
                    "{suspect} runs as {account}, which has rights on {group}"
                ));
            } else if self.matches_hint(&searchable_text(workload)) {
                evidence.push(format!("{suspect} looks like one"));
            }
        }
        evidence
    }

    /// The leader election records that match a hint and are being renewed.
    async fn active_leaders(&self) -> Vec<String> {
        let leases = Resource::new("coordination.k8s.io", "v1", "Lease", "leases");
        let mut locks = self.list_or_nothing(&[leases]).await;
        for kind in [
            Resource::new("", "v1", "ConfigMap", "configmaps"),
            Resource::new("", "v1", "Endpoints", "endpoints"),
        ] {
            let found = self
                .api
                .list_metadata(&kind, |object| leader_annotation(object).is_string())
                .await;
            locks.extend(found.unwrap_or_default());
        }

        let own_lease = migration_name(self.group);
        let mut evidence = Vec::new();
        for lock in &locks {
            if namespace(lock) == "kube-node-lease" || name(lock) == own_lease {
                continue;
            }
            let record: Value = serde_json::from_str(text(leader_annotation(lock)))
                .unwrap_or_else(|_| lock["spec"].clone());
            let holder = &record["holderIdentity"];
            let is_hinted = self.matches_hint(&format!("{} {holder}", name(lock)));
            if is_hinted && is_recent(&record["renewTime"]) {
                evidence.push(format!("{} is being renewed by {holder}", Key::of(lock)));
            }
        }
        evidence
    }

    /// The ServiceAccounts, as `NAMESPACE/NAME`, that are bound to a role which names the group.
    async fn accounts_with_rights(&self) -> BTreeSet<String> {
        let kinds = [
            Resource::new(RBAC, "v1", "ClusterRole", "clusterroles"),
            Resource::new(RBAC, "v1", "Role", "roles"),
            Resource::new(RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings"),
            Resource::new(RBAC, "v1", "RoleBinding", "rolebindings"),
        ];
        let objects = self.list_or_nothing(&kinds).await;
        let roles: Vec<&Value> = objects
            .iter()
            .filter(|role| has_rule_for(role, self.group))
            .collect();

        let mut accounts = BTreeSet::new();
        for binding in &objects {
            if roles.iter().any(|role| binds(binding, role)) {
                for subject in items(&binding["subjects"]) {
                    let namespace = text(&subject["namespace"]);
                    accounts.insert(format!("{namespace}/{}", text(&subject["name"])));
                }
            }
        }
        accounts
    }

    /// The Service in front of the old aggregated server, or null.
    async fn old_server_service(&self, source: &Source) -> Value {
        let Origin::Aggregated { api_service, .. } = &source.origin else {
            return Value::Null;
        };
        let reference = &api_service["spec"]["service"];
        let namespace = namespace_url(text(&reference["namespace"]));
        let url = format!("{namespace}/services/{}", escaped(text(&reference["name"])));
        self.api.get_or_null(&url).await.unwrap_or_default()
    }

    fn matches_hint(&self, text: &str) -> bool {
        let predecessors = match self.destination.as_operator() {
            Some(operator) => operator.predecessors(),
            None => &[],
        };
        predecessors
            .iter()
            .chain(self.extra_hints)
            .any(|hint| text.contains(hint))
    }

    async fn list_or_nothing(&self, kinds: &[Resource]) -> Vec<Value> {
        match self.api.objects(kinds).await {
            Ok(objects) => objects.values().collect(),
            Err(_) => Vec::new(),
        }
    }
}

fn scale_down_blockers(
    scale_down: &[OldController],
    workloads: &[Value],
    old_server: &Value,
) -> Vec<String> {
    let mut blockers = Vec::new();
    for wanted in scale_down {
        let found = workloads
            .iter()
            .find(|workload| OldController::of(workload) == *wanted);
        match found {
            None => blockers.push(format!("there is no {wanted} to scale down")),
            Some(workload) if selects(old_server, workload) => {
                blockers.push(format!("{wanted} runs the old server, which must stay up"));
            }
            Some(_) => {}
        }
    }
    blockers
}

/// Controllers that share a Pod with the old server, and so cannot be scaled down.
fn containers_beside_old_server(workloads: &[Value], old_server: &Value) -> Vec<String> {
    let mut evidence = Vec::new();
    for workload in workloads {
        if !selects(old_server, workload) {
            continue;
        }
        for container in containers(workload) {
            let container = text(&container["name"]);
            if container.contains("controller") {
                evidence.push(format!(
                    "{} runs the container {container} beside the old server; take it out of the \
                     Pod",
                    OldController::of(workload)
                ));
            }
        }
    }
    evidence
}

fn recent_writers(objects: &Objects) -> Vec<String> {
    let mut managers = BTreeSet::new();
    for object in objects.values() {
        for entry in managed_fields(&object) {
            if is_recent(&entry["time"]) {
                managers.insert(text(&entry["manager"]).to_owned());
            }
        }
    }
    managers
        .iter()
        .map(|manager| format!("{manager} wrote to the source in the last {RECENT:#}"))
        .collect()
}

/// Whether a workload's Pods are behind the Service.
fn selects(service: &Value, workload: &Value) -> bool {
    let Some(selector) = service["spec"]["selector"].as_object() else {
        return false;
    };
    let labels = &workload["spec"]["template"]["metadata"]["labels"];
    namespace(service) == namespace(workload)
        && selector.iter().all(|(key, value)| labels[key] == *value)
}

fn containers(workload: &Value) -> &[Value] {
    items(&workload["spec"]["template"]["spec"]["containers"])
}

/// The account that a workload's Pods run as, as `NAMESPACE/NAME`.
fn service_account(workload: &Value) -> String {
    let name = workload["spec"]["template"]["spec"]["serviceAccountName"].as_str();
    format!("{}/{}", namespace(workload), name.unwrap_or("default"))
}

/// The names, images and commands of a workload, in which to look for hints.
fn searchable_text(workload: &Value) -> String {
    let mut words = String::new();
    for container in containers(workload) {
        words += &format!(
            "{} {} {}",
            container["name"], container["image"], container["command"]
        );
    }
    words + name(workload)
}

fn has_rule_for(role: &Value, group: &str) -> bool {
    items(&role["rules"])
        .iter()
        .flat_map(|rule| items(&rule["apiGroups"]))
        .any(|named| named == group)
}

fn binds(binding: &Value, role: &Value) -> bool {
    let reference = &binding["roleRef"];
    let is_in_scope = namespace(role).is_empty() || namespace(role) == namespace(binding);
    reference["kind"] == role["kind"] && reference["name"] == name(role) && is_in_scope
}

fn leader_annotation(object: &Value) -> &Value {
    &object["metadata"]["annotations"][LEADER_ANNOTATION]
}

fn is_recent(time: &Value) -> bool {
    text(time)
        .parse::<Timestamp>()
        .is_ok_and(|time| Timestamp::now().duration_since(time) < RECENT)
}
