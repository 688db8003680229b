//! Moves a live API onto CRDs: from an aggregated server, or in place from older CRDs. It knows no particular kind.
//!
//! An APIService covers one version. So while the old server still answers its own, the copies are written through
//! another, checked, and only then put in its place. `docs/migration.md` describes each step.
//!
//! ```no_run
//! use slipway_migrate::{Console, Destination, Migration, Options};
//!
//! struct Unattended;
//!
//! impl Console for Unattended {
//!     fn progress(&self, line: &str) { eprintln!("{line}") }
//!     fn confirm(&self, _question: &str) -> bool { true }
//! }
//!
//! # async fn example(config: kube::Config, operator: slipway_operator::Operator) -> Result<(), Box<dyn std::error::Error>> {
//! let installation = slipway_operator::Installation::in_pods("greeter", "example.com/greeter:1")?;
//! let destination = Destination::operator(operator, installation);
//! let migration = Migration::new(config, destination.group(), Options::default(), Unattended)?;
//! println!("{}", migration.plan(&destination).await?);
//! println!("{}", migration.run(&destination).await?);
//! # Ok(())
//! # }
//! ```

mod api;
mod api_service;
mod backup;
mod dependents;
mod destination;
mod difference;
mod error;
mod inventory;
mod lock;
mod managed_fields;
mod migration;
mod object;
mod objects;
mod old_controller;
mod openapi;
mod outside_owners;
mod owners;
mod plan;
mod rollback;
mod run;
mod source;
mod state;
mod status;
mod translate;

pub use backup::Backup;
pub use destination::Destination;
pub use error::Error;
pub use kube;
pub use migration::{Console, Migration, Options};
pub use old_controller::OldController;
pub use openapi::{GeneratedCrds, generate_crds};
pub use plan::{Finding, Plan};
pub use state::Phase;
pub use status::Status;
