//! What a ControlPlane asks of a provider that can log in to its servers.

use crate::{Error, MachineRequest, bootstrap::MemberSetup};
use futures::future::BoxFuture;
use kube::Client;
use slipway_core::Opaque;

/// The state of a long step on a server.
#[derive(Clone, Debug, PartialEq)]
pub enum JobState {
    /// It has not begun.
    NotStarted,
    /// It is at work. The text says on what.
    Running(String),
    /// It has ended, and not well. The text says where to look.
    Failed(String),
    /// It is done.
    Succeeded,
}

/// A change to a member, on the server that it has.
#[derive(Clone, Debug, PartialEq)]
pub struct InPlaceChange<'a> {
    /// Tells this change from the last. It is a valid label value.
    pub id: String,
    /// The version to upgrade to, with the cluster's own ClusterConfiguration. If there is none, the
    /// member's certificates are renewed.
    pub version: Option<&'a str>,
    /// A folder of patches for kubeadm, on the server.
    pub patches_directory: Option<&'a str>,
}

/// Runs kubeadm on the servers of a ControlPlane, as the SSH provider does.
///
/// A provider whose servers boot with cloud-init needs none of this: its members get a hand-over,
/// and are replaced instead of changed.
///
/// For a Machine that is a member, the actuator's `finish` only makes the server ready for
/// [`start_member`](Self::start_member). If the Machine is annotated as an adopted member, `create`
/// and `finish` take over the server of the Node that it names. These calls may overlap with the
/// actuator's.
pub trait ServerAccess: Send + Sync {
    /// Whether a new Machine with this configuration would get a server now.
    fn has_spare<'a>(
        &'a self,
        config: &'a Opaque,
        management: &'a Client,
        namespace: &'a str,
    ) -> BoxFuture<'a, Result<bool, Error>>;

    /// The state of the step that [`start_member`](Self::start_member) starts.
    fn member_state<'a>(
        &'a self,
        request: MachineRequest<'a>,
    ) -> BoxFuture<'a, Result<JobState, Error>>;

    /// Starts `kubeadm init` or `kubeadm join`, unless it has ever done so for this Machine.
    ///
    /// `config` is the ControlPlane's own. It fails for a server that this would not have given the
    /// Machine, since others may edit a Machine.
    fn start_member<'a>(
        &'a self,
        config: &'a Opaque,
        request: MachineRequest<'a>,
        setup: &'a MemberSetup<'a>,
    ) -> BoxFuture<'a, Result<(), Error>>;

    /// Returns how far the change has got. If `may_start`, it also starts its next step, or one that
    /// has failed.
    fn change_in_place<'a>(
        &'a self,
        request: MachineRequest<'a>,
        change: &'a InPlaceChange<'a>,
        may_start: bool,
    ) -> BoxFuture<'a, Result<JobState, Error>>;
}
