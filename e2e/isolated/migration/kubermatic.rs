//! A stand-in for Kubermatic's machine-controller and its webhook, with the habits that matter to a
//! takeover.
//!
//! The controller:
//!
//! - knows only v1alpha1, and replaces whole objects, so it drops what its types lack;
//! - writes a Machine's status through the main resource, and has no right to `machines/status`;
//! - sets a Machine's `Ready` condition once, and never takes it back;
//! - gives a Machine a provider ID that differs from its Node's;
//! - copies a deployment's annotations to its set, and makes a new set for any change of template;
//! - stops counting a Machine as soon as it is being deleted.
//!
//! The webhook refuses a Machine without a cloud and any change to a Machine's spec. Its patch
//! assumes that `spec.metadata` exists, as it does in whatever a Go client sends.

use super::*;
use k8s_openapi::ByteString;
use kube::config::{KubeConfigOptions, Kubeconfig};
use std::{
    cell::RefCell,
    convert::Infallible,
    hash::{DefaultHasher, Hash, Hasher},
};

pub(super) const FINALIZER: &str = "machine-delete-finalizer";
const NAME: &str = "machine-controller";
const REVISION: &str = "machinedeployment.clusters.k8s.io/revision";
const HASH: &str = "machine-template-hash";

pub(super) struct Kubermatic<'a> {
    /// Its client has only the controller's rights.
    space: Space<'a>,
    /// The writes that were refused, but for conflicts and the migration's lock.
    pub(super) refusals: RefCell<Vec<String>>,
}

