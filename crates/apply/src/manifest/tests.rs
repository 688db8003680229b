use super::*;
use serde_json::{Value, json};
use std::fs;

const HEAD: &str = "apiVersion: x/v1\nkind: Toy\n";
const A: &str = r#"{"apiVersion": "x/v1", "kind": "Toy", "id": "a"}"#;
const B: &str = r#"{"apiVersion": "x/v1", "kind": "Toy", "id": "b"}"#;

#[track_caller]
fn objects(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let input = parse("f", bytes.as_ref());
    assert!(input.errors.is_empty(), "{:?}", input.errors);
    input
        .manifests
        .into_iter()
        .map(|manifest| manifest.object)
        .collect()
}

fn errors(bytes: impl AsRef<[u8]>) -> String {
    let input = parse("f", bytes.as_ref());
    let messages: Vec<String> = input.errors.iter().map(ReadError::to_string).collect();
    messages.join("\n")
}

#[test]
fn every_layout_gives_the_same_objects() {
    let a = format!("{HEAD}id: a\n");
    let b = format!("{HEAD}id: b\n");
    let plain = format!("{a}---\n{b}");
    let texts = [
        plain.clone(),
        plain.replace('\n', "\r\n"),
        plain.trim_end().to_owned(),
        format!("\u{feff}{plain}"),
        format!("# top\n--- # one\n{a}---  \t\n{b}...\n"),
        format!("---\n---\n# only this\n---\nnull\n---\n{{}}\n---\n{plain}---\n"),
        format!("{A}{B}"),
        format!("\u{feff}\n\t{A}\r\nnull {{}}\n{B}\n"),
        format!("{A}\n---\n{B}"),
        format!("{A}\n---\n{b}"),
        format!("{{apiVersion: x/v1, kind: Toy, id: a}}\n---\n{b}"),
        format!("items:\n- {A}\n- {B}"),
        format!("apiVersion: v1\nkind: List\nmetadata: {{}}\nitems: [{A}, null, {{}}, {B}]"),
        format!("kind: List\nitems: [{{items: [{A}]}}, {{kind: List, items: null}}, {B}]"),
        "apiVersion: x/v1\nkind: ToyList\nitems: [{id: a}, {kind: Toy, id: b}]".to_owned(),
        r#"{"apiVersion": "x/v1", "kind": "ToyList", "items": [{"id": "a"}, {"id": "b"}]}"#
            .to_owned(),
        format!("items:\n- &first {A}\n- <<: *first\n  id: b"),
    ];
    let expected = [A, B].map(|json| serde_json::from_str::<Value>(json).unwrap());
    for text in texts {
        assert_eq!(objects(&text), expected, "{text}");
    }
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let text = format!("\u{feff}{plain}");
        let utf16: Vec<u8> = text.encode_utf16().flat_map(order).collect();
        assert_eq!(objects(utf16), expected);
    }
}

#[test]
fn an_object_with_items_is_not_a_list() {
    for text in [
        "kind: Toy\nitems: [1]",
        "kind: AllowList\nmetadata: {name: a}\nitems: [1]",
    ] {
        assert_eq!(
            objects(format!("apiVersion: x/v1\n{text}"))[0]["items"],
            json!([1])
        );
    }
}

