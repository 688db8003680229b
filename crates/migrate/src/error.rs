//! Why a migration stopped: one enum for each concern, gathered in [`Error`].
//!
//! A field named `cause` is part of its variant's message. It is not also returned as the `source`,
//! so that a report of the whole chain does not print it twice.

use http::Method;
use slipway_apply::{ApplyError, RequestError};
use slipway_core::ConversionError;
use slipway_operator::{InstallError, InstallationError, describe, leader::LeaseError};
use std::{fmt::Display, io, path::PathBuf};
use tokio::task::JoinError;

/// How many items a message lists before it only counts the rest.
const MAX_LISTED: usize = 10;

/// Why a migration stopped. Whatever the reason, it can be run again or rolled back.
///
/// Each variant stands for one concern, and most hold an enum that says more.
///
/// ```
/// use slipway_migrate::{CopyError, Error};
///
/// fn advice(error: &Error) -> &'static str {
///     match error {
///         Error::Declined(_) => "nothing went wrong",
///         Error::Copy(CopyError::WouldDrop { .. }) => "review the fields in the plan",
///         _ if error.code() == Some(403) => "use a cluster admin's credentials",
///         _ => "run it again, or roll back",
///     }
/// }
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument is not valid.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A request to the API server failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The source cannot be found or migrated.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// The CRDs do not suit the source, or cannot be applied.
    #[error(transparent)]
    Destination(#[from] DestinationError),
    /// The cluster, or the migration on record in it, does not allow what was asked.
    #[error(transparent)]
    Precondition(#[from] PreconditionError),
    /// The record of the migration cannot be read or written.
    #[error(transparent)]
    State(#[from] StateError),
    /// A backup cannot be read or written.
    #[error(transparent)]
    Backup(#[from] BackupError),
    /// The objects cannot be copied faithfully.
    #[error(transparent)]
    Copy(#[from] CopyError),
    /// The switch from the old server to the CRDs is not safe.
    #[error(transparent)]
    CutOver(#[from] CutOverError),
    /// The watch that would show late writes to the source ended.
    #[error(transparent)]
    Watch(#[from] WatchError),
    /// CRDs cannot be generated.
    #[error(transparent)]
    OpenApi(#[from] OpenApiError),
    /// The admin did not say yes.
    #[error(transparent)]
    Declined(#[from] DeclinedError),
    /// Something is not ready yet. It is usually the cause of a [`Timeout`](Self::Timeout).
    #[error(transparent)]
    NotReady(#[from] NotReadyError),
    /// Something was not ready within [`Options::timeout`](crate::Options::timeout).
    #[error("gave up waiting for {what}: {cause}")]
    #[non_exhaustive]
    Timeout {
        /// What was waited for.
        what: String,
        /// The result of the last check.
        cause: Box<Error>,
    },
    /// Another run is at work, or may be by now.
    #[error("only one migration may run at a time")]
    Lease(#[from] LeaseError),
    /// The operator could not be installed or removed.
    #[error(transparent)]
    Install(#[from] InstallError),
}

impl Error {
    /// The HTTP status, if this is a request that the server answered with an error.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Api(ApiError::Request { cause, .. }) => cause.code(),
            _ => None,
        }
    }
}

/// An argument that is not valid.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// The group is not a DNS subdomain with a dot in it.
    #[error("{group:?} is not the name of an API group, such as cluster.k8s.io")]
    #[non_exhaustive]
    Group {
        /// The text that was given.
        group: String,
    },
    /// The text does not name a Deployment or a StatefulSet.
    #[error("{text:?} is not NAMESPACE/NAME, or statefulset/NAMESPACE/NAME")]
    #[non_exhaustive]
    OldController {
        /// The text that was given.
        text: String,
    },
}

/// A failure to talk to the API server.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApiError {
    /// No client can be built from the configuration.
    #[error("{}", describe(.cause.as_ref()))]
    #[non_exhaustive]
    Client {
        /// What went wrong.
        cause: Box<kube::Error>,
    },
    /// A request failed, after any retries.
    #[error("{method} {path}: {}", request_failure(.cause))]
    #[non_exhaustive]
    Request {
        /// Its method.
        method: Method,
        /// Its path, without the query.
        path: String,
        /// What went wrong.
        cause: RequestError,
    },
    /// An item of a list is not a JSON object, or nests too deeply.
    #[error("one of the {resource} cannot be read: {cause}")]
    #[non_exhaustive]
    UnreadableItem {
        /// What was listed, as `PLURAL.GROUP`.
        resource: String,
        /// What went wrong.
        cause: serde_json::Error,
    },
    /// The task that fetched a page of a list panicked or was cancelled.
    #[error(transparent)]
    Task(JoinError),
}

/// Why the source cannot be found or migrated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// Nothing serves the group.
    #[error("the cluster does not serve the group {group}")]
    #[non_exhaustive]
    NotServed {
        /// The API group.
        group: String,
    },
    /// The old server is registered at more than one version.
    #[error(
        "only one version can be moved, and the old server is registered as {}. Its versions \
         show the same objects, so move its clients to one and delete the other APIServices",
        .api_services.join(" and ")
    )]
    #[non_exhaustive]
    SeveralVersions {
        /// The names of its APIServices.
        api_services: Vec<String>,
    },
    /// The old server does not answer discovery.
    #[error("the server behind {api_service} does not answer: {cause}")]
    #[non_exhaustive]
    Unavailable {
        /// The APIService's name.
        api_service: String,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// The old server has no kind that can be listed.
    #[error("the server behind {api_service} does not answer: it lists no kinds")]
    #[non_exhaustive]
    NoKinds {
        /// The APIService's name.
        api_service: String,
    },
    /// The old server may keep its objects under the CRDs' etcd keys, and they cannot be adopted.
    #[error(
        "the old server may store its objects under the CRDs' own etcd keys: {reason}. No object \
         was changed. Run `migrate rollback`, which leaves the CRDs unserved. Never delete them, \
         since that deletes whatever is under their keys"
    )]
    #[non_exhaustive]
    SharedKeys {
        /// What was found.
        reason: String,
    },
    /// An older CRD stores a version that the destination lacks, or that the other older CRDs do
    /// not store.
    #[error("the CRD {crd} stores {version}, which cannot be converted")]
    #[non_exhaustive]
    Unconvertible {
        /// The CRD's name.
        crd: String,
        /// The version that it stores.
        version: String,
    },
}

/// Why the CRDs do not suit the source, or cannot be applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DestinationError {
    /// No CRD was given.
    #[error("there is no CRD to migrate to")]
    NoCrds,
    /// One of the given CRDs cannot be used.
    #[error("cannot migrate to {crd:?}: {flaw}")]
    #[non_exhaustive]
    UnusableCrd {
        /// The CRD's name.
        crd: String,
        /// What is wrong with it.
        flaw: InvalidCrd,
    },
    /// The CRDs are not of the group that is being migrated.
    #[error("the CRDs are of the group {found}, not {expected}")]
    #[non_exhaustive]
    OtherGroup {
        /// The CRDs' group.
        found: String,
        /// The migration's group.
        expected: String,
    },
    /// No CRD would serve one of the source's kinds at the URL that its clients use.
    #[error("no CRD serves the source's kind {kind} as {plural} at {version}")]
    #[non_exhaustive]
    KindNotServed {
        /// The kind.
        kind: String,
        /// Its plural at the source.
        plural: String,
        /// The source's version.
        version: String,
    },
    /// A CRD with a conversion webhook stores the source's version, which leaves no version to
    /// write the copies through.
    #[error("{crd} must store a newer version")]
    #[non_exhaustive]
    StoresSourceVersion {
        /// The CRD's name.
        crd: String,
    },
    /// The CRDs have different storage versions.
    #[error("the CRDs must all store the same version")]
    MixedStorageVersions,
    /// The applier could not find out what the API server supports.
    #[error("{}", describe(.cause))]
    #[non_exhaustive]
    Connect {
        /// What went wrong.
        cause: ApplyError,
    },
    /// An object could not be applied.
    #[error("cannot apply {kind:?} {name}: {}", describe(.cause.as_ref()))]
    #[non_exhaustive]
    Apply {
        /// Its kind.
        kind: String,
        /// Its name.
        name: String,
        /// What went wrong.
        cause: Box<ApplyError>,
    },
}

/// What is wrong with a CRD that was given to [`Destination::crds`](crate::Destination::crds).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidCrd {
    /// It is of another kind, or of the `v1beta1` API.
    #[error("it is not a CustomResourceDefinition of apiextensions.k8s.io/v1")]
    NotACrd,
    /// It does not decode as a CRD.
    #[error(transparent)]
    Malformed(serde_json::Error),
    /// Its group differs from the first CRD's.
    #[error("its group is not {expected}")]
    #[non_exhaustive]
    OtherGroup {
        /// The first CRD's group.
        expected: String,
    },
    /// It has no storage version.
    #[error("none of its versions has `storage: true`")]
    NoStorageVersion,
    /// It needs a conversion webhook, and only an operator brings one.
    #[error("it converts with a webhook")]
    ConversionWebhook,
}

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

/// Why the ConfigMaps that record a migration cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The state does not decode.
    #[error("cannot read the ConfigMap {config_map}: {cause}")]
    #[non_exhaustive]
    Malformed {
        /// The ConfigMap, as `NAMESPACE/NAME`.
        config_map: String,
        /// What went wrong.
        cause: serde_json::Error,
    },
    /// The state is in a format that this release does not know.
    #[error(
        "cannot read the ConfigMap {config_map}: its format is {found}, and this release reads \
         up to {supported}"
    )]
    #[non_exhaustive]
    UnknownFormat {
        /// The ConfigMap, as `NAMESPACE/NAME`.
        config_map: String,
        /// Its `formatVersion`.
        found: serde_json::Value,
        /// The latest that this release reads.
        supported: u32,
    },
    /// The state does not encode, as when the backup's path is not UTF-8.
    #[error("cannot save the state: {cause}")]
    #[non_exhaustive]
    Encode {
        /// What went wrong.
        cause: serde_json::Error,
    },
    /// A page of the digests taken at the cut-over does not decode.
    #[error("the ConfigMap {name} is damaged: {cause}")]
    #[non_exhaustive]
    DamagedInventory {
        /// The ConfigMap's name.
        name: String,
        /// What went wrong.
        cause: serde_json::Error,
    },
}

