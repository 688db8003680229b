//! The Host controller. The SSH provider claims Hosts for Machines, and this reports those claims.
//!
//! A Host whose Machine is missing is not freed: its server may still be a Node, or the Machine may
//! be about to be restored. The exception is a namespace that is being deleted, which a claimed
//! Host would block for ever.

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

const BY_MACHINE: Index<Host> = Index::new("machine", |host| match claiming_machine(host) {
    Some(machine) => vec![machine.to_string()],
    None => Vec::new(),
});

pub(crate) struct Hosts {
    hosts: Cache<Host>,
    machines: Cache<Machine>,
    namespaces: Namespaces,
    secrets: Secrets,
}

/// Whether a Host is in use.
enum State {
    Free,
    Claimed {
        machine: String,
    },
    /// It is claimed, but its Machine is gone or its server was not reset.
    Stranded,
}

impl Controller for Hosts {
    type Object = Host;

    async fn reconcile(&self, host: Arc<Host>, writer: &Writer) -> Result<Next, ReconcileError> {
        let state = self.observe(&host);
        if matches!(state, State::Stranded) && self.namespaces.is_terminating(namespace_of(&*host))
        {
            let mut freed = Host::clone(&host);
            freed.spec.claimed_by = Some(String::new());
            writer.update(&self.hosts, &host, &freed).await?;
            return Ok(Next::ON_CHANGE);
        }

        let reported = with_status(&host, &state, Timestamp::now());
        writer.update_status(&self.hosts, &host, &reported).await?;
        if matches!(state, State::Free) {
            return Ok(Next::ON_CHANGE);
        }

        self.refresh_keys(&host).await?;
        Ok(Next::after(KEY_REFRESH_PERIOD))
    }

    fn watch(&self, queue: &Queue) {
        self.follow_machines(queue.clone());

        let hosts = self.hosts.clone();
        let queue = queue.clone();
        self.namespaces
            .on_termination(move |namespace| queue_namespace(&queue, &hosts, namespace));
    }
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

    fn observe(&self, host: &Host) -> State {
        let Some(key) = claiming_machine(host) else {
            return State::Free;
        };
        match self.machines.get(&key) {
            Some(machine) if !has_marker(host, STRANDED) => State::Claimed {
                machine: machine.name_any(),
            },
            _ => State::Stranded,
        }
    }

    /// Reads the Host's SSH keys, so that the manager has a copy of each.
    ///
    /// A running Machine never needs them. Its deletion does, and by then the deletion of its
    /// namespace may have removed the Secrets.
    async fn refresh_keys(&self, host: &Host) -> Result<(), ReconcileError> {
        let namespace = namespace_of(host);
        if let Some(jump) = host.spec.jump_login() {
            let secret = Key::new(namespace, &jump.key_secret.name);
            self.secrets.get(&secret).await?;
        }
        let secret = Key::new(namespace, &host.spec.login().key_secret.name);
        self.secrets.get(&secret).await?;
        Ok(())
    }

    /// Queues a Host when the Machine that claims it appears or disappears.
    fn follow_machines(&self, queue: Queue) {
        let hosts = self.hosts.clone();
        self.machines.on_change(move |old, new| {
            if let Some(machine) = old.xor(new) {
                for host in hosts.find_keys(&BY_MACHINE, &Key::of(machine).to_string()) {
                    queue.add(host);
                }
            }
        });
    }
}

fn claiming_machine(host: &Host) -> Option<Key> {
    Some(Key::new(namespace_of(host), host.spec.claimed_by()?))
}

fn with_status(host: &Host, state: &State, now: Timestamp) -> Host {
    let mut reported = host.clone();
    let generation = host.metadata.generation;
    let status = reported.status.get_or_insert_default();
    status.observed_generation = generation;

    let mut reporter = Reporter {
        conditions: &mut status.conditions,
        generation,
        now,
    };
    match state {
        State::Free => {
            reporter.stalled(None);
            reporter.set(Condition::new(READY, true, "Free", ""));
        }
        State::Claimed { machine } => {
            let message = format!("by the Machine {machine}");
            reporter.stalled(None);
            reporter.set(Condition::new(READY, true, "Claimed", message));
        }
        State::Stranded => {
            let message = "its Machine is gone; reset the server, then set spec.claimedBy to \"\"";
            let wait = Wait::new("Stranded", message);
            reporter.stalled(Some(&wait));
            reporter.ready(Some(wait));
        }
    }
    reported
}
