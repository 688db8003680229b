//! Where a migration takes its objects from. These types are part of the stored state.

use crate::{
    crd::has_conversion_webhook,
    object::{name, text},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use slipway_apply::Resource;
use std::{collections::BTreeMap, fmt, iter, mem};

/// The kinds to migrate, and what served them before the migration.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Source {
    /// The version of the first kind. Only an aggregated server can have others.
    pub(crate) version: String,
    /// Each is at the version that it is read at.
    #[serde(with = "stored_kinds")]
    pub(crate) kinds: Vec<Resource>,
    pub(crate) origin: Origin,
    /// The kinds that the server computes, as `PLURAL.GROUP` with the reason. They are not moved.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) computed: BTreeMap<String, String>,
}

/// What served the objects, with the definitions that a rollback restores.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Origin {
    /// An aggregated API server.
    Aggregated {
        api_service: Value,
        /// Those of the server's other versions of the group.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        other_api_services: Vec<Value>,
    },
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

    pub(crate) fn is_aggregated(&self) -> bool {
        matches!(self.origin, Origin::Aggregated { .. })
    }

    /// The old server's APIServices as they were. It is empty for any other origin.
    pub(crate) fn api_services(&self) -> Vec<&Value> {
        match &self.origin {
            Origin::Aggregated {
                api_service,
                other_api_services,
            } => iter::once(api_service).chain(other_api_services).collect(),
            _ => Vec::new(),
        }
    }

    /// Every version that the source answers.
    pub(crate) fn versions(&self) -> Vec<&str> {
        if !self.is_aggregated() {
            return vec![&self.version];
        }
        self.api_services()
            .into_iter()
            .map(|api_service| text(&api_service["spec"]["version"]))
            .collect()
    }

    /// The version at which the kind of this CRD is read.
    pub(crate) fn version_of(&self, crd_name: &str) -> &str {
        let kind = self.kinds.iter().find(|kind| kind.crd_name() == crd_name);
        kind.map_or(&self.version, |kind| &kind.version)
    }

    pub(crate) fn has_kind(&self, name: &str) -> bool {
        self.kinds.iter().any(|kind| kind.kind == name)
    }

    /// The names that the CRDs of its kinds have.
    pub(crate) fn crd_names(&self) -> Vec<String> {
        self.kinds.iter().map(Resource::crd_name).collect()
    }

    /// Takes a kind that has turned out to be computed out of the move.
    pub(crate) fn leave_out(&mut self, kind: &Resource, reason: &str) {
        self.kinds.retain(|other| other.plural != kind.plural);
        self.computed.insert(kind.crd_name(), reason.to_owned());
        if let Some(first) = self.kinds.first() {
            self.version = first.version.clone();
        }
        self.put_own_api_service_first();
    }

    /// Makes `api_service` that of [`version`](Self::version).
    fn put_own_api_service_first(&mut self) {
        if let Origin::Aggregated {
            api_service,
            other_api_services,
        } = &mut self.origin
            && let Some(own) = other_api_services
                .iter_mut()
                .find(|other| other["spec"]["version"] == self.version)
        {
            mem::swap(api_service, own);
        }
    }

    /// Those of a destination's CRDs that would not turn a computed kind into a stored one. An
    /// operator needs all of its own.
    pub(crate) fn crds_to_install(
        &self,
        mut names: Vec<String>,
        has_operator: bool,
    ) -> Vec<String> {
        names.retain(|name| has_operator || !self.computed.contains_key(name));
        names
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
            Origin::Aggregated { api_service, .. } => {
                let names: Vec<&str> = self.api_services().into_iter().map(name).collect();
                let plural = if names.len() > 1 { "s" } else { "" };
                let service = &api_service["spec"]["service"];
                write!(
                    f,
                    "the aggregated server {}/{}, behind the APIService{plural} {}",
                    text(&service["namespace"]),
                    text(&service["name"]),
                    names.join(", ")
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
