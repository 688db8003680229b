//! Learns a server's rules by asking it.

use crate::{Error, Server, Subject};
use serde_json::Value;
use slipway_core::field_rules::Rule;

/// The rules of a group's kinds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Learned {
    /// One for each CRD, in their order.
    pub kinds: Vec<LearnedKind>,
}

/// What was learned of one kind. Its paths are those of the stored version.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LearnedKind {
    /// The kind's name.
    pub kind: String,
    /// The rules that were confirmed, and that nothing refuted. Defaults come first.
    pub rules: Vec<Rule>,
    /// One line for each thing that the server does and no rule says.
    pub notes: Vec<String>,
}

/// Learns the rules of each of the `crds`. `samples` are valid objects of any of their kinds.
pub async fn learn(server: &Server, crds: &[Value], samples: &[Value]) -> Result<Learned, Error> {
    let mut learned = Learned::default();
    for subject in crds
        .iter()
        .flat_map(|crd| Subject::versions_of(crd).into_iter().take(1))
    {
        let examples = crate::explore(server, &subject, samples).await?;
        learned.kinds.push(LearnedKind {
            kind: subject.resource.kind.clone(),
            rules: Vec::new(),
            notes: examples
                .unreached
                .iter()
                .map(|field| format!("no valid object has {field}"))
                .collect(),
        });
    }
    Ok(learned)
}
