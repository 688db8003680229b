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
    /// Whether the objects keep their UIDs and creation times.
    pub keeps_identity: bool,
    /// The writes that the old server finished after the switch, and that were not replayed because
    /// they conflict. Each names the object and the reason.
    pub conflicts: Vec<String>,
    /// A backup of those objects as the old server has them, on the machine that ran the migration.
    pub conflicts_file: Option<PathBuf>,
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
            keeps_identity: state.keeps_identity() || state.source.is_in_place(),
            conflicts: state.conflicts.clone(),
            conflicts_file: state.conflicts_file.clone(),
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
            Phase::Finishing => "the CRDs serve. If no run is at work, run it again to finish",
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
        for conflict in &self.conflicts {
            // Text from an object must not be able to start a line of its own.
            write!(
                f,
                "\nLate write not replayed: {}",
                conflict.replace('\n', " ")
            )?;
        }
        if let Some(file) = &self.conflicts_file {
            write!(
                f,
                "\nThose objects as the old server has them: {}",
                file.display()
            )?;
        }
        Ok(())
    }
}