/// Why a backup cannot be read, written or restored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BackupError {
    /// The file cannot be read or written, or is not valid JSON.
    #[error("cannot use the backup {}", .path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// The reason.
        source: io::Error,
    },
    /// The file is JSON of another kind.
    #[error(
        "cannot use the backup {}: it is not a migration backup",
        .path.display()
    )]
    #[non_exhaustive]
    NotABackup {
        /// The file.
        path: PathBuf,
    },
    /// The file is in a format that this release does not know.
    #[error(
        "cannot use the backup {}: its format is {found}, and this release reads {supported}",
        .path.display()
    )]
    #[non_exhaustive]
    UnknownFormat {
        /// The file.
        path: PathBuf,
        /// Its `formatVersion`.
        found: u32,
        /// The one that this release reads.
        supported: u32,
    },
    /// Writing the backup would overwrite some other file.
    #[error(
        "cannot use the backup {}: a file that is not a backup has that name",
        .path.display()
    )]
    #[non_exhaustive]
    WouldOverwrite {
        /// The file.
        path: PathBuf,
    },
    /// An item cannot be identified.
    #[error("items[{index}] of the backup lacks a kind, a name or a UID")]
    #[non_exhaustive]
    IncompleteItem {
        /// Its place in `items`.
        index: usize,
    },
    /// The destination has no CRD for an item.
    #[error("no CRD of {group} is for the backup's {object}")]
    #[non_exhaustive]
    UnknownKind {
        /// The API group.
        group: String,
        /// The object's kind and name.
        object: String,
    },
    /// There are no items, or they are of several versions.
    #[error("the backup must hold objects, all of one version")]
    NotOneVersion,
}

