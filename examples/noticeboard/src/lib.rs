//! An example operator. It publishes each Notice as a ConfigMap, which Pods can mount as their `/etc/motd`.

mod controller;
mod rules;
pub mod v1;
pub mod v2;

use k8s_openapi::api::core::v1::ConfigMap;
use slipway_framework::prelude::*;

/// The kind, in both versions, with its rules.
pub fn kind() -> Kind {
    let from_v1 = Conversion::new()
        .moved("spec.message.subject", "spec.title")
        .moved("spec.message.body", "spec.text")
        .only_in_new("spec.severity");
    Kind::stored_as::<v2::Notice>()
        .also_serves::<v1::Notice>(from_v1)
        .defaulter(rules::default)
        .validator(rules::validate)
        .build()
}

/// All that the CRD, the webhooks, the RBAC rules and the manager are made from.
pub fn operator() -> Operator {
    let notices = Registration::new(kind())
        .owns::<ConfigMap>()
        .writable_by_users()
        .controller(controller::Notices::new);
    Operator::new("noticeboard")
        .needs_migration_from("v1")
        .register(notices)
}
