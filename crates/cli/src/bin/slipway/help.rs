//! The examples at the end of each command's help.

/// Each example is shown in the help of its subcommand, and of the subcommands above that one.
const EXAMPLES: &[&str] = &[
    "apply -f pool.yaml --wait",
    "apply -R -f manifests --dry-run=server",
    "completion bash > /etc/bash_completion.d/slipway",
    "completion zsh > ~/.zfunc/_slipway",
    "convert -f old.yaml --to v1beta1 > new.yaml",
    "create cluster -f prod.yaml --image example.com/slipway:1",
    "delete -f pool.yaml",
    "delete cluster prod --namespace prod --kubeconfig prod.kubeconfig",
    "dev",
    "dev --kubernetes-version 1.29",
    "diff -f pool.yaml",
    "install --image example.com/slipway:1 --providers ssh",
    "install --set replicas=3 --values production.yaml --dry-run",
    "install --webhook-url https://10.0.0.5:9443",
    "kubeconfig prod --namespace prod > prod.kubeconfig",
    "manager --providers ssh",
    "manager --watch-namespace team-a --log-format json",
    "manifests --image example.com/slipway:1 --kubernetes-version 1.29 > slipway.yaml",
    "manifests --output-dir config",
    "migrate plan -o json",
    "migrate run --image example.com/slipway:1 --accept uids --scale-down default/controllers",
    "migrate status",
    "migrate rollback",
    "migrate backup --backup fleet.json",
    "migrate crds --group example.com --probe > crds.yaml",
    "migrate parity --crds crds.yaml",
    "migrate parity --group example.com --record parity.json",
    "move -n prod --to-kubeconfig new.kubeconfig --dry-run",
    "move -n prod --to-kubeconfig new.kubeconfig",
    "move -n prod --to-kubeconfig new.kubeconfig --undo",
    "new greeter --group example.com --kind Greeting",
    "new widgets --from-group widgets.example.com",
    "new widgets --openapi swagger.json",
    "provider check cloud --config machine-config.yaml --namespace team",
    "provider credentials ./credentials --host cloud.cloud-provider.svc",
    "provider openapi > provider-protocol.json",
    "provider serve --credentials ./credentials --listen 127.0.0.1:8443",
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

/// The examples in the top-level help.
const FIRST_STEPS: &[&str] = &[
    "dev",
    "create cluster -f prod.yaml --image example.com/slipway:1",
    "install --image example.com/slipway:1 --providers ssh",
    "status -A",
];

/// Adds examples to the help of `root` and of all its subcommands. `program` is the name that the
/// user called it by.
pub(crate) fn with_examples(root: clap::Command, program: &str) -> clap::Command {
    let root = root.after_help(format_examples(program, FIRST_STEPS));
    add_to_subcommands(root, program, "")
}

/// `path` holds the subcommands that lead to `parent`, each followed by a space.
fn add_to_subcommands(parent: clap::Command, program: &str, path: &str) -> clap::Command {
    parent.mut_subcommands(|command| {
        let path = format!("{path}{} ", command.get_name());
        let mut examples = EXAMPLES.to_vec();
        examples.retain(|example| format!("{example} ").starts_with(&path));
        let command = command.after_help(format_examples(program, &examples));
        add_to_subcommands(command, program, &path)
    })
}

fn format_examples(program: &str, examples: &[&str]) -> String {
    let mut text = "Examples:".to_owned();
    for example in examples {
        text += &format!("\n  {program} {example}");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clap_command;

    #[test]
    fn every_example_is_a_valid_command_line() {
        for example in EXAMPLES.iter().chain(FIRST_STEPS) {
            let line = format!("slipway {example}");
            let words = line.split(' ').take_while(|word| *word != ">");
            if let Err(error) = clap_command().try_get_matches_from(words) {
                panic!("{line}: {error}");
            }
        }
    }

    #[test]
    fn every_command_has_an_example() {
        for parent in clap_command().get_subcommands() {
            for command in parent.get_subcommands().chain([parent]) {
                let help = command.get_after_help().unwrap().to_string();
                assert!(help.contains("slipway"), "{}", command.get_name());
            }
        }
    }
}
