//! The kinds that tests use, small objects of them, and ways to read them.

use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub is_namespaced: bool,
}

const fn kind(api_version: &'static str, name: &'static str, is_namespaced: bool) -> Kind {
    Kind {
        api_version,
        name,
        is_namespaced,
    }
}

pub const CLUSTER: Kind = kind("cluster.k8s.io/v1beta1", "Cluster", true);
pub const MACHINE: Kind = Kind {
    name: "Machine",
    ..CLUSTER
};
pub const SET: Kind = Kind {
    name: "MachineSet",
    ..CLUSTER
};
pub const DEPLOYMENT: Kind = Kind {
    name: "MachineDeployment",
    ..CLUSTER
};
pub const CLASS: Kind = Kind {
    name: "MachineClass",
    ..CLUSTER
};
pub const CONTROL_PLANE: Kind = Kind {
    name: "ControlPlane",
    ..CLUSTER
};
pub const HEALTH_CHECK: Kind = Kind {
    name: "MachineHealthCheck",
    ..CLUSTER
};
pub const ADDON: Kind = kind("cluster.k8s.io/v1beta1", "ClusterAddon", true);
pub const PROVIDER: Kind = kind("cluster.k8s.io/v1beta1", "Provider", false);
pub const CONFIG_MAP: Kind = kind("v1", "ConfigMap", true);
pub const SERVICE: Kind = kind("v1", "Service", true);
pub const APPS_DEPLOYMENT: Kind = kind("apps/v1", "Deployment", true);
pub const API_SERVICE: Kind = kind("apiregistration.k8s.io/v1", "APIService", false);
pub const CLUSTER_ROLE: Kind = kind("rbac.authorization.k8s.io/v1", "ClusterRole", false);
pub const NAMESPACE: Kind = kind("v1", "Namespace", false);
pub const NODE: Kind = kind("v1", "Node", false);
pub const SECRET: Kind = kind("v1", "Secret", true);
pub const LEASE: Kind = kind("coordination.k8s.io/v1", "Lease", true);
pub const CRD: Kind = kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", false);
pub const MUTATING: Kind = kind(
    "admissionregistration.k8s.io/v1",
    "MutatingWebhookConfiguration",
    false,
);
pub const VALIDATING: Kind = Kind {
    name: "ValidatingWebhookConfiguration",
    ..MUTATING
};

impl Kind {
    /// The same kind at v1alpha1.
    pub const fn old(self) -> Self {
        Self {
            api_version: "cluster.k8s.io/v1alpha1",
            ..self
        }
    }

    pub fn plural(self) -> String {
        self.name.to_lowercase() + if self.name.ends_with('s') { "es" } else { "s" }
    }

    pub fn url(self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        let scope = if self.is_namespaced {
            format!("/namespaces/{namespace}")
        } else {
            String::new()
        };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural())
    }
}

pub fn object(kind: Kind, name: &str, spec: Value) -> Value {
    json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec})
}

/// The minor version of the control planes that tests start.
pub fn cluster_minor() -> u32 {
    let version = std::env::var("SLIPWAY_KUBERNETES_VERSION").unwrap_or_default();
    version
        .split('.')
        .nth(1)
        .map_or(34, |minor| minor.parse().unwrap())
}

/// A version that such a control plane takes for a kubelet.
pub fn kubelet(patch: usize) -> String {
    format!("1.{}.{patch}", cluster_minor())
}

/// A Machine's spec for the simulated provider, with `knobs` added to its configuration.
pub fn simulated(knobs: Value) -> Value {
    json!({"version": kubelet(0), "provider": {"config": merged(json!({"kind": "SimulatedMachine"}), knobs)}})
}

/// A set or a deployment that selects the label `pool: NAME`.
pub fn pool(kind: Kind, name: &str, replicas: i64, machine_spec: Value) -> Value {
    let template = json!({"metadata": {"labels": {"pool": name}}, "spec": machine_spec});
    object(
        kind,
        name,
        json!({"replicas": replicas, "selector": {"matchLabels": {"pool": name}}, "template": template}),
    )
}

/// Applies a JSON merge patch.
pub fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn names(objects: &[Value]) -> Vec<String> {
    objects
        .iter()
        .map(|object| name(object).to_owned())
        .collect()
}

pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == type_)
        .unwrap_or(&Value::Null)
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True" && !is_deleting(object)
}

pub fn annotated(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {key: value.into()}}})
}

pub fn cluster(name: &str) -> Value {
    let ranges = |block| json!({"cidrBlocks": [block]});
    let network = json!({"pods": ranges("10.1.0.0/16"), "services": ranges("10.2.0.0/16"), "serviceDomain": "cluster.local"});
    object(CLUSTER, name, json!({"clusterNetwork": network}))
}