/// Why the objects cannot be copied faithfully.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CopyError {
    /// The old server shows fields that it has not stored, so objects that are adopted in place
    /// would lack them.
    #[error(
        "the old server adds fields when it reads these objects. Update each through it, so that \
         they are stored, and run this again: {}",
        summarize(.differences)
    )]
    #[non_exhaustive]
    NotStored {
        /// Each object, with the paths.
        differences: Vec<String>,
    },
    /// The copies would lack fields or owners that the source has.
    #[error(
        "these fields would be dropped: {}. To go on without them, pass --accept-dropped-fields",
        summarize(.objects)
    )]
    #[non_exhaustive]
    WouldDrop {
        /// One entry for each object, with what it would lose.
        objects: Vec<String>,
    },
    /// An object is of a kind that the source did not list.
    #[error("{object} is of no known kind")]
    #[non_exhaustive]
    UnknownKind {
        /// The object's kind and name.
        object: String,
    },
    /// An object cannot be converted to another version.
    #[error("{object}: {cause}")]
    #[non_exhaustive]
    Convert {
        /// The object's kind and name.
        object: String,
        /// What went wrong.
        cause: ConversionError,
    },
    /// A copy could not be written.
    #[error("cannot copy {object}: {cause}")]
    #[non_exhaustive]
    Write {
        /// The object's kind and name.
        object: String,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// An object could not be written again in the storage version.
    #[error("cannot store {object}: {cause}")]
    #[non_exhaustive]
    Store {
        /// The object's kind and name.
        object: String,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// A copy was gone right after it was written. This is the cause of a [`Write`](Self::Write).
    #[error("its copy has vanished")]
    Vanished,
    /// A terminating object has no finalizer, so a terminating copy of it cannot exist. This is the
    /// cause of a [`Write`](Self::Write).
    #[error("{name} is about to vanish from the source; run this again")]
    #[non_exhaustive]
    AboutToVanish {
        /// The object's name.
        name: String,
    },
    /// The CRDs hold an object that the migration did not create.
    #[error("the CRDs hold {object}, which this migration did not create; roll back")]
    #[non_exhaustive]
    ForeignObject {
        /// The object's kind and name.
        object: String,
    },
    /// The verification failed.
    #[error("the copies differ from the source: {}", summarize(.differences))]
    #[non_exhaustive]
    Mismatch {
        /// One entry for each object that differs.
        differences: Vec<String>,
    },
    /// The copies still needed writing after several passes.
    #[error(
        "the copies differ from the source: they keep changing; does another admission webhook \
         rewrite them?"
    )]
    Unstable,
}

