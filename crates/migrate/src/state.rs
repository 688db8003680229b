//! The record of where a migration stands, and the ConfigMap that holds it.

use crate::{
    api::Api,
    error::{Error, StateError},
    names::{CONFIG_MAPS, NAMESPACE, STAGING_VERSION, migration_name},
    object::{resource_version, text},
    old_controller::OldController,
    source::Source,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_apply::{Resource, escaped};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

const FIRST_FORMAT: u32 = 1;
/// Later formats only add fields, so every format is read alike. The number keeps out a release that
/// does not know those fields, and would lose objects by ignoring them.
const LATEST_FORMAT: u32 = 3;
/// How many conflicts the state lists. It must fit in a ConfigMap.
const MAX_CONFLICTS: usize = 200;
const DATA_KEY: &str = "state.json";

/// The steps of a migration. Each is recorded before it changes anything, and is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub enum Phase {
    /// The source serves. The destination is being installed and filled.
    Copying,
    /// Either may be serving, and the source is still authoritative.
    CuttingOver,
    /// The CRDs serve and are authoritative. Late writes are replayed, and the controllers are still
    /// paused.
    Finishing,
    /// The migration is complete. It can still be rolled back.
    Done,
    /// The migration is being undone.
    RollingBack,
}

/// All that another process needs to resume a migration or roll it back. The field names are part
/// of the stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    format_version: u32,
    pub(crate) phase: Phase,
    pub(crate) source: Source,
    /// The version that the copies are written through.
    pub(crate) work_version: String,
    /// The names of the destination's CRDs.
    pub(crate) crds: Vec<String>,
    /// Whether the destination is an operator, and not plain CRDs.
    pub(crate) has_operator: bool,
    pub(crate) backup: PathBuf,
    /// The old controllers that were stopped, with the number of replicas that each had.
    pub(crate) scaled_down: Vec<(OldController, i64)>,
    /// How many objects of each kind were migrated.
    pub(crate) counts: BTreeMap<String, usize>,
    /// Whether the CRDs get their scale subresource only at the end. With it, the API server would
    /// refuse an object whose replica count is negative.
    pub(crate) defers_scale: bool,
    /// The phase that a rollback began in. It is cleared once the rollback cannot be aborted.
    pub(crate) rolled_back_from: Option<Phase>,
    /// Whether the CRDs serve the old server's own objects, from the same etcd keys.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    adopts_in_place: bool,
    /// Whether a rollback must leave the source's CRDs in place. `None` until it has found out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    keeps_crds: Option<bool>,
    /// Whether copies are written straight to etcd.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) through_etcd: bool,
    /// Whether objects whose names no CRD takes are left behind, as the admin has accepted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) skips_odd_names: bool,
    /// Whether the plan had the operator stand aside for the older CRDs' controllers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) stands_aside: bool,
    /// Whether the CRDs were seen to be empty once they were locked, so that all in them is ours.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) owns_keys: bool,
    /// The kinds that the API server was seen to store as plain JSON, as of the commit.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) probed_kinds: BTreeSet<String>,
    /// Whether the old server may have finished writes that the CRDs lack.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) awaits_late_writes: bool,
    /// The late writes that were not replayed, each with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) conflicts: Vec<String>,
    /// A backup of those objects as the old server has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) conflicts_file: Option<PathBuf>,
    /// The ConfigMap's resourceVersion when this was last loaded or saved.
    #[serde(skip)]
    resource_version: Option<String>,
}

impl State {
    pub(crate) fn new(
        source: Source,
        work_version: String,
        crds: Vec<String>,
        has_operator: bool,
    ) -> Self {
        Self {
            format_version: LATEST_FORMAT,
            phase: Phase::Copying,
            source,
            work_version,
            crds,
            has_operator,
            backup: PathBuf::new(),
            scaled_down: Vec::new(),
            counts: BTreeMap::new(),
            defers_scale: false,
            rolled_back_from: None,
            adopts_in_place: false,
            keeps_crds: None,
            through_etcd: false,
            skips_odd_names: false,
            stands_aside: false,
            owns_keys: false,
            probed_kinds: BTreeSet::new(),
            awaits_late_writes: false,
            conflicts: Vec::new(),
            conflicts_file: None,
            resource_version: None,
        }
    }

    pub(crate) fn adopts_in_place(&self) -> bool {
        self.adopts_in_place
    }

    pub(crate) fn adopt_in_place(&mut self) {
        self.adopts_in_place = true;
        self.through_etcd = false;
        self.set_keeps_crds(true);
    }

    pub(crate) fn keeps_crds(&self) -> Option<bool> {
        self.keeps_crds
    }

