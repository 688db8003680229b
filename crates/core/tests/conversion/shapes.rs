//! Tables whose steps overlap, and kinds whose versions clash.

use crate::fixtures::{after_edit, object};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_core::{
    Conversion, Fault, Faults, Kind, Opaque, Path, admission::Request, testing::check_conversion,
};

/// Declares a version of App whose spec has these optional fields.
macro_rules! version {
    ($module:ident, $version:literal, {$($field:ident: $type:ty),*}) => {
        mod $module {
            use super::*;

            #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
            #[kube(group = "example.com", version = $version, kind = "App")]
            pub(super) struct Spec { $($field: Option<$type>),* }
        }
    };
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Address<Port> {
    name: Option<String>,
    port: Option<Port>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
enum Mode {
    Fast,
}

version!(text, "v1", {one: String, many: Vec<String>});
version!(parts, "v2", {one: Address<i32>, many: Vec<Address<i32>>});

type Parts = (Option<String>, Option<i32>);

fn parse(text: &str) -> Result<Parts, &'static str> {
    let (name, port) = text.split_once(':').ok_or("it needs a port")?;
    Ok((Some(name.to_owned()), port.parse().ok()))
}

fn print((name, port): &Parts) -> String {
    format!("{}:{}", name.clone().unwrap_or_default(), port.unwrap_or(0))
}

#[test]
fn a_field_may_become_an_object_at_its_own_path() {
    let split = Conversion::new()
        .split("spec.one", ["spec.one.name", "spec.one.port"], parse, print)
        .split(
            "spec.many[*]",
            ["spec.many[*].name", "spec.many[*].port"],
            parse,
            print,
        );
    let moved = Conversion::new()
        .moved("spec.one", "spec.one.name")
        .only_in_new("spec.one.port")
        .moved("spec.many[*]", "spec.many[*].name")
        .only_in_new("spec.many[*].port");
    for table in [split, moved] {
        let kind = Kind::stored_as::<parts::App>()
            .also_serves::<text::App>(table)
            .build();
        check_conversion(&kind, 1, 100).unwrap();

        let empty = object("v2", json!({"one": {}, "many": [{}]}));
        assert_eq!(
            kind.convert(&empty, "v1").unwrap()["spec"],
            json!({"many": []})
        );
    }
}

version!(old_parts, "v1", {many: Vec<Address<i32>>});
version!(new_names, "v2", {many: Vec<Named>});

#[test]
fn a_join_runs_on_each_item() {
    let table = Conversion::new().joined(
        ["spec.many[*].name", "spec.many[*].port"],
        "spec.many[*].zone",
        print,
        parse,
    );
    let kind = Kind::stored_as::<new_names::App>()
        .also_serves::<old_parts::App>(table)
        .build();
    let original = object(
        "v1",
        json!({"many": [{"name": "a", "port": 1}, {"name": "b"}]}),
    );
    let converted = kind.convert(&original, "v2").unwrap();
    assert_eq!(
        converted["spec"]["many"],
        json!([{"zone": "a:1"}, {"zone": "b:0"}])
    );

    let reordered = json!({"many": [{"zone": "b:0"}, {"zone": "a:1"}]});
    let spec = after_edit(&kind, &original, "v2", reordered);
    assert_eq!(
        spec["many"],
        json!([{"name": "b"}, {"name": "a", "port": 1}])
    );
}

version!(port_as_text, "v1", {one: Address<String>});
version!(joined, "v2", {one: String});

#[test]
fn a_step_may_take_what_an_earlier_step_has_changed_inside() {
    let to_text =
        |address: &Address<i32>| print(&(address.name.clone(), address.port)).to_lowercase();
    let from_text = |text: &str| parse(text).map(|(name, port)| Address { name, port });
    let table = Conversion::new()
        .computed(
            "spec.one.port",
            "spec.one.port",
            str::parse::<i32>,
            i32::to_string,
        )
        .computed("spec.one", "spec.one", to_text, from_text);
    let kind = Kind::stored_as::<joined::App>()
        .also_serves::<port_as_text::App>(table)
        .build();

    let spec = json!({"one": {"name": "DB", "port": "080"}});
    let original = object("v1", spec.clone());
    assert_eq!(
        after_edit(&kind, &original, "v2", json!({"one": "db:80"})),
        spec
    );
}

version!(named, "v1", {many: Vec<Named>});

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Named {
    name: Option<String>,
    zone: Option<String>,
}

version!(weighted, "v2", {many: Vec<Weighted>});

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Weighted {
    name: Option<String>,
    zone: Option<String>,
    mode: Option<Mode>,
}

fn with_modes() -> Kind {
    let table = Conversion::new().only_in_new("spec.many[*].mode");
    Kind::stored_as::<weighted::App>()
        .also_serves::<named::App>(table)
        .build()
}

#[test]
fn a_namesake_does_not_take_an_items_value() {
    let original = object(
        "v2",
        json!({"many": [{"name": "a", "zone": "x", "mode": "Fast"}]}),
    );
    let namesake = json!({"name": "a", "zone": "y"});
    let edited = json!({"many": [namesake, {"name": "a", "zone": "x"}]});
    let spec = after_edit(&with_modes(), &original, "v1", edited);
    assert_eq!(spec["many"], json!([namesake, original["spec"]["many"][0]]));
}

#[test]
fn admission_unsets_an_enum_that_is_null() {
    let sent = object("v2", json!({"many": [{"zone": null, "mode": null}]}));
    let mutated = with_modes().mutate(Request::new(&sent, None)).unwrap();
    assert_eq!(mutated["spec"], json!({"many": [{"zone": null}]}));
}

#[test]
fn an_annotation_may_not_bring_in_a_value_outside_its_enum() {
    let original = object("v2", json!({"many": [{"name": "a", "mode": "Bogus"}]}));
    let planted = with_modes().convert(&original, "v1").unwrap();
    let refusal = with_modes().validate_offline(&planted).refusals[0].to_string();
    assert!(
        refusal.contains("must stay as conversion wrote it"),
        "{refusal}"
    );
}

version!(first, "v1", {a_field_whose_name_is_much_too_long_to_be_the_name_of_an_annotation: Opaque});
version!(second, "v2", {});
version!(third, "v3", {a_field_whose_name_is_much_too_long_to_be_the_name_of_an_annotation: i32});

const LONG: &str = "a_field_whose_name_is_much_too_long_to_be_the_name_of_an_annotation";

#[test]
fn a_preserved_field_may_have_a_long_name_and_nest_as_deeply_as_admission_allows() {
    let table = Conversion::new().only_in_old(format!("spec.{LONG}"));
    let kind = Kind::stored_as::<second::App>()
        .also_serves::<first::App>(table)
        .build();
    check_conversion(&kind, 1, 10).unwrap();

    let deep = (0..98).fold(json!(1), |inner: Value, _| json!({"a": inner}));
    let original = object("v1", json!({LONG: deep}));
    assert_eq!(
        after_edit(&kind, &original, "v2", json!({})),
        original["spec"]
    );
}

#[test]
fn two_different_fields_may_not_share_an_annotation() {
    let result = Kind::stored_as::<second::App>()
        .also_serves::<first::App>(Conversion::new().only_in_old(format!("spec.{LONG}")))
        .converts::<second::App, third::App>(Conversion::new().only_in_new(format!("spec.{LONG}")))
        .try_build();
    let error = result.err().unwrap().to_string();
    assert!(
        error.starts_with("two versions have different fields at spec.a_field"),
        "{error}"
    );
}

#[test]
fn a_version_is_lenient_if_it_is_older_than_the_stored_one_whichever_is_the_hub() {
    let validate = |_: &third::App, faults: &mut Faults| {
        faults.refuse_or_warn(Fault::forbidden(Path::new("spec"), "new rule"));
    };
    let kind = Kind::stored_as::<third::App>()
        .converts::<first::App, second::App>(Conversion::new())
        .converts::<first::App, third::App>(Conversion::new())
        .validator(validate)
        .build();
    let is_allowed = |version| {
        kind.validate_offline(&object(version, json!({})))
            .is_allowed()
    };
    assert_eq!(["v1", "v2", "v3"].map(is_allowed), [true, true, false]);
}
