//! Where a migration stands, for people and scripts.

use crate::{Error, Migration, Phase, state::State};
use serde::Serialize;
use std::{collections::BTreeMap, fmt, path::PathBuf};

/// Where a migration stands. At the end of a run, it is the report.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The API group.
    pub group: String,
    /// `None` if no migration has begun, or the last one was rolled back.
    pub phase: Option<Phase>,
    /// What is being moved.
    pub source: Option<String>,
    /// How many objects of each kind were carried over.
    pub counts: BTreeMap<String, usize>,
    /// The backup, on the machine that began the migration.
    pub backup: Option<PathBuf>,
    /// The old controllers that were stopped.
    pub scaled_down: Vec<String>,
}

impl Migration {
    /// Only reads.
    pub async fn status(&self) -> Result<Status, Error> {
        Ok(self.status_of(self.load().await?.as_ref()))
    }

    pub(crate) fn status_of(&self, state: Option<&State>) -> Status {
        let group = self.group.clone();
        let Some(state) = state else {
            return Status {
                group,
                ..Status::default()
            };
        };
        Status {
            group,
            phase: Some(state.phase),
            source: Some(state.source.to_string()),
            counts: state.counts.clone(),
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
            Phase::Done => "the CRDs serve, and the controllers are released",
            Phase::RollingBack => "roll back again to finish",
        };
        write!(f, "Migration of {}: {phase:?}: {meaning}.", self.group)?;
        self.source
            .iter()
            .try_for_each(|source| write!(f, "\nSource: {source}"))?;
        self.backup
            .iter()
            .try_for_each(|backup| write!(f, "\nBackup: {}", backup.display()))?;
        self.scaled_down
            .iter()
            .try_for_each(|workload| write!(f, "\nScaled down: {workload}"))?;
        self.counts
            .iter()
            .try_for_each(|(kind, count)| write!(f, "\nCarried over and verified: {count} {kind}"))
    }
}