impl<'a> Kubermatic<'a> {
    /// Installs the RBAC rules and the webhook. The controller works in `space`.
    pub(super) async fn install(space: &Space<'a>) -> Self {
        register_webhook(space).await;
        grant_rights(space).await;

        let control_plane = &space.site.control_plane;
        let path = control_plane.service_account_kubeconfig("kube-system", NAME);
        let kubeconfig = Kubeconfig::read_from(path.await.unwrap()).unwrap();
        let options = KubeConfigOptions::default();
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &options);
        let space = Space {
            client: config.await.unwrap().try_into().unwrap(),
            ..space.clone()
        };
        let may_list = async || space.call("GET", SET.old(), "", "", &Value::Null).await;
        until("its rights", may_list, |reply| reply.code == 200).await;
        Self {
            space,
            refusals: RefCell::default(),
        }
    }

    /// Runs the controller for as long as `work` lasts.
    pub(super) async fn run_during<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            result = Box::pin(work) => result,
            never = Box::pin(self.run()) => match never {},
        }
    }

    async fn run(&self) -> Infallible {
        loop {
            if let Some(sets) = self.list(SET).await {
                for deployment in self.list(DEPLOYMENT).await.unwrap_or_default() {
                    self.sync_deployment(&deployment, &sets).await;
                }
            }
            if let Some(machines) = self.list(MACHINE).await {
                for set in self.list(SET).await.unwrap_or_default() {
                    self.sync_set(&set, &machines).await;
                }
                for machine in &machines {
                    self.sync_machine(machine).await;
                }
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    async fn sync_deployment(&self, deployment: &Value, all_sets: &[Value]) {
        let sets = controlled_by(deployment, all_sets);
        let template = &deployment["spec"]["template"];
        let unhashed = json!({"metadata": {"labels": {HASH: null}}});
        let is_current = |set: &Value| {
            let of_set = merged(set["spec"]["template"].clone(), unhashed.clone());
            without_empty(&of_set) == without_empty(template)
        };
        let (current, old): (Vec<&Value>, Vec<&Value>) =
            sets.iter().partition(|set| is_current(set));
        let Some(&current) = current.first() else {
            self.create(SET, new_set(deployment)).await;
            return;
        };

        let newest_old = old.iter().map(|set| revision(set)).max().unwrap_or(0);
        let number = revision(current).max(newest_old + 1).to_string();
        let numbered = merged(deployment.clone(), annotated(REVISION, number));
        let replicas = count(&deployment["spec"]["replicas"]);
        let change = json!({
            "metadata": {"annotations": numbered["metadata"]["annotations"]},
            "spec": {"replicas": replicas},
        });
        self.update(SET, "", current, merged(current.clone(), change))
            .await;
        if count(&current["status"]["availableReplicas"]) >= replicas {
            for &set in &old {
                let empty = merged(set.clone(), json!({"spec": {"replicas": 0}}));
                self.update(SET, "", set, empty).await;
            }
        }
        self.update(DEPLOYMENT, "", deployment, numbered).await;

        let total = |field| -> i64 { sets.iter().map(|set| count(&set["status"][field])).sum() };
        let mut reported = deployment.clone();
        reported["status"] = json!({
            "observedGeneration": deployment["metadata"]["generation"],
            "replicas": total("replicas"),
            "availableReplicas": total("availableReplicas"),
            "updatedReplicas": count(&current["status"]["replicas"]),
        });
        self.update(DEPLOYMENT, "/status", deployment, reported)
            .await;
    }

    async fn sync_set(&self, set: &Value, all_machines: &[Value]) {
        let mut machines = controlled_by(set, all_machines);
        machines.retain(|machine| !is_deleting(machine));
        let replicas = usize::try_from(count(&set["spec"]["replicas"])).unwrap();
        if machines.len() < replicas {
            let metadata = json!({
                "generateName": format!("{}-", name(set)),
                "ownerReferences": [reference_to(set, true)],
            });
            let template = set["spec"]["template"].clone();
            self.create(MACHINE, merged(template, json!({"metadata": metadata})))
                .await;
        } else if let Some(surplus) = machines.get(replicas) {
            self.note(self.space.delete(MACHINE.old(), name(surplus)).await);
        }

        let mut available = 0;
        for machine in &machines {
            available += i64::from(is_ready(&self.space.get(NODE, name(machine)).await));
        }
        let mut reported = set.clone();
        reported["status"] = json!({
            "observedGeneration": set["metadata"]["generation"],
            "replicas": machines.len(),
            "availableReplicas": available,
        });
        self.update(SET, "/status", set, reported).await;
    }

    async fn sync_machine(&self, machine: &Value) {
        let node_name = name(machine);
        let mut desired = machine.clone();
        let mut finalizers = items(&machine["metadata"]["finalizers"]).to_vec();

        if is_deleting(machine) {
            self.note(self.space.delete(NODE, node_name).await);
            finalizers.retain(|finalizer| finalizer != FINALIZER);
        } else if !finalizers.contains(&json!(FINALIZER)) {
            finalizers.push(json!(FINALIZER));
        } else if machine["status"]["nodeRef"].is_null() {
            let ready = json!({"type": "Ready", "status": "True"});
            let node = json!({
                "metadata": {"name": node_name},
                "spec": {"providerID": format!("cloud:///{node_name}")},
                "status": {"conditions": [ready]},
            });
            self.note(self.space.create(NODE, &node).await);
            desired["spec"]["providerID"] = json!(format!("kubermatic://fake/{node_name}"));
            desired["status"] = json!({
                "nodeRef": {"kind": "Node", "name": node_name},
                "addresses": [{"type": "", "address": "192.0.2.1"}],
                "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": null}],
            });
        }
        desired["metadata"]["finalizers"] = json!(finalizers);
        self.update(MACHINE, "", machine, desired).await;
    }

    /// `None` if the list fails, as it may while a CRD changes.
    async fn list(&self, kind: Kind) -> Option<Vec<Value>> {
        let reply = self.space.call("GET", kind.old(), "", "", &Value::Null);
        reply.await.body["items"].as_array().cloned()
    }

    async fn create(&self, kind: Kind, object: Value) {
        let object = as_go_encodes(kind, object);
        self.note(self.space.create(kind.old(), &object).await);
    }

    async fn update(&self, kind: Kind, subresource: &str, seen: &Value, desired: Value) {
        if desired != *seen {
            let path = format!("{}{subresource}", name(seen));
            let object = as_go_encodes(kind, desired);
            self.note(self.space.replace(kind.old(), &path, &object).await);
        }
    }

    fn note(&self, reply: Reply) {
        let message = text(&reply.body["message"]);
        if matches!(reply.code, 400 | 403 | 422) && !message.contains("migration-in-progress") {
            self.refusals.borrow_mut().push(message.to_owned());
        }
    }
}

