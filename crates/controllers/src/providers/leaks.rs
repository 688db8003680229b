//! Which of a provider's servers no Machine has. These are pure functions.

use crate::report::count;
use jiff::Timestamp;
use slipway_api::{
    v1beta1::{ListedServer, Machine, ProviderStatus},
    well_known::condition::SERVERS_LISTED,
};
use slipway_core::Condition;
use slipway_operator::Key;
use slipway_provider::Error;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// How many leaked servers a status names.
const MAX_NAMED: usize = 100;

/// The servers that a provider's Machines have, or may be about to have.
///
/// Machines are added both before and after a listing. One that is created or deleted meanwhile
/// then makes no server look leaked.
#[derive(Default)]
pub(super) struct InUse {
    provider_ids: HashSet<String>,
    /// The Machines whose provider has not reported a server yet.
    waiting: HashSet<Key>,
}

impl InUse {
    pub(super) fn add(&mut self, machine: &Machine) {
        let status = machine.status.as_ref();
        match status.and_then(|status| status.confirmed_provider_id.clone()) {
            Some(id) => self.provider_ids.insert(id),
            None => self.waiting.insert(Key::of(machine)),
        };
    }

    /// A second server under a Machine's name is not in use.
    fn has(&self, server: &ListedServer) -> bool {
        self.provider_ids.contains(&server.provider_id)
            || self
                .waiting
                .contains(&Key::new(&server.namespace, &server.name))
    }
}

/// What a provider answered for one namespace, or for the empty one if it declares no Secrets.
type Answer = (String, Result<Option<Vec<ListedServer>>, Error>);

/// The outcome of asking a provider for all its servers.
pub(super) struct Listing {
    /// `None` if no list came. A server that several namespaces' Secrets can see counts once.
    leaked: Option<BTreeSet<ListedServer>>,
    failures: BTreeMap<String, Error>,
}

impl Listing {
    pub(super) fn new(answers: Vec<Answer>, in_use: &InUse) -> Self {
        let mut listing = Self {
            leaked: None,
            failures: BTreeMap::new(),
        };
        for (namespace, answer) in answers {
            match answer {
                Ok(Some(servers)) => {
                    let leaked = servers.into_iter().filter(|server| !in_use.has(server));
                    listing.leaked.get_or_insert_default().extend(leaked);
                }
                Ok(None) => {}
                Err(error) => {
                    listing.failures.insert(namespace, error);
                }
            }
        }
        listing
    }

    pub(super) fn was_throttled(&self) -> bool {
        let mut errors = self.failures.values();
        errors.any(|error| matches!(error, Error::Throttled { .. }))
    }

    /// Whether the namespace has a leaked server, or may have.
    pub(super) fn concerns(&self, namespace: &str) -> bool {
        self.failures.contains_key(namespace)
            || self
                .leaked
                .iter()
                .flatten()
                .any(|server| server.namespace == namespace)
    }
}

/// Puts a listing in the status. Where it failed, the servers that were leaked before stay.
pub(super) fn record(status: &mut ProviderStatus, listing: Listing, now: Timestamp) {
    let Listing { leaked, failures } = listing;
    let condition = match failures.first_key_value() {
        Some((namespace, error)) if namespace.is_empty() => {
            Condition::new(SERVERS_LISTED, false, "ListFailed", error.to_string())
        }
        Some((namespace, error)) => Condition::new(
            SERVERS_LISTED,
            false,
            "ListFailed",
            format!("in {namespace}: {error}"),
        ),
        None if leaked.is_some() => Condition::new(SERVERS_LISTED, true, "Listed", ""),
        None => {
            status.conditions.remove(SERVERS_LISTED);
            status.leaked_servers.clear();
            status.leaked_server_count = None;
            return;
        }
    };
    status
        .conditions
        .set(condition, status.observed_generation, now);

    if let Some(mut leaked) = leaked {
        let earlier = status.leaked_servers.drain(..);
        leaked.extend(earlier.filter(|server| failures.contains_key(&server.namespace)));
        status.leaked_server_count = Some(count(leaked.len()));
        status.leaked_servers = leaked.into_iter().take(MAX_NAMED).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{now, object};
    use serde_json::json;

    fn server(id: &str, machine: &str) -> ListedServer {
        ListedServer::new(id, "ns", machine)
    }

    #[test]
    fn a_server_is_leaked_unless_a_machine_has_it_or_may_be_getting_it() {
        let mut in_use = InUse::default();
        in_use.add(&object(
            "running",
            json!({"status": {"confirmedProviderID": "1"}}),
        ));
        in_use.add(&object("new", json!({"spec": {"providerID": "4"}})));

        let listed = vec![
            server("1", "retagged"),
            server("2", "new"),
            server("3", "running"),
            server("4", "gone"),
        ];
        let answers = ["a", "b"].map(|namespace| (namespace.to_owned(), Ok(Some(listed.clone()))));
        let expected = [server("3", "running"), server("4", "gone")];
        assert_eq!(
            Listing::new(answers.into(), &in_use).leaked,
            Some(expected.into())
        );
    }

    #[test]
    fn a_failure_hides_no_leak_and_freezes_no_other_namespace() {
        let failed = || Err(Error::retryable("no"));
        let empty = || Ok(Some(Vec::new()));
        let many = Ok(Some(
            (0..150).map(|id| server(&id.to_string(), "m")).collect(),
        ));

        let mut status = ProviderStatus::default();
        for (in_ns, in_other, expected, named) in [
            (many, empty(), Some(150), 100),
            (failed(), failed(), Some(150), 100),
            (failed(), empty(), Some(100), 100),
            (empty(), failed(), Some(0), 0),
            (Ok(None), Ok(None), None, 0),
        ] {
            let answers = vec![("ns".to_owned(), in_ns), ("other".to_owned(), in_other)];
            record(&mut status, Listing::new(answers, &InUse::default()), now());
            assert_eq!(status.leaked_server_count, expected);
            assert_eq!(status.leaked_servers.len(), named);
        }
    }
}
