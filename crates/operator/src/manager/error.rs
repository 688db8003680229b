//! The ways in which a manager stops.

use std::io;

/// Why [`Operator::run`](crate::Operator::run) could not start, or stopped by itself.
///
/// The program should exit on any of these, so that its Pod is restarted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManagerError {
    /// An address is malformed or in use.
    #[error("cannot listen on {address:?}; change --{flag}")]
    Bind {
        /// The flag that sets the address.
        flag: &'static str,
        /// The address.
        address: String,
        /// The system's reason.
        source: io::Error,
    },
    /// The options name a controller that is not registered.
    #[error("there is no controller {name:?}; --controllers takes {known}")]
    UnknownController {
        /// The name that was given.
        name: String,
        /// The names that exist.
        known: String,
    },
    /// The client configuration is unusable.
    #[error("cannot make a Kubernetes client")]
    Client(#[source] Box<kube::Error>),
    /// TLS could not be set up.
    #[error("cannot set up TLS")]
    Tls(#[source] Box<dyn std::error::Error + Send + Sync>),
    /// The system refused what the controllers' threads need.
    #[error("cannot start the controllers' threads")]
    Runtime(#[source] io::Error),
    /// The Lease could not be renewed, and another replica may be leading by now.
    #[error("lost the leader's Lease")]
    LostLease,
    /// The operator was installed again in another namespace. Its Lease is there too, so another
    /// replica could lead at the same time.
    #[error("the installation moved to another namespace; start the manager again")]
    Moved,
    /// This manager stepped down for a manager of every namespace, which has since stopped.
    /// Controllers start only once in a process, so it must be restarted to take over.
    #[error("the manager that served every namespace has stopped; start this one again")]
    Superseded,
    /// A part that should run for ever ended, which only a panic causes.
    #[error("a part of the manager stopped unexpectedly")]
    Crashed,
}
