//! The rules that hold while another controller runs the Machines. It knows only v1alpha1.

use crate::v1beta1::{MachineDeploymentSpec, MachineSpec};
use slipway_core::{Fault, Faults, Path};

const NO_EFFECT: &str = "has no effect while Slipway stands aside, since the controller that runs \
                         the Machines knows only v1alpha1";

/// Refuses the fields of the spec at `path` that only Slipway's controllers would act on.
pub(super) fn check_machine_spec(spec: &MachineSpec, path: &Path, faults: &mut Faults) {
    let deletion = &spec.deletion;
    let fields = [
        ("failureDomain", spec.failure_domain().is_some()),
        ("bootstrap", spec.bootstrap().is_some()),
        ("node.startupTaints", !spec.node.startup_taints.is_empty()),
        (
            "deletion.drainTimeoutSeconds",
            deletion.drain_timeout_seconds.is_some(),
        ),
        (
            "deletion.volumeDetachTimeoutSeconds",
            deletion.volume_detach_timeout_seconds.is_some(),
        ),
    ];
    for (field, is_set) in fields {
        if is_set {
            refuse(path.field(field), faults);
        }
    }
}

/// As [`check_machine_spec`], for the fields outside a deployment's template.
pub(super) fn check_deployment(spec: &MachineDeploymentSpec, faults: &mut Faults) {
    if spec.delete_policy.is_some() {
        refuse(Path::new("spec.deletePolicy"), faults);
    }
    if spec.strategy.is_on_delete() {
        refuse(Path::new("spec.strategy.type"), faults);
    }
}

/// At v1alpha1 such a field is in an annotation, which the other controller must be able to copy.
fn refuse(path: Path, faults: &mut Faults) {
    if faults.sent_version() != "v1alpha1" {
        faults.refuse(Fault::forbidden(path, NO_EFFECT));
    }
}
