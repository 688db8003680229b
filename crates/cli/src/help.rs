//! The examples at the end of each command's help.

/// Each shows under its command, and under the commands above that.
const EXAMPLES: &[&str] = &[
    "apply -f pool.yaml --wait",
    "apply -R -f manifests --dry-run=server",
    "completion bash > /etc/bash_completion.d/slipway",
    "completion zsh > ~/.zfunc/_slipway",
    "convert -f old.yaml --to v1beta1 > new.yaml",
    "delete -f pool.yaml",
    "dev",
    "dev --kubernetes-version 1.29",
    "diff -f pool.yaml",
    "install --image example.com/slipway:1 --providers ssh",
    "install --set replicas=3 --values production.yaml --dry-run",
    "install --webhook-url https://10.0.0.5:9443",
    "manager --providers ssh",
    "manager --watch-namespace team-a --log-format json",
    "manifests --image example.com/slipway:1 --kubernetes-version 1.29 > slipway.yaml",
    "manifests --output-dir config",
    "migrate plan -o json",
    "migrate run --image example.com/slipway:1 --scale-down default/clusterapi-controllers",
    "migrate status",
    "migrate rollback",
    "migrate backup --backup fleet.json",
    "migrate crds --group example.com > crds.yaml",
    "reference > reference.md",
    "rollout status workers --timeout 30m",
    "rollout history workers",
    "rollout undo workers --to-revision 2",
    "rollout restart workers",
    "rollout pause workers",
    "rollout resume workers",
    "status",
    "status -A --watch",
    "status md/workers -o json",
    "uninstall --context staging",
    "validate -R -f manifests",
    "wait demo --timeout 5m",
];
const FIRST_STEPS: &[&str] = &[
    "dev",
    "install --image example.com/slipway:1 --providers ssh",
    "status -A",
];

/// `program` is how the user calls it.
pub(crate) fn with_examples(grammar: clap::Command, program: &str) -> clap::Command {
    below(
        grammar.after_help(text(program, FIRST_STEPS.iter())),
        program,
        "",
    )
}

fn below(command: clap::Command, program: &str, path: &str) -> clap::Command {
    command.mut_subcommands(|command| {
        let path = format!("{path}{} ", command.get_name());
        let lines = EXAMPLES
            .iter()
            .filter(|line| format!("{line} ").starts_with(&path));
        below(command.after_help(text(program, lines)), program, &path)
    })
}

fn text<'a>(program: &str, lines: impl Iterator<Item = &'a &'a str>) -> String {
    lines.fold("Examples:".to_owned(), |all, line| {
        format!("{all}\n  {program} {line}")
    })
}

#[test]
fn every_example_is_a_valid_command_line() {
    for line in EXAMPLES.iter().chain(FIRST_STEPS) {
        let words = ["slipway"]
            .into_iter()
            .chain(line.split(' ').take_while(|word| *word != ">"));
        crate::grammar()
            .try_get_matches_from(words)
            .unwrap_or_else(|error| panic!("{line}: {error}"));
    }
}

#[test]
fn every_command_has_one() {
    let grammar = crate::grammar();
    for command in grammar
        .get_subcommands()
        .flat_map(|command| command.get_subcommands().chain([command]))
    {
        assert!(
            command
                .get_after_help()
                .unwrap()
                .to_string()
                .contains("slipway"),
            "{}",
            command.get_name()
        );
    }
}
