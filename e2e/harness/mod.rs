//! The test harness: control planes, managers, a plain API client, and ways to wait.

mod backup;
mod balancer;
mod command;
mod endpoints;
mod field_sets;
mod generated_crate;
mod https;
mod ledger;
mod objects;
mod proxy;
mod requests;
mod rival;
mod served;
mod setup;
mod site;
mod space;
mod tools;
mod wait;
mod watch;

pub use backup::*;
pub use balancer::*;
pub use command::*;
pub use endpoints::*;
pub use field_sets::*;
pub use generated_crate::*;
pub use https::*;
pub use objects::*;
pub use proxy::*;
pub use serde_json::{Value, json};
pub use served::*;
pub use setup::*;
pub use site::*;
pub use space::*;
pub use tools::*;
pub use wait::*;
pub use watch::*;