/// Why the switch from the old server to the CRDs is not safe.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CutOverError {
    /// Somebody keeps writing to the source.
    #[error(
        "the source will not go quiet, so it was not cut over. Written: {}. {}{}",
        summarize(.writes),
        writers_sentence(.field_managers),
        old_controllers_sentence(.old_controllers)
    )]
    #[non_exhaustive]
    NotQuiet {
        /// One entry for each object that was written, the busiest first.
        writes: Vec<String>,
        /// Who wrote them, if the old server records that.
        field_managers: Vec<String>,
        /// Evidence of old controllers that still run.
        old_controllers: Vec<String>,
    },
    /// The APIService was pointed away from the CRDs after the cut-over.
    #[error("the CRDs no longer serve the group ({cause}); roll back")]
    #[non_exhaustive]
    Rerouted {
        /// What showed it.
        cause: Box<Error>,
    },
}

/// How the watch on the old server ended. A run tries the cut-over three times before it reports
/// this.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WatchError {
    /// The request could not be built.
    #[error("lost the watch on the old server: {cause}")]
    #[non_exhaustive]
    InvalidRequest {
        /// What went wrong.
        cause: http::Error,
    },
    /// The request failed.
    #[error("lost the watch on the old server: {}", describe(.cause.as_ref()))]
    #[non_exhaustive]
    Start {
        /// What went wrong.
        cause: Box<kube::Error>,
    },
    /// One kind's stream ended.
    #[error("lost the watch on the old server: it stopped sending {plural}")]
    #[non_exhaustive]
    Closed {
        /// The kind's plural.
        plural: String,
    },
    /// No stream is left.
    #[error("lost the watch on the old server: it ended")]
    Ended,
    /// An event does not decode.
    #[error("lost the watch on the old server: it sent something that is not JSON")]
    NotJson,
    /// The server sent an error in place of a change.
    #[error("lost the watch on the old server: it sent the error {message}")]
    #[non_exhaustive]
    ErrorEvent {
        /// The error's `message`, or null.
        message: serde_json::Value,
    },
}

