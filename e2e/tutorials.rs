//! The Rust in the tutorials is quoted from code that is compiled: the examples, and rustdoc.

use crate::harness::repository;
use std::fs;

const SOURCES: [&str; 9] = [
    "crates/operator/src/control/controller.rs",
    "examples/kwok-provider/src/lib.rs",
    "examples/kwok-provider/src/main.rs",
    "examples/noticeboard/src/controller.rs",
    "examples/noticeboard/src/lib.rs",
    "examples/noticeboard/src/main.rs",
    "examples/noticeboard/src/rules.rs",
    "examples/noticeboard/src/v2.rs",
    "examples/noticeboard/tests/e2e.rs",
];

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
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
fn each_block_of_rust_is_in_a_compiled_source() {
    let sources = SOURCES.map(|path| words(&read(path)));
    for page in ["docs/framework.md", "docs/providers.md"] {
        let text = read(page);
        let blocks: Vec<&str> = text.split("```rust").skip(1).collect();
        assert!(!blocks.is_empty(), "{page} shows no code");

        for block in blocks {
            let (code, _) = block.split_once("```").unwrap();
            for excerpt in code.split("// ...").map(words) {
                let is_quoted = sources.iter().any(|source| source.contains(&excerpt));
                assert!(is_quoted, "{page} has code that no source has: {excerpt}");
            }
        }
    }
}
