//! Installs an operator into a cluster, upgrades it, and uninstalls it.

mod applier;
mod apply;
mod downgrade;
mod error;
mod installed;
mod leftovers;
mod predecessor;
mod readiness;
mod removal;
mod storage;

pub use apply::Preview;
pub use error::InstallError;
pub use installed::Installed;
pub use storage::StorageChange;
