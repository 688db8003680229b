//! Each kind with its versions, conversion, defaults and validation.
//!
//! A [`Kind`] is what the webhooks serve and what the CRDs are generated from. Every function here
//! takes the [`Policy`] that the kind's validation applies.

use crate::{conversion, defaults, policy::Policy, restore, v1alpha1, v1beta1, validation};
use kube::CustomResourceExt;
use serde::{Serialize, de::DeserializeOwned};
use slipway_core::{
    Kind, KindBuilder,
    admission::{Defaulter, Validator},
};

/// Every kind of the group.
pub fn all(policy: &Policy) -> Vec<Kind> {
    vec![
        cluster(policy),
        machine(policy),
        machine_set(policy),
        machine_deployment(policy),
        control_plane(policy),
        machine_class(policy),
        machine_health_check(policy),
        cluster_addon(policy),
        host(policy),
        provider(policy),
    ]
}

/// The Cluster kind.
pub fn cluster(policy: &Policy) -> Kind {
    stored_as::<v1beta1::Cluster>(policy)
        .also_serves::<v1alpha1::Cluster>(conversion::cluster())
        .defaulter(unless_aside(policy, defaults::cluster))
        .pending_until_observed()
        .external_defaulter(restore::admit_cluster)
        .deletion_guard(validation::deletion::check_unprotected)
        .build()
}

/// The Machine kind.
pub fn machine(policy: &Policy) -> Kind {
    let stands_aside = policy.stands_aside.clone();
    stored_as::<v1beta1::Machine>(policy)
        .also_serves::<v1alpha1::Machine>(conversion::machine())
        // Kubermatic's webhook patches the Node's name into it.
        .shows_empty_object("v1alpha1", "spec.metadata", move || stands_aside())
        .defaulter(unless_aside(policy, defaults::machine))
        .pending_until_observed()
        .external_defaulter(unless_aside(policy, restore::admit_machine))
        .deletion_guard(validation::deletion::check_unprotected)
        .build()
}

/// The MachineSet kind.
pub fn machine_set(policy: &Policy) -> Kind {
    let guard_policy = policy.clone();
    stored_as::<v1beta1::MachineSet>(policy)
        .also_serves::<v1alpha1::MachineSet>(conversion::machine_set())
        .defaulter(both(
            unless_aside(policy, defaults::set_records),
            defaults::machine_set,
        ))
        .pending_until_observed()
        .external_defaulter(unless_aside(policy, restore::admit_set))
        .deletion_guard(move |set| validation::deletion::check_set(&guard_policy, set))
        .build()
}

/// The MachineDeployment kind.
pub fn machine_deployment(policy: &Policy) -> Kind {
    stored_as::<v1beta1::MachineDeployment>(policy)
        .also_serves::<v1alpha1::MachineDeployment>(conversion::machine_deployment())
        .defaulter(both(
            unless_aside(policy, defaults::deployment_records),
            defaults::machine_deployment,
        ))
        .pending_until_observed()
        .external_defaulter(unless_aside(policy, restore::admit_deployment))
        .deletion_guard(validation::deletion::check_unprotected)
        .build()
}

/// The ControlPlane kind, which has no older version.
pub fn control_plane(policy: &Policy) -> Kind {
    stored_as::<v1beta1::ControlPlane>(policy)
        .defaulter(defaults::control_plane)
        .pending_until_observed()
        .external_defaulter(restore::admit_control_plane)
        .deletion_guard(validation::deletion::check_unprotected)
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
        .deletion_guard(validation::deletion::check_unclaimed)
        .build()
}

/// The Provider kind, which has no older version.
pub fn provider(policy: &Policy) -> Kind {
    stored_as::<v1beta1::RegisteredProvider>(policy)
        .pending_until_observed()
        .build()
}

/// Holds back a defaulter of finalizers and records, which only Slipway's controllers act on.
fn unless_aside<K: 'static>(
    policy: &Policy,
    defaulter: fn(&mut K, Option<&K>),
) -> impl Defaulter<K> {
    let policy = policy.clone();
    move |object: &mut K, stored: Option<&K>| {
        if !policy.is_standing_aside() {
            defaulter(object, stored);
        }
    }
}

fn both<K>(first: impl Defaulter<K>, second: impl Defaulter<K>) -> impl Defaulter<K> {
    move |object: &mut K, stored: Option<&K>| {
        first.default(object, stored);
        second.default(object, stored);
    }
}

/// Starts a kind with what all of them share: the validator, and the CRD's approval annotation.
fn stored_as<K>(policy: &Policy) -> KindBuilder<K>
where
    K: CustomResourceExt + Clone + Serialize + DeserializeOwned + 'static,
    validation::Rules: Validator<K>,
{
    // The API server accepts a CRD in a k8s.io group only if it says whether the Kubernetes project
    // approved it.
    Kind::stored_as::<K>()
        .crd_annotation(
            "api-approved.kubernetes.io",
            "unapproved, continues Cluster API's original group",
        )
        .validator(validation::Rules {
            policy: policy.clone(),
        })
}
