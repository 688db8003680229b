//! The Host controller. It only reports: claims are the SSH provider's.
//!
//! A Host whose Machine is missing is never freed by itself. Its server may still be a Node, or the Machine may be about to
//! be restored.

use crate::{metadata::namespace_of, report::Reporter};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Host, Machine},
    well_known::{annotation::STRANDED, condition::READY},
};
use slipway_core::Condition;
use slipway_operator::{Cache, Context, Controller, Index, Key, Next, Queue, ReconcileError, Writer};
use std::sync::Arc;

const BY_MACHINE: Index<Host> = Index::new("machine", |host| Vec::from_iter(claimant(host).map(|key| key.to_string())));

pub(crate) struct Hosts {
    hosts: Cache<Host>,
    machines: Cache<Machine>,
}

fn claimant(host: &Host) -> Option<Key> {
    Some(Key::new(namespace_of(host), host.spec.claimed_by()?))
}

impl Hosts {
    pub(crate) fn new(context: &Context) -> Self {
        Self { hosts: context.cache(), machines: context.cache() }
    }
}

impl Controller for Hosts {
    type Object = Host;

    async fn reconcile(&self, host: Arc<Host>, writer: &Writer) -> Result<Next, ReconcileError> {
        let ready = match claimant(&host)
            .map(|key| self.machines.get(&key).filter(|_| !host.annotations().contains_key(STRANDED)))
        {
            None => Condition::new(READY, true, "Free", ""),
            Some(Some(machine)) => {
                Condition::new(READY, true, "Claimed", format!("by the Machine {}", machine.name_any()))
            }
            Some(None) => Condition::new(
                READY,
                false,
                "Stranded",
                "its Machine is gone; reset the server, then set spec.claimedBy to \"\"",
            ),
        };
        let (mut reported, generation) = (Host::clone(&host), host.metadata.generation);
        let status = reported.status.get_or_insert_default();
        status.observed_generation = generation;
        Reporter { conditions: &mut status.conditions, generation, now: Timestamp::now() }.set(ready);
        writer.update_status(&self.hosts, &host, &reported).await?;
        Ok(Next::ON_CHANGE)
    }

    fn watch(&self, queue: &Queue) {
        let (hosts, queue) = (self.hosts.clone(), queue.clone());
        self.machines.on_change(move |old, new| {
            let claimed = old.xor(new).map(|machine| hosts.find(&BY_MACHINE, &Key::of(machine).to_string()));
            claimed.into_iter().flatten().for_each(|host| queue.add(Key::of(&*host)));
        });
    }
}
