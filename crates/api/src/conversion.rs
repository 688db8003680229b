//! How v1alpha1 differs from v1beta1, as one table for each kind. A table gives both directions.

use slipway_core::Conversion;

/// The fields of a v1alpha1 Machine's `spec.metadata` that mean nothing for a Node. v1beta1 has no
/// place for them, so conversion preserves them in annotations.
const UNUSED_METADATA: [&str; 12] = [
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
    let table = with_failure_fields(with_provider(Conversion::new(), "spec"));
    with_newer_status(
        table,
        &["conditions", "observedGeneration", "idempotencyKey"],
    )
}

pub(crate) fn machine() -> Conversion {
    let table = with_failure_fields(machine_spec("spec"))
        .moved("status.conditions", "status.nodeConditions");
    with_newer_status(
        table,
        &[
            "conditions",
            "observedGeneration",
            "confirmedProviderID",
            "idempotencyKey",
        ],
    )
}

pub(crate) fn machine_set() -> Conversion {
    let table = with_failure_fields(machine_spec("spec.template.spec"));
    with_newer_status(table, &["conditions", "selector", "deletingReplicas"])
}

/// v1alpha1 has no `strategy.type: OnDelete`, but the value passes through unchanged. To hide it,
/// the conversion of one field would have to depend on the value of another.
pub(crate) fn machine_deployment() -> Conversion {
    let table = machine_spec("spec.template.spec").only_in_new("spec.deletePolicy");
    with_newer_status(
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

/// The table for the Machine spec at the path `spec`.
fn machine_spec(spec: &str) -> Conversion {
    let at = |field: &str| format!("{spec}.{field}");
    let mut table = with_provider(Conversion::new(), spec)
        .moved(at("versions.kubelet"), at("version"))
        .moved(at("versions.controlPlane"), at("controlPlaneVersion"))
        .moved(at("metadata"), at("node"))
        .moved(at("taints"), at("node.taints"))
        .only_in_new(at("failureDomain"))
        .only_in_new(at("bootstrap"))
        .only_in_new(at("node.startupTaints"))
        .only_in_new(at("deletion.drainTimeoutSeconds"))
        .only_in_new(at("deletion.volumeDetachTimeoutSeconds"));
    for field in UNUSED_METADATA {
        table = table.only_in_old(at(&format!("metadata.{field}")));
    }
    table
}

/// Adds the provider configuration, which v1alpha1 accepts under two names.
fn with_provider(table: Conversion, spec: &str) -> Conversion {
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

fn with_failure_fields(table: Conversion) -> Conversion {
    table
        .moved("status.errorReason", "status.failureReason")
        .moved("status.errorMessage", "status.failureMessage")
}

/// Moves the status fields that only v1beta1 has to `status.v1beta1` at v1alpha1. They cannot be
/// preserved in annotations, because a status write does not change annotations.
fn with_newer_status(mut table: Conversion, fields: &[&str]) -> Conversion {
    for field in fields {
        table = table.moved(format!("status.v1beta1.{field}"), format!("status.{field}"));
    }
    table
}
