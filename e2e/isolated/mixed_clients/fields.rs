//! The fields under test, and where each version keeps them. This is written from the API's
//! contract, and shares nothing with the product's conversion table.

use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    Old,
    New,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Spelling {
    #[default]
    ProviderSpec,
    ProviderConfig,
}

/// The main resource and `/status` each write their own part of the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Main,
    Status,
}

pub struct Subject {
    pub kind: Kind,
    pub fields: Vec<Field>,
    /// What a valid object needs, at v1alpha1 and at v1beta1. Every manifest repeats it.
    required: [Value; 2],
    /// The defaults that admission adds.
    pub defaults: Value,
    /// The empty structs that a Go client of v1alpha1 always sends.
    pub empty_structs: Value,
}

pub struct Field {
    /// The field's dotted path at v1alpha1, as `new` is at v1beta1. `@PATH` stands for the
    /// annotation that preserves `PATH`.
    old: String,
    new: String,
    pub shape: Shape,
}

#[derive(PartialEq)]
pub enum Shape {
    /// One of these values, the same at both versions.
    Plain(Vec<Value>),
    /// The entry of this type in a list of conditions.
    Condition(&'static str),
    /// Inline or by class, under either spelling.
    Provider,
}

impl Subject {
    pub fn kind_at(&self, version: Version) -> Kind {
        if version == Version::Old {
            self.kind.old()
        } else {
            self.kind
        }
    }

    /// The index of the field with this path at v1beta1.
    pub fn field_at(&self, path: &str) -> usize {
        self.fields
            .iter()
            .position(|field| field.new == path)
            .unwrap()
    }

    pub fn required(&self, version: Version) -> Value {
        self.required[version as usize].clone()
    }
}

impl Field {
    pub fn part(&self) -> Part {
        if self.new.starts_with("status.") {
            Part::Status
        } else {
            Part::Main
        }
    }

    pub fn is_newer_status(&self) -> bool {
        self.old.starts_with("status.v1beta1.")
    }

    /// How many different values the field can take.
    pub fn choices(&self) -> usize {
        match &self.shape {
            Shape::Plain(values) => values.len(),
            Shape::Condition(_) => 1,
            Shape::Provider => 3,
        }
    }

    fn dotted_path(&self, version: Version) -> &str {
        if version == Version::Old {
            &self.old
        } else {
            &self.new
        }
    }

    pub fn path(&self, version: Version, spelling: Spelling) -> Vec<String> {
        if let Some(preserved) = self.dotted_path(version).strip_prefix('@') {
            return vec![
                "metadata".into(),
                "annotations".into(),
                format!("conversion.cluster.k8s.io/{preserved}"),
            ];
        }
        let name = if spelling == Spelling::ProviderConfig {
            "providerConfig"
        } else {
            "providerSpec"
        };
        self.dotted_path(version)
            .replace("SPELLING", name)
            .split('.')
            .map(str::to_owned)
            .collect()
    }

    pub fn value(&self, version: Version, choice: usize) -> Value {
        match &self.shape {
            Shape::Plain(values) if self.dotted_path(version).starts_with('@') => {
                json!(values[choice].to_string())
            }
            Shape::Plain(values) => values[choice].clone(),
            Shape::Condition(type_) => json!([{
                "type": type_, "status": "True", "reason": "Seen", "message": "seen",
                "lastTransitionTime": "2020-01-01T00:00:00Z",
            }]),
            Shape::Provider => {
                // The keys differ, so that a merge of two configs would show.
                let inline = [
                    json!({"kind": "Cloud", "size": "small"}),
                    json!({"kind": "Cloud", "zone": "north"}),
                ];
                match (version, inline.get(choice)) {
                    (Version::Old, Some(config)) => json!({"value": config}),
                    (Version::New, Some(config)) => json!({"config": config}),
                    (Version::Old, None) => {
                        json!({"valueFrom": {"machineClass": {"name": "large"}}})
                    }
                    (Version::New, None) => json!({"classRef": {"name": "large"}}),
                }
            }
        }
    }
}

pub fn subjects() -> [Subject; 4] {
    [machine(), deployment(), cluster(), class()]
}

pub fn machine() -> Subject {
    let node_conditions = |status| json!([{"type": "Ready", "status": status}]);
    let status = vec![
        plain(
            "status.errorMessage",
            "status.failureMessage",
            ["lost", "broken"],
        ),
        plain(
            "status.conditions",
            "status.nodeConditions",
            ["True", "False"].map(node_conditions),
        ),
        plain("status.phase", "status.phase", ["Pending", "Running"]),
        plain(
            "status.v1beta1.observedGeneration",
            "status.observedGeneration",
            [1, 2],
        ),
    ];
    let defaults = json!({"metadata": {"finalizers": ["machine.cluster.k8s.io"]}});
    // The API server tracks no managed fields on an object that was created with no field at all.
    let machine = subject(
        MACHINE,
        json!({"spec": {}}),
        defaults,
        [machine_spec("spec"), status, conditions()],
    );
    Subject {
        empty_structs: json!({"spec": empty_structs()}),
        ..machine
    }
}

fn deployment() -> Subject {
    let own = vec![
        plain(
            "@spec.deletePolicy",
            "spec.deletePolicy",
            ["Newest", "Oldest"],
        ),
        plain("status.readyReplicas", "status.readyReplicas", [1, 2]),
        plain(
            "status.v1beta1.deletingReplicas",
            "status.deletingReplicas",
            [1, 2],
        ),
    ];
    let labels = json!({"pool": "a"});
    let required = json!({
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}},
    });
    let defaults = json!({"spec": {
        "replicas": 1,
        "minReadySeconds": 0,
        "revisionHistoryLimit": 1,
        "progressDeadlineSeconds": 600,
        "strategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0},
        },
    }});
    let deployment = subject(
        DEPLOYMENT,
        required,
        defaults,
        [machine_spec("spec.template.spec"), own, conditions()],
    );
    Subject {
        empty_structs: json!({"spec": {"template": {"spec": empty_structs()}}}),
        ..deployment
    }
}

