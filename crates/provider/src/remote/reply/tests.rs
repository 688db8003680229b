//! What a provider may send, and what becomes of it.

use super::*;
use serde_json::json;

fn reader() -> Reader<'static> {
    let mut redaction = Redaction::default();
    redaction.add(b"hunter22");
    Reader {
        provider: "cloud",
        id_prefix: "cloud://",
        redaction,
    }
}

fn reply(status: u16, body: &str) -> Result<Reply, Error> {
    reader().reply(&Response {
        status: StatusCode::from_u16(status).unwrap(),
        body: body.to_owned().into(),
        retry_after: None,
    })
}

fn find(status: u16, body: &str) -> Result<Option<Server>, Error> {
    reader().found(reply(status, body)?, Reader::server)
}

fn found(server: Value) -> String {
    json!({"result": "Found", "server": server}).to_string()
}

#[test]
fn only_a_plain_not_found_means_that_there_is_no_server() {
    assert_eq!(find(200, r#"{"result": "NotFound", "new": 1}"#), Ok(None));

    let deep = "[".repeat(500) + &"]".repeat(500);
    for (status, body, expected) in [
        (404, r#"{"result": "NotFound"}"#, "answered 404 Not Found"),
        (204, "", "answered 204"),
        (302, "", "answered 302"),
        (501, "", "answered 501"),
        (
            500,
            r#"{"message": "key\nhunter22"}"#,
            "Error: key [redacted]",
        ),
        (200, "", "not JSON"),
        (200, "<html>", "not JSON"),
        (200, r#"{"result": "NotFound""#, "not JSON"),
        (200, &deep, "not JSON"),
        (200, "null", "broke the protocol"),
        (200, "{}", "missing field `result`"),
        (200, r#"{"server": null}"#, "missing field `result`"),
        (200, r#"{"result": "Gone"}"#, "unknown variant `Gone`"),
        (
            200,
            r#"{"result": "Done"}"#,
            "Done is no result of this call",
        ),
        (200, r#"{"result": "Found"}"#, "there is no server"),
    ] {
        let Err(Error::Retryable(message)) = find(status, body) else {
            panic!("{status} {body:.50} is not retried");
        };
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_server_must_be_the_providers_own_and_of_bounded_size() {
    let go = found(json!({"providerID": "cloud://1", "addresses": null, "status": null}));
    assert_eq!(find(200, &go), Ok(Some(Server::new("cloud://1"))));
    let leaky = found(json!({"providerID": "cloud://1", "status": {"userData": "#cloud-config"}}));
    let status = find(200, &leaky).unwrap().unwrap().status;
    assert_eq!(status, Some(json!({"userData": "[redacted]"}).into()));

    let deep = (0..33).fold(json!(1), |inner, _| json!([inner]));
    let address = json!({"type": "InternalIP", "address": "10.0.0.1"});
    for (field, value, expected) in [
        ("providerID", json!("ssh://rack/1"), "starts with cloud://"),
        ("providerID", json!("cloud://"), "starts with cloud://"),
        ("providerID", json!("cloud://a\nb"), "one word"),
        (
            "providerID",
            json!(format!("cloud://{}", "a".repeat(512))),
            "one word",
        ),
        (
            "addresses",
            json!(vec![address; 33]),
            "addresses are too many",
        ),
        ("addresses", json!([{"type": "InternalIP"}]), "malformed"),
        ("status", deep, "32 levels"),
        (
            "status",
            json!({"a": "a".repeat(16 * 1024)}),
            "more than 16 KiB",
        ),
    ] {
        let mut server = json!({"providerID": "cloud://1"});
        server[field] = value;
        let message = find(200, &found(server)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_wait_is_neither_a_busy_loop_nor_endless_and_a_reason_is_one_word() {
    for (asked, seconds) in [
        (json!(0), 1),
        (json!(-5), 1),
        (json!(1e300), 300),
        (json!(null), 5),
    ] {
        let body = json!({"result": "Pending", "retryAfterSeconds": asked, "message": "m"});
        let progress = reader().progress(reply(200, &body.to_string()).unwrap(), Reader::server);
        assert_eq!(
            progress,
            Ok(Progress::pending(Duration::from_secs(seconds), "m"))
        );
    }
    for (reason, expected) in [("NoQuota", "NoQuota"), ("no quota!", "ProviderFailed")] {
        let body = json!({"result": "Failed", "reason": reason, "message": "m"});
        assert_eq!(
            find(200, &body.to_string()),
            Err(Error::terminal(expected, "m"))
        );
    }
}

#[test]
fn a_description_must_fit_labels_and_annotations() {
    for (zones, memory, expected) in [
        (json!(["b", "a", "b"]), "16Gi", Ok(["a", "b"])),
        (json!(["a b"]), "16Gi", Err("no label values")),
        (json!([""]), "16Gi", Err("no label values")),
        (json!(["a"]), "16 GB", Err("needs quantities")),
    ] {
        let capacity = json!({"cpu": "0.5", "memory": memory});
        let body = json!({"result": "Done", "failureDomains": zones, "capacity": capacity});
        match (
            reader().description(reply(200, &body.to_string()).unwrap()),
            expected,
        ) {
            (Ok(description), Ok(zones)) => assert_eq!(description.failure_domains, zones),
            (Err(error), Err(text)) => assert!(error.to_string().contains(text), "{error}"),
            (other, _) => panic!("{body} gave {other:?}"),
        }
    }
}
