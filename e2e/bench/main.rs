//! The benchmarks of docs/performance.md. Arguments pick them by name, and `SLIPWAY_ROUNDS`
//! replaces the three rounds.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    dead_code,
    unreachable_pub,
    unused_imports
)]

#[path = "../isolated/migration/aggregation.rs"]
mod aggregation;
#[path = "../harness/mod.rs"]
mod harness;
#[path = "../isolated/migration/old_server.rs"]
mod old_server;
#[path = "../isolated/outage/scene.rs"]
mod outage;
#[path = "../isolated/migration/traffic.rs"]
mod traffic;

mod caller;
mod computed;
mod figures;
mod fleet;
mod gauge;
mod migration;
mod newcomers;
mod peers;
mod pipeline;
mod plot;
mod protocol;
mod restart;
mod targets;
mod webhooks;
mod workloads;

use figures::Figures;
use fleet::SIZES;
use rustls::crypto::CryptoProvider;
use std::{env, process::ExitCode, sync::Arc};

const NAMES: [&str; 9] = [
    "common",
    "growth",
    "lifecycle",
    "protocol",
    "workloads",
    "webhooks",
    "computed",
    "migration",
    "etcd",
];

/// Each measurement has a control plane of its own.
async fn measure(name: &str, figures: &mut Figures) {
    match name {
        "common" => {
            fleet::unserved(2000, "common", figures).await;
            peers::floor(2000, figures).await;
            peers::controller_manager(2000, figures).await;
        }
        "growth" => {
            for size in SIZES {
                fleet::unserved(size, &format!("unserved {size}"), figures).await;
            }
        }
        "lifecycle" => {
            for size in [SIZES[0], SIZES[3]] {
                lifecycle(size, figures).await;
            }
        }
        "protocol" => protocol::measure(figures).await,
        "workloads" => workloads::measure(figures).await,
        "webhooks" => webhooks::measure(figures).await,
        "computed" => computed::measure(figures).await,
        "migration" => migration::measure_through_api(figures).await,
        "etcd" => migration::measure_through_etcd(figures).await,
        _ => panic!("there is no benchmark {name:?}; there are {NAMES:?}"),
    }
}

/// Brings Machines to Running. The largest fleet then goes through a restart and a rollout.
async fn lifecycle(size: usize, figures: &mut Figures) {
    let (site, manager) = harness::Site::installed(&fleet::SERVING).await;
    let space = site.space().await;
    fleet::simulated(&space, &manager, size, figures).await;
    if size >= 10_000 {
        let manager = restart::measure(&space, manager, size, figures).await;
        newcomers::measure(&space, manager, size, figures).await;
    }
}

fn main() -> ExitCode {
    if env::var_os(computed::AS_OPERATOR).is_some() {
        return pipeline::program().main();
    }
    run_benchmarks()
}

#[tokio::main(flavor = "current_thread")]
async fn run_benchmarks() -> ExitCode {
    let mut names: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if names.is_empty() {
        names = NAMES.map(str::to_owned).into();
    }
    // The bare clients get the manager's cheap handshakes too.
    let kx_groups = vec![rustls::crypto::ring::kx_group::X25519];
    CryptoProvider {
        kx_groups,
        ..Arc::unwrap_or_clone(harness::crypto())
    }
    .install_default()
    .unwrap();
    let mut figures = Figures::default();
    // Peers take turns, so that a slow spell of the machine hits them all.
    for _ in 0..env::var("SLIPWAY_ROUNDS").map_or(3, |rounds| rounds.parse().unwrap()) {
        for name in &names {
            measure(name, &mut figures).await;
        }
    }
    println!("{figures}");
    if let Some(svg) = plot::growth(&figures) {
        std::fs::write(harness::repository().join("docs/growth.svg"), svg).unwrap();
    }
    if targets::are_met(&figures) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
