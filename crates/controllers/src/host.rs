//! The Host controller. It reports on claims, which are the SSH provider's.
//!
//! A Host whose Machine is missing is not freed: its server may still be a Node, or the Machine may be about to be
//! restored. That ends when its namespace is being deleted, which a claimed Host would hold up for ever.

use crate::{
    fleet::queue_namespace,
    metadata::namespace_of,
    namespaces::{self, Namespaces},
    report::{Reporter, Wait},
};
use jiff::Timestamp;
use kube::ResourceExt;
use slipway_api::{
    v1beta1::{Host, Machine},
    well_known::{annotation::STRANDED, condition::READY},
};
use slipway_core::{Condition, has_marker};
use slipway_operator::{
    Cache, Context, Controller, Index, Key, Next, Queue, ReconcileError, Writer,
};
use slipway_provider::Secrets;
use std::{sync::Arc, time::Duration};

/// How often a claimed Host's key is read, so that the manager's copy follows a rotation.
const KEY_REFRESH_PERIOD: Duration = Duration::from_secs(600);

const BY_MACHINE: Index<Host> = Index::new("machine", |host| {
    Vec::from_iter(claimant(host).map(|key| key.to_string()))
});

pub(crate) struct Hosts {
    hosts: Cache<Host>,
    machines: Cache<Machine>,
    namespaces: Namespaces,
    secrets: Secrets,
}

fn claimant(host: &Host) -> Option<Key> {
    Some(Key::new(namespace_of(host), host.spec.claimed_by()?))
}

impl Hosts {
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            hosts: context.cache(),
            machines: context.cache(),
            namespaces: Namespaces::new(context),
            secrets: namespaces::secrets(context),
        }
    }
}

impl Controller for Hosts {
    type Object = Host;

    async fn reconcile(&self, host: Arc<Host>, writer: &Writer) -> Result<Next, ReconcileError> {
        let ready = match claimant(&host).map(|key| {
            self.machines
                .get(&key)
                .filter(|_| !has_marker(&*host, STRANDED))
        }) {
            None => Condition::new(READY, true, "Free", ""),
            Some(Some(machine)) => Condition::new(
                READY,
                true,
                "Claimed",
                format!("by the Machine {}", machine.name_any()),
            ),
            Some(None) if self.namespaces.is_terminating(namespace_of(&*host)) => {
                let mut freed = Host::clone(&host);
                freed.spec.claimed_by = Some(String::new());
                writer.update(&self.hosts, &host, &freed).await?;
                return Ok(Next::ON_CHANGE);
            }
            Some(None) => Condition::new(
                READY,
                false,
                "Stranded",
                "its Machine is gone; reset the server, then set spec.claimedBy to \"\"",
            ),
        };
        let mut reported = Host::clone(&host);
        let generation = host.metadata.generation;
        let status = reported.status.get_or_insert_default();
        status.observed_generation = generation;
        let mut reporter = Reporter {
            conditions: &mut status.conditions,
            generation,
            now: Timestamp::now(),
        };
        reporter.stalled(
            (!ready.is_true())
                .then(|| Wait::new("Stranded", &*ready.message))
                .as_ref(),
        );
        reporter.set(ready);
        writer.update_status(&self.hosts, &host, &reported).await?;
        if host.spec.claimed_by().is_none() {
            return Ok(Next::ON_CHANGE);
        }
        // A running Machine never needs the key. Its deletion does, and the namespace may have taken the Secret by then.
        for login in host
            .spec
            .jump_login()
            .into_iter()
            .chain([host.spec.login()])
        {
            self.secrets
                .get(&Key::new(namespace_of(&*host), &login.key_secret.name))
                .await?;
        }
        Ok(Next::after(KEY_REFRESH_PERIOD))
    }

    fn watch(&self, queue: &Queue) {
        let hosts = self.hosts.clone();
        let waiting = queue.clone();
        self.machines.on_change(move |old, new| {
            let Some(machine) = old.xor(new) else { return };
            for host in hosts.find_keys(&BY_MACHINE, &Key::of(machine).to_string()) {
                waiting.add(host);
            }
        });

        let hosts = self.hosts.clone();
        let waiting = queue.clone();
        self.namespaces
            .on_termination(move |namespace| queue_namespace(&waiting, &hosts, namespace));
    }
}
