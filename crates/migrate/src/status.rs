//! Where a migration stands, for people and scripts.

use crate::state::{Phase, State};
use serde::Serialize;
use std::{collections::BTreeMap, fmt, path::PathBuf};

/// Where a migration stands. It is also the report at the end of a run.
///
/// `Display` gives the text that `migrate status` prints, and `Serialize` its JSON.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The API group.
    pub group: String,
    /// `None` if no migration has begun, or the last one was rolled back.
    pub phase: Option<Phase>,
    /// A description of where the objects come from.
    pub source: Option<String>,
    /// How many objects of each kind were migrated.
    pub counts: BTreeMap<String, usize>,
    /// Whether the CRDs serve the old server's own objects, and no copies.
    pub adopted_in_place: bool,
    /// The backup, on the machine that began the migration.
    pub backup: Option<PathBuf>,
    /// The old controllers that were stopped.
    pub scaled_down: Vec<String>,
}

impl Status {
    pub(crate) fn new(group: &str, state: Option<&State>) -> Self {
        let group = group.to_owned();
        let Some(state) = state else {
            return Self {
                group,
                ..Self::default()
            };
        };
        Self {
            group,
            phase: Some(state.phase),
            source: Some(state.source.to_string()),
            counts: state.counts.clone(),
            adopted_in_place: state.adopts_in_place(),
            backup: Some(state.backup.clone()),
            scaled_down: state
                .scaled_down
                .iter()
                .map(|(workload, _)| workload.to_string())
                .collect(),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(phase) = self.phase else {
            return write!(f, "No migration of {} is under way.", self.group);
        };
        let meaning = match phase {
            Phase::Copying => "the source still serves. Run it again to go on, or roll back",
            Phase::CuttingOver => "writes may be refused until it is run again or rolled back",
            Phase::Finishing => "the CRDs serve, and writes may be refused until it is run again",
            Phase::Done => "the CRDs serve, and the controllers may run",
            Phase::RollingBack => "roll back again to finish",
        };
        write!(f, "Migration of {}: {phase:?}: {meaning}.", self.group)?;

        if let Some(source) = &self.source {
            write!(f, "\nSource: {source}")?;
        }
        if let Some(backup) = &self.backup {
            write!(f, "\nBackup: {}", backup.display())?;
        }
        for workload in &self.scaled_down {
            write!(f, "\nScaled down: {workload}")?;
        }
        let how = if self.adopted_in_place {
            "Adopted in place"
        } else {
            "Copied and verified"
        };
        for (kind, count) in &self.counts {
            write!(f, "\n{how}: {count} {kind}")?;
        }
        Ok(())
    }
}
