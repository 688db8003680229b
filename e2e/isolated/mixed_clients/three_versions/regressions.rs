//! Short histories of a Relay that are easy to break and that few seeds reach. They run whatever
//! the seed.

use super::{
    fields::{
        Field::{self, Address, Host, Note, Port, Retries, Route, Service, Team, Timeout},
        Version::{self, V1, V2, V3},
    },
    history::Step,
};
use crate::{harness::*, isolated::mixed_clients::history::Verb};

const APPLY: Verb = Verb::Apply { force: false };
const FORCE: Verb = Verb::Apply { force: true };

pub fn histories() -> Vec<(&'static str, Vec<Step>)> {
    let mut histories = of_the_split();
    histories.extend(of_the_list());
    histories
}

fn of_the_split() -> Vec<(&'static str, Vec<Step>)> {
    let host = || (Host, json!("a"));
    let port = || (Port, json!(80));
    vec![
        (
            "a part goes although somebody manages another field at the joined version",
            vec![
                step("two", V2, APPLY, [host(), port()]),
                step("one", V1, APPLY, [(Note, json!("a"))]),
                step("two", V2, APPLY, [host()]),
            ],
        ),
        (
            "a joined value stays whole while somebody manages a part of it",
            vec![
                step("one", V1, APPLY, [(Address, json!("a:080"))]),
                step("three", V3, APPLY, [host()]),
                step("one", V1, APPLY, []),
            ],
        ),
        (
            "a part goes in the apply that takes the joined value from its manager",
            vec![
                step("two", V2, APPLY, [host(), port()]),
                step("one", V1, APPLY, [(Address, json!("a:80"))]),
                step("two", V2, APPLY, [(Host, json!("b"))]),
                step("two", V2, FORCE, [(Host, json!("b"))]),
            ],
        ),
        (
            "a manager that goes from the joined value to one part gives up the other",
            vec![
                step("roaming", V1, APPLY, [(Address, json!("a:80"))]),
                step("roaming", V3, APPLY, [host()]),
            ],
        ),
        (
            "a value that failed to convert goes when its manager changes version",
            vec![
                step("roaming", V1, APPLY, [(Address, json!("a:http"))]),
                step("roaming", V3, APPLY, []),
            ],
        ),
        (
            "a host that v1 cannot show conflicts with the address",
            vec![
                step("one", V1, APPLY, [(Address, json!("a:80"))]),
                step("three", V3, APPLY, [(Host, json!("fe80::1"))]),
                step("three", V3, FORCE, [(Host, json!("fe80::1"))]),
                step("one", V1, APPLY, []),
            ],
        ),
        (
            "the manager of a label changes version while a third version is in use",
            vec![
                step("one", V1, APPLY, [(Route("x"), json!("x"))]),
                step("roaming", V2, APPLY, [host(), (Team, json!("a"))]),
                // The API server adds versions back in a random order, so this takes a few tries.
                step("roaming", V3, APPLY, [(Team, json!("a"))]),
                step("roaming", V2, APPLY, [(Team, json!("a"))]),
                step("roaming", V3, APPLY, [(Team, json!("a"))]),
                step("roaming", V2, APPLY, [(Team, json!("a"))]),
            ],
        ),
        (
            "an edited original does not come back when the edit is undone",
            vec![
                step("one", V1, APPLY, [(Address, json!("a:080"))]),
                step("two", V2, Verb::Patch, [(Port, json!(443))]),
                step("two", V2, Verb::Patch, [port()]),
            ],
        ),
    ]
}

fn of_the_list() -> Vec<(&'static str, Vec<Step>)> {
    let route = || (Route("x"), json!("x"));
    let retries = |route| (Retries(route), json!(1));
    let one_second = || (Timeout("x"), json!(1));
    vec![
        (
            "one route's field goes although another route's is kept beside it",
            vec![
                step("two", V2, APPLY, [retries("x"), retries("y")]),
                step("one", V1, APPLY, [route()]),
                step("two", V2, APPLY, [route(), retries("y")]),
            ],
        ),
        (
            "a kept value outlasts the last annotation that anybody manages",
            vec![
                step("two", V2, APPLY, [(Timeout("x"), json!(1500))]),
                step("one", V1, APPLY, [one_second(), (Note, json!("a"))]),
                step("two", V2, APPLY, []),
                step("one", V1, APPLY, [one_second()]),
            ],
        ),
        (
            "a managed field stays although its route is managed only at another version",
            vec![
                step("one", V1, APPLY, [route()]),
                step("two", V2, Verb::Patch, [retries("x")]),
                step("roaming", V2, APPLY, [retries("x")]),
                step("roaming", V2, APPLY, []),
            ],
        ),
        (
            "an object that was emptied within a route keeps no manager",
            vec![
                step("two", V2, Verb::Put, [(Service("x"), json!("a"))]),
                Step {
                    unset: vec![Service("x")],
                    ..step("one", V1, Verb::Patch, [])
                },
                step("three", V3, APPLY, [(Service("x"), json!("b"))]),
            ],
        ),
        (
            "a route that is removed and added again has lost what was kept for it",
            vec![
                step("three", V3, APPLY, [(Timeout("x"), json!("soon"))]),
                Step {
                    unset: vec![Route("x")],
                    ..step("one", V1, Verb::Put, [])
                },
                step("one", V1, APPLY, [route()]),
            ],
        ),
    ]
}

fn step<const N: usize>(
    manager: &'static str,
    version: Version,
    verb: Verb,
    set: [(Field, Value); N],
) -> Step {
    Step::new(manager, version, verb, set.into())
}
