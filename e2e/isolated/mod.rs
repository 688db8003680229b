//! The subjects whose tests need control planes of their own.

mod control_plane;
mod conversion;
mod create_cluster;
mod dev;
mod migration;
mod mixed_clients;
mod moves;
mod outage;
mod port;
mod production;
mod pruning;
mod soak;
mod ssh;
mod takeover;
mod uninstall;
mod upgrade;
