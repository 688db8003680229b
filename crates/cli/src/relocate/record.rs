//! How far a move has come, as a ConfigMap in the namespace of each cluster says.
//!
//! The source's record decides which cluster the objects belong to. The target's only keeps other
//! moves out of the namespace. So the source's is written first and deleted last.

use super::{
    api::{Api, allow},
    error::{MoveError, Obstacle},
    kind::Kind,
    object::Object,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The name of the ConfigMaps, and of the source's Lease.
pub(super) const NAME: &str = "slipway-move";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(super) enum Phase {
    /// Nothing is paused yet.
    Starting,
    /// The objects are still the source's.
    Copying,
    /// They are the target's, though the source may still have some.
    HandedOver,
    /// They are the source's for good, though the target may still have copies.
    Undoing,
    /// The only phase of the target's record.
    Receiving,
}

pub(super) struct Record {
    pub(super) phase: Phase,
    /// The ID of the other cluster.
    pub(super) peer: String,
    stored: Object,
}

#[derive(Deserialize)]
struct Data {
    phase: Phase,
    peer: String,
}

impl Record {
    pub(super) async fn read(api: &Api) -> Result<Option<Self>, MoveError> {
        let named = Object::new(Kind::ConfigMap, NAME, json!({}));
        let Some(stored) = allow(404, api.get(&named).await)? else {
            return Ok(None);
        };
        let Ok(Data { phase, peer }) = Data::deserialize(&stored.body["data"]) else {
            return Err(other_move(api));
        };
        Ok(Some(Self {
            phase,
            peer,
            stored,
        }))
    }

    /// Returns the namespace's record, which it creates if there is none.
    pub(super) async fn ensure(api: &Api, phase: Phase, peer: &str) -> Result<Self, MoveError> {
        if let Some(record) = Self::read(api).await? {
            return Ok(record);
        }
        let body = json!({"data": {"phase": phase, "peer": peer}});
        allow(
            409,
            api.create(&Object::new(Kind::ConfigMap, NAME, body)).await,
        )?;
        Self::read(api).await?.ok_or_else(|| other_move(api))
    }

    /// Whether this is the target's record of a move from the cluster with this ID.
    pub(super) fn receives_from(&self, source: &str) -> bool {
        self.phase == Phase::Receiving && self.peer == source
    }

    /// Changes the phase by compare-and-swap, so that a move is never both handed over and undone.
    pub(super) async fn advance(&mut self, api: &Api, phase: Phase) -> Result<(), MoveError> {
        self.stored.body["data"]["phase"] = json!(phase);
        // After a lost reply, the repeated request conflicts with its own first attempt.
        allow(409, api.replace(&self.stored).await)?;
        match Self::read(api).await? {
            Some(record) if record.phase == phase && record.peer == self.peer => *self = record,
            _ => return Err(other_move(api)),
        }
        Ok(())
    }

    pub(super) async fn delete(self, api: &Api) -> Result<(), MoveError> {
        api.delete(&self.stored).await
    }
}

pub(super) fn other_move(api: &Api) -> MoveError {
    MoveError::Blocked(vec![Obstacle::OtherMove(api.side)])
}
