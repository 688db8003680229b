//! The manager's side of the protocol: a registered Provider, as one that the controllers can call.
//!
//! A call goes through [`adapter`], [`calls`] and [`connection`], and its answer through [`reply`].

mod adapter;
mod calls;
mod client;
mod connection;
mod no_reply;
mod pauses;
mod reply;
mod session;

pub(crate) use adapter::RemoteAdapter;
pub use client::{NotReady, Remote};
pub(crate) use connection::Authorization;
