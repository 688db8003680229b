//! Looks for evidence that the old controllers still run.
//!
//! These are heuristics: a finding is no proof, and neither is the lack of one. So a request that
//! fails counts as having found nothing.

use super::survey::is_recent;
use crate::{
    api::Api,
    destination::Destination,
    foreign_admission::Hook,
    names::migration_name,
    object::{Key, items, name, namespace, namespace_url, text},
    old_controller::OldController,
    options::Options,
    source::Source,
    workload::{self, containers, selects},
};
use serde_json::Value;
use slipway_apply::{Resource, escaped};
use std::collections::BTreeSet;

/// Before Leases, a leader kept its record in this annotation of a ConfigMap or an Endpoints.
const LEADER_ANNOTATION: &str = "control-plane.alpha.kubernetes.io/leader";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Looks for one group's old controllers.
pub(super) struct Detector<'a> {
    pub(super) api: &'a Api,
    pub(super) group: &'a str,
    pub(super) destination: &'a Destination,
    pub(super) options: &'a Options,
    /// Other people's webhooks on the group, whose workloads must stay up.
    pub(super) hooks: &'a [Hook],
}

/// What was found out about the old controllers.
pub(crate) struct Detection {
    /// One line for each thing that suggests a running controller.
    pub(crate) evidence: Vec<String>,
    /// Why any of the workloads that the admin named cannot be scaled down or restarted.
    pub(crate) blockers: Vec<String>,
}

/// A Service without which the migration or the group's writers would fail.
struct NeededService {
    /// What is behind it, such as "the old server".
    purpose: String,
    service: Value,
}

impl Detector<'_> {
    pub(super) async fn detect(&self, source: &Source) -> Detection {
        let workloads = self.list_or_nothing(&workload::kinds()).await;
        let accounts = self.accounts_with_rights().await;
        let old_server = match source.api_services().first() {
            Some(api_service) => self.service(&api_service["spec"]["service"]).await,
            None => Value::Null,
        };
        let mut needed = vec![NeededService {
            purpose: "the old server".to_owned(),
            service: old_server.clone(),
        }];
        for hook in self.hooks {
            needed.push(NeededService {
                purpose: hook.to_string(),
                service: self.service(hook.required_service()).await,
            });
        }

        let mut evidence = self.suspect_workloads(&workloads, &accounts, &needed);
        evidence.extend(self.active_leaders().await);
        evidence.extend(containers_beside_old_server(&workloads, &old_server));
        Detection {
            evidence,
            blockers: workload_blockers(self.options, &workloads, &needed),
        }
    }

    /// The running workloads that have rights on the group, or that match a hint.
    fn suspect_workloads(
        &self,
        workloads: &[Value],
        accounts: &BTreeSet<String>,
        needed: &[NeededService],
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
            let is_needed = needed
                .iter()
                .any(|needed| selects(&needed.service, workload));
            if is_stopped || is_needed || ours.contains(&Key::of(workload)) {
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

    /// The Service that an APIService or a webhook refers to, or null.
    async fn service(&self, reference: &Value) -> Value {
        if reference.is_null() {
            return Value::Null;
        }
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
            .chain(&self.options.controller_hints)
            .any(|hint| text.contains(hint))
    }

    async fn list_or_nothing(&self, kinds: &[Resource]) -> Vec<Value> {
        match self.api.objects(kinds).await {
            Ok(objects) => objects.values().collect(),
            Err(_) => Vec::new(),
        }
    }
}

fn workload_blockers(
    options: &Options,
    workloads: &[Value],
    needed: &[NeededService],
) -> Vec<String> {
    let find = |wanted: &OldController| {
        let mut workloads = workloads.iter();
        workloads.find(|workload| OldController::of(workload) == *wanted)
    };

    let mut blockers = Vec::new();
    for wanted in &options.scale_down {
        let Some(workload) = find(wanted) else {
            blockers.push(format!("there is no {wanted} to scale down"));
            continue;
        };
        for NeededService { purpose, service } in needed {
            if selects(service, workload) {
                blockers.push(format!("{wanted} runs {purpose}, which must stay up"));
            }
        }
    }
    for wanted in &options.restart {
        if find(wanted).is_none() {
            blockers.push(format!("there is no {wanted} to restart"));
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
