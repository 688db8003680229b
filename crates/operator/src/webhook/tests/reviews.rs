//! What good and malformed reviews get.

use super::{
    client::{Answer, PROTOCOLS},
    rig::*,
};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

#[tokio::test]
async fn all_three_webhooks_answer_over_both_protocols() {
    let rig = Rig::start(NO_TIMEOUTS);
    for protocol in PROTOCOLS {
        let mut client = rig.client(protocol).await;
        let head = client
            .send("POST", MUTATE, admission(note(json!({}))))
            .await
            .head()
            .await;
        assert_eq!(head.version(), protocol);
        assert_eq!(head.headers()["content-type"], "application/json");
        let patch = Answer::read(head).await.unwrap().response()["patch"].take();
        let patch: ByteString = serde_json::from_value(patch).unwrap();
        let patch: Value = serde_json::from_slice(&patch.0).unwrap();
        assert_eq!(
            patch,
            json!([{"op": "add", "path": "/spec/words", "value": "blank"}])
        );

        let rude = note(json!({"words": "rude"}));
        let refusal = client
            .post(VALIDATE, admission(rude.clone()))
            .await
            .response();
        assert_eq!(refusal["allowed"], false);
        assert_eq!(refusal["status"]["code"], 422);
        assert_eq!(
            refusal["status"]["details"]["causes"][0]["field"],
            "spec.words"
        );

        let converted = client
            .post(CONVERT, conversion(rude, "example.com/v2"))
            .await
            .response();
        assert_eq!(
            converted["convertedObjects"][0]["spec"],
            json!({"text": "rude"})
        );
    }
}

#[tokio::test]
async fn a_malformed_review_gets_a_4xx_with_its_reason() {
    let good = admission(note(json!({})));
    let list = conversion(note(json!({})), "example.com/v2");
    let not_utf8 = [
        br#"{"ignored":""#,
        &[0xff][..],
        br#"","#,
        &good.as_bytes()[1..],
    ]
    .concat();
    let cases: [(&str, &str, Vec<u8>, u16, &str); _] = [
        ("POST", MUTATE, "".into(), 400, "EOF while parsing"),
        (
            "POST",
            MUTATE,
            "kind: Note".into(),
            400,
            "expected value at line 1",
        ),
        ("POST", MUTATE, not_utf8, 400, "invalid utf-8"),
        (
            "POST",
            MUTATE,
            list.clone().into(),
            400,
            "takes kind AdmissionReview of admission.k8s.io/v1",
        ),
        (
            "POST",
            CONVERT,
            good.clone().into(),
            400,
            "takes kind ConversionReview of apiextensions.k8s.io/v1",
        ),
        (
            "POST",
            MUTATE,
            good.replace("k8s.io/v1", "k8s.io/v1beta1").into(),
            400,
            "of admission.k8s.io/v1",
        ),
        (
            "POST",
            VALIDATE,
            good.replace("request", "other").into(),
            400,
            "missing field `request`",
        ),
        (
            "POST",
            VALIDATE,
            good.replace("object", "other").into(),
            400,
            "request.object must be an object",
        ),
        (
            "POST",
            MUTATE,
            admission(json!([])).into(),
            400,
            "request.object must be an object",
        ),
        (
            "POST",
            VALIDATE,
            good.replace("CREATE", "UPDATE").into(),
            400,
            "request.oldObject must be an object",
        ),
        (
            "POST",
            VALIDATE,
            good.replace("CREATE", &"é".repeat(9000)).into(),
            400,
            "unknown variant",
        ),
        (
            "POST",
            CONVERT,
            list.replace("objects", "other").into(),
            400,
            "request.objects must be a list",
        ),
        (
            "POST",
            CONVERT,
            conversion(json!(7), "v2").into(),
            400,
            "objects[0]: not an object with an apiVersion",
        ),
        (
            "POST",
            MUTATE,
            r#"{"a":"#.repeat(100_000).into(),
            400,
            "EOF while parsing",
        ),
        (
            "POST",
            CONVERT,
            "[".repeat(100_000).into(),
            400,
            "invalid type: sequence",
        ),
        ("GET", MUTATE, "".into(), 405, "POST only"),
        ("PUT", MUTATE, good.clone().into(), 405, "POST only"),
        (
            "POST",
            "/mutate/others.example.com",
            good.clone().into(),
            404,
            "no webhook at this path",
        ),
    ];
    let rig = Rig::start(NO_TIMEOUTS);
    for protocol in PROTOCOLS {
        let mut client = rig.client(protocol).await;
        for (method, path, body, status, reason) in cases.clone() {
            let text = client
                .send(method, path, body)
                .await
                .answer()
                .await
                .says(status, reason);
            assert!(text.len() <= 1025, "a reason of {} bytes", text.len());
        }
        client.assert_served().await;
    }
    rig.await_memory(0).await;
}

/// Lists within lists that give an object this many levels, if they are a field of its spec.
fn nested_lists(levels: usize) -> String {
    "[".repeat(levels - 2) + &"]".repeat(levels - 2)
}

