//! Learns a server's rules by asking it.
//!
//! Each file proposes rules of one sort from refusals, and then sends the requests that are the most
//! likely to prove them wrong. Whatever it proposes, a rule is kept only if no request that the
//! server accepted, and no stored object, breaks it.

mod boundary;
mod defaults;
mod evidence;
mod exclusion;
mod immutability;
mod inquiry;
mod kind;
mod lengths;
mod notes;
mod numbers;
mod presence;
mod privacy;
mod sizes;
mod strings;
mod updates;

pub use kind::LearnedKind;

use crate::{Error, Server};
use futures::future::try_join_all;
use serde_json::Value;

/// The rules of a group's kinds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Learned {
    /// One for each CRD, in their order.
    pub kinds: Vec<LearnedKind>,
}

/// Learns the defaults and the validation of each kind that the `crds` describe.
///
/// `samples` are objects of any of those kinds that are likely to be valid. They and the stored
/// objects help where no made-up value is accepted. Only stored objects can show what an update may
/// change, unless the server is a scratch copy.
pub async fn learn(server: &Server, crds: &[Value], samples: &[Value]) -> Result<Learned, Error> {
    let kinds = crds.iter().map(|crd| kind::learn(server, crd, samples));
    Ok(Learned {
        kinds: try_join_all(kinds).await?,
    })
}
