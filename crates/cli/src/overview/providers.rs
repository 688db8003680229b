//! The rows for Providers, each with its leaked servers.

use super::row::{Kind, Row};
use crate::decode::decode;
use serde_json::value::RawValue;
use slipway_api::{
    v1beta1::{ListedServer, RegisteredProvider},
    well_known::condition::{READY, SERVERS_LISTED},
};

/// The row for a Provider. With a namespace, it has only the servers that were made for that one.
pub fn provider_row(json: &RawValue, namespace: Option<&str>) -> Row {
    let (provider, _error) = decode::<RegisteredProvider>(json);
    let mut row = Row::of(Kind::Provider, &provider);
    let status = provider.status.unwrap_or_default();

    if let Some(ready) = status.conditions.get(READY) {
        row = row.with_status(ready.is_true(), &ready.reason, &ready.message);
    }
    if row.healthy {
        let leaked = status.leaked_server_count.unwrap_or(0);
        row = match status.conditions.get(SERVERS_LISTED) {
            Some(listing) if !listing.is_true() => {
                row.with_status(true, &listing.reason, &listing.message)
            }
            _ if leaked > 0 => row.with_status(
                true,
                "LeakedServers",
                &format!("{leaked} in all namespaces"),
            ),
            _ => row.with_status(true, "", ""),
        };
    }

    for server in &status.leaked_servers {
        if namespace.is_none_or(|namespace| namespace == server.namespace) {
            row.children.push(server_row(server));
        }
    }
    row
}

fn server_row(server: &ListedServer) -> Row {
    let message = format!("no Machine has it; it was made for {:?}", server.name);
    Row::new(Kind::Server, &server.namespace, &server.provider_id)
        .with_status(false, "Leaked", &message)
}
