//! Checks the simulated provider's ledger against the pools' bounds.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub fewest_booted: i64,
    pub most: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Created,
    Booted,
    Stopping,
    Destroyed,
}

/// Returns the Machines that have a server at the end, or else the first line that breaks a rule.
pub fn check_ledger(ledger: &str) -> Result<BTreeSet<String>, String> {
    let mut servers = BTreeMap::new();
    let mut limits = BTreeMap::new();
    for line in ledger.lines() {
        let (word, machine) = match line.split(' ').collect::<Vec<_>>()[..] {
            ["limits", pool, fewest, most] => {
                limits.insert(
                    pool,
                    Limits {
                        fewest_booted: fewest.parse().unwrap(),
                        most: most.parse().unwrap(),
                    },
                );
                continue;
            }
            [word, key] => (word, key.split_once('/').unwrap().1),
            _ => return Err(format!("{line}: unreadable")),
        };
        let before = servers.get(machine).copied();
        let state = match (word, before) {
            ("created", None) => State::Created,
            ("created", Some(_)) => return Err(format!("{line}: made twice")),
            ("booted", Some(State::Created | State::Booted)) => State::Booted,
            ("stopping", Some(State::Created | State::Booted | State::Stopping)) => State::Stopping,
            ("destroyed", Some(_)) => State::Destroyed,
            _ => return Err(format!("{line}: there is no such server")),
        };
        servers.insert(machine, state);

        let pool = pool_of(machine);
        let count = |state| {
            servers
                .iter()
                .filter(|(name, current)| pool_of(name) == pool && **current == state)
                .count() as i64
        };
        let booted = count(State::Booted);
        let limits = limits[pool];
        if state == State::Created
            && booted + count(State::Created) + count(State::Stopping) > limits.most
        {
            return Err(format!("{line}: more than {} servers", limits.most));
        } else if state != State::Booted
            && before == Some(State::Booted)
            && booted < limits.fewest_booted
        {
            return Err(format!(
                "{line}: fewer than {} booted servers",
                limits.fewest_booted
            ));
        }
    }
    Ok(servers
        .into_iter()
        .filter(|(_, state)| *state != State::Destroyed)
        .map(|(name, _)| name.to_owned())
        .collect())
}

fn pool_of(machine: &str) -> &str {
    machine.split('-').next().unwrap()
}

#[test]
fn it_finds_each_breach() {
    let start = "limits a 1 2\ncreated n/a-1\nbooted n/a-1\ncreated n/a-2\n";
    for (lines, verdict) in [
        ("created n/a-2", "made twice"),
        ("created n/a-3", "more than 2"),
        ("destroyed n/a-1", "fewer than 1"),
        ("stopping n/a-1", "fewer than 1"),
        ("stopping n/a-2\ncreated n/a-3", "more than 2"),
        ("destroyed n/a-2\nbooted n/a-2", "no such server"),
    ] {
        assert!(
            check_ledger(&format!("{start}{lines}"))
                .unwrap_err()
                .contains(verdict),
            "{lines}"
        );
    }
    assert_eq!(
        check_ledger(&format!("{start}booted n/a-2\ndestroyed n/a-1")),
        Ok(["a-2".to_owned()].into())
    );
}
