//! Whole-object functions that fail, join fields, or drop an object.

use crate::fixtures::{after_edit, object};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use slipway_core::{Conversion, Kind, admission::Request};

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v1",
    kind = "App",
    root = "Older",
    status = "Status"
)]
struct OldSpec {
    address: Option<String>,
    cert: Option<String>,
}

#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "example.com",
    version = "v2",
    kind = "App",
    root = "Newer",
    status = "Status"
)]
struct NewSpec {
    host: Option<String>,
    port: Option<i32>,
    tls: Option<Tls>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Tls {
    cert: Option<String>,
    min: Option<i32>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
struct Status {
    code: i32,
}

impl TryFrom<Older> for Newer {
    type Error = &'static str;

    fn try_from(old: Older) -> Result<Self, Self::Error> {
        if old.status.as_ref().is_some_and(|status| status.code < 0) {
            return Err("the code is negative");
        }
        let mut parts = old
            .spec
            .address
            .iter()
            .flat_map(|address| address.split(':'));
        let spec = NewSpec {
            host: parts.next().map(str::to_owned),
            port: parts
                .next()
                .map(str::parse)
                .transpose()
                .map_err(|_| "bad port")?,
            tls: old.spec.cert.clone().map(|cert| Tls {
                cert: Some(cert),
                min: None,
            }),
        };
        Ok(Self {
            status: old.status,
            ..Self::new("a", spec)
        })
    }
}

impl From<Newer> for Older {
    fn from(new: Newer) -> Self {
        let host = new.spec.host.filter(|host| !host.contains(':'));
        let port = new
            .spec
            .port
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let spec = OldSpec {
            address: host.map(|host| host + &port),
            cert: new.spec.tls.and_then(|tls| tls.cert),
        };
        Self {
            status: new.status,
            ..Self::new("a", spec)
        }
    }
}

fn kind() -> Kind {
    let default = |app: &mut Newer, _: Option<&Newer>| {
        app.spec.port.get_or_insert(80);
    };
    Kind::stored_as::<Newer>()
        .also_serves::<Older>(Conversion::whole::<Older, Newer>())
        .defaulter(default)
        .build()
}

#[test]
fn a_spec_that_did_not_convert_survives_defaults_and_writes_at_the_other_version() {
    let kind = kind();
    let original = object("v1", json!({"address": "a:http", "cert": "c"}));
    assert_eq!(
        kind.mutate(Request::new(&original, None)).unwrap(),
        original
    );

    let stored = kind.convert(&original, "v2").unwrap();
    assert_eq!(stored["spec"], json!({}));
    let written = kind.mutate(Request::new(&stored, Some(&stored))).unwrap();
    assert_eq!(kind.convert(&written, "v1").unwrap(), original);
}

#[test]
fn a_status_that_does_not_convert_leaves_the_spec_alone() {
    let mut original = object("v1", json!({"address": "a"}));
    original["status"] = json!({"code": -1});
    let converted = kind().convert(&original, "v2").unwrap();
    assert_eq!(converted["spec"], json!({"host": "a"}));
    assert_eq!(converted["status"], original["status"]);
}

#[test]
fn a_field_comes_back_unless_it_was_edited_itself_or_through_a_join() {
    for (spec, edited, expected) in [
        (
            json!({"tls": {"min": 13}}),
            json!({"cert": "c"}),
            json!({"tls": {"min": 13, "cert": "c"}}),
        ),
        (
            json!({"tls": {"min": 13, "cert": "c"}}),
            json!({}),
            json!({"tls": {"min": 13}}),
        ),
        (
            json!({"host": "fe80::1", "port": 80, "tls": {"min": 13}}),
            json!({"address": "a"}),
            json!({"host": "a", "tls": {"min": 13}}),
        ),
    ] {
        assert_eq!(
            after_edit(&kind(), &object("v2", spec), "v1", edited),
            expected
        );
    }
}
