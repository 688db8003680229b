//! How an install and an uninstall write to the cluster.

use super::error::InstallError;
use crate::Operator;
use kube::Client;
use serde_json::Value;
use slipway_apply::{Applied, Applier, Options};

impl Operator {
    /// Connects an [`Applier`] that writes as [`install`](Self::install) does.
    ///
    /// Use it to apply some of the [manifests](Self::manifests) yourself, as a migration does. It
    /// has the same field manager, so a later install can change or remove what it wrote. It forces
    /// conflicts, and stops at the first error.
    pub async fn installer(&self, client: &Client) -> Result<Applier, InstallError> {
        let mut options = Options::new(&self.install_field_manager());
        options.force_conflicts = true;
        options.report_changes = true;
        options.stop_on_error = true;
        Applier::connect(client.clone(), options)
            .await
            .map_err(InstallError::read)
    }

    pub(super) fn install_field_manager(&self) -> String {
        format!("{}-install", self.name)
    }
}

/// Deletes the objects one at a time, in the given order, and skips those that do not exist.
pub(super) async fn delete_in_order(
    applier: &Applier,
    objects: &[Value],
    report: &mut impl FnMut(Applied),
) -> Result<(), InstallError> {
    for object in objects {
        for outcome in applier.delete(std::slice::from_ref(object)).await {
            match outcome {
                Ok(deleted) => report(deleted),
                Err(error) if error.is_absent() => {}
                Err(error) => return Err(InstallError::write_failed(object, error, applier)),
            }
        }
    }
    Ok(())
}
