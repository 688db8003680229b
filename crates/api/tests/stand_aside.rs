//! Admission and conversion while another controller runs the Machines.

use serde_json::{Value, json};
use slipway_api::{Policy, kinds, well_known::annotation};
use slipway_core::admission::Request;
use std::sync::Arc;

fn policy(stands_aside: bool) -> Policy {
    let mut policy = Policy::default();
    policy.stands_aside = Arc::new(move || stands_aside);
    policy
}

fn deployment(change: Value) -> Value {
    let mut deployment = json!({
        "apiVersion": "cluster.k8s.io/v1beta1",
        "kind": "MachineDeployment",
        "metadata": {"name": "a"},
        "spec": {
            "replicas": 2,
            "selector": {"matchLabels": {"pool": "a"}},
            "template": {"metadata": {"labels": {"pool": "a"}}},
        },
    });
    json_patch::merge(&mut deployment, &change);
    deployment
}

fn in_template(template: Value) -> Value {
    json!({"spec": {"template": template}})
}

#[test]
fn admission_adds_no_finalizer_and_no_annotation() {
    let annotated = |key: &str| deployment(json!({"metadata": {"annotations": {key: "1"}}}));
    let restarted = json!({"metadata": {"annotations": {"forceRestart": "1"}}});
    for (new, stored) in [
        (annotated(annotation::PAUSED), None),
        (annotated(annotation::REVISION), None),
        (
            deployment(json!({})),
            Some(deployment(in_template(restarted))),
        ),
    ] {
        for stands_aside in [false, true] {
            let kind = kinds::machine_deployment(&policy(stands_aside));
            let admitted = kind.mutate(Request::new(&new, stored.as_ref())).unwrap();
            let is_untouched = admitted["metadata"] == new["metadata"]
                && admitted["spec"]["template"] == new["spec"]["template"];
            assert_eq!(is_untouched, stands_aside, "{admitted}");
        }
    }
}

#[test]
fn fields_that_would_be_ignored_are_refused_but_may_stay() {
    let taint = json!({"key": "a", "effect": "NoSchedule"});
    for change in [
        json!({"spec": {"deletePolicy": "Oldest"}}),
        json!({"spec": {"strategy": {"type": "OnDelete"}}}),
        in_template(json!({"spec": {"node": {"startupTaints": [taint]}}})),
        in_template(json!({"spec": {"deletion": {"volumeDetachTimeoutSeconds": 1}}})),
    ] {
        let object = deployment(change);
        let create = Request::new(&object, None);
        let in_charge = kinds::machine_deployment(&policy(false));
        assert!(in_charge.validate(create).is_allowed(), "{object}");

        let aside = kinds::machine_deployment(&policy(true));
        let refusal = aside.validate(create).refusals[0].to_string();
        assert!(refusal.contains("has no effect"), "{refusal}");
        let update = Request::new(&object, Some(&object));
        assert!(aside.validate(update).is_allowed(), "{object}");
    }
}

#[test]
fn any_change_to_a_template_is_said_to_replace_machines() {
    let stored = deployment(json!({}));
    let labelled = deployment(in_template(json!({"metadata": {"labels": {"b": "c"}}})));
    for stands_aside in [false, true] {
        let kind = kinds::machine_deployment(&policy(stands_aside));
        let verdict = kind.validate(Request::new(&labelled, Some(&stored)));
        let warnings = format!("{:?}", verdict.warnings);
        assert_eq!(warnings.contains("will replace 2 Machines"), stands_aside);
    }
}

#[test]
fn an_older_machine_always_has_metadata_to_patch() {
    let machine = json!({"apiVersion": "cluster.k8s.io/v1beta1", "kind": "Machine", "spec": {}});
    for (stands_aside, expected) in [(false, json!({})), (true, json!({"metadata": {}}))] {
        let kind = kinds::machine(&policy(stands_aside));
        let older = kind.convert(&machine, "v1alpha1").unwrap();
        assert_eq!(older["spec"], expected);
        assert_eq!(kind.convert(&older, "v1beta1").unwrap(), machine);
    }
}