/// Replaces the string `NEST` in a review. No `Value` could be nested that deeply.
fn with_nesting(review: String, levels: usize) -> String {
    review.replace(r#""NEST""#, &nested_lists(levels))
}

#[tokio::test]
async fn an_object_that_nests_too_deeply_is_refused_but_still_converts() {
    let rig = Rig::start(NO_TIMEOUTS);
    let mut client = rig.client(PROTOCOLS[1]).await;
    let object = note(json!({"extra": "NEST"}));
    for path in [MUTATE, VALIDATE] {
        let review = |levels| with_nesting(admission(object.clone()), levels);
        assert_eq!(
            client.post(path, review(100)).await.response()["allowed"],
            true
        );
        for levels in [101, 100_000] {
            let status = client.post(path, review(levels)).await.response()["status"].take();
            assert_eq!(status["code"], 422);
            let message = status["message"].as_str().unwrap();
            assert!(message.contains("at most 100 levels"), "{status}");
        }
    }

    let review = with_nesting(conversion(object, "example.com/v2"), 100_000);
    let answer = client.post(CONVERT, review).await;
    answer.says(200, &nested_lists(100_000));
}

#[tokio::test]
async fn a_conversion_to_or_from_an_unknown_version_fails_within_the_review() {
    let rig = Rig::start(NO_TIMEOUTS);
    let mut client = rig.client(PROTOCOLS[1]).await;
    for (from, to) in [
        ("example.com/v1", "example.com/v9"),
        ("example.com/v9", "example.com/v2"),
    ] {
        let response = client
            .post(CONVERT, conversion(json!({"apiVersion": from}), to))
            .await
            .response();
        let message = r#"objects[0]: Note has no version "example.com/v9"; it has v2, v1"#;
        assert_eq!(
            response,
            json!({"uid": "u", "result": {"status": "Failure", "message": message}})
        );
    }
}

#[tokio::test]
async fn a_list_keeps_its_order_and_names_its_first_failure() {
    let rig = Rig::start(NO_TIMEOUTS);
    let mut client = rig.client(PROTOCOLS[1]).await;
    let words: Vec<String> = (0..600).map(|index| format!("{index:02000}")).collect();
    let notes: Vec<Value> = words
        .iter()
        .map(|words| note(json!({"words": words})))
        .collect();
    for count in [0, 1, 600] {
        let response = client
            .post(CONVERT, list_conversion(&notes[..count], "example.com/v2"))
            .await
            .response();
        let converted = response["convertedObjects"].as_array().unwrap();
        let texts = converted.iter().map(|note| &note["spec"]["text"]);
        assert!(texts.eq(&words[..count]), "{count} objects");
    }

    let padded = list_conversion(&notes[..2], "example.com/v2") + &" ".repeat(2 << 20);
    assert_eq!(
        client.post(CONVERT, padded).await.response()["convertedObjects"][1]["spec"]["text"],
        words[1]
    );

    for first in [0, 100, 550] {
        let mut notes = notes.clone();
        notes[first..].fill(json!({"apiVersion": "example.com/v9"}));
        let answer = client
            .post(CONVERT, list_conversion(&notes, "example.com/v2"))
            .await;
        answer.says(200, &format!("objects[{first}]: Note has no version"));
    }
}

#[tokio::test]
async fn the_key_that_the_parser_reserves_converts_but_is_not_admitted() {
    let rig = Rig::start(NO_TIMEOUTS);
    let mut client = rig.client(PROTOCOLS[1]).await;
    let odd = r#"{"$serde_json::private::RawValue":1,"$serde_json::private::RawValue_":2}"#;
    let with_odd = |review: String| review.replace(r#""ODD""#, odd);
    let object = note(json!({"words": "ODD"}));
    let review = with_odd(conversion(object.clone(), "example.com/v2"));
    client
        .post(CONVERT, review)
        .await
        .says(200, &format!(r#""spec":{{"text":{odd}}}"#));

    let review = with_odd(admission(object));
    for review in [review.replace('$', r"\u0024"), review] {
        client
            .post(VALIDATE, review)
            .await
            .says(200, "this key is reserved");
    }
}

#[tokio::test]
async fn the_key_that_the_parser_reserves_is_ignored_in_a_status() {
    let rig = Rig::start(NO_TIMEOUTS);
    let mut client = rig.client(PROTOCOLS[1]).await;
    let mut object = note(json!({}));
    object["status"] = json!({"odd": "ODD"});
    let odd = r#"{"$serde_json::private::RawValue":"{"}"#;
    let review = admission(object).replace(r#""ODD""#, odd);

    let response = client.post(MUTATE, review.clone()).await.response();
    assert_eq!(response["patchType"], "JSONPatch");
    let response = client.post(VALIDATE, review).await.response();
    assert_eq!(response["allowed"], true);
}

#[tokio::test]
async fn a_rule_that_panics_costs_one_call() {
    let rig = Rig::start(NO_TIMEOUTS);
    for protocol in PROTOCOLS {
        let mut client = rig.client(protocol).await;
        for padding in [0, 100_000] {
            let review = admission(note(json!({"words": "panic"}))) + &" ".repeat(padding);
            client.post(VALIDATE, review).await.says(500, "panicked");
        }
        client.assert_served().await;
    }
}
