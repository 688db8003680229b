//! Holds the framework against conversions that others wrote: Kubernetes' own, for ResourceClaim.
//!
//! The kind is written twice, with a `table` and with `whole` objects. Each differs from the server
//! in one empty value, and the test asserts exactly that. Both values come from Go fields without
//! `omitempty`, in k8s.io/api/resource/v1beta1/types.go:
//!
//! - `DeviceRequest.DeviceClassName`. At v1beta1 the server writes `deviceClassName: ""` in a
//!   `firstAvailable` request, and reads that as absent (`hasAnyMainRequestFieldsSet` in
//!   pkg/apis/resource/v1beta1/conversion.go). A table adds no field that its input does not imply,
//!   and loses none. So it never writes the empty name by itself, and preserves one that it reads.
//! - `DeviceClaim.Requests`. The server writes `requests: null` in a claim that has none. A table
//!   copies that, but a Rust type reads it as `None` and leaves it out.
#![allow(clippy::unwrap_used)]

mod claims;
mod server;
mod table;
mod variety;
mod versions;
mod whole;

use futures::{StreamExt, stream};
use serde_json::{Value, json};
use server::Server;
use slipway_framework::core::{Kind, testing::check_conversion};

const VERSIONS: [&str; 3] = ["v1beta1", "v1beta2", "v1"];
const CLAIMS: usize = 1000;
const CONCURRENT_WRITES: usize = 8;

/// Where the empty class names of v1beta1 are preserved.
const EMPTY_NAMES: &str =
    "conversion.resource.k8s.io/v1beta1.spec.devices.requests.item.deviceClassName";

#[test]
fn the_table_keeps_every_law() {
    check_conversion(&table::kind(), 1, 100).unwrap();
}

/// A `Quantity` reads the number 1 and writes "1". The server does so too, but in a status nothing
/// can give the number back, and the check has to say so.
#[test]
fn the_check_finds_what_typed_conversion_changes_in_a_status() {
    let error = check_conversion(&whole::kind(), 1, 100).unwrap_err();
    let error = error.to_string();
    assert!(error.contains("must be lossless"), "{error}");
    assert!(error.contains("consumedCapacity"), "{error}");
}

mod isolated {
    use super::*;

    #[tokio::test]
    async fn claims_convert_as_the_api_server_converts_them() {
        let server = Server::start().await;
        // A third of the claims are written at each version.
        let seeds = (0..).zip(VERSIONS.into_iter().cycle()).take(CLAIMS);
        let writes = stream::iter(seeds)
            .map(|(seed, version)| server.create(claims::generate(seed, version), version))
            .buffer_unordered(CONCURRENT_WRITES);
        assert_eq!(writes.count().await, CLAIMS);

        let v1beta1 = server.list("v1beta1").await;
        let v1beta2 = server.list("v1beta2").await;
        let v1 = server.list("v1").await;
        assert_eq!([v1beta1.len(), v1beta2.len(), v1.len()], [CLAIMS; 3]);

        let table = table::kind();
        let whole = whole::kind();
        variety::assert_varied(&table, &v1);
        for index in 0..CLAIMS {
            let views = [&v1beta1[index], &v1beta2[index], &v1[index]];
            check_table(&table, views);
            check_whole(&whole, views);
        }
    }
}

/// It takes one claim, as the server gives it at each version.
fn check_whole(kind: &Kind, [v1beta1, v1beta2, v1]: [&Value; 3]) {
    assert_same(&convert(kind, v1beta2, v1), v1);
    assert_same(&convert(kind, v1, v1beta2), v1beta2);
    for newer in [v1beta2, v1] {
        let expected = without_null_requests(newer);
        assert_same(&convert(kind, v1beta1, newer), &expected);
        let expected = without_null_requests(v1beta1);
        assert_same(&convert(kind, newer, v1beta1), &expected);
    }
}

fn without_null_requests(claim: &Value) -> Value {
    let mut claim = claim.clone();
    let devices = &mut claim["spec"]["devices"];
    if *devices == json!({"requests": null}) {
        *devices = json!({});
    }
    claim
}

fn check_table(kind: &Kind, [v1beta1, v1beta2, v1]: [&Value; 3]) {
    assert_same(&convert(kind, v1beta2, v1), v1);
    assert_same(&convert(kind, v1, v1beta2), v1beta2);
    for newer in [v1beta2, v1] {
        check_from_v1beta1(kind, v1beta1, newer);
        check_to_v1beta1(kind, newer, v1beta1);
    }
}

/// Ours is the server's, with one more annotation if and only if there are empty class names.
fn check_from_v1beta1(kind: &Kind, v1beta1: &Value, newer: &Value) {
    let ours = convert(kind, v1beta1, newer);

    let mut expected = newer.clone();
    if !first_available_requests(&mut expected).is_empty() {
        let preserved = &ours["metadata"]["annotations"][EMPTY_NAMES];
        assert!(preserved.is_string(), "{ours}");
        expected["metadata"]["annotations"][EMPTY_NAMES] = preserved.clone();
    }
    assert_same(&ours, &expected);

    // With that annotation, the way back gives the server's v1beta1 in full.
    assert_same(&convert(kind, &ours, v1beta1), v1beta1);
}

/// Ours is the server's, without the empty class name of each `firstAvailable` request.
fn check_to_v1beta1(kind: &Kind, newer: &Value, v1beta1: &Value) {
    let mut expected = v1beta1.clone();
    for request in first_available_requests(&mut expected) {
        let class = request.as_object_mut().unwrap().remove("deviceClassName");
        assert_eq!(class, Some(json!("")));
    }
    assert_same(&convert(kind, newer, v1beta1), &expected);
}

fn first_available_requests(claim: &mut Value) -> Vec<&mut Value> {
    let Some(Value::Array(requests)) = claim.pointer_mut("/spec/devices/requests") else {
        return Vec::new();
    };
    requests
        .iter_mut()
        .filter(|request| request.get("firstAvailable").is_some())
        .collect()
}

/// Converts `claim` to the version that `like` has.
fn convert(kind: &Kind, claim: &Value, like: &Value) -> Value {
    let version = like["apiVersion"].as_str().unwrap();
    kind.convert(claim, version).unwrap()
}

/// Compares whole objects, with their metadata and status.
#[track_caller]
fn assert_same(ours: &Value, expected: &Value) {
    assert!(
        ours == expected,
        "ours needs {}\nto become {expected}",
        json_patch::diff(ours, expected)
    );
}
