//! An example operator. It publishes each Notice as a ConfigMap, which Pods can mount as their
//! `/etc/motd`.
//!
//! Read it in this order:
//!
//! 1. `v2.rs` and `v1.rs` declare the two API versions.
//! 2. `rules.rs` has the defaults and the validation.
//! 3. `controller.rs` has the reconciler.
//! 4. This file puts them together, and `main.rs` makes a binary of them.

mod controller;
mod rules;
pub mod v1;
pub mod v2;

use controller::NoticeController;
use k8s_openapi::api::core::v1::ConfigMap;
use slipway_framework::prelude::*;

/// The Notice kind: its versions, how to convert between them, and its admission rules.
///
/// The CRD and the mutating, validating and conversion webhooks all derive from this.
pub fn kind() -> Kind {
    // One table converts in both directions. Any field that it does not mention is copied.
    let from_v1 = Conversion::new()
        .moved("spec.message.subject", "spec.title")
        .moved("spec.message.body", "spec.text")
        // v1 has no such field. It is preserved in an annotation there, so that a v1 client that
        // reads a Notice and writes it back does not erase it.
        .only_in_new("spec.severity");

    Kind::stored_as::<v2::Notice>()
        .also_serves::<v1::Notice>(from_v1)
        .defaulter(rules::default)
        .validator(rules::validate)
        .build()
}

/// The operator: the kind with its controller, and the rights that they need.
///
/// The manager and its manifests, including the RBAC rules, derive from this.
pub fn operator() -> Operator {
    let notices = Registration::new(kind())
        // The manager may watch, create, update and delete ConfigMaps.
        .owns::<ConfigMap>()
        // Whoever has Kubernetes' `edit` or `admin` role in a namespace may write Notices there.
        .writable_by_users()
        .controller(NoticeController::new);

    Operator::new("noticeboard")
        // If a cluster has another program's CRD that stores v1, `noticeboard migrate` takes its
        // objects over. Leave this line out if v1 is from an earlier release of your own.
        .needs_migration_from("v1")
        .register(notices)
}
