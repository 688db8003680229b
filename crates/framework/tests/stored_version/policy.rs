//! An admission policy of somebody else's, which refuses every update of two objects.

use crate::{
    cluster::{GADGET, api},
    releases::GROUP,
};
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams, PostParams},
};
use serde_json::{from_value, json};
use slipway_framework::{LocalCluster, testenv::wait_until};

const NAME: &str = "freeze";
pub(crate) const MESSAGE: &str = "it is frozen";

pub(crate) async fn freeze(cluster: &LocalCluster) {
    let rule = json!({
        "apiGroups": [GROUP],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["widgets", "gadgets"],
        "resourceNames": ["widget-005", "mauve"],
    });
    let policy = json!({
        "metadata": {"name": NAME},
        "spec": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "false", "message": MESSAGE}],
        },
    });
    let binding = json!({
        "metadata": {"name": NAME},
        "spec": {"policyName": NAME, "validationActions": ["Deny"]},
    });

    let params = PostParams::default();
    let policies = Api::<ValidatingAdmissionPolicy>::all(cluster.client());
    policies
        .create(&params, &from_value(policy).unwrap())
        .await
        .unwrap();
    let bindings = Api::<ValidatingAdmissionPolicyBinding>::all(cluster.client());
    bindings
        .create(&params, &from_value(binding).unwrap())
        .await
        .unwrap();

    let is_frozen = async || {
        let result = try_update(cluster).await;
        result.is_err_and(|error| error.to_string().contains(MESSAGE))
    };
    wait_until("the policy to apply", is_frozen).await.unwrap();
}

pub(crate) async fn thaw(cluster: &LocalCluster) {
    let bindings = Api::<ValidatingAdmissionPolicyBinding>::all(cluster.client());
    bindings
        .delete(NAME, &DeleteParams::default())
        .await
        .unwrap();
    let is_thawed = async || try_update(cluster).await.is_ok();
    wait_until("the policy to end", is_thawed).await.unwrap();
}

async fn try_update(cluster: &LocalCluster) -> kube::Result<()> {
    let dry_run = PatchParams::default().dry_run();
    let gadgets = api(cluster, GADGET, "v1");
    gadgets
        .patch("mauve", &dry_run, &Patch::Merge(json!({})))
        .await?;
    Ok(())
}
