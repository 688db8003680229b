//! End-to-end tests: the built `slipway` binary and real kubectl, against a real etcd and API
//! server.
//!
//! Most tests share one control plane and one manager, each in a namespace of its own. A test that
//! starts another is in a module named `isolated`, which `hack/test --quick` skips.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    unreachable_pub
)]

mod addons;
mod admission;
mod apply;
mod autoscaler;
mod clusters;
mod config;
mod deletion;
mod deployments;
mod economy;
mod harness;
mod health_checks;
mod help;
mod install;
mod isolated;
mod machines;
mod main_job;
mod manager;
mod new;
mod offline;
mod parity;
mod people;
mod platform;
mod providers;
mod released;
mod safety;
mod schemas;
mod sets;
mod tutorials;
mod versions;
mod webhook_server;
