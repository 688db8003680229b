//! The rules for a MachineDeployment.

use super::{
    common::{Rules, be_lenient_if_restored, check_not_negative},
    pool::Pool,
    stand_aside,
};
use crate::{
    int_or_percent::{self, is_plain_percentage},
    policy::Policy,
    replacement::replacing_fields,
    unset::non_empty,
    v1beta1::{MachineDeployment, RollingUpdate, Strategy},
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use slipway_core::{Fault, Faults, Path, admission::Validator};

impl Validator<MachineDeployment> for Rules {
    fn validate(&self, deployment: &MachineDeployment, faults: &mut Faults) {
        let spec = &deployment.spec;
        as_pool(deployment).check(&self.policy, faults);
        check_strategy(&spec.strategy, faults);
        if self.policy.is_standing_aside() {
            stand_aside::check_deployment(spec, faults);
        }
        faults.refuse_or_warn(check_not_negative(
            Path::new("spec.revisionHistoryLimit"),
            spec.revision_history_limit,
        ));
        faults.refuse_or_warn(check_not_negative(
            Path::new("spec.progressDeadlineSeconds"),
            spec.progress_deadline_seconds,
        ));
    }

    fn validate_change(
        &self,
        deployment: &MachineDeployment,
        stored: Option<&MachineDeployment>,
        faults: &mut Faults,
    ) {
        be_lenient_if_restored(deployment, stored, faults);
        as_pool(deployment).check_change(stored.map(as_pool), &self.policy, faults);
        if let Some(stored) = stored {
            faults.warn(preview_replacement(&self.policy, deployment, stored));
        }
    }
}

fn as_pool(deployment: &MachineDeployment) -> Pool<'_> {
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
        let path = Path::new("spec.strategy.type");
        faults.refuse(Fault::unsupported(path, type_, supported));
    }

    if let Some(rolling_update) = &strategy.rolling_update {
        check_rolling_update(rolling_update, faults);
    }
}

fn check_rolling_update(rolling_update: &RollingUpdate, faults: &mut Faults) {
    let surge = rolling_update.max_surge.as_ref();
    let unavailable = rolling_update.max_unavailable.as_ref();
    if let Some(limit) = surge {
        check_limit("maxSurge", limit, faults);
    }
    if let Some(limit) = unavailable {
        check_limit("maxUnavailable", limit, faults);
    }

    if surge.and_then(int_or_percent::number) == Some(0)
        && unavailable.and_then(int_or_percent::number) == Some(0)
    {
        let path = Path::new("spec.strategy.rollingUpdate.maxUnavailable");
        let detail = "may not be 0 when maxSurge is 0";
        faults.refuse(Fault::invalid(path, unavailable, detail));
    }
}

fn check_limit(field: &str, limit: &IntOrString, faults: &mut Faults) {
    const SYNTAX: &str = "must be a count, such as 5, or a percentage, such as \"5%\"";
    let path = Path::new("spec.strategy.rollingUpdate").field(field);

    let Some(number) = int_or_percent::number(limit) else {
        faults.refuse(Fault::invalid(path, limit, SYNTAX));
        return;
    };
    if number < 0 {
        faults.refuse(Fault::invalid(path, limit, "must not be negative"));
    } else if let IntOrString::String(text) = limit {
        if !is_plain_percentage(text) {
            // The 2018 server accepted a string such as "5", so v1alpha1 only warns about it.
            faults.refuse_or_warn(Fault::invalid(path, limit, SYNTAX));
        } else if field == "maxUnavailable" && number > 100 {
            faults.refuse(Fault::invalid(path, limit, "must be at most 100%"));
        }
    }
}

/// Warns of how many Machines an update replaces, so that a server-side dry run previews its cost.
fn preview_replacement(
    policy: &Policy,
    deployment: &MachineDeployment,
    stored: &MachineDeployment,
) -> Vec<Fault> {
    let status = stored.status.as_ref();
    let count = status
        .and_then(|status| status.replicas)
        .unwrap_or(stored.spec.replicas());
    if count <= 0 {
        return Vec::new();
    }

    // During a rollout, some Machines may already have the template that this update goes back to,
    // and those are not replaced.
    let updated = status.and_then(|status| status.updated_replicas);
    let is_rolling_out = updated.is_some_and(|updated| updated < count);
    let up_to = if is_rolling_out { "up to " } else { "" };
    let machines = if count == 1 { "Machine" } else { "Machines" };
    let when = if deployment.spec.is_paused() {
        ", once the deployment is resumed"
    } else if deployment.spec.strategy.is_on_delete() {
        ", as each is deleted"
    } else {
        ""
    };
    let detail = format!("this change will replace {up_to}{count} {machines}{when}");

    let fields = replacing_fields(&stored.spec.template, &deployment.spec.template);
    // Only Slipway's controllers change Machines in place.
    if fields.is_empty()
        && policy.is_standing_aside()
        && stored.spec.template != deployment.spec.template
    {
        return vec![Fault::notice(Path::new("spec.template"), &detail)];
    }
    fields
        .into_iter()
        .map(|field| Fault::notice(Path::new("spec.template").field(field), &detail))
        .collect()
}
