//! The server on a real TLS listener on loopback, with a toy kind and small limits.

mod client;
mod connections;
mod migration;
mod reviews;
mod rig;
mod sizes;
