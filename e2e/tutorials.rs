//! The Rust in the guides and the tutorial is code that is compiled: that of the examples and tests.

use crate::harness::repository;
use std::{collections::BTreeMap, fs};

const TUTORIAL: &str = "docs/tutorial.md";

/// The files that a page may quote a part of.
const QUOTED_SOURCES: [&str; 16] = [
    "crates/core/src/field_rules/table.rs",
    "crates/core/tests/conversion/computed.rs",
    "crates/core/tests/conversion/fixtures.rs",
    "crates/core/tests/conversion/whole.rs",
    "examples/cron/src/plan.rs",
    "examples/cron/tests/cron/conversion.rs",
    "examples/kwok-provider/src/lib.rs",
    "examples/kwok-provider/src/main.rs",
    "examples/kwok-provider/src/server.rs",
    "examples/noticeboard/src/controller.rs",
    "examples/noticeboard/src/lib.rs",
    "examples/noticeboard/src/main.rs",
    "examples/noticeboard/src/rules.rs",
    "examples/noticeboard/src/v2.rs",
    "examples/noticeboard/tests/e2e.rs",
    "examples/resource-claim/rules.rs",
];

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// A fenced block of a page.
struct Block<'a> {
    language: &'a str,
    text: &'a str,
    /// The file that it gives in full or changes, if the text before it ends in "`PATH`:".
    file: Option<&'a str>,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let parts: Vec<&str> = page.split("```").collect();
    let mut blocks = Vec::new();
    for pair in parts.chunks_exact(2) {
        let (language, text) = pair[1].split_once('\n').unwrap();
        let introduction = pair[0].trim_end().strip_suffix("`:");
        let last_code_span = introduction.and_then(|text| text.rsplit('`').next());
        let file = last_code_span.filter(|span| {
            *span == "Cargo.toml" || span.starts_with("src/") || span.starts_with("samples/")
        });
        blocks.push(Block {
            language,
            text,
            file,
        });
    }
    blocks
}

/// The files that a reader has after following this much of the tutorial, by their paths.
fn follow(page: &str) -> BTreeMap<&str, String> {
    let mut files = BTreeMap::new();
    for block in blocks(page) {
        if block.language == "diff" {
            let path = block.file.expect("a diff names its file");
            apply_diff(files.get_mut(path).unwrap(), block.text);
        } else if let Some(path) = block.file {
            files.insert(path, block.text.to_owned());
        }
    }
    files
}

/// The hunks have no line numbers, so each must fit exactly one place.
fn apply_diff(file: &mut String, diff: &str) {
    for hunk in diff.split("@@\n") {
        let mut old = String::new();
        let mut new = String::new();
        for line in hunk.lines() {
            let text = format!("{}\n", line.get(1..).unwrap_or_default());
            if !line.starts_with('+') {
                old += &text;
            }
            if !line.starts_with('-') {
                new += &text;
            }
        }
        assert_eq!(file.matches(&old).count(), 1, "the places for:\n{hunk}");
        *file = file.replace(&old, &new);
    }
}

/// A file of examples/cron, without its unit tests and its `#[path]` attributes.
fn example_file(path: &str) -> String {
    let source = read(&format!("examples/cron/{path}"));
    let code = source.split("\n#[cfg(test)]").next().unwrap();
    code.split_inclusive('\n')
        .filter(|line| !line.starts_with("#[path"))
        .collect()
}

#[test]
fn following_the_tutorial_gives_the_cron_example() {
    let page = read(TUTORIAL);
    let mut files = follow(&page);

    // The example is in the workspace, so it names the framework in another way.
    let manifest = example_file("Cargo.toml");
    let shown = files.remove("Cargo.toml").unwrap();
    let shown = shown.replace(
        r#"path = "../slipway/crates/framework""#,
        "workspace = true",
    );
    let (_, dependencies) = shown.split_once("[dependencies]").unwrap();
    assert!(manifest.contains(dependencies), "{dependencies}");

    for folder in ["samples", "src"] {
        for entry in fs::read_dir(repository().join("examples/cron").join(folder)).unwrap() {
            let path = format!("{folder}/{}", entry.unwrap().file_name().display());
            let shown = files.remove(path.as_str());
            assert_eq!(shown, Some(example_file(&path)), "{path}");
        }
    }
    assert!(files.is_empty(), "the example lacks {:?}", files.keys());
}

#[test]
fn stopping_before_the_second_version_gives_the_one_version_example() {
    let page = read(TUTORIAL);
    let (first_steps, _) = page.split_once("\n## 6. Add a second version").unwrap();
    let files = follow(first_steps);
    assert!(files.contains_key("src/lib.rs"));

    for (path, shown) in files {
        let compiled = match path {
            "Cargo.toml" => continue,
            "src/lib.rs" => "one-version/lib.rs",
            "src/rules.rs" => "one-version/rules.rs",
            shared => shared,
        };
        assert_eq!(shown, example_file(compiled), "{path}");
    }
}

/// Drops white space and doc comment markers, which differ between a source and its quotation.
fn words(code: &str) -> String {
    let words: Vec<&str> = code
        .split_whitespace()
        .filter(|word| *word != "///")
        .collect();
    words.join(" ")
}

#[test]
fn each_other_block_of_rust_is_in_a_compiled_source() {
    let sources = QUOTED_SOURCES.map(|path| words(&read(path)));
    for page in [
        "docs/conversion.md",
        "docs/framework.md",
        "docs/port.md",
        "docs/rust-provider.md",
        TUTORIAL,
    ] {
        let text = read(page);
        let mut quotations = blocks(&text);
        quotations.retain(|block| block.language == "rust");
        if page == TUTORIAL {
            quotations.retain(|block| block.file.is_none());
        }
        assert!(!quotations.is_empty(), "{page} quotes no code");

        for block in quotations {
            for excerpt in block.text.split("// ...").map(words) {
                let is_quoted = sources.iter().any(|source| source.contains(&excerpt));
                assert!(is_quoted, "{page} has code that no source has: {excerpt}");
            }
        }
    }
}
