//! What the tests stand on.

mod command;
mod https;
mod objects;
mod rival;
mod site;
mod space;
mod wait;
mod watch;

pub use command::*;
pub use https::*;
pub use objects::*;
pub use serde_json::{Value, json};
pub use site::*;
pub use space::*;
pub use wait::*;
