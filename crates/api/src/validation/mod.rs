//! What the validating webhook refuses or warns about.
//!
//! Each kind has a file that implements `Validator` for [`Rules`]. A rule is reported in one of
//! three ways:
//!
//! - `refuse` is for the rules of the 2018 server, and for those that no working manifest breaks.
//! - `refuse_or_warn` is for newer rules. They only warn at v1alpha1, so that every old manifest
//!   still applies.
//! - `warn` is for what is allowed, but may not be what the user meant.

mod annotations;
mod autoscaler;
mod bootstrap;
mod cluster;
mod cluster_addon;
mod common;
mod control_plane;
pub(crate) mod deletion;
mod host;
mod join;
mod machine;
mod machine_class;
mod machine_deployment;
mod machine_health_check;
mod machine_set;
mod machine_spec;
mod pool;
mod provider;
mod registered_provider;
mod stand_aside;

pub(crate) use common::Rules;
