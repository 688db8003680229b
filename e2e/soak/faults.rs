//! The managers, and what is done to them.

use super::proxy::{Proxy, Spoil};
use crate::harness::*;
use fastrand::Rng;
use std::{collections::BTreeMap, fs, path::Path, time::Duration};
use tokio::time::sleep;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    TooManyRequests,
    ServerErrors,
    LostReplies,
    CompactEtcd,
    RestartApiServer,
    /// A leader that hands over.
    Stop,
    Kill,
    /// For a moment, or until the other manager has taken over.
    Freeze,
}

pub const FAULTS: [Fault; 8] = {
    use Fault::*;
    [TooManyRequests, ServerErrors, LostReplies, CompactEtcd, RestartApiServer, Stop, Kill, Freeze]
};

pub struct Rig<'a> {
    site: &'a Site,
    balancer: Balancer,
    proxy: Proxy,
    args: [String; 3],
    replicas: Vec<(Manager, u16)>,
}

impl<'a> Rig<'a> {
    pub async fn start(site: &'a Site, ledger: &Path) -> Self {
        let (balancer, proxy) = (Balancer::start(site).await, Proxy::start(site).await);
        let args = [
            "--leader-elect".to_owned(),
            format!("--simulated-ledger={}", ledger.display()),
            format!("--kubeconfig={}", proxy.kubeconfig.display()),
        ];
        let mut rig = Self { site, balancer, proxy, args, replicas: Vec::new() };
        rig.replace_the_dead().await;
        site.await_webhooks().await;
        rig
    }

    pub fn requests_failed(&self) -> BTreeMap<Spoil, usize> {
        self.proxy.spoiled()
    }

    /// By the logs of every manager that has run.
    pub fn provider_errors(&self) -> usize {
        let files = fs::read_dir(self.site.control_plane.dir()).unwrap().map(Result::unwrap);
        let logs = files.filter(|file| file.file_name().to_string_lossy().starts_with("manager-"));
        logs.map(|log| fs::read_to_string(log.path()).unwrap().matches("simulated passing fault").count()).sum()
    }

    /// A fault that hits the leader waits for there to be one.
    pub async fn strike(&mut self, fault: Fault, random: &mut Rng) {
        sleep(Duration::from_millis(random.u64(..400))).await;
        self.inflict(fault, random).await;
        self.replace_the_dead().await;
    }

    /// Waits for a leader, and says whether every request that was to be spoiled has been.
    pub async fn is_quiet(&mut self) -> bool {
        self.leader().await;
        self.proxy.is_idle()
    }

    async fn inflict(&mut self, fault: Fault, random: &mut Rng) {
        let is_long = random.bool();
        let mut spoil = |how| self.proxy.order((0..12).map(|index| (index == 0 || random.bool()).then_some(how)));
        match fault {
            Fault::TooManyRequests => spoil(Spoil::Refuse(429)),
            Fault::ServerErrors => spoil(Spoil::Refuse(500)),
            Fault::LostReplies => spoil(Spoil::LoseReply),
            Fault::CompactEtcd => self.site.control_plane.compact_etcd().await.unwrap(),
            Fault::RestartApiServer => self.site.control_plane.restart_api_server().await.unwrap(),
            Fault::Stop | Fault::Kill => {
                let index = self.leader_at_work(random).await;
                let (manager, port) = self.replicas.remove(index);
                manager.stop(if matches!(fault, Fault::Kill) { "KILL" } else { "TERM" }).await;
                self.balancer.remove(port);
            }
            Fault::Freeze => {
                let index = self.leader_at_work(random).await;
                let ((frozen, port), other) = (&self.replicas[index], &self.replicas[1 - index].0);
                frozen.process.signal("STOP").unwrap();
                if is_long {
                    self.balancer.remove(*port);
                    other.await_log("controllers started").await;
                }
                sleep(Duration::from_millis(random.u64(..2000))).await;
                frozen.process.signal("CONT").unwrap();
                if is_long {
                    assert_eq!(self.replicas.remove(index).0.exit().await.code(), Some(1));
                }
            }
        }
    }

    async fn leader_at_work(&mut self, random: &mut Rng) -> usize {
        let index = self.leader().await;
        sleep(Duration::from_millis(random.u64(..700))).await;
        index
    }

    async fn leader(&mut self) -> usize {
        let look = async || {
            self.replace_the_dead().await;
            self.replicas.iter().position(|(manager, _)| manager.log().contains("controllers started"))
        };
        until("a leader", look, Option::is_some).await.unwrap()
    }

    /// As a kubelet would. A manager may end by itself only for a Lease that it could not renew.
    async fn replace_the_dead(&mut self) {
        for (dead, port) in self.replicas.extract_if(.., |(manager, _)| manager.process.try_wait().unwrap().is_some()) {
            assert!(dead.log().contains("lost the leader's Lease"));
            self.balancer.remove(port);
        }
        while self.replicas.len() < 2 {
            self.replicas.push(self.balancer.add_replica(self.site, &self.args.each_ref().map(String::as_str)).await);
        }
    }
}
