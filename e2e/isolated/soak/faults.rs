//! Runs two managers, and injects faults into them and their control plane.

use super::pools::Pools;
use crate::harness::*;
use fastrand::Rng;
use std::{collections::BTreeMap, fs, path::Path, time::Duration};
use tokio::time::sleep;

const CALL_TIMEOUT: Duration = Duration::from_secs(3);
const LOST_LEASE: &str = "lost the leader's Lease";

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    TooManyRequests,
    ServerErrors,
    LostReplies,
    CompactEtcd,
    RestartApiServer,
    /// The leader stops gracefully, and hands over its Lease.
    Stop,
    Kill,
    /// The leader is frozen for a moment, or until the other manager has taken over.
    Freeze,
    /// About half of the managers' connections die with no FIN.
    Silence,
    /// One more manager starts, for all namespaces or for the pools' own, and the leader may stop
    /// meanwhile.
    SecondManager,
    /// The pools' objects are lost, and come back from a backup in any order.
    Restore,
    KillProvider,
    /// The provider is frozen for a moment, or for longer than a call may take.
    FreezeProvider,
}

/// Where the simulated provider runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Provider {
    CompiledIn,
    Served,
}

pub const PROVIDER_FAULTS: [Fault; 2] = [Fault::KillProvider, Fault::FreezeProvider];

pub const FAULTS: [Fault; 11] = [
    Fault::TooManyRequests,
    Fault::ServerErrors,
    Fault::LostReplies,
    Fault::CompactEtcd,
    Fault::RestartApiServer,
    Fault::Stop,
    Fault::Kill,
    Fault::Freeze,
    Fault::Silence,
    Fault::SecondManager,
    Fault::Restore,
];

pub struct Managers<'a> {
    site: &'a Site,
    balancer: Balancer,
    proxy: Proxy,
    args: [String; 2],
    served: Option<ServedProvider>,
    replicas: Vec<(Manager, u16)>,
}

impl<'a> Managers<'a> {
    pub async fn start(site: &'a Site, ledger: &Path, provider: Provider) -> Self {
        let balancer = Balancer::start(site).await;
        let proxy = Proxy::start(site).await;
        let args = [
            match provider {
                Provider::CompiledIn => format!("--simulated-ledger={}", ledger.display()),
                Provider::Served => "--providers=none".to_owned(),
            },
            format!("--kubeconfig={}", proxy.kubeconfig.display()),
        ];
        let mut managers = Self {
            site,
            balancer,
            proxy,
            args,
            served: None,
            replicas: Vec::new(),
        };
        managers.restart_exited().await;
        site.await_webhooks().await;
        if provider == Provider::Served {
            managers.served = Some(managers.supervise(site.serve_simulated(Some(ledger))).await);
            let short = json!({"spec": {"timeoutSeconds": CALL_TIMEOUT.as_secs()}});
            site.space_named("default")
                .patch(PROVIDER, "simulated", short)
                .await
                .ok();
        }
        managers
    }

    pub fn requests_failed(&self) -> BTreeMap<Spoil, usize> {
        self.proxy.spoiled()
    }

    /// Counts the simulated provider's errors in the logs of every manager that has run.
    pub fn provider_errors(&self) -> usize {
        let files = fs::read_dir(self.site.control_plane.dir())
            .unwrap()
            .map(Result::unwrap);
        let logs = files.filter(|file| file.file_name().to_string_lossy().starts_with("manager-"));
        logs.map(|log| {
            fs::read_to_string(log.path())
                .unwrap()
                .matches("simulated passing fault")
                .count()
        })
        .sum()
    }

    /// Injects `fault` after a random delay. A fault that hits the leader first waits for there to
    /// be one.
    pub async fn inject(&mut self, fault: Fault, pools: &Pools<'_>, random: &mut Rng) {
        sleep(Duration::from_millis(random.u64(..400))).await;
        self.cause(fault, pools, random).await;
        self.restart_exited().await;
    }

    /// Waits for a leader, and returns whether the proxy has failed every request that it was told
    /// to fail.
    pub async fn is_quiet(&mut self) -> bool {
        self.leader().await;
        self.proxy.is_idle()
    }

