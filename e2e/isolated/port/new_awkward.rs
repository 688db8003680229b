//! An API that has all that makes Rust types hard to write for one.

use crate::harness::*;

pub const GROUP: &str = "zoo.k8s.io";
pub const PEN: Kind = Kind {
    api_version: "zoo.k8s.io/v1",
    name: "Pen",
    is_namespaced: true,
};
pub const OLD_PEN: Kind = Kind {
    api_version: "zoo.k8s.io/v1beta1",
    ..PEN
};
/// Each kind with its plural. Rust or the crate itself has a use for some of these names.
const KINDS: [(&str, &str); 5] = [
    ("Pen", "pens"),
    ("Annex", "annexes"),
    ("Option", "options"),
    ("Rules", "ruleses"),
    ("Type", "types"),
];

const MARKDOWN: &str = "See items[0], [Pen], <b>, *this*, a `tick and https://zoo.example/a_b.\n\n\
    \tpanic!(\"indented\");\n\n```\npanic!(\"fenced\");\n```\n- one\nlazy\n1. two\n> quote\r\n\
    [^1] \"quoted\" \\ \u{202e} */ {{name}}";

fn typed(type_: &str) -> Value {
    json!({"type": type_})
}

fn formatted(type_: &str, format: &str) -> Value {
    json!({"type": type_, "format": format})
}

