//! The settings of a migration.

use crate::{etcd::EtcdOptions, old_controller::OldController, risk::Risk};
use std::{collections::BTreeSet, path::PathBuf, time::Duration};

/// The settings of a [`Migration`](crate::Migration). Start from `Options::default()`, and set the
/// fields that you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Where to write the backup. The default is a dated file in the current folder.
    pub backup: Option<PathBuf>,
    /// Takes the objects from this backup, and not from the cluster.
    pub from_backup: Option<PathBuf>,
    /// The old controllers to stop. A rollback starts them again.
    pub scale_down: Vec<OldController>,
    /// The workloads to restart at the end, so that no watch stays with the old server.
    pub restart: Vec<OldController>,
    /// Access to the cluster's etcd, with which objects keep their identity.
    pub etcd: Option<EtcdOptions>,
    /// Parts of names, images and commands by which to recognize an old controller, in addition to
    /// those that the operator names.
    pub controller_hints: Vec<String>,
    /// The risks that do not stop a run.
    pub accept: BTreeSet<Risk>,
    /// The same as [`Risk::DroppedFields`] in [`accept`](Self::accept).
    pub accept_dropped_fields: bool,
    /// How long after the switch to replay the writes that the old server still finishes. The
    /// default is 1 minute, which is an API server's default request timeout.
    pub quiet_period: Duration,
    /// How long to wait for any one thing, such as the webhooks. The default is 2 minutes.
    pub timeout: Duration,
}

impl Options {
    /// Whether a run goes on in spite of this risk.
    pub fn accepts(&self, risk: Risk) -> bool {
        self.accept.contains(&risk) || (risk == Risk::DroppedFields && self.accept_dropped_fields)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            backup: None,
            from_backup: None,
            scale_down: Vec::new(),
            restart: Vec::new(),
            etcd: None,
            controller_hints: Vec::new(),
            accept: BTreeSet::new(),
            accept_dropped_fields: false,
            quiet_period: Duration::from_secs(60),
            timeout: Duration::from_secs(120),
        }
    }
}