#[test]
fn scalars_mean_what_they_mean_to_kubectl() {
    for (yaml, expected) in [
        (
            "[0644, 0o17, 08, 0x1F, -0b11, 1_000, 1__0, +1]",
            json!([420, 15, 8, 31, -3, 1000, 10, 1]),
        ),
        (
            "[1.10, 1.0, 1e3, .5, 1e21]",
            json!([1.1, 1, 1000, 0.5, 1e21]),
        ),
        (
            "[yes, y, On, NO, ~, Null]",
            json!([true, true, true, false, null, null]),
        ),
        (
            "[yEs, tRUE, nULL, _1, inf, 1e999]",
            json!(["yEs", "tRUE", "nULL", "_1", "inf", "1e999"]),
        ),
        (
            "[2018-01-01, 1:30, 1.2.3, '0644', \"yes\"]",
            json!(["2018-01-01", "1:30", "1.2.3", "0644", "yes"]),
        ),
        (
            "[!!str 1, !!int '1', !!binary aGk=, !own 1]",
            json!(["1", 1, "hi", "1"]),
        ),
        (
            "{1.10: a, yes: b, 0644: c, 1e7: d}",
            json!({"1.1": "a", "true": "b", "420": "c", "1e+07": "d"}),
        ),
        (
            "{<<: [{a: 1}, {a: 2, b: 2}], b: 3}",
            json!({"a": 1, "b": 3}),
        ),
        ("{a: 1, <<: {a: 2}, '<<': 3}", json!({"a": 2, "<<": 3})),
    ] {
        assert_eq!(
            objects(format!("{HEAD}v: {yaml}"))[0]["v"],
            expected,
            "{yaml}"
        );
    }
    assert_eq!(
        objects(A.replace("\"a\"", r#"[3.0, "\ud83d\ude00\/"]"#))[0]["id"],
        json!([3, "😀/"])
    );
}

#[test]
fn objects_know_where_they_are() {
    for (text, expected) in [
        (
            format!("# c\n{HEAD}---\n---\n\n{HEAD}"),
            ["f:2: document 1", "f:7: document 3"],
        ),
        (
            format!("items:\n- {A}\n\n- {B}"),
            ["f:2: document 1, items[0]", "f:4: document 1, items[1]"],
        ),
        (
            format!("\n{A}\n{{\"items\": [\n\n{B}]}}"),
            ["f:2: document 1", "f:5: document 2, items[0]"],
        ),
    ] {
        let manifests = parse("f", text.as_bytes()).manifests;
        let origins: Vec<String> = manifests
            .iter()
            .map(|manifest| manifest.origin.to_string())
            .collect();
        assert_eq!(origins, expected);
    }
}

#[test]
fn errors_give_the_place_and_the_cause_but_no_values() {
    for (text, expected) in [
        (
            "a: hunter2\na: hunter2",
            "f:2: document 1: duplicate key \"a\"",
        ),
        ("1: hunter2\n'1': b", "f:2: document 1: duplicate key \"1\""),
        ("\"\\e\": 1\n\"\\e\": 2", "duplicate key \"\\u{1b}\""),
        (
            "{}\n{\"a\": \"hunter2\",\n\"a\": 1}",
            "f:3: document 2: duplicate key \"a\"",
        ),
        (
            "{\"a\": \"hunter2\"\n\"b\": 1}",
            "f:2: document 1: invalid JSON: expected `,` or `}`",
        ),
        (
            "a: hunter2\nb: hunter2: c\n",
            "f:2: document 1: invalid YAML: mapping values are not allowed",
        ),
        ("a: hunter2\nb: *c", "f:2: document 1: invalid YAML"),
        ("a:\u{a0}hunter2\nb: 1", "line 1 has a no-break space"),
        ("// hunter2\n{\n\"a\": 1}", "line 1 has a comment"),
        ("a: &a [*a]", "an alias must come after its anchor's value"),
        ("a: .inf", "f:1: document 1: JSON has no infinity"),
        ("a: !!int hunter2", "does not fit its tag"),
        ("~: hunter2", "a key may not be null"),
        ("a: {{ hunter2 }}", "a key may not be a mapping"),
        ("<<: hunter2", "<< merges only mappings"),
        ("hunter2", "f:1: document 1: expected an object"),
        ("kind: Toy", "apiVersion: must be set"),
        (
            "apiVersion: v1\nkind: List\nitems:\n- kind: Toy",
            "f:4: document 1, items[0]: apiVersion: must be set",
        ),
        (
            "apiVersion: v1\nkind: List\nitmes: []",
            "items: must be a sequence",
        ),
        ("items: []\nspec: hunter2", "unknown field \"spec\""),
        ("a: 1\nb\0", "f:2: not text in UTF-8"),
    ] {
        let found = errors(text);
        assert!(
            found.contains(expected) && !found.contains("hunter2"),
            "{text}: {found}"
        );
    }
    assert!(errors(b"a: 1\nb: caf\xe9").starts_with("f:2: not text in UTF-8"));
}

#[test]
fn a_bad_document_does_not_hide_the_next() {
    let input = parse(
        "f",
        format!("a: 1\na: 2\n---\n{A}\n---\n3\n---\n{B}").as_bytes(),
    );
    assert_eq!((input.manifests.len(), input.errors.len()), (2, 2));
}

/// An object that nests `depth` levels deep.
fn nested(depth: usize) -> String {
    let lists = format!("{}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    A.replace("\"a\"", &lists)
}

/// A chain of anchors that starts at `seed`. Each link lists the link before it `width` times.
fn chain(links: usize, width: usize, seed: &str) -> String {
    let mut yaml = format!("a0: &a0 {seed}\n");
    for link in 1..=links {
        let aliases = format!("*a{},", link - 1).repeat(width);
        yaml += &format!("a{link}: &a{link} [{aliases}]\n");
    }
    yaml
}

#[test]
fn limits_hold() {
    for start in ["", "---\n"] {
        objects(format!("{start}{}", nested(limits::DEPTH)));
        for depth in [limits::DEPTH + 1, 100_000] {
            let found = errors(format!("{start}{}", nested(depth)));
            assert!(found.contains("at most 120 levels"), "{found}");
        }
    }
    assert!(errors(chain(200, 1, "x")).contains("at most 120 levels"));
    assert!(errors(chain(30, 9, "x")).contains("aliases may expand to at most"));
    assert!(errors(chain(1, 1000, &"x".repeat(100_000))).contains("aliases may expand to at most"));
    assert!(errors(vec![0; limits::FILE_BYTES + 1]).contains("at most 32 MiB"));
}

#[test]
fn debug_names_an_object_but_shows_no_value() {
    let input = parse(
        "f",
        b"{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: hunter2}}",
    );
    let shown = format!("{input:?}");
    assert!(
        shown.contains("Secret") && shown.contains("login") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[test]
fn the_values_of_all_a_files_documents_count_towards_one_limit_and_maps_weigh_more() {
    let holding =
        |item: &str, count: usize| A.replace("\"a\"", &format!("[{}0]", item.repeat(count)));
    let document = holding("{},", limits::VALUES / 6 / limits::MAP_WEIGHT);
    for separator in ["\n", "\n---\n"] {
        let input = parse("f", [document.as_str(); 6].join(separator).as_bytes());
        assert_eq!(input.manifests.len(), 5);
        assert!(
            matches!(
                input.errors[..],
                [ReadError {
                    cause: Cause::TooLarge,
                    ..
                }]
            ),
            "{:?}",
            input.errors
        );
    }
    assert!(errors(holding("0,", limits::OBJECT_VALUES)).contains("an object may hold at most"));
}

#[test]
fn ten_thousand_objects_fit() {
    assert_eq!(objects(format!("---\n{HEAD}").repeat(10_000)).len(), 10_000);
    assert_eq!(objects(format!("{A}\n").repeat(10_000)).len(), 10_000);
    assert_eq!(
        objects(format!("items:\n- &a {A}\n{}", "- <<: *a\n".repeat(9_999))).len(),
        10_000
    );
}

#[test]
fn folders_are_read_by_name_and_extension() {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir(root.path().join("c")).unwrap();
    std::os::unix::fs::symlink(root.path(), root.path().join("c/loop")).unwrap();
    for name in ["d.yml", "b.json", "a.yaml", "notes.txt", "c/e.yaml"] {
        fs::write(root.path().join(name), A).unwrap();
    }
    let found = |paths: &[&str], folders| {
        let paths: Vec<_> = paths.iter().map(|path| root.path().join(path)).collect();
        let mut names = Vec::new();
        for manifest in read(&paths, folders).manifests {
            let (_, name) = manifest.origin.file.rsplit_once('/').unwrap();
            names.push(name.to_owned());
        }
        names
    };
    assert_eq!(
        found(&["."], Folders::Shallow),
        ["a.yaml", "b.json", "d.yml"]
    );
    assert_eq!(
        found(&["."], Folders::Recursive),
        ["a.yaml", "b.json", "e.yaml", "d.yml"]
    );
    assert_eq!(
        found(&["notes.txt", "c"], Folders::Shallow),
        ["notes.txt", "e.yaml"]
    );
    let missing = read(&["no\nsuch"], Folders::Shallow).errors[0].to_string();
    assert!(
        missing.starts_with("no\\nsuch: cannot read it: No such file"),
        "{missing}"
    );
}
