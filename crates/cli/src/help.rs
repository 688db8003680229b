//! The examples at the end of each command's help.

const EXAMPLES: [(&str, &[&str]); 15] = [
    ("apply", &["apply -f pool.yaml --wait", "apply -R -f manifests --dry-run=server"]),
    ("completion", &["completion bash > /etc/bash_completion.d/slipway", "completion zsh > ~/.zfunc/_slipway"]),
    ("convert", &["convert -f old.yaml --to v1beta1 > new.yaml"]),
    ("delete", &["delete -f pool.yaml"]),
    ("dev", &["dev", "dev --kubernetes-version 1.29"]),
    ("diff", &["diff -f pool.yaml"]),
    (
        "install",
        &["install --image example.com/slipway:1 --providers ssh", "install --webhook-url https://10.0.0.5:9443"],
    ),
    ("manager", &["manager --providers ssh --leader-elect", "manager --watch-namespace team-a --log-format json"]),
    ("manifests", &["manifests --kubernetes-version 1.29 > slipway.yaml", "manifests --output-dir config"]),
    ("migrate", &["migrate plan", "migrate run --image example.com/slipway:1", "migrate rollback"]),
    ("rollout", &["rollout status workers", "rollout undo workers --to-revision 2"]),
    ("status", &["status", "status -A --watch", "status md/workers -o json"]),
    ("uninstall", &["uninstall --context staging"]),
    ("validate", &["validate -R -f manifests"]),
    ("wait", &["wait demo --timeout 5m"]),
];
const FIRST_STEPS: &[&str] = &["dev", "install --image example.com/slipway:1 --providers ssh", "status -A"];

/// `program` is how the user calls it.
pub(crate) fn with_examples(grammar: clap::Command, program: &str) -> clap::Command {
    let text =
        |lines: &[&str]| lines.iter().fold("Examples:".to_owned(), |all, line| format!("{all}\n  {program} {line}"));
    let grammar = grammar.after_help(text(FIRST_STEPS));
    EXAMPLES
        .iter()
        .fold(grammar, |grammar, (name, lines)| grammar.mut_subcommand(name, |it| it.after_help(text(lines))))
}

#[test]
fn every_example_is_a_valid_command_line() {
    for line in EXAMPLES.iter().flat_map(|(_, lines)| *lines).chain(FIRST_STEPS) {
        let words = ["slipway"].into_iter().chain(line.split(' ').take_while(|word| *word != ">"));
        crate::grammar().try_get_matches_from(words).unwrap_or_else(|error| panic!("{line}: {error}"));
    }
}
