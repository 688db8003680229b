//! A kind in three versions, with a step of each sort.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use slipway_core::{Conversion, Kind, Opaque};
use std::collections::BTreeMap;

pub(crate) mod v1 {
    use super::*;

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "example.com", version = "v1", kind = "App", status = "Status")]
    #[kube(scale(
        spec_replicas_path = ".spec.size",
        status_replicas_path = ".status.size"
    ))]
    pub(crate) struct Spec {
        #[schemars(example = &"a:80")]
        address: Option<String>,
        size: Option<i32>,
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["id"]))]
        disks: Option<Vec<Disk>>,
        routes: Option<BTreeMap<String, Vec<Route>>>,
        delays: Option<Vec<String>>,
        limits: Option<BTreeMap<String, String>>,
        hosts: Option<Vec<String>>,
        values: Option<Opaque>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    struct Disk {
        id: String,
        class: Option<String>,
        #[schemars(example = &"2m")]
        timeout: Option<String>,
        legacy: Option<bool>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    struct Route {
        path: Option<String>,
        method: Option<String>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub(crate) struct Status {
        down: Option<bool>,
    }
}

pub(crate) mod v2 {
    use super::*;

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(group = "example.com", version = "v2", kind = "App", status = "Status")]
    #[kube(scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.size"
    ))]
    pub(crate) struct Spec {
        pub(crate) host: Option<String>,
        pub(crate) port: Option<i32>,
        pub(crate) replicas: Option<i32>,
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
        pub(crate) volumes: Option<Vec<Volume>>,
        routes: Option<BTreeMap<String, Vec<Route>>>,
        pub(crate) delays: Option<Vec<i64>>,
        limits: Option<BTreeMap<String, i64>>,
        hosts: Option<Vec<Host>>,
        values: Option<Opaque>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub(crate) struct Volume {
        name: String,
        pub(crate) storage: Option<Storage>,
        seconds: Option<i64>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub(crate) struct Storage {
        pub(crate) class: Option<String>,
        pub(crate) zone: Option<String>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub(crate) struct Route {
        path: Option<String>,
        method: Option<String>,
        weight: Option<i32>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub(crate) struct Host {
        name: Option<String>,
        alias: Option<String>,
    }

    #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
    pub(crate) struct Status {
        up: Option<bool>,
    }
}

pub(crate) mod v3 {
    use super::*;

    #[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
    #[kube(
        group = "example.com",
        version = "v3",
        kind = "App",
        status = "v2::Status"
    )]
    pub(crate) struct Spec {
        url: Option<String>,
        replicas: Option<i32>,
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
        volumes: Option<Vec<v2::Volume>>,
        routes: Option<BTreeMap<String, Vec<v2::Route>>>,
        delays: Option<Vec<i64>>,
        limits: Option<BTreeMap<String, i64>>,
        hosts: Option<Vec<v2::Host>>,
        values: Option<Opaque>,
        paused: Option<bool>,
    }
}

type Address = (Option<String>, Option<i32>);

fn parse_address(text: &str) -> Result<Address, String> {
    assert_ne!(text, "boom", "the author's bug");
    let (host, port) = text.split_once(':').unwrap_or((text, ""));
    let host = Some(host.to_owned()).filter(|host| !host.is_empty());
    match port {
        "" => Ok((host, None)),
        _ => Ok((
            host,
            Some(port.parse().map_err(|_| "the port must be a number")?),
        )),
    }
}

fn format_address((host, port): &Address) -> String {
    let host = host.clone().unwrap_or_default();
    port.map_or(host.clone(), |port| format!("{host}:{port}"))
}

/// `90s` and `2m` parse, and every number prints in seconds.
fn parse_seconds(text: &str) -> Result<i64, &'static str> {
    let (number, unit) = match text.strip_suffix('m') {
        Some(number) => (number, 60),
        None => (text.strip_suffix('s').ok_or("it needs a unit")?, 1),
    };
    let number: i64 = number.parse().map_err(|_| "it needs a number")?;
    number.checked_mul(unit).ok_or("it is too long")
}

fn format_seconds(seconds: &i64) -> String {
    format!("{seconds}s")
}

pub(crate) fn v1_to_v2() -> Conversion {
    Conversion::new()
        .split(
            "spec.address",
            ["spec.host", "spec.port"],
            parse_address,
            format_address,
        )
        .computed("spec.values", "spec.values", Value::clone, Value::clone)
        .moved("spec.size", "spec.replicas")
        .only_in_old("spec.disks[*].legacy")
        .moved("spec.disks[*].id", "spec.disks[*].name")
        .moved("spec.disks[*].class", "spec.disks[*].storage.class")
        .computed(
            "spec.disks[*].timeout",
            "spec.disks[*].seconds",
            parse_seconds,
            format_seconds,
        )
        .moved("spec.disks", "spec.volumes")
        .only_in_new("spec.volumes[*].storage.zone")
        .only_in_new("spec.routes[*][*].weight")
        .computed(
            "spec.delays[*]",
            "spec.delays[*]",
            parse_seconds,
            format_seconds,
        )
        .computed(
            "spec.limits[*]",
            "spec.limits[*]",
            parse_seconds,
            format_seconds,
        )
        .moved("spec.hosts[*]", "spec.hosts[*].name")
        .only_in_new("spec.hosts[*].alias")
        .computed(
            "status.down",
            "status.up",
            |down: &bool| !down,
            |up: &bool| !up,
        )
}

pub(crate) fn v2_to_v3() -> Conversion {
    let to_url = |address: &Address| format!("tcp://{}", format_address(address));
    let from_url = |url: &str| parse_address(url.strip_prefix("tcp://").ok_or("it must be tcp")?);
    Conversion::new()
        .joined(["spec.host", "spec.port"], "spec.url", to_url, from_url)
        .only_in_new("spec.paused")
}

/// It is stored at v2, and has no rules yet.
pub(crate) fn builder() -> slipway_core::KindBuilder<v2::App> {
    Kind::stored_as::<v2::App>()
        .also_serves::<v1::App>(v1_to_v2())
        .converts::<v2::App, v3::App>(v2_to_v3())
}

pub(crate) fn app() -> Kind {
    builder().build()
}

pub(crate) fn object(version: &str, spec: Value) -> Value {
    let api_version = format!("example.com/{version}");
    json!({"apiVersion": api_version, "kind": "App", "metadata": {"name": "a"}, "spec": spec})
}

/// The annotations' keys, without their prefix.
pub(crate) fn kept(object: &Value) -> Vec<&str> {
    let annotations = object["metadata"]["annotations"].as_object();
    let keys = annotations
        .into_iter()
        .flat_map(|annotations| annotations.keys());
    keys.filter_map(|key| key.strip_prefix("conversion.example.com/"))
        .collect()
}

/// The spec after a client of the version `via` has replaced it with `edited`.
pub(crate) fn after_edit(kind: &Kind, original: &Value, via: &str, edited: Value) -> Value {
    let mut there = kind.convert(original, via).unwrap();
    there["spec"] = edited;
    let version = original["apiVersion"].as_str().unwrap();
    kind.convert(&there, version).unwrap()["spec"].take()
}
