//! Which of a provider's servers no Machine has. These are pure functions.

use crate::report::count;
use slipway_api::v1beta1::{ListedServer, Machine, ProviderStatus};
use slipway_operator::Key;
use std::collections::{BTreeSet, HashSet};

/// How many leaked servers a status names.
const MAX_NAMED: usize = 100;

/// The servers that a provider's Machines have, or may be about to have.
///
/// Machines are added both before and after a listing. One that is created or deleted meanwhile
/// then makes no server look leaked.
#[derive(Default)]
pub(super) struct Owners {
    provider_ids: HashSet<String>,
    /// The Machines whose provider has not reported a server yet.
    waiting: HashSet<Key>,
}

impl Owners {
    pub(super) fn add(&mut self, machine: &Machine) {
        let status = machine.status.as_ref();
        match status.and_then(|status| status.confirmed_provider_id.clone()) {
            Some(id) => self.provider_ids.insert(id),
            None => self.waiting.insert(Key::of(machine)),
        };
    }

    /// A second server under a Machine's name is leaked too. One that several namespaces' Secrets
    /// can see counts once.
    pub(super) fn leaked(&self, listed: Vec<ListedServer>) -> BTreeSet<ListedServer> {
        let is_owned = |server: &ListedServer| {
            self.provider_ids.contains(&server.provider_id)
                || self
                    .waiting
                    .contains(&Key::new(&server.namespace, &server.name))
        };
        listed
            .into_iter()
            .filter(|server| !is_owned(server))
            .collect()
    }
}

/// Puts the leaked servers in the status. Those that it had stay, unless the listing `is_whole`.
pub(super) fn record(
    status: &mut ProviderStatus,
    mut leaked: BTreeSet<ListedServer>,
    is_whole: bool,
) {
    let mut at_least = 0;
    if !is_whole {
        leaked.extend(status.leaked_servers.drain(..));
        at_least = status.leaked_server_count.unwrap_or(0);
    }
    status.leaked_server_count = Some(count(leaked.len()).max(at_least));
    status.leaked_servers = leaked.into_iter().take(MAX_NAMED).collect();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;
    use serde_json::json;

    fn server(id: &str, machine: &str) -> ListedServer {
        ListedServer::new(id, "ns", machine)
    }

    #[test]
    fn a_server_is_leaked_unless_a_machine_has_it_or_may_be_getting_it() {
        let mut owners = Owners::default();
        owners.add(&object(
            "running",
            json!({"status": {"confirmedProviderID": "1"}}),
        ));
        owners.add(&object("new", json!({"spec": {"providerID": "4"}})));

        let listed = vec![
            server("1", "retagged"),
            server("2", "new"),
            server("3", "running"),
            server("4", "gone"),
            server("4", "gone"),
        ];
        let expected = [server("3", "running"), server("4", "gone")];
        assert_eq!(owners.leaked(listed), expected.into());
    }

    #[test]
    fn a_failed_listing_hides_no_leak_and_a_long_one_is_counted_whole() {
        let mut status = ProviderStatus::default();
        let many = (0..150).map(|id| server(&id.to_string(), "m")).collect();
        record(&mut status, many, true);
        record(&mut status, BTreeSet::new(), false);
        assert_eq!(status.leaked_server_count, Some(150));
        assert_eq!(status.leaked_servers.len(), 100);

        record(&mut status, BTreeSet::new(), true);
        assert_eq!(status.leaked_server_count, Some(0));
        assert_eq!(status.leaked_servers, []);
    }
}