fn cluster() -> Subject {
    let own = vec![
        provider("spec"),
        plain(
            "status.errorReason",
            "status.failureReason",
            ["Lost", "Broken"],
        ),
    ];
    let required = json!({"spec": {"clusterNetwork": {
        "pods": {"cidrBlocks": ["10.0.0.0/16"]}, "services": {"cidrBlocks": ["10.1.0.0/16"]},
        "serviceDomain": "cluster.local",
    }}});
    subject(
        CLUSTER,
        required,
        json!({"metadata": {"finalizers": ["cluster.cluster.k8s.io"]}}),
        [own, conditions()],
    )
}

/// A class's config may be any JSON, so the schema cannot mark it atomic, and each key has its own
/// field managers.
fn class() -> Subject {
    let key = |key| {
        plain(
            format!("providerSpec.{key}"),
            format!("spec.config.{key}"),
            ["a", "b"],
        )
    };
    let config = json!({"kind": "Cloud"});
    Subject {
        required: [
            json!({"providerSpec": config}),
            json!({"spec": {"config": config}}),
        ],
        ..subject(
            CLASS,
            json!({}),
            json!({}),
            [vec![key("size"), key("zone")]],
        )
    }
}

fn subject(
    kind: Kind,
    required: Value,
    defaults: Value,
    groups: impl IntoIterator<Item = Vec<Field>>,
) -> Subject {
    // Conversion does not move these fields, but they share `metadata` with the annotations that it
    // adds.
    let metadata = ["metadata.labels.team", "metadata.annotations.note"]
        .map(|path| plain(path, path, ["a", "b"]));
    let fields = groups.into_iter().flatten().chain(metadata).collect();
    Subject {
        kind,
        fields,
        required: [required.clone(), required],
        defaults,
        empty_structs: json!({}),
    }
}

fn machine_spec(spec: &str) -> Vec<Field> {
    let at = |field| format!("{spec}.{field}");
    let preserved = |field| format!("@{spec}.{field}");
    let taints = |key| json!([{"key": key, "effect": "NoSchedule"}]);
    let drain = "deletion.drainTimeoutSeconds";
    let detach = "deletion.volumeDetachTimeoutSeconds";
    vec![
        provider(spec),
        plain(at("versions.kubelet"), at("version"), ["1.30.0", "1.31.0"]),
        plain(
            at("versions.controlPlane"),
            at("controlPlaneVersion"),
            ["1.32.0", "1.33.0"],
        ),
        plain(at("metadata.name"), at("node.name"), ["a", "b"]),
        plain(
            at("metadata.labels.role"),
            at("node.labels.role"),
            ["a", "b"],
        ),
        plain(at("taints"), at("node.taints"), ["gpu", "spot"].map(taints)),
        plain(
            at("metadata.namespace"),
            preserved("metadata.namespace"),
            ["a", "b"],
        ),
        plain(preserved(drain), at(drain), [0, 60]),
        plain(preserved(detach), at(detach), [30, 90]),
    ]
}

fn empty_structs() -> Value {
    json!({"metadata": {}, "versions": {}})
}

fn provider(spec: &str) -> Field {
    Field {
        old: format!("{spec}.SPELLING"),
        new: format!("{spec}.provider"),
        shape: Shape::Provider,
    }
}

fn conditions() -> Vec<Field> {
    let old = "status.v1beta1.conditions";
    let new = "status.conditions";
    ["Ready", "Paused"]
        .map(|type_| Field {
            old: old.into(),
            new: new.into(),
            shape: Shape::Condition(type_),
        })
        .into()
}

fn plain(old: impl Into<String>, new: impl Into<String>, values: [impl Into<Value>; 2]) -> Field {
    Field {
        old: old.into(),
        new: new.into(),
        shape: Shape::Plain(values.map(Into::into).into()),
    }
}
