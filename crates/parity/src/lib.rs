//! Finds out how an API server behaves by asking it. It knows no particular API.

mod answer;
mod cases;
mod compare;
mod crd_rules;
mod disguise;
mod error;
mod explore;
mod learn;
mod local;
mod outcome;
mod record;
mod recording;
mod replay;
mod report;
mod server;
mod shrink;
mod subject;

pub use answer::{Answer, Cause, Refusal};
pub use compare::Mismatch;
pub use crd_rules::write_rules;
pub use error::{Error, RecordingError, Unproven};
pub use explore::{Examples, Sampler, explore};
pub use learn::{Learned, LearnedKind, learn};
pub use local::install_crds;
pub use record::{CaseOptions, record};
pub use recording::Recording;
pub use replay::replay;
pub use report::{Difference, Example, Operation, Report, Score};
pub use server::{Server, ServerOptions};
pub use shrink::shrink;
pub use subject::{Shape, Subject, structure};
