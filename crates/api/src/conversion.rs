//! How v1alpha1 differs from v1beta1.

use slipway_core::Conversion;

/// What a v1alpha1 Machine's `spec.metadata` may hold that means nothing for a Node.
const IDLE_METADATA: [&str; 12] = [
    "clusterName",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generation",
    "initializers",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

pub(crate) fn cluster() -> Conversion {
    let table = failure(provider(Conversion::new(), "spec"));
    newer_status(table, &["conditions", "observedGeneration"])
}

pub(crate) fn machine() -> Conversion {
    let table = failure(machine_spec("spec")).moved("status.conditions", "status.nodeConditions");
    newer_status(
        table,
        &["conditions", "observedGeneration", "confirmedProviderID"],
    )
}

pub(crate) fn machine_set() -> Conversion {
    let table = failure(machine_spec("spec.template.spec"));
    newer_status(table, &["conditions", "selector", "deletingReplicas"])
}

/// `strategy.type: OnDelete` passes through as it is. Hiding it would make one field depend on another's value.
pub(crate) fn machine_deployment() -> Conversion {
    let table = machine_spec("spec.template.spec").only_in_new("spec.deletePolicy");
    newer_status(
        table,
        &[
            "conditions",
            "selector",
            "deletingReplicas",
            "lastProgressTime",
        ],
    )
}

pub(crate) fn machine_class() -> Conversion {
    Conversion::new().moved("providerSpec", "spec.config")
}

fn machine_spec(spec: &str) -> Conversion {
    let at = |field: &str| format!("{spec}.{field}");
    let table = provider(Conversion::new(), spec)
        .moved(at("versions.kubelet"), at("version"))
        .moved(at("versions.controlPlane"), at("controlPlaneVersion"))
        .moved(at("metadata"), at("node"))
        .moved(at("taints"), at("node.taints"))
        .only_in_new(at("node.startupTaints"))
        .only_in_new(at("deletion.drainTimeoutSeconds"))
        .only_in_new(at("deletion.volumeDetachTimeoutSeconds"));
    IDLE_METADATA.iter().fold(table, |table, field| {
        table.only_in_old(at(&format!("metadata.{field}")))
    })
}

fn provider(table: Conversion, spec: &str) -> Conversion {
    let at = |field: &str| format!("{spec}.{field}");
    table
        .spelled(
            &at("providerSpec"),
            &at("providerConfig"),
            &at("provider"),
            "provider-spelling",
        )
        .moved(at("provider.value"), at("provider.config"))
        .moved(
            at("provider.valueFrom.machineClass"),
            at("provider.classRef"),
        )
        .always_empty(at("provider.ValueFrom"))
}

fn failure(table: Conversion) -> Conversion {
    table
        .moved("status.errorReason", "status.failureReason")
        .moved("status.errorMessage", "status.failureMessage")
}

/// Status cannot ride in annotations, since a status write does not change them.
fn newer_status(table: Conversion, fields: &[&str]) -> Conversion {
    fields.iter().fold(table, |table, field| {
        table.moved(format!("status.v1beta1.{field}"), format!("status.{field}"))
    })
}
