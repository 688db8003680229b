//! The rules for a MachineDeployment.

use super::{Rules, check_not_negative, excuse_restored, is_plain_percentage, pool::Pool};
use crate::{
    non_empty,
    replacement::replacing_fields,
    v1beta1::{MachineDeployment, RollingUpdate, Strategy, amount},
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use slipway_core::{Fault, Faults, Path, admission::Validator};

impl Validator<MachineDeployment> for Rules {
    fn validate(&self, deployment: &MachineDeployment, faults: &mut Faults) {
        let spec = &deployment.spec;
        self.check_pool(&pool(deployment), faults);
        check_strategy(&spec.strategy, faults);
        for (field, value) in [
            ("spec.revisionHistoryLimit", spec.revision_history_limit),
            (
                "spec.progressDeadlineSeconds",
                spec.progress_deadline_seconds,
            ),
        ] {
            faults.refuse_or_warn(check_not_negative(Path::new(field), value));
        }
    }

    fn validate_change(
        &self,
        deployment: &MachineDeployment,
        stored: Option<&MachineDeployment>,
        faults: &mut Faults,
    ) {
        excuse_restored(deployment, stored, faults);
        self.check_pool_change(&pool(deployment), stored.map(pool).as_ref(), faults);
        faults.warn(
            stored
                .into_iter()
                .flat_map(|stored| preview_replacement(deployment, stored)),
        );
    }
}

fn pool(deployment: &MachineDeployment) -> Pool<'_> {
    let spec = &deployment.spec;
    Pool {
        namespace: deployment.metadata.namespace.as_deref(),
        annotations: deployment.annotations(),
        replicas: spec.replicas,
        min_ready_seconds: spec.min_ready_seconds,
        delete_policy: &spec.delete_policy,
        selector: &spec.selector,
        template: &spec.template,
    }
}

fn check_strategy(strategy: &Strategy, faults: &mut Faults) {
    let supported: &[&str] = match faults.sent_version() {
        "v1alpha1" => &[Strategy::ROLLING_UPDATE],
        _ => &[Strategy::ROLLING_UPDATE, Strategy::ON_DELETE],
    };
    let type_ = non_empty(&strategy.type_).unwrap_or(Strategy::ROLLING_UPDATE);
    if !supported.contains(&type_) {
        faults.refuse(Fault::unsupported(
            Path::new("spec.strategy.type"),
            type_,
            supported,
        ));
    }
    if let Some(pace) = &strategy.rolling_update {
        check_pace(pace, faults);
    }
}

fn check_pace(pace: &RollingUpdate, faults: &mut Faults) {
    let path = |field: &str| Path::new("spec.strategy.rollingUpdate").field(field);
    let mut check = |field: &str, limit: &Option<IntOrString>| {
        let limit = limit.as_ref()?;
        let fault = |detail: &str| Fault::invalid(path(field), limit, detail);
        let form = "must be a count, such as 5, or a percentage, such as \"5%\"";
        match (amount(limit), limit) {
            (None, _) => faults.refuse(fault(form)),
            (Some(..0), _) => faults.refuse(fault("must not be negative")),
            (_, IntOrString::String(text)) if !is_plain_percentage(text) => {
                faults.refuse_or_warn(fault(form))
            }
            (Some(101..), IntOrString::String(_)) if field == "maxUnavailable" => {
                faults.refuse(fault("must be at most 100%"));
            }
            _ => {}
        }
        amount(limit)
    };
    if (
        check("maxSurge", &pace.max_surge),
        check("maxUnavailable", &pace.max_unavailable),
    ) == (Some(0), Some(0))
    {
        let detail = "may not be 0 when maxSurge is 0";
        faults.refuse(Fault::invalid(
            path("maxUnavailable"),
            &pace.max_unavailable,
            detail,
        ));
    }
}

/// Says what an update will cost, so that a server-side dry run previews it.
fn preview_replacement(deployment: &MachineDeployment, stored: &MachineDeployment) -> Vec<Fault> {
    let count = stored
        .status
        .as_ref()
        .and_then(|status| status.replicas)
        .unwrap_or(stored.spec.replicas());
    let machines = if count == 1 {
        "1 Machine".to_owned()
    } else {
        format!("{count} Machines")
    };
    // In mid-rollout, some may be of the very revision that the update goes back to.
    let is_mixed = stored
        .status
        .as_ref()
        .is_some_and(|status| status.updated_replicas.is_some_and(|it| it < count));
    let machines = if is_mixed {
        format!("up to {machines}")
    } else {
        machines
    };
    let when = match &deployment.spec {
        spec if spec.is_paused() => ", once the deployment is resumed",
        spec if spec.strategy.is_on_delete() => ", as each is deleted",
        _ => "",
    };
    let fields = replacing_fields(&stored.spec.template, &deployment.spec.template)
        .into_iter()
        .filter(|_| count > 0);
    let notice = |field| {
        Fault::notice(
            Path::new("spec.template").field(field),
            format!("this change will replace {machines}{when}"),
        )
    };
    fields.map(notice).collect()
}
