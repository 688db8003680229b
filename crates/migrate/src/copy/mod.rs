//! Makes copies of the source's objects in the CRDs, and keeps them up to date.
//!
//! There are two routes. Through the API, a copy gets a new UID, so references to it are rewritten.
//! Through etcd it keeps its original's identity.

mod api_writer;
mod copier;
mod digests;
mod etcd_writer;
mod generation;
mod order;
mod records;
mod replay;
mod through_etcd;
mod verify;
mod wanted;

pub(crate) use copier::Copier;
pub(crate) use digests::{Digests, Part};
pub(crate) use etcd_writer::EtcdWriter;
pub(crate) use records::{Copies, CopyRecord};
pub(crate) use replay::Conflicts;
