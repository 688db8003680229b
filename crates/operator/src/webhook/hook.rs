//! The webhooks that each kind has, and their paths.

use crate::registration::crd_name;
use slipway_core::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    Mutate,
    Validate,
    Convert,
}

impl Hook {
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
            Self::Convert => "convert",
        }
    }

    /// Such as `/validate/machines.cluster.k8s.io`.
    pub(crate) fn path(self, kind: &Kind) -> String {
        format!("/{}/{}", self.verb(), crd_name(kind))
    }
}