    pub(crate) fn set_keeps_crds(&mut self, keeps_crds: bool) {
        self.keeps_crds = Some(keeps_crds);
    }

    /// Whether the objects have the same UIDs on the CRDs as in the source.
    pub(crate) fn keeps_identity(&self) -> bool {
        self.through_etcd || self.adopts_in_place
    }

    pub(crate) fn set_conflicts(&mut self, mut conflicts: Vec<String>, file: Option<PathBuf>) {
        if conflicts.len() > MAX_CONFLICTS {
            let rest = conflicts.drain(MAX_CONFLICTS..).count();
            conflicts.push(format!("and {rest} more"));
        }
        self.conflicts = conflicts;
        self.conflicts_file = file;
    }

    /// Whether the copies are written through the temporary staging version.
    pub(crate) fn uses_staging_version(&self) -> bool {
        self.work_version == STAGING_VERSION
    }

    /// The source's kinds, at the version that the copies are written through.
    pub(crate) fn work_kinds(&self) -> Vec<Resource> {
        self.source
            .kinds
            .iter()
            .map(|kind| kind.at_version(&self.work_version))
            .collect()
    }

    pub(crate) fn has_scaled_down(&self, workload: &OldController) -> bool {
        self.scaled_down.iter().any(|(known, _)| known == workload)
    }

    /// `config_map` names the place that the text came from, for the error message.
    fn parse(json: &str, config_map: &str) -> Result<Self, StateError> {
        let malformed = |cause| StateError::Malformed {
            config_map: config_map.to_owned(),
            cause,
        };
        let state: Value = serde_json::from_str(json).map_err(malformed)?;
        if !(FIRST_FORMAT..=LATEST_FORMAT).any(|format| state["formatVersion"] == format) {
            return Err(StateError::UnknownFormat {
                config_map: config_map.to_owned(),
                found: state["formatVersion"].clone(),
                supported: LATEST_FORMAT,
            });
        }
        serde_json::from_value(state).map_err(malformed)
    }
}

/// Loads and saves one group's [`State`].
pub(crate) struct StateStore {
    api: Api,
    name: String,
}

impl StateStore {
    pub(crate) fn new(api: Api, group: &str) -> Self {
        Self {
            api,
            name: migration_name(group),
        }
    }

    /// The ConfigMap, as `NAMESPACE/NAME`.
    pub(crate) fn location(&self) -> String {
        format!("{NAMESPACE}/{}", self.name)
    }

    /// Returns `None` if no migration is on record.
    pub(crate) async fn load(&self) -> Result<Option<State>, Error> {
        let Some(config_map) = self.api.get(&self.url()).await? else {
            return Ok(None);
        };
        let mut state = State::parse(text(&config_map["data"][DATA_KEY]), &self.location())?;
        state.resource_version = config_map["metadata"]["resourceVersion"]
            .as_str()
            .map(str::to_owned);
        Ok(Some(state))
    }

    /// Sets the phase and saves the state.
    ///
    /// It fails if another process has saved in between, which means that it took over our Lease.
    pub(crate) async fn save(&self, state: &mut State, phase: Phase) -> Result<(), Error> {
        state.phase = phase;
        state.format_version = LATEST_FORMAT;
        let json = serde_json::to_string(state).map_err(|cause| StateError::Encode { cause })?;
        let config_map = json!({
            "metadata": {"name": self.name, "resourceVersion": state.resource_version},
            "data": {DATA_KEY: json},
        });

        let saved = match state.resource_version {
            Some(_) => self.api.replace(&self.url(), &config_map).await?,
            None => self.api.create(CONFIG_MAPS, &config_map).await?,
        };
        state.resource_version = Some(resource_version(&saved).to_owned());
        Ok(())
    }

    pub(crate) async fn delete(&self) -> Result<(), Error> {
        self.api.delete(&self.url()).await
    }

    fn url(&self) -> String {
        format!("{CONFIG_MAPS}/{}", escaped(&self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_STATE: &str = include_str!("../tests/fixtures/state-v1.json");

    #[test]
    fn the_first_format_is_read_and_written_unchanged() {
        let state = State::parse(FIRST_STATE, "a/b").unwrap();
        assert_eq!(state.phase, Phase::Done);
        assert_eq!(state.work_version, "v1beta1");
        assert_eq!(state.scaled_down[0].1, 2);

        let stored: Value = serde_json::from_str(FIRST_STATE).unwrap();
        assert_eq!(json!(state), stored);
    }

    #[test]
    fn a_later_format_is_refused_by_number() {
        let error = State::parse(r#"{"formatVersion": 4}"#, "a/b").unwrap_err();
        assert!(error.to_string().contains("its format is 4"));
    }
}
