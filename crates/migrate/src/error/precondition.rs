//! What keeps a run or a rollback from starting.

use super::{Error, summarize};
use crate::risk::Risk;
use slipway_operator::InstallationError;

/// Why the cluster, or the migration on record in it, does not allow what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PreconditionError {
    /// The cluster is too old to convert between the versions of a CRD, or does not say how old it
    /// is.
    #[error(
        "{cause}. Upgrade the cluster first, or take `migrate backup` to `migrate run \
         --from-backup` in a newer one"
    )]
    #[non_exhaustive]
    KubernetesVersion {
        /// What is wrong with its version.
        cause: InstallationError,
    },
    /// The user lacks permissions that a run or a rollback needs.
    #[error("these permissions are missing: {}", summarize(.permissions))]
    #[non_exhaustive]
    MissingPermissions {
        /// Each as a verb and a resource.
        permissions: Vec<String>,
    },
    /// The user may not list a kind that could have dependents.
    #[error("may not list {resource}, to look for dependents")]
    #[non_exhaustive]
    CannotListDependents {
        /// The kind, as `PLURAL.GROUP`.
        resource: String,
    },
    /// The plan has [blockers](crate::Plan::blockers).
    #[error("{}", summarize(.blockers))]
    #[non_exhaustive]
    Blocked {
        /// The blockers.
        blockers: Vec<String>,
    },
    /// The plan has [risks](crate::Plan::risks) that are not accepted.
    #[error(
        "a run stops for the risks that are not accepted. Deal with them as the plan says, or add \
         --accept {}",
        .risks.iter().map(|risk| risk.name()).collect::<Vec<_>>().join(",")
    )]
    #[non_exhaustive]
    RisksNotAccepted {
        /// The risks.
        risks: Vec<Risk>,
    },
    /// An API that may have dependents has gone down since the plan was made.
    #[error(
        "cannot look for dependents in {}, which does not answer. Repair it and run this again, or \
         add --accept {}",
        summarize(.apis),
        Risk::UnavailableApis
    )]
    #[non_exhaustive]
    ApisUnavailable {
        /// Each as `GROUP/VERSION`, or as `PLURAL.GROUP`.
        apis: Vec<String>,
    },
    /// Objects did not stay as they were written, and other people's admission may change them.
    #[error(
        "{cause}. These may have rewritten them: {}. Have the user system:slipway:migration \
         exempted there, and run this again",
        summarize(.hooks)
    )]
    #[non_exhaustive]
    Rewritten {
        /// The mutating webhooks and policies that match the group.
        hooks: Vec<String>,
        /// What was found in the objects.
        cause: Box<Error>,
    },
    /// An old controller that was to be scaled down does not exist.
    #[error("there is no {workload} to scale down")]
    #[non_exhaustive]
    NoSuchController {
        /// Its kind, namespace and name.
        workload: String,
    },
    /// The record of an earlier migration is in the way of a new one.
    #[error(
        "a finished migration from {from} is on record. To give up its rollback and start \
         another, delete the ConfigMap {config_map}"
    )]
    #[non_exhaustive]
    AlreadyFinished {
        /// A description of that migration's source.
        from: String,
        /// The record, as `NAMESPACE/NAME`.
        config_map: String,
    },
    /// A run was asked for in the middle of a rollback.
    #[error("a rollback is unfinished; run `migrate rollback` again first")]
    RollbackUnfinished,
    /// A run was resumed with another destination.
    #[error("the migration began with other CRDs; go on with those, or roll it back")]
    OtherDestination,
    /// A run that began through etcd was resumed without it, or the other way round.
    #[error("the migration began {began} --etcd-endpoints; go on that way, or roll it back")]
    #[non_exhaustive]
    OtherRoute {
        /// `with` or `without`.
        began: &'static str,
    },
    /// A restore was resumed with another backup.
    #[error("the migration began with the backup of {taken}; go on with that, or roll back")]
    #[non_exhaustive]
    OtherBackup {
        /// When the first backup was taken.
        taken: String,
    },
    /// A rollback was not given the operator that the migration installed.
    #[error("it must be rolled back by the operator that it installed")]
    OperatorNeeded,
    /// A rollback has no older CRDs to restore.
    #[error(
        "the older CRDs had been overwritten before the migration began, so there is nothing to \
         go back to"
    )]
    CrdsOverwritten,
}
