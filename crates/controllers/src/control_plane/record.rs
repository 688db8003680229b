//! What a ControlPlane must remember across crashes, restores and moves.
//!
//! It is an annotation, which a backup keeps where it may drop a status. Each entry is written
//! before the step that it allows, and names Machines by name, since a restore changes every UID.

use jiff::Timestamp;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use slipway_api::{v1beta1::ControlPlane, well_known::annotation::CONTROL_PLANE_RECORD};

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    pub(super) stage: Stage,
    /// The one Machine that may be handed the cluster's keys.
    pub(super) joining: Option<Joining>,
    /// The one member that may be changed in place.
    pub(super) in_place: Option<InPlace>,
    /// What every member and the add-ons last had together. There is none until an adoption is over.
    pub(super) settled: Option<Settled>,
}

/// How far the cluster has been made. It never goes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub(super) enum Stage {
    /// No server has the keys, so missing ones may be made.
    #[default]
    MakingKeys,
    /// The cluster has never answered, so a first member may be made.
    Initializing,
    Running,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Joining {
    pub(super) machine: String,
    /// Until when kubeadm may be running on its server. There is none until the keys are sent.
    pub(super) deadline: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct InPlace {
    pub(super) machine: String,
    pub(super) since: Timestamp,
    /// The version that its upgrade began with. There is none if only its certificates change.
    pub(super) version: Option<String>,
    /// Whether its Node is cordoned for the change, and so is to be uncordoned after it.
    pub(super) cordons: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub(super) struct Settled {
    pub(super) version: String,
    /// The digest of kubeadm's settings.
    pub(super) settings: String,
}

impl InPlace {
    pub(super) fn is_renewal(&self) -> bool {
        self.version.is_none()
    }
}

impl Record {
    /// A damaged record is an error, since a guess could make a second cluster.
    pub(super) fn read(control_plane: &ControlPlane) -> serde_json::Result<Option<Self>> {
        let text = control_plane.annotations().get(CONTROL_PLANE_RECORD);
        text.map(|text| serde_json::from_str(text)).transpose()
    }

    pub(super) fn write(&self, control_plane: &mut ControlPlane) {
        control_plane.annotations_mut().insert(
            CONTROL_PLANE_RECORD.to_owned(),
            serde_json::json!(self).to_string(),
        );
    }

    pub(super) fn is_joining(&self, machine: &str) -> bool {
        let joining = self.joining.as_ref();
        joining.is_some_and(|joining| joining.machine == machine)
    }

    /// Whether the joining Machine may have got the keys.
    pub(super) fn has_handed_over(&self) -> bool {
        let joining = self.joining.as_ref();
        joining.is_some_and(|joining| joining.deadline.is_some())
    }
}
