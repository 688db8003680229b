use super::*;
use crate::cases::EditKind;

fn subject() -> Subject {
    let text = json!({"type": "string"});
    Subject::for_test(json!({"spec": {"type": "object", "properties": {
        "mode": {"type": "string", "description": "Either Fast or Slow, as the owner likes."},
        "owner": {"type": "string", "description": "The owner, such as a canary."},
        "users": {"type": "array", "items": text},
        "min": {"type": "integer"},
        "max": {"type": "integer"},
        "tags": {"type": "object", "additionalProperties": text},
        "free": {"x-kubernetes-preserve-unknown-fields": true},
    }}}))
}

fn stored() -> Value {
    json!({
        "metadata": {"name": "tweety", "labels": {"canary": "canary"}},
        "spec": {
            "mode": "Fast", "owner": "canary", "users": ["canary/finch"], "min": 7001, "max": 7002,
            "tags": {"finch": "canary"}, "free": {"canary": [7002, true]}, "finch": "unknown",
        },
        "status": {"note": "canary"},
    })
}

#[test]
fn only_public_values_are_left_and_order_and_references_are_kept() {
    let disguised = Disguise::new(&subject(), &stored()).apply(&subject(), &stored());
    let spec = &disguised["spec"];
    for private in ["canary", "finch", "tweety", "700", "unknown"] {
        assert!(!disguised.to_string().contains(private), "{disguised}");
    }
    assert_eq!(spec["mode"], "Fast");
    assert!(spec["min"].as_i64() < spec["max"].as_i64());
    let (key, _) = fields(&spec["tags"]).next().unwrap();
    assert_eq!(spec["users"][0], format!("{}/{key}", text(&spec["owner"])));
}

#[test]
fn what_the_stored_object_did_not_have_becomes_a_placeholder() {
    let disguise = Disguise::new(&subject(), &stored());
    let view = json!({"spec": {"owner": "CANARY", "min": 14002, "tags": {"new": "canary"}}});
    let expected =
        json!({"owner": any(&json!("")), "min": any(&json!(0)), "tags": any(&json!({}))});
    assert_eq!(disguise.apply(&subject(), &view)["spec"], expected);
}

#[test]
fn an_edit_finds_its_way_to_the_stored_object_and_its_answer_back() {
    let subject = subject();
    let disguise = Disguise::new(&subject, &stored());
    let mut shown = disguise.apply(&subject, &stored());
    let (key, _) = fields(&shown["spec"]["tags"]).next().unwrap();
    let edit = Edit {
        kind: EditKind::Wrong,
        location: Location::parse("spec.tags").join(Segment::Key(key.clone())),
        value: Some(json!("other")),
    };
    let revealed = disguise.reveal(&subject, &edit);
    assert_eq!(revealed.location.to_string(), "spec.tags[finch]");

    let mut sent = subject.content_of(&stored());
    revealed.location.set(&mut sent, revealed.value);
    edit.location.set(&mut shown, edit.value.clone());
    let mut answer = sent.clone();
    answer["spec"]["owner"] = json!("CANARY");
    let mirrored = disguise.mirror(&answer, &sent, &shown, &subject.schema);
    shown["spec"]["owner"] = any(&json!(""));
    assert_eq!(mirrored, shown);
}

#[test]
fn a_refusal_keeps_only_plain_words_and_the_schemas_names() {
    let disguise = Disguise::new(&subject(), &stored());
    for (message, expected) in [
        ("field is immutable", "field is immutable"),
        ("must stay Canary", WITHHELD),
        ("tweety is in use", WITHHELD),
        ("was finch", WITHHELD),
        ("must not be below 7001", WITHHELD),
        ("was []byte{0x63, 0x61}", WITHHELD),
    ] {
        let fault = Fault {
            field: "spec.tags[finch]".to_owned(),
            message: message.to_owned(),
        };
        let censored = disguise.censor(&subject(), &stored(), &fault);
        assert_eq!(censored.field, "spec.tags[*]");
        assert_eq!(censored.message, expected);
    }
}
