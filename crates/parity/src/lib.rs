//! Finds out how an API server behaves by asking it. It knows no particular API.

mod answer;
mod crd_rules;
mod error;
mod explore;
mod learn;
mod local;
mod server;
mod subject;

pub use answer::{Answer, Cause, Refusal};
pub use crd_rules::write_rules;
pub use error::{Error, Unproven};
pub use explore::{Examples, Sampler, explore};
pub use learn::{Learned, LearnedKind, learn};
pub use local::install_crds;
pub use server::{Server, ServerOptions};
pub use subject::{Shape, Subject};
