//! The named risks of a migration. Each stops a run until the admin accepts it.

use crate::error::InputError;
use serde::{Serialize, Serializer};
use std::{fmt, str::FromStr};

/// Something that a migration would break or lose, and that only the admin can weigh.
///
/// A [`Plan`](crate::Plan) lists those that it finds, and a run stops for each that is not in
/// [`Options::accept`](crate::Options::accept). It is parsed from, and displays as, its
/// [name](Self::name).
///
/// ```
/// use slipway_migrate::{Options, Risk};
///
/// let mut options = Options::default();
/// options.accept.extend([Risk::Uids, "other-groups".parse()?]);
/// assert!(options.accepts(Risk::OtherGroups) && !options.accepts(Risk::Names));
/// # Ok::<(), slipway_migrate::InputError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Risk {
    /// Objects would lose fields, or owners that the cluster lacks.
    DroppedFields,
    /// Objects would get new UIDs and creation times.
    Uids,
    /// Objects whose names no CRD takes would be left behind.
    Names,
    /// An API is down, so the dependents in it cannot be given their owners' new UIDs.
    UnavailableApis,
    /// The old server serves other groups, which may read this group's storage directly.
    OtherGroups,
    /// The old server computes kinds, which no CRD can serve.
    ComputedKinds,
    /// The source has subresources that no CRD will serve.
    Subresources,
    /// The source has versions that no CRD will serve.
    Versions,
    /// Versions differ, and nothing would convert between them.
    Conversion,
    /// Other people's admission webhooks or policies match the group.
    Webhooks,
    /// Objects have finalizers that nobody may be left to remove.
    Finalizers,
    /// Objects name providers that the operator does not run.
    Providers,
    /// The destination answers requests otherwise than the old server, or that could not be checked.
    Parity,
}

impl Risk {
    /// Every risk, in the order in which a plan lists them.
    pub const ALL: &[Self] = &[
        Self::DroppedFields,
        Self::Uids,
        Self::Names,
        Self::UnavailableApis,
        Self::OtherGroups,
        Self::ComputedKinds,
        Self::Subresources,
        Self::Versions,
        Self::Conversion,
        Self::Webhooks,
        Self::Finalizers,
        Self::Providers,
        Self::Parity,
    ];

    /// The name that `--accept` takes, such as `other-groups`.
    pub fn name(self) -> &'static str {
        match self {
            Self::DroppedFields => "dropped-fields",
            Self::Uids => "uids",
            Self::Names => "names",
            Self::UnavailableApis => "unavailable-apis",
            Self::OtherGroups => "other-groups",
            Self::ComputedKinds => "computed-kinds",
            Self::Subresources => "subresources",
            Self::Versions => "versions",
            Self::Conversion => "conversion",
            Self::Webhooks => "webhooks",
            Self::Finalizers => "finalizers",
            Self::Providers => "providers",
            Self::Parity => "parity",
        }
    }

    /// What would happen, in one sentence.
    pub fn summary(self) -> &'static str {
        match self {
            Self::DroppedFields => "Fields would be dropped, and be only in the backup",
            Self::Uids => "UIDs will change, and so will creation times",
            Self::Names => "Objects whose names no CRD takes would be only in the backup",
            Self::UnavailableApis => {
                "Dependents in an API that is down keep their owners' old UIDs, and may be deleted \
                 once it is back"
            }
            Self::OtherGroups => "Other groups may go on reading this group from its old storage",
            Self::ComputedKinds => {
                "Kinds that the old server computes will be neither served nor backed up"
            }
            Self::Subresources => "Subresources will no longer be served",
            Self::Versions => "Versions will no longer be served",
            Self::Conversion => {
                "Versions differ and nothing would convert them, so clients would get wrong data"
            }
            Self::Webhooks => {
                "Other people's admission will see the migration's writes and all later ones, and \
                 may refuse or change them"
            }
            Self::Finalizers => {
                "Deleted objects will hang unless something goes on removing their finalizers"
            }
            Self::Providers => "Nothing will build or destroy what these objects stand for",
            Self::Parity => "Clients may get other answers than the old server gives",
        }
    }

    /// What the admin can do about it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::DroppedFields => {
                "Add the fields to the CRDs or correct the objects, and restore any missing owner"
            }
            Self::Uids => {
                "Pass --etcd-endpoints to keep them. Or check that nothing finds an object by its \
                 UID, as a provider that tags its servers with it does. Owner references are \
                 updated, and the old values are kept in annotations"
            }
            Self::Names => "Pass --etcd-endpoints to keep them, or create them again as DNS names",
            Self::UnavailableApis => {
                "Repair or remove that API, or pass --etcd-endpoints, which keeps the UIDs"
            }
            Self::OtherGroups => {
                "Check that they read this group only through the API server. If not, they would \
                 miss every later change, so migrate them too and stop the old server"
            }
            Self::ComputedKinds => "Move their clients to something else first",
            Self::Subresources => {
                "Add status or scale to the CRDs. No CRD can serve any other, so move its clients \
                 to something else first"
            }
            Self::Versions => {
                "Add them to the CRDs, or move their clients to another version first"
            }
            Self::Conversion => {
                "Migrate to an operator that converts. Or move clients to one version, and take \
                 the others out of the CRDs"
            }
            Self::Webhooks => {
                "Check that each takes the objects as they are, and keep it running. Or have its \
                 owner exempt the group, or the user system:slipway:migration"
            }
            Self::Finalizers => {
                "Check that the controller behind each will run afterwards, or remove the \
                 finalizer once its work is done"
            }
            Self::Providers => {
                "Pass --providers with one that serves them, or keep running a controller that does"
            }
            Self::Parity => {
                "Run `migrate parity` to see each request. Add the missing rules with `migrate crds \
                 --probe`, or in an operator"
            }
        }
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Risk {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl FromStr for Risk {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let found = Self::ALL.iter().find(|risk| risk.name() == text);
        found.copied().ok_or_else(|| InputError::Risk {
            text: text.to_owned(),
            names: Self::ALL.iter().map(|risk| risk.name()).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_parses_to_its_risk_and_is_in_the_manual() {
        let manual = include_str!("../../../docs/migration-plan.md");
        for risk in Risk::ALL {
            assert_eq!(risk.name().parse::<Risk>().unwrap(), *risk);
            assert!(manual.contains(&format!("| `{risk}` |")), "{risk}");
        }
    }

    #[test]
    fn an_unknown_name_gets_the_known_ones() {
        let error = "uid".parse::<Risk>().unwrap_err().to_string();
        assert!(error.contains("dropped-fields, uids, names"), "{error}");
    }
}
