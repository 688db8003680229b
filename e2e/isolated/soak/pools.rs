//! The pools that are scaled and rolled out, and the bounds that each change must keep.

use super::judge::{Limits, check_ledger};
use crate::harness::*;
use fastrand::Rng;
use std::{collections::BTreeSet, fs, io::Write, path::Path};

/// Each pool's name, maxSurge and maxUnavailable.
const POOLS: [(&str, i64, i64); 3] = [("a", 1, 0), ("b", 0, 1), ("c", 2, 2)];
const FIRST_SIZE: i64 = 3;

pub struct Pools<'a> {
    pub space: Space<'a>,
    ledger: &'a Path,
    random: Rng,
    sizes: [i64; POOLS.len()],
    pub changes: usize,
}

impl<'a> Pools<'a> {
    pub async fn create(space: Space<'a>, ledger: &'a Path, random: Rng) -> Self {
        let pools = Self {
            space,
            ledger,
            random,
            sizes: [FIRST_SIZE; POOLS.len()],
            changes: 0,
        };
        for (name, surge, unavailable) in POOLS {
            pools.record_limits(
                name,
                Limits {
                    fewest_booted: 0,
                    most: FIRST_SIZE,
                },
            );
            let strategy = json!({"spec": {
                "strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}},
            }});
            let deployment = merged(
                pool(
                    DEPLOYMENT,
                    name,
                    FIRST_SIZE,
                    simulated(json!({"fault": "Flaky"})),
                ),
                strategy,
            );
            pools.space.create(DEPLOYMENT, &deployment).await.ok();
        }
        pools
    }

    /// Starts a new change on each pool that has finished its last one.
    pub async fn keep_busy(&mut self) {
        for (index, (name, ..)) in POOLS.into_iter().enumerate() {
            let deployment = self.space.get(DEPLOYMENT, name).await;
            let ready = condition(&deployment, "Ready");
            if ready["reason"] == "Ready"
                && ready["observedGeneration"] == deployment["metadata"]["generation"]
            {
                self.change(index).await;
            }
        }
    }

    async fn change(&mut self, index: usize) {
        let (name, surge, unavailable) = POOLS[index];
        let before = self.sizes[index];
        let (scales, rolls) = self
            .random
            .choice([(true, false), (false, true), (true, true)])
            .unwrap();
        let size = if scales {
            (before + self.random.i64(0..5)) % 6 + 1
        } else {
            before
        };
        self.sizes[index] = size;
        self.changes += 1;
        // Scaling without a rollout allows no surge and no unavailability, so even one Machine too
        // many or too few is caught.
        let (surge, unavailable) = if rolls { (surge, unavailable) } else { (0, 0) };
        self.record_limits(
            name,
            Limits {
                fewest_booted: before.min(size) - unavailable,
                most: before.max(size) + surge,
            },
        );

        let mut patch = json!({"spec": {"replicas": size}});
        if rolls {
            let seconds = self.random.u8(..2);
            let fault = self.random.bool().then_some("Flaky");
            let config = json!({"bootSeconds": 1, "deleteSeconds": seconds, "fault": fault});
            patch["spec"]["template"] =
                json!({"spec": {"version": kubelet(self.changes), "provider": {"config": config}}});
        }
        // Retry, because a fault may be stopping the manager that serves the webhook.
        let send = async || self.space.patch(DEPLOYMENT, name, patch.clone()).await;
        until("a change to be admitted", send, |reply| reply.code == 200).await;
    }

    /// Waits for the pools to be at rest. Until their next change, no server may then be built or
    /// destroyed.
    pub async fn pin_sizes(&self) {
        self.settle().await;
        for ((name, ..), size) in POOLS.into_iter().zip(self.sizes) {
            self.record_limits(
                name,
                Limits {
                    fewest_booted: size,
                    most: size,
                },
            );
        }
    }

    /// Appends a pool's bounds to the ledger. They apply to the lines after them.
    fn record_limits(&self, pool: &str, limits: Limits) {
        let Limits {
            fewest_booted,
            most,
        } = limits;
        let mut file = fs::File::options()
            .append(true)
            .create(true)
            .open(self.ledger)
            .unwrap();
        file.write_all(format!("limits {pool} {fewest_booted} {most}\n").as_bytes())
            .unwrap();
    }

    /// Waits for every rollout to end, and checks that the servers, the Machines and the Nodes
    /// correspond. Returns their number.
    pub async fn settle(&self) -> usize {
        for (name, ..) in POOLS {
            self.space.await_ready(DEPLOYMENT, name).await;
        }
        let text = fs::read_to_string(self.ledger).unwrap();
        let servers = check_ledger(&text).unwrap_or_else(|fault| panic!("{fault}\n{text}"));
        assert_eq!(
            servers,
            names(&self.space.list(MACHINE).await)
                .into_iter()
                .collect::<BTreeSet<_>>(),
            "{text}"
        );
        assert_eq!(
            servers,
            names(&self.space.nodes().await)
                .into_iter()
                .collect::<BTreeSet<_>>(),
            "{text}"
        );
        assert_eq!(
            servers.len() as i64,
            self.sizes.iter().sum::<i64>(),
            "{text}"
        );
        servers.len()
    }
}