/// Why CRDs cannot be generated.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenApiError {
    /// Neither the cluster nor the old server gave a usable document.
    #[error(
        "found no OpenAPI document for {group} ({}). Save the server's own, and pass it with \
         --openapi",
        .attempts.join("; ")
    )]
    #[non_exhaustive]
    NoDocument {
        /// The API group.
        group: String,
        /// Each URL that was tried, with its result.
        attempts: Vec<String>,
    },
    /// The document does not describe the group.
    #[error("the OpenAPI document has no paths under /apis/{group}/")]
    #[non_exhaustive]
    NoPaths {
        /// The API group.
        group: String,
    },
    /// Every one of the group's kinds had to be left out.
    #[error("no kind of {group} can be a CRD: {}", .notes.join("; "))]
    #[non_exhaustive]
    NoUsableKind {
        /// The API group.
        group: String,
        /// What was left out, and why.
        notes: Vec<String>,
    },
}

/// The step that the admin did not agree to.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeclinedError {
    /// The switch from the old server to the CRDs.
    #[error("not confirmed, so the old server still serves. Run this again to go on, or roll back")]
    CutOver,
    /// The upgrade of older CRDs in place.
    #[error("not confirmed, so the CRDs are as they were. Run this again to go on, or roll back")]
    Upgrade,
    /// The release of the controllers after a restore.
    #[error("not confirmed, so they stay locked. Run this again to go on, or roll back")]
    Release,
    /// A rollback.
    #[error("not confirmed, so nothing was changed")]
    Rollback,
}

/// What a check found while the migration was waiting for the cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NotReadyError {
    /// The object by which two servers were being compared went away.
    #[error("the object that was looked for has just been deleted")]
    SampleDeleted,
    /// A kind is not served yet.
    #[error("not found")]
    NotServed,
    /// A version that was turned off is still served.
    #[error("{version} is still served")]
    #[non_exhaustive]
    StillServed {
        /// The version.
        version: String,
    },
    /// An old controller's Pod has not stopped.
    #[error("the Pod {pod} still exists")]
    #[non_exhaustive]
    PodRunning {
        /// The Pod's name.
        pod: String,
    },
    /// The API server has not picked up the write lock.
    #[error("the API server does not call it yet")]
    LockNotEnforced,
    /// The manager has not published its CA in its admission webhooks.
    #[error("the webhook registration has no caBundle")]
    NoWebhookCa,
    /// The manager has not published its CA in a CRD's conversion webhook.
    #[error("a CRD has no caBundle")]
    NoConversionCa,
    /// The APIService is not available, or still routes the other way.
    #[error("the APIService {api_service} says {message}")]
    #[non_exhaustive]
    NotRouted {
        /// The APIService's name.
        api_service: String,
        /// The message of its `Available` condition, or null.
        message: serde_json::Value,
    },
    /// Clients still get the copies in place of the originals.
    #[error("the CRDs still answer")]
    CrdsStillAnswer,
    /// A deleted CRD is not gone yet.
    #[error("it still exists")]
    CrdExists,
}

/// Joins the first few items, and counts the rest.
pub(crate) fn summarize(items: impl IntoIterator<Item = impl Display>) -> String {
    slipway_core::list_up_to(MAX_LISTED, "; ", items)
}

/// kube's message for a transport error is vague, so that one is shown with its causes.
fn request_failure(error: &RequestError) -> String {
    match error {
        RequestError::Transport(error) => describe(error.as_ref()),
        error => error.to_string(),
    }
}

fn writers_sentence(field_managers: &[String]) -> String {
    if field_managers.is_empty() {
        "The old server does not record who writes".to_owned()
    } else {
        format!("By: {}", summarize(field_managers))
    }
}

fn old_controllers_sentence(evidence: &[String]) -> String {
    if evidence.is_empty() {
        String::new()
    } else {
        format!(". Signs of old controllers: {}", summarize(evidence))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_source_is_reported_with_whatever_is_known_of_the_writer() {
        let message = |field_managers: Vec<String>, old_controllers: Vec<String>| {
            describe(&Error::from(CutOverError::NotQuiet {
                writes: vec!["K a 2 times (spec)".to_owned()],
                field_managers,
                old_controllers,
            }))
        };
        let start = "the source will not go quiet, so it was not cut over. \
                     Written: K a 2 times (spec).";
        assert_eq!(
            message(Vec::new(), Vec::new()),
            format!("{start} The old server does not record who writes")
        );
        assert_eq!(
            message(vec!["m".to_owned()], vec!["c".to_owned()]),
            format!("{start} By: m. Signs of old controllers: c")
        );
    }
}
