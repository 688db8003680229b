//! The annotations in which the CRDs record that the operator stands aside.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, Patch, PatchParams},
};
use serde_json::{Value, json};
use slipway_core::has_marker;
use std::collections::BTreeMap;

/// The annotation that is `true` or `false` on the CRDs that were a predecessor's. The operator
/// [stands aside](crate::Operator::can_stand_aside) while any of them has `true`.
pub const STANDS_ASIDE_ANNOTATION: &str = "operator.slipway/stands-aside";
/// The subresources that the predecessor's CRD had, joined by commas. It outlasts a hand-over, so
/// that the objects can be handed back.
const SUBRESOURCES_ANNOTATION: &str = "operator.slipway/older-subresources";
/// It differs from the installer's, whose next apply would otherwise remove the annotations.
const FIELD_MANAGER: &str = "slipway-stand-aside";

/// The names of the subresources at the older version, by the name of the CRD.
pub(crate) type Subresources = BTreeMap<String, Vec<String>>;

/// What the CRDs say, taken together.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Record {
    /// `None` if nobody has ever chosen.
    pub(crate) stands_aside: Option<bool>,
    pub(crate) subresources: Subresources,
}

impl Record {
    pub(crate) async fn read(client: &Client, crd_names: &[String]) -> kube::Result<Self> {
        let crds = Api::<CustomResourceDefinition>::all(client.clone());
        let mut record = Self::default();
        for name in crd_names {
            if let Some(crd) = crds.get_metadata_opt(name).await? {
                record.add(crd.metadata);
            }
        }
        Ok(record)
    }

    fn add(&mut self, metadata: ObjectMeta) {
        let crd = CustomResourceDefinition {
            metadata,
            ..CustomResourceDefinition::default()
        };
        if crd.annotations().contains_key(STANDS_ASIDE_ANNOTATION) {
            let is_on = has_marker(&crd, STANDS_ASIDE_ANNOTATION);
            self.stands_aside = self.stands_aside.max(Some(is_on));
        }
        if let Some(list) = crd.annotations().get(SUBRESOURCES_ANNOTATION) {
            let names = list.split_terminator(',').map(str::trim);
            self.subresources
                .insert(crd.name_any(), names.map(str::to_owned).collect());
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.stands_aside == Some(true)
    }

    /// Makes those of the CRDs that exist say this. An empty record removes the annotations.
    pub(crate) async fn write(&self, client: &Client, crd_names: &[String]) -> kube::Result<()> {
        let crds = Api::<CustomResourceDefinition>::all(client.clone());
        let params = PatchParams {
            field_manager: Some(FIELD_MANAGER.to_owned()),
            ..PatchParams::default()
        };
        for name in crd_names {
            let annotations = json!({
                STANDS_ASIDE_ANNOTATION: self.stands_aside.map(|is_on| is_on.to_string()),
                SUBRESOURCES_ANNOTATION: self.subresources.get(name).map(|names| names.join(",")),
            });
            let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
            match crds.patch_metadata(name, &params, &patch).await {
                Ok(_) => {}
                Err(kube::Error::Api(status)) if status.is_not_found() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Leaves one version of a CRD with no subresources but those in `kept`. Returns whether it had
/// others.
pub(crate) fn keep_subresources(crd: &mut Value, version_name: &str, kept: &[String]) -> bool {
    let Some(Value::Array(versions)) = crd.pointer_mut("/spec/versions") else {
        return false;
    };
    let version = versions
        .iter_mut()
        .find(|version| version["name"] == version_name);
    let Some(Value::Object(version)) = version else {
        return false;
    };
    let Some(Value::Object(subresources)) = version.get_mut("subresources") else {
        return false;
    };

    let count = subresources.len();
    subresources.retain(|name, _| kept.contains(name));
    let had_others = subresources.len() < count;
    if subresources.is_empty() {
        version.remove("subresources");
    }
    had_others
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record_of(annotations: &[Value]) -> Record {
        let mut record = Record::default();
        for (index, annotations) in annotations.iter().enumerate() {
            let metadata = json!({"name": index.to_string(), "annotations": annotations});
            record.add(serde_json::from_value(metadata).unwrap());
        }
        record
    }

    #[test]
    fn one_crd_that_stands_aside_decides_for_all() {
        let says = |value| json!({STANDS_ASIDE_ANNOTATION: value});
        for (annotations, expected) in [
            ([json!({}), json!({})], None),
            ([says("false"), json!({})], Some(false)),
            ([says("true"), says("false")], Some(true)),
            ([says("false"), says("true")], Some(true)),
        ] {
            assert_eq!(record_of(&annotations).stands_aside, expected);
        }
    }

    #[test]
    fn no_subresources_differ_from_no_record_of_them() {
        let had = |list| json!({SUBRESOURCES_ANNOTATION: list});
        let record = record_of(&[had(""), had("scale, status"), json!({})]);
        let expected = json!({"0": [], "1": ["scale", "status"]});
        assert_eq!(json!(record.subresources), expected);
    }

    #[test]
    fn only_the_older_version_loses_subresources() {
        let both = json!({"scale": {"specReplicasPath": ".spec.replicas"}, "status": {}});
        for (kept, expected) in [
            (vec![], Value::Null),
            (vec!["status"], json!({"status": {}})),
            (vec!["scale", "status"], both.clone()),
        ] {
            let mut crd = json!({"spec": {"versions": [
                {"name": "v2", "subresources": both},
                {"name": "v1", "subresources": both},
            ]}});
            let kept: Vec<String> = kept.into_iter().map(str::to_owned).collect();
            assert_eq!(keep_subresources(&mut crd, "v1", &kept), expected != both);
            assert_eq!(crd["spec"]["versions"][0]["subresources"], both);
            assert_eq!(crd["spec"]["versions"][1]["subresources"], expected);
        }
    }
}
