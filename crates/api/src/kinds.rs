//! Each kind with its versions, conversion, defaults and validation.

use crate::{Policy, conversion, defaults, restore, v1alpha1, v1beta1, validation};
use kube::CustomResourceExt;
use serde::{Serialize, de::DeserializeOwned};
use slipway_core::{Kind, KindBuilder, admission::Validator};

/// Every kind of the group.
pub fn all(policy: &Policy) -> Vec<Kind> {
    [
        cluster,
        machine,
        machine_set,
        machine_deployment,
        machine_class,
        machine_health_check,
        cluster_addon,
        host,
    ]
    .iter()
    .map(|kind| kind(policy))
    .collect()
}

/// The Cluster kind.
pub fn cluster(policy: &Policy) -> Kind {
    stored_as::<v1beta1::Cluster>(policy)
        .also_serves::<v1alpha1::Cluster>(conversion::cluster())
        .defaulter(defaults::cluster)
        .pending_until_observed()
        .external_defaulter(restore::admit_cluster)
        .deletion_guard(validation::protection)
        .build()
}

/// The Machine kind.
pub fn machine(policy: &Policy) -> Kind {
    stored_as::<v1beta1::Machine>(policy)
        .also_serves::<v1alpha1::Machine>(conversion::machine())
        .defaulter(defaults::machine)
        .pending_until_observed()
        .external_defaulter(restore::admit_machine)
        .deletion_guard(validation::protection)
        .build()
}

/// The MachineSet kind.
pub fn machine_set(policy: &Policy) -> Kind {
    stored_as::<v1beta1::MachineSet>(policy)
        .also_serves::<v1alpha1::MachineSet>(conversion::machine_set())
        .defaulter(defaults::machine_set)
        .pending_until_observed()
        .external_defaulter(restore::admit_set)
        .deletion_guard(validation::protection)
        .build()
}

/// The MachineDeployment kind.
pub fn machine_deployment(policy: &Policy) -> Kind {
    stored_as::<v1beta1::MachineDeployment>(policy)
        .also_serves::<v1alpha1::MachineDeployment>(conversion::machine_deployment())
        .defaulter(defaults::machine_deployment)
        .pending_until_observed()
        .external_defaulter(restore::admit_deployment)
        .deletion_guard(validation::protection)
        .build()
}

/// The MachineClass kind.
pub fn machine_class(policy: &Policy) -> Kind {
    stored_as::<v1beta1::MachineClass>(policy)
        .also_serves::<v1alpha1::MachineClass>(conversion::machine_class())
        .build()
}

/// The MachineHealthCheck kind, which has no older version.
pub fn machine_health_check(policy: &Policy) -> Kind {
    stored_as::<v1beta1::MachineHealthCheck>(policy)
        .defaulter(defaults::machine_health_check)
        .pending_until_observed()
        .build()
}

/// The ClusterAddon kind, which has no older version.
pub fn cluster_addon(policy: &Policy) -> Kind {
    stored_as::<v1beta1::ClusterAddon>(policy)
        .defaulter(defaults::cluster_addon)
        .pending_until_observed()
        .build()
}

/// The Host kind, which has no older version.
pub fn host(policy: &Policy) -> Kind {
    stored_as::<v1beta1::Host>(policy)
        .defaulter(defaults::host)
        .pending_until_observed()
        .deletion_guard(validation::host::claim)
        .build()
}

fn stored_as<K>(policy: &Policy) -> KindBuilder<K>
where
    K: CustomResourceExt + Clone + Serialize + DeserializeOwned + 'static,
    validation::Rules: Validator<K>,
{
    // The API server takes a CRD in a k8s.io group only if it says whether the Kubernetes project approved it.
    Kind::stored_as::<K>()
        .crd_annotation(
            "api-approved.kubernetes.io",
            "unapproved, continues Cluster API's original group",
        )
        .validator(validation::Rules(policy.clone()))
}
