//! Any number of versions, and the kinds that are refused.

use crate::fixtures::*;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use slipway_core::{Conversion, Kind, KindBuilder, testing::Generator};

#[test]
fn which_version_is_stored_changes_no_conversion() {
    fn with_tables<K>(builder: KindBuilder<K>) -> Kind
    where
        K: kube::CustomResourceExt + Clone + Serialize + serde::de::DeserializeOwned + 'static,
    {
        builder
            .converts::<v2::App, v3::App>(v2_to_v3())
            .converts::<v1::App, v2::App>(v1_to_v2())
            .build()
    }
    let reference = app();
    let mut generator = Generator::new(5);
    for (kind, stored) in [
        (with_tables(Kind::stored_as::<v1::App>()), "v1"),
        (with_tables(Kind::stored_as::<v3::App>()), "v3"),
    ] {
        let versions = &kind.crd().spec.versions;
        let storage: Vec<_> = versions.iter().filter(|version| version.storage).collect();
        assert_eq!((versions.len(), storage.len()), (3, 1));
        assert_eq!(storage[0].name, stored);

        for (from, to) in [("v1", "v3"), ("v3", "v1"), ("v2", "v1")].repeat(20) {
            let object = generator.object(&kind, from, 0.8);
            let expected = reference.convert(&object, to).unwrap();
            assert_eq!(kind.convert(&object, to).unwrap(), expected);
        }
    }
}

macro_rules! stranger {
    ($module:ident, $($attributes:tt)*) => {
        mod $module {
            use super::*;

            #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
            #[kube(root = "App", $($attributes)*)]
            pub(super) struct Spec {}
        }
    };
}
stranger!(group, group = "example.org", version = "v1", kind = "App");
stranger!(name, group = "example.com", version = "v1", kind = "Job");
stranger!(
    plural,
    group = "example.com",
    version = "v1",
    kind = "App",
    plural = "applications"
);
stranger!(
    scope,
    group = "example.com",
    version = "v1",
    kind = "App",
    namespaced
);
stranger!(twin, group = "example.com", version = "v2", kind = "App");

fn refusal(builder: KindBuilder<v2::App>) -> String {
    builder.try_build().err().unwrap().to_string()
}

#[test]
fn versions_that_do_not_make_one_kind_are_refused() {
    let stored = Kind::stored_as::<v2::App>;
    let none = Conversion::new;
    for (builder, expected) in [
        (
            stored().also_serves::<group::App>(none()),
            "v1 has the group example.org, but the stored version has example.com",
        ),
        (
            stored().also_serves::<name::App>(none()),
            "v1 has the kind Job",
        ),
        (
            stored().also_serves::<plural::App>(none()),
            "v1 has the plural applications",
        ),
        (
            stored().also_serves::<scope::App>(none()),
            "v1 has the scope Namespaced",
        ),
        (
            stored().also_serves::<twin::App>(none()),
            "two different types have the version v2",
        ),
        (
            stored().also_serves::<v2::App>(none()),
            "v2 and v2 are connected already",
        ),
        (
            builder().converts::<v1::App, v3::App>(none()),
            "v1 and v3 are connected already",
        ),
        (
            stored().converts::<v1::App, v3::App>(none()),
            "no conversions lead from v1",
        ),
    ] {
        let refusal = refusal(builder);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn a_table_that_cannot_run_is_refused() {
    let none = Conversion::new;
    let same = |value: &serde_json::Value| value.clone();
    for (table, expected) in [
        (
            none().moved("spec.a[0]", "spec.b"),
            r#""spec.a[0]" is not a path"#,
        ),
        (
            none().moved("spec.a[*].x", "spec.b[*].x"),
            "move the list itself in a step of its own",
        ),
        (
            none().only_in_new("spec.a[*]"),
            "spec.a[*] cannot be missing from a version",
        ),
        (
            none().split("spec.a", [], same, same),
            "the step for spec.a has no paths",
        ),
        (
            none()
                .only_in_old("spec.a[*].x")
                .computed("spec.a", "spec.b", same, same),
            "spec.a[*].x is in a list that another step computes as a whole",
        ),
    ] {
        let refusal = refusal(Kind::stored_as().also_serves::<v1::App>(table));
        assert!(
            refusal.starts_with("the conversion from v1 to v2: "),
            "{refusal}"
        );
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
#[should_panic(expected = "cannot register App: v1 has the group example.org")]
fn build_panics_with_the_reason() {
    Kind::stored_as::<v2::App>()
        .also_serves::<group::App>(Conversion::new())
        .build();
}
