//! Short histories of a Machine that are easy to break and that few seeds reach. They run whatever
//! the seed.

use super::{
    fields::{Part, Spelling, Subject, Version},
    history::{Step, Verb},
};

const APPLY: Verb = Verb::Apply { force: false };
const FORCE: Verb = Verb::Apply { force: true };

pub fn histories(machine: &Subject) -> [(&'static str, Vec<Step>); 4] {
    let old = |verb, set: &[(&str, usize)]| Step {
        manager: "old",
        version: Version::Old,
        spelling: Spelling::ProviderConfig,
        part: Part::Main,
        verb,
        set: set
            .iter()
            .map(|(path, choice)| (machine.field_at(path), *choice))
            .collect(),
        unset: Vec::new(),
    };
    let new = |verb, set| Step {
        manager: "new",
        version: Version::New,
        ..old(verb, set)
    };
    let config = ("spec.provider", 0);
    let other_config = ("spec.provider", 1);
    let takeover = [other_config, ("metadata.annotations.note", 0)];
    [
        (
            "v1beta1 takes over a providerConfig and applies it again",
            vec![
                old(APPLY, &[config, ("metadata.labels.team", 0)]),
                new(FORCE, &takeover),
                new(APPLY, &takeover),
            ],
        ),
        (
            "an apply fills the structs that a Go client sent empty",
            vec![
                old(Verb::Put, &[]),
                new(APPLY, &[("spec.version", 0), ("spec.node.name", 0)]),
            ],
        ),
        (
            "a manager that owns all of the metadata changes version",
            vec![
                old(APPLY, &[("metadata.labels.team", 0)]),
                Step {
                    version: Version::New,
                    ..old(APPLY, &[("metadata.labels.team", 1)])
                },
            ],
        ),
        (
            "a replaced spelling keeps no owner",
            vec![
                old(Verb::Put, &[config]),
                Step {
                    spelling: Spelling::ProviderSpec,
                    ..old(APPLY, &[config])
                },
                old(APPLY, &[config]),
            ],
        ),
    ]
}
