//! Where a migration stands, kept in a ConfigMap.

use crate::{
    Error, Migration, OldController,
    api::escaped,
    destination::STAGING_VERSION,
    object::{Resource, text},
    source::Source,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::{collections::BTreeMap, path::PathBuf};

/// It exists in every cluster, and does not depend on where the operator is installed.
pub(crate) const NAMESPACE: &str = "kube-system";
pub(crate) const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
const FORMAT_VERSION: u32 = 1;
const KEY: &str = "state.json";

/// The steps of a migration. Each is recorded before it changes anything, and is safe to repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub enum Phase {
    /// The source serves. The destination is being installed and filled.
    Copying,
    /// Either may be serving, and the source still has the truth.
    CuttingOver,
    /// The CRDs serve and have the truth. The controllers are not released yet.
    Finishing,
    /// It is over.
    Done,
    /// It is being undone.
    RollingBack,
}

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
    pub(crate) has_operator: bool,
    pub(crate) backup: PathBuf,
    /// With the replicas that each had.
    pub(crate) scaled_down: Vec<(OldController, i64)>,
    /// How many objects of each kind were carried over.
    pub(crate) counts: BTreeMap<String, usize>,
    /// Whether the scale subresource must wait for the end, since it would refuse an object's negative count.
    pub(crate) defers_scale: bool,
    /// The phase that a rollback began in, for as long as it could still be called off.
    pub(crate) rolled_back_from: Option<Phase>,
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
            format_version: FORMAT_VERSION,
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
            resource_version: None,
        }
    }

    pub(crate) fn is_staged(&self) -> bool {
        self.work_version == STAGING_VERSION
    }

    /// The version that owner references name, and that the CRDs go on serving.
    pub(crate) fn lasting_version(&self) -> &str {
        if self.is_staged() {
            &self.source.version
        } else {
            &self.work_version
        }
    }

    pub(crate) fn work_kinds(&self) -> Vec<Resource> {
        self.source
            .kinds
            .iter()
            .map(|kind| kind.at(&self.work_version))
            .collect()
    }

    fn parse(json: &str) -> Result<Self, String> {
        let state: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        match &state["formatVersion"] {
            version if *version == FORMAT_VERSION => {
                serde_json::from_value(state).map_err(|error| error.to_string())
            }
            other => Err(format!(
                "its format is {other}, and this release reads {FORMAT_VERSION}"
            )),
        }
    }
}

impl Migration {
    pub(crate) fn state_url(&self) -> String {
        format!("{CONFIG_MAPS}/{}", escaped(&self.name()))
    }

    pub(crate) async fn load(&self) -> Result<Option<State>, Error> {
        let Some(stored) = self.admin.get(&self.state_url()).await? else {
            return Ok(None);
        };
        let unreadable = |why| {
            Error::Unfit(format!(
                "cannot read the ConfigMap {NAMESPACE}/{}: {why}",
                self.name()
            ))
        };
        let state = State::parse(text(&stored["data"][KEY])).map_err(unreadable)?;
        Ok(Some(State {
            resource_version: stored["metadata"]["resourceVersion"]
                .as_str()
                .map(Into::into),
            ..state
        }))
    }

    /// Fails if another process has saved since, which can only be one that took this one for dead.
    pub(crate) async fn save(&self, state: &mut State, phase: Phase) -> Result<(), Error> {
        state.phase = phase;
        let json = serde_json::to_string(state)
            .map_err(|error| Error::Unfit(format!("cannot save the state: {error}")))?;
        let metadata = json!({"name": self.name(), "resourceVersion": state.resource_version});
        let stored = json!({"metadata": metadata, "data": {KEY: json}});
        let saved = match state.resource_version {
            Some(_) => self.admin.replace(&self.state_url(), &stored).await?,
            None => self.admin.create(CONFIG_MAPS, &stored).await?,
        };
        state.resource_version = Some(text(&saved["metadata"]["resourceVersion"]).to_owned());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_opens_and_a_later_one_is_named() {
        let state = State::parse(include_str!("../tests/fixtures/state-v1.json")).unwrap();
        assert_eq!(
            (state.phase, state.lasting_version(), state.scaled_down[0].1),
            (Phase::Done, "v1beta1", 2)
        );
        assert!(
            State::parse(r#"{"formatVersion": 2}"#)
                .unwrap_err()
                .contains("its format is 2")
        );
    }
}