fn as_go_encodes(kind: Kind, object: Value) -> Value {
    let type_meta = json!({"apiVersion": kind.old().api_version, "kind": kind.name});
    let mut object = merged(object, type_meta);
    object = merged(object, json!({"status": {"v1beta1": null}}));
    let spec = if kind == MACHINE {
        &mut object["spec"]
    } else {
        &mut object["spec"]["template"]["spec"]
    };
    spec["metadata"]["creationTimestamp"] = Value::Null;
    object
}

fn new_set(deployment: &Value) -> Value {
    let spec = &deployment["spec"];
    let mut hasher = DefaultHasher::new();
    without_empty(&spec["template"]).hash(&mut hasher);
    let hash = format!("{:x}", hasher.finish() >> 32);
    let template = merged(
        spec["template"].clone(),
        json!({"metadata": {"labels": {HASH: hash}}}),
    );
    json!({
        "metadata": {
            "name": format!("{}-{hash}", name(deployment)),
            "labels": template["metadata"]["labels"],
            "ownerReferences": [reference_to(deployment, true)],
        },
        "spec": {
            "replicas": 0,
            "selector": merged(spec["selector"].clone(), json!({"matchLabels": {HASH: hash}})),
            "template": template,
        },
    })
}

fn controlled_by<'a>(owner: &Value, objects: &'a [Value]) -> Vec<&'a Value> {
    let is_owned = |object: &&Value| {
        object["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
    };
    objects.iter().filter(is_owned).collect()
}

fn revision(set: &Value) -> u64 {
    let number = text(&set["metadata"]["annotations"][REVISION]);
    number.parse().unwrap_or(0)
}

fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

async fn grant_rights(space: &Space<'_>) {
    let resources = [
        "machines",
        "machinesets",
        "machinesets/status",
        "machinedeployments",
        "machinedeployments/status",
    ];
    let rules = json!([
        {"apiGroups": [GROUP], "resources": resources, "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["*"]},
    ]);
    let role = json!({"metadata": {"name": NAME}, "rules": rules});
    space.create(CLUSTER_ROLE, &role).await.ok();

    let binding_kind = Kind {
        name: "ClusterRoleBinding",
        ..CLUSTER_ROLE
    };
    let binding = json!({
        "metadata": {"name": NAME},
        "roleRef": {"kind": "ClusterRole", "name": NAME},
        "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": NAME}],
    });
    space.create(binding_kind, &binding).await.ok();
}

/// Its name sorts before Slipway's, and it is also called for writes at v1beta1.
async fn register_webhook(space: &Space<'_>) {
    let (port, certificate) = serve_https(|_, review| (200, admit(&review["request"]))).await;
    let webhook = json!({
        "name": "machines.machine-controller.example.com",
        "clientConfig": {
            "url": format!("https://127.0.0.1:{port}/machines"),
            "caBundle": ByteString(certificate.into()),
        },
        "rules": [{
            "apiGroups": [GROUP],
            "apiVersions": ["v1alpha1"],
            "resources": ["machines"],
            "operations": ["CREATE", "UPDATE"],
        }],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    });
    let configuration = json!({"metadata": {"name": NAME}, "webhooks": [webhook]});
    space.create(MUTATING, &configuration).await.ok();
}

fn admit(request: &Value) -> Value {
    let machine = &request["object"];
    let mut response = json!({"uid": request["uid"], "allowed": false});
    let fixed_part = |machine: &Value| {
        let settable = json!({"providerID": null, "metadata": {"name": null}});
        without_empty(&merged(machine["spec"].clone(), settable))
    };

    if machine["spec"]["providerSpec"]["value"]["cloudProvider"] != "fake" {
        response["status"] = json!({"message": "no such cloud provider"});
    } else if request["operation"] == "UPDATE"
        && fixed_part(machine) != fixed_part(&request["oldObject"])
    {
        response["status"] = json!({"message": "machine.spec is immutable"});
    } else {
        response["allowed"] = json!(true);
        if machine["spec"]["metadata"]["name"].is_null() && !name(machine).is_empty() {
            let patch =
                json!([{"op": "add", "path": "/spec/metadata/name", "value": name(machine)}]);
            response["patchType"] = json!("JSONPatch");
            response["patch"] = json!(ByteString(patch.to_string().into()));
        }
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}