fn record(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn list(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

fn map(value: Value) -> Value {
    json!({"type": "object", "additionalProperties": value})
}

fn keyed(item: Value, keys: &[&str]) -> Value {
    merged(
        list(item),
        json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys}),
    )
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

fn kind(version: &str, name: &str, properties: Value) -> Value {
    let identity = json!([{"group": GROUP, "version": version, "kind": name}]);
    let extra = json!({"description": MARKDOWN, "x-kubernetes-group-version-kind": identity});
    merged(record(properties), extra)
}

/// The fields that a Pen's spec has at both versions.
fn common_fields() -> Value {
    let set = merged(
        list(typed("string")),
        json!({"x-kubernetes-list-type": "set"}),
    );
    let open = json!({"x-kubernetes-preserve-unknown-fields": true});
    let atomic = json!({"x-kubernetes-map-type": "atomic"});
    json!({
        "type": merged(typed("string"), json!({"description": MARKDOWN})),
        "self": typed("boolean"),
        "$ref": typed("string"),
        "3d": formatted("number", "float"),
        "名前": typed("string"),
        "hostIPs": set,
        "host_ips": map(set.clone()),
        "host-ips": list(list(list(formatted("integer", "uint32")))),
        "replicas": formatted("integer", "int32"),
        "key": formatted("string", "byte"),
        "keys": map(formatted("string", "byte")),
        "opens": formatted("string", "date-time"),
        "fed": reference("io.k8s.apimachinery.pkg.apis.meta.v1.Time"),
        "woke": reference("io.k8s.apimachinery.pkg.apis.meta.v1.MicroTime"),
        "port": formatted("string", "int-or-string"),
        "food": map(reference("io.k8s.apimachinery.pkg.api.resource.Quantity")),
        "anything": open,
        "objects": list(typed("object")),
        "partlyKnown": merged(record(json!({"a": typed("string")})), open),
        "labels": merged(map(typed("string")), atomic.clone()),
        "keeper": merged(reference("zoo.Keeper"), atomic),
        "keepers": keyed(reference("zoo.Keeper"), &["name", "shift"]),
        "vet": reference("clinic.Keeper"),
        "text": reference("zoo.String"),
        "tree": reference("zoo.Tree"),
    })
}

pub fn document() -> Value {
    let spec = |own| record(merged(common_fields(), own));
    let old_spec = spec(json!({
        "animals": list(record(json!({"name": typed("string"), "diet": typed("string")}))),
        "size": typed("string"),
        "retired": typed("boolean"),
    }));
    let care = record(json!({"diet": typed("string"), "walks": typed("integer")}));
    let new_spec = spec(json!({
        "animals": list(record(json!({"name": typed("string"), "care": care}))),
        "size": typed("integer"),
    }));
    let status = |own: &str| {
        record(json!({"replicas": formatted("integer", "int32"), own: typed("string")}))
    };
    let mut pen = kind(
        "v1",
        "Pen",
        json!({"spec": reference("zoo.PenSpec"), "status": status("mood")}),
    );
    pen["x-kubernetes-print-columns"] = json!("custom-columns=\"TYPE\":.spec.type,KEY:.spec.key");
    let keeper =
        record(json!({"name": typed("string"), "shift": {"type": "string", "default": "day"}}));

    let definitions = json!({
        "zoo.v1.Pen": pen,
        "zoo.v1beta1.Pen": kind("v1beta1", "Pen", json!({"spec": old_spec, "status": status("smell")})),
        "zoo.v1.Annex": kind("v1", "Annex", json!({"spec": reference("zoo.Tree")})),
        "zoo.v1.Type": kind("v1", "Type", json!({"spec": reference("zoo.Tree")})),
        "zoo.v1.Option": kind("v1", "Option", json!({"value": typed("integer"), "Kind": typed("string")})),
        "zoo.v1.Rules": kind("v1", "Rules", json!({"spec": typed("object"), "status": status("mood")})),
        "zoo.PenSpec": new_spec,
        "zoo.Keeper": merged(keeper, json!({"required": ["name"], "description": MARKDOWN})),
        "clinic.Keeper": record(json!({"licence": typed("string")})),
        "zoo.String": record(json!({"value": typed("string")})),
        "zoo.Tree": record(json!({"branches": list(reference("zoo.Tree"))})),
    });

    let get = json!({"get": {"responses": {"200": {"description": "OK"}}}});
    let mut paths = json!({});
    for (_, plural) in &KINDS[1..] {
        paths[format!("/apis/{GROUP}/v1/{plural}")] = get.clone();
    }
    // Its definition has no status.
    paths[format!("/apis/{GROUP}/v1/annexes/{{name}}/status")] = get.clone();
    for version in ["v1", "v1beta1"] {
        for tail in ["", "/{name}/status", "/{name}/scale"] {
            paths[format!("/apis/{GROUP}/{version}/namespaces/{{namespace}}/pens{tail}")] =
                get.clone();
        }
    }
    let info = json!({"title": "zoo", "version": "1"});
    json!({"swagger": "2.0", "info": info, "paths": paths, "definitions": definitions})
}

/// That of v1.
pub fn discovery() -> Value {
    let verbs = [
        "create", "delete", "get", "list", "patch", "update", "watch",
    ];
    let mut resources = KINDS.map(|(kind, plural)| {
        json!({"name": plural, "singularName": "", "kind": kind, "namespaced": kind == PEN.name, "verbs": verbs})
    });
    resources[0]["singularName"] = json!("enclosure");
    resources[0]["shortNames"] = json!(["pn", "enc"]);
    resources[0]["categories"] = json!(["zoo"]);
    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": PEN.api_version, "resources": resources})
}

/// A spec at v1 with a value in every field.
pub fn pen_spec() -> Value {
    json!({
        "type": "aviary",
        "self": true,
        "$ref": "a",
        "3d": 1.5,
        "名前": "b",
        "hostIPs": ["c"],
        "host_ips": {"d": ["e"]},
        "host-ips": [[[1]]],
        "replicas": 2,
        "key": "AAE=",
        "keys": {"f": "AAI="},
        "opens": "2020-01-01T00:00:00.5+02:00",
        "fed": LONG_AGO,
        "woke": "2020-01-01T00:00:00.120000Z",
        "port": "http",
        "food": {"seeds": "2Gi", "ants": 5_000_000_000_i64},
        "anything": [1, {"g": "h"}],
        "objects": [{"i": {"j": 1}}],
        "partlyKnown": {"a": "k", "unknown": [1]},
        "labels": {"l": "m"},
        "keeper": {"name": "Ann"},
        "keepers": [{"name": "Ann", "shift": "night"}],
        "vet": {"licence": "n"},
        "text": {"value": "o"},
        "tree": {"branches": [{"branches": []}]},
        "animals": [{"name": "owl", "care": {"diet": "mice", "walks": 1}}],
        "size": 9,
    })
}