    /// Awaits `work`, and restarts managers meanwhile. On a busy machine both can lose the Lease,
    /// one after the other.
    pub async fn supervise<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            match tokio::time::timeout(Duration::from_secs(1), &mut work).await {
                Ok(result) => return result,
                Err(_) => self.restart_exited().await,
            }
        }
    }

    async fn cause(&mut self, fault: Fault, pools: &Pools<'_>, random: &mut Rng) {
        let is_long = random.bool();
        let mut spoil = |how| {
            self.proxy
                .order((0..12).map(|index| (index == 0 || random.bool()).then_some(how)))
        };
        match fault {
            Fault::TooManyRequests => spoil(Spoil::Refuse(429)),
            Fault::ServerErrors => spoil(Spoil::Refuse(500)),
            Fault::LostReplies => spoil(Spoil::LoseReply),
            Fault::CompactEtcd => self.site.control_plane.compact_etcd().await.unwrap(),
            Fault::RestartApiServer => self.site.control_plane.restart_api_server().await.unwrap(),
            Fault::Stop => self.stop_leader("TERM", random).await,
            Fault::Kill => self.stop_leader("KILL", random).await,
            Fault::Silence => self.proxy.silence(|_| fastrand::bool()),
            Fault::SecondManager => self.add_third_manager(&pools.space.name, random).await,
            Fault::Restore => self.restore(pools, random).await,
            Fault::KillProvider => {
                self.leader_at_work(random).await;
                self.served.as_mut().unwrap().kill_and_restart();
            }
            Fault::FreezeProvider => {
                self.leader_at_work(random).await;
                let provider = &self.served.as_ref().unwrap().process;
                provider.signal("STOP").unwrap();
                sleep(if is_long {
                    CALL_TIMEOUT * 4 / 3
                } else {
                    CALL_TIMEOUT / 3
                })
                .await;
                provider.signal("CONT").unwrap();
            }
            Fault::Freeze => {
                let index = self.leader_at_work(random).await;
                let (frozen, port) = &self.replicas[index];
                let other = &self.replicas[1 - index].0;
                frozen.process.signal("STOP").unwrap();
                if is_long {
                    self.balancer.remove(*port);
                    let has_led = |log: &String| {
                        log.contains("controllers started") || log.contains(LOST_LEASE)
                    };
                    until("the other manager to lead", async || other.log(), has_led).await;
                }
                sleep(Duration::from_millis(random.u64(..2000))).await;
                frozen.process.signal("CONT").unwrap();
                if is_long {
                    assert_eq!(self.replicas.remove(index).0.exit().await.code(), Some(1));
                }
            }
        }
    }

    async fn stop_leader(&mut self, signal: &str, random: &mut Rng) {
        let index = self.leader_at_work(random).await;
        let (manager, port) = self.replicas.remove(index);
        manager.stop(signal).await;
        self.balancer.remove(port);
    }

    async fn add_third_manager(&mut self, namespace: &str, random: &mut Rng) {
        let scope = format!("--watch-namespace={namespace}");
        let mut args = vec!["--webhook-bind-address=127.0.0.1:0"];
        args.extend(random.bool().then_some(&*scope));
        self.leader().await;
        let [provider, _kubeconfig] = &self.args;
        args.push(provider);
        let third = self.site.manager(&args).await;
        let has_started =
            |log: &String| log.contains("waiting") || log.contains("controllers started");
        until("the second manager", async || third.log(), has_started).await;
        let leader = self
            .replicas
            .iter()
            .position(|(manager, _)| manager.log().contains("controllers started"));
        if let Some(index) = leader.filter(|_| random.bool()) {
            let (manager, port) = self.replicas.remove(index);
            manager.stop("TERM").await;
            self.balancer.remove(port);
        }
        sleep(Duration::from_millis(random.u64(..4000))).await;
        third.stop("TERM").await;
    }

    /// Loses the pools' objects and restores them. The managers go down with the objects, and run
    /// again before the first object is back.
    async fn restore(&mut self, pools: &Pools<'_>, random: &mut Rng) {
        let kinds = [DEPLOYMENT, SET, MACHINE];
        self.leader().await;
        self.supervise(pools.pin_sizes()).await;
        for (manager, port) in self.replicas.drain(..) {
            manager.stop("TERM").await;
            self.balancer.remove(port);
        }
        let whole = Backup::take(&pools.space, &kinds).await;
        let mut backup = if random.bool() {
            whole
        } else {
            whole.without_owners()
        };
        pools.space.lose(&kinds).await;
        self.leader().await;
        random.shuffle(&mut backup.0);
        for (kind, object) in backup.0.iter().filter(|(_, object)| !is_deleting(object)) {
            sleep(Duration::from_millis(random.u64(..200))).await;
            let create = async || {
                self.restart_exited().await;
                pools.space.create(*kind, object).await
            };
            until("an object to be restored", create, |reply| {
                reply.code == 201
            })
            .await;
        }
        self.supervise(pools.settle()).await;
    }

    async fn leader_at_work(&mut self, random: &mut Rng) -> usize {
        let index = self.leader().await;
        sleep(Duration::from_millis(random.u64(..700))).await;
        index
    }

    async fn leader(&mut self) -> usize {
        let look = async || {
            self.restart_exited().await;
            self.replicas
                .iter()
                .position(|(manager, _)| manager.log().contains("controllers started"))
        };
        until("a leader", look, Option::is_some).await.unwrap()
    }

    /// Restarts managers that have exited, as a kubelet would. A manager may exit by itself only
    /// because it could not renew its Lease.
    async fn restart_exited(&mut self) {
        for (dead, port) in self.replicas.extract_if(.., |(manager, _)| {
            manager.process.try_wait().unwrap().is_some()
        }) {
            assert!(dead.log().contains(LOST_LEASE));
            self.balancer.remove(port);
        }
        while self.replicas.len() < 2 {
            self.replicas.push(
                self.balancer
                    .add_replica(self.site, &self.args.each_ref().map(String::as_str))
                    .await,
            );
        }
    }
}
