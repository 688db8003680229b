//! Moves a live API onto CRDs: from an aggregated server, in place from older CRDs, or from a
//! backup. It knows no particular kind.
//!
//! An APIService covers one version. So while the old server still answers its own versions, the
//! copies are written through another or straight to etcd, verified, and only then put in its place.
//! `docs/migration.md` describes each step.
//!
//! Start with [`Migration`], which has an example. [`generate_crds`] makes CRDs for an API that has
//! none yet.

mod api;
mod api_service;
mod backup;
mod computed;
mod console;
mod context;
mod copy;
mod crd;
mod crd_form;
mod crd_watches;
mod dependents;
mod destination;
mod difference;
mod error;
mod etcd;
mod finalizers;
mod foreign_admission;
mod install;
mod inventory;
mod lock;
mod migration;
mod migrator_role;
mod names;
mod object;
mod objects;
mod old_controller;
mod openapi;
mod options;
mod outside_owners;
mod owners;
mod parity;
mod plan;
mod reattach;
mod risk;
mod rollback;
mod run;
mod scaler;
mod source;
mod source_finder;
mod stand_aside;
mod state;
mod status;
mod storage_keys;
mod storage_version;
mod translate;
mod unserved_crds;
mod version;
mod wait;
mod workload;

pub use backup::Backup;
pub use console::Console;
pub use destination::Destination;
pub use error::{
    ApiError, BackupError, CopyError, CutOverError, DeclinedError, DestinationError, Error,
    EtcdError, InputError, InvalidCrd, NotReadyError, OpenApiError, PreconditionError, SourceError,
    StateError, WatchError,
};
pub use etcd::EtcdOptions;
pub use kube;
pub use migration::Migration;
pub use old_controller::OldController;
pub use openapi::{GeneratedCrds, generate_crds, groups_in};
pub use options::Options;
pub use parity::{Parity, ParityCheck};
pub use plan::{Finding, FoundRisk, Plan};
pub use risk::Risk;
pub use state::Phase;
pub use status::Status;
