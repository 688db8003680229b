//! End-to-end tests: the built `slipway` binary and real kubectl, against a real etcd and API server.
//!
//! Most tests share one control plane and one manager, each in a namespace of its own.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, unreachable_pub)]

mod admission;
mod config;
mod dev;
mod harness;
mod install;
mod main_job;
mod manager;
mod offline;
mod parity;
mod schemas;
