//! Short histories of a Relay that are easy to break and that few seeds reach. They run whatever
//! the seed.

use super::{
    fields::{
        Field::{self, Address, Comment, Host, Note, Port, Retries, Route, Service, Team, Timeout},
        Version::{self, V1, V2, V3},
    },
    history::Step,
};
use crate::{harness::*, isolated::mixed_clients::history::Verb};

const APPLY: Verb = Verb::Apply { force: false };
const FORCE: Verb = Verb::Apply { force: true };

type Titled = (&'static str, Vec<Step>);

pub fn histories() -> Vec<Titled> {
    [
        of_the_split(),
        of_failing_values(),
        of_the_list(),
        of_metadata(),
    ]
    .concat()
}

fn of_the_split() -> Vec<Titled> {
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
            "an update by a manager that also applies gives nothing up",
            vec![
                step("roaming", V1, APPLY, [(Address, json!("a:80"))]),
                step("roaming", V2, Verb::Put, [(Port, json!(443))]),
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

fn of_failing_values() -> Vec<Titled> {
    let ipv6_host = || (Host, json!("fe80::1"));
    let port = || (Port, json!(80));
    vec![
        (
            "a host that v1 cannot show conflicts with the address",
            vec![
                step("one", V1, APPLY, [(Address, json!("a:80"))]),
                step("three", V3, APPLY, [ipv6_host()]),
                step("three", V3, FORCE, [ipv6_host()]),
                step("one", V1, APPLY, []),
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
            "a part that is applied again stays although the join fails on the other",
            vec![
                step("two", V2, Verb::Patch, [ipv6_host()]),
                step("one", V1, APPLY, []),
                // The API server adds versions back in a random order, so this takes a few tries.
                step("three", V3, APPLY, [port()]),
                step("three", V3, APPLY, [port()]),
                step("three", V3, APPLY, [port()]),
                step("three", V3, APPLY, [port()]),
            ],
        ),
        (
            "an update that makes the join fail gives nothing up",
            vec![
                step("roaming", V1, APPLY, [(Address, json!("a:80"))]),
                step("roaming", V3, Verb::Patch, [ipv6_host()]),
            ],
        ),
        (
            "an update that removes a route of its own also removes another manager's host",
            vec![
                step("three", V3, APPLY, [(Route("x"), json!("x"))]),
                step("two", V2, APPLY, [ipv6_host(), port()]),
                Step {
                    unset: vec![Host, Route("x")],
                    ..step("three", V3, Verb::Patch, [])
                },
            ],
        ),
        (
            "a shared part stays when the part that the join fails on goes",
            vec![
                step("three", V3, Verb::Put, [port()]),
                step("roaming", V3, APPLY, [ipv6_host(), port()]),
                step("roaming", V1, APPLY, []),
            ],
        ),
    ]
}

fn of_the_list() -> Vec<Titled> {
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
            "an update that removes a field of its own also removes another manager's",
            vec![
                step("one", V1, APPLY, [(Comment("x"), json!("a"))]),
                step("roaming", V3, APPLY, [(Timeout("x"), json!("2s"))]),
                Step {
                    unset: vec![Comment("x"), Timeout("x")],
                    ..step("roaming", V1, Verb::Patch, [])
                },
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

fn of_metadata() -> Vec<Titled> {
    let team = || (Team, json!("a"));
    vec![
        (
            "the manager of a label changes version while a third version is in use",
            vec![
                step("one", V1, APPLY, [(Route("x"), json!("x"))]),
                step("roaming", V2, APPLY, [team()]),
                // The API server adds versions back in a random order, so this takes a few tries.
                step("roaming", V3, APPLY, [team()]),
                step("roaming", V2, APPLY, [team()]),
                step("roaming", V3, APPLY, [team()]),
                step("roaming", V2, APPLY, [team()]),
            ],
        ),
        (
            "annotations that were emptied keep no manager",
            vec![
                step("two", V2, Verb::Put, [(Note, json!("a"))]),
                step("roaming", V2, FORCE, [(Note, json!("b"))]),
                step("roaming", V2, APPLY, []),
                step("roaming", V2, APPLY, [(Note, json!("b"))]),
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
