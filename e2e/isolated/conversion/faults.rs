//! What a client of each version hears about a bad value.

use super::*;

#[tokio::test]
async fn a_fault_names_the_field_as_the_client_sent_it() {
    let space = local_space().await;
    let fine = json!({"name": "fine"});
    let cases = [
        (
            V1,
            json!({"address": "A:80", "routes": [fine, {"name": "bad", "backend": ""}]}),
            ["spec.address", "spec.routes[1].backend"],
        ),
        (
            V2,
            json!({"host": "A", "routes": [fine, {"name": "bad", "target": {"service": ""}}]}),
            ["spec.host", "spec.routes[1].target.service"],
        ),
        (
            V3,
            json!({"hostname": "A", "routes": [fine, {"name": "bad", "service": ""}]}),
            ["spec.hostname", "spec.routes[1].service"],
        ),
    ];
    for (kind, spec, [host, service]) in cases {
        let reply = space.create(kind, &object(kind, "a", spec)).await;
        let expected = [
            (host, r#"Invalid value: "A": must be lower case"#),
            (service, "Required value: must not be empty"),
        ];
        assert_eq!(refusals(&reply), expected);
    }
}

#[tokio::test]
async fn a_newer_version_is_strict_where_an_older_one_is_lenient() {
    let space = local_space().await;
    let route = |field: &str, timeout: Value| json!({"routes": [{"name": "a", field: timeout}]});

    let port = object(V1, "port", json!({"address": "a:0"}));
    let reply = space.create(V1, &port).await;
    assert_warns(&reply, "spec.address", "must not be zero");
    let timeout = object(V1, "timeout", route("timeoutSeconds", json!(61)));
    let reply = space.create(V1, &timeout).await;
    assert_warns(&reply, "spec.routes[0].timeoutSeconds", "is over a minute");

    let strict = [
        (V2, "timeoutMillis", json!(61_000)),
        (V3, "timeout", json!("61s")),
    ];
    for (kind, field, timeout) in strict {
        let spec = merged(route(field, timeout), json!({"port": 0}));
        let reply = space.create(kind, &object(kind, "strict", spec)).await;
        let path = format!("spec.routes[0].{field}");
        let expected = [
            ("spec.port", "Invalid value: 0: must not be zero"),
            (&path, "Forbidden: is over a minute"),
        ];
        assert_eq!(refusals(&reply), expected);

        // What v1 let in can still be updated at a strict version.
        for name in ["port", "timeout"] {
            let note = annotated("note", kind.api_version);
            space.patch(kind, name, note).await.ok();
        }
    }
}

#[tokio::test]
async fn a_function_that_fails_or_panics_fails_no_request_and_loses_nothing() {
    let space = local_space().await;
    let huge = json!({"routes": [{"name": "a", "timeoutSeconds": i64::MAX}]});
    let soon = json!({"routes": [{"name": "a", "timeout": "soon"}]});
    let bare_route = json!({"routes": [{"name": "a"}]});
    // Each has the warning's path and reason, and then the spec that is stored.
    let cases = [
        (
            V1,
            json!({"address": "a:http"}),
            "spec.address",
            "http is not a port number",
            json!({}),
        ),
        (
            V1,
            json!({"address": "[::1]:80"}),
            "spec.address",
            "brackets are not handled",
            json!({}),
        ),
        (
            V1,
            huge,
            "spec.routes[0].timeoutSeconds",
            "too many seconds",
            bare_route.clone(),
        ),
        (
            V3,
            soon,
            "spec.routes[0].timeout",
            "soon is not a duration",
            bare_route,
        ),
    ];
    for (index, (kind, spec, path, reason, stored)) in cases.into_iter().enumerate() {
        let name = format!("relay-{index}");
        let reply = space.create(kind, &object(kind, &name, spec.clone())).await;
        assert_warns(&reply, path, reason);
        assert_eq!(space.get(V2, &name).await["spec"], stored);

        for other in RELAYS {
            assert_eq!(space.list(other).await.len(), index + 1);
            let read = space.get(other, &name).await;
            let edited = merged(read, annotated("note", other.api_version));
            space.replace(other, &name, &edited).await.ok();
            assert_eq!(space.get(kind, &name).await["spec"], spec);
        }
    }
}

#[tokio::test]
async fn a_value_that_an_older_version_cannot_hold_survives_its_writes() {
    let space = local_space().await;
    let spec = json!({"hostname": "fe80::1", "port": 80});
    space.create(V3, &object(V3, "a", spec.clone())).await.ok();

    let old = space.get(V1, "a").await;
    assert_eq!(old["spec"], json!({"address": null}));
    let edited = merged(old, annotated("note", "seen"));
    space.replace(V1, "a", &edited).await.ok();
    assert_eq!(space.get(V3, "a").await["spec"], spec);
}

#[tokio::test]
async fn a_refusal_of_a_value_that_did_not_convert_gives_the_functions_error() {
    let space = local_space().await;
    let spec = json!({"address": "a:http", "public": true});
    let reply = space.create(V1, &object(V1, "a", spec)).await;
    let [(path, message)] = refusals(&reply)[..] else {
        panic!("expected one fault: {}", reply.body);
    };
    assert_eq!(path, "spec.address");
    assert!(message.contains("http is not a port number"), "{message}");

    let spec = json!({"public": true});
    let reply = space.create(V1, &object(V1, "a", spec)).await;
    let expected = (
        "spec.address",
        "Required value: a public relay needs a host",
    );
    assert_eq!(refusals(&reply), [expected]);
}
