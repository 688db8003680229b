//! End-to-end tests: the built `slipway` binary and real kubectl, against a real etcd and API
//! server.
//!
//! Most tests share one control plane and one manager, each in a namespace of its own.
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
mod dev;
mod economy;
mod harness;
mod health_checks;
mod help;
mod install;
mod machines;
mod main_job;
mod manager;
mod migration;
mod mixed_clients;
mod offline;
mod parity;
mod people;
mod platform;
mod production;
mod pruning;
mod released;
mod safety;
mod schemas;
mod sets;
mod soak;
mod ssh;
mod takeover;
mod uninstall;
mod upgrade;
mod versions;
mod webhook_server;
