//! Where a migration takes its objects from. These types are part of the stored state.

use crate::{
    crd::has_conversion_webhook,
    object::{name, text},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_apply::Resource;
use std::fmt;

/// The kinds to migrate, and what served them before the migration.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Source {
    pub(crate) version: String,
    #[serde(with = "stored_kinds")]
    pub(crate) kinds: Vec<Resource>,
    pub(crate) origin: Origin,
}

/// What served the objects, with the definitions that a rollback restores.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Origin {
    /// An aggregated API server.
    Aggregated { api_service: Value },
    /// Older CRDs, which are upgraded in place.
    Crds { definitions: Vec<Value> },
    /// A backup file. The time at which it was taken identifies it.
    Backup { taken: String },
}

impl Source {
    pub(crate) fn is_in_place(&self) -> bool {
        matches!(self.origin, Origin::Crds { .. })
    }

    pub(crate) fn is_backup(&self) -> bool {
        matches!(self.origin, Origin::Backup { .. })
    }

    pub(crate) fn has_kind_of(&self, object: &Value) -> bool {
        self.kinds.iter().any(|kind| object["kind"] == kind.kind)
    }

    /// The names that the CRDs of its kinds have.
    pub(crate) fn crd_names(&self) -> Vec<String> {
        self.kinds.iter().map(Resource::crd_name).collect()
    }

    /// The CRDs that are upgraded in place. It is empty for any other origin.
    pub(crate) fn older_crds(&self) -> &[Value] {
        match &self.origin {
            Origin::Crds { definitions } => definitions,
            _ => &[],
        }
    }

    /// Whether the destination's manifests had been applied over the older CRDs.
    pub(crate) fn is_overwritten(&self) -> bool {
        self.older_crds().iter().any(has_conversion_webhook)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::Aggregated { api_service } => {
                let service = &api_service["spec"]["service"];
                write!(
                    f,
                    "the aggregated server {}/{}, behind the APIService {}",
                    text(&service["namespace"]),
                    text(&service["name"]),
                    name(api_service)
                )
            }
            Origin::Crds { definitions } => {
                let count = definitions.len();
                write!(f, "{count} older CRDs that store {}", self.version)
            }
            Origin::Backup { taken } => write!(f, "the backup of {taken}"),
        }
    }
}

/// The stored form of the kinds, which must not change when [`Resource`] does.
mod stored_kinds {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use slipway_apply::Resource;

    #[derive(Deserialize, Serialize)]
    struct StoredKind {
        group: String,
        version: String,
        kind: String,
        plural: String,
        subresources: Vec<String>,
    }

    pub(super) fn serialize<S: Serializer>(
        kinds: &[Resource],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(kinds.iter().map(|kind| StoredKind {
            group: kind.group.clone(),
            version: kind.version.clone(),
            kind: kind.kind.clone(),
            plural: kind.plural.clone(),
            subresources: kind.subresources().to_vec(),
        }))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<Resource>, D::Error> {
        let mut kinds = Vec::new();
        for stored in Vec::<StoredKind>::deserialize(deserializer)? {
            let kind = Resource::new(&stored.group, &stored.version, &stored.kind, &stored.plural);
            kinds.push(kind.with_subresources(stored.subresources));
        }
        Ok(kinds)
    }
}
