//! Writes the crate of a new operator. This is the library behind `slipway new`.
//!
//! [`starter()`] makes a small operator to start from, and [`port()`] makes one that serves an
//! existing API. Both give [`Sources`], which [`Package::write`] puts on disk.
//!
//! ```no_run
//! use slipway_scaffold::{Framework, Package, starter};
//!
//! let package = Package::new("greeter".as_ref(), Framework::of_this_build()?)?;
//! package.write(starter(&package, Some("example.com"), Some("Greeting"))?)?;
//! # Ok::<(), slipway_scaffold::Error>(())
//! ```

mod code;
mod error;
mod framework;
mod names;
mod package;
mod port;
mod sources;
mod starter;
mod template;

pub use error::Error;
pub use framework::Framework;
pub use package::Package;
pub use port::{Survey, port};
pub use sources::Sources;
pub use starter::starter;
