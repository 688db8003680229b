//! Moves a namespace's Clusters, with all that belongs to them, to another management cluster.
//!
//! 1. Everything is checked, and each manager shows that it runs.
//! 2. The originals are paused, and the source's manager confirms that it has stopped.
//! 3. They are copied, still paused, and the target's manager confirms that it has seen them.
//! 4. One write in the source hands them over. Until then the move can be undone.
//! 5. The originals are removed, and only then are the copies resumed.
//!
//! All of a move's state is in the two clusters, so any process can go on with it.
//!
//! ```no_run
//! use slipway::relocate::{Move, MoveError};
//!
//! # async fn example(source: kube::Client, target: kube::Client) -> Result<(), MoveError> {
//! let relocation = Move::new(source, target, "prod").on_progress(|step| println!("{step}"));
//! println!("{}", relocation.run().await?);
//! # Ok(())
//! # }
//! ```

mod access;
mod api;
mod checks;
mod contents;
mod copy;
mod error;
mod installation;
mod kind;
mod object;
mod progress;
mod providers;
mod record;
mod rules;
mod transfer;

#[cfg(test)]
mod tests;

pub use error::{MoveError, Obstacle, Side};
pub use progress::{Outcome, Plan, Progress};

use access::Binding;
use api::Api;
use installation::Installation;
use k8s_openapi::api::coordination::v1::Lease;
use kind::Kind;
use kube::{Client, api::DeleteParams};
use object::Object;
use record::{Phase, Record, other_move};
use slipway_operator::leader::{LeaseError, with_lease};
use std::time::Duration;
use transfer::Transfer;

/// A manager answers only after its call to a provider has ended, which may take 5 minutes.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_LEASE_LOSSES: usize = 5;

/// The move of one namespace between two clusters. It builds, resets and destroys no server.
pub struct Move(Transfer);

/// The IDs of the two clusters.
struct Ids {
    source: String,
    target: String,
}

/// Whether a move from or to this namespace of the cluster is under way.
pub async fn is_unfinished(client: &Client, namespace: &str) -> Result<bool, MoveError> {
    let api = Api::new(Side::Source, client.clone(), namespace);
    Ok(Record::read(&api).await?.is_some())
}

impl Move {
    /// The namespace has the same name in both clusters, since providers find servers by it.
    pub fn new(source: Client, target: Client, namespace: &str) -> Self {
        Self(Transfer {
            source: Api::new(Side::Source, source, namespace),
            target: Api::new(Side::Target, target, namespace),
            timeout: DEFAULT_TIMEOUT,
            report: Box::new(|_| {}),
        })
    }

    /// Has `report` called as each step begins.
    pub fn on_progress(mut self, report: impl Fn(&Progress) + Send + Sync + 'static) -> Self {
        self.0.report = Box::new(report);
        self
    }

    /// Sets how long each manager may take to confirm the pause. The default is 10 minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = timeout;
        self
    }

    /// Makes the checks, and says what [`run`](Self::run) would take. It changes nothing.
    ///
    /// If the move is under way, the plan has what is left in the source.
    pub async fn check(&self) -> Result<Plan, MoveError> {
        let source = &self.0.source;
        let ids = self.identify().await?;
        let Some(record) = Record::read(source).await? else {
            if self.is_source_empty().await? {
                return Ok(Plan::default());
            }
            return self.run_checks(&ids).await;
        };

        self.require_resumable(&record, &ids)?;
        let mut left = source.list(|_| true).await?;
        left.retain(|object| object.kind.is_ours() || object.is_moving());
        Ok(Plan::new(&left, |_| true))
    }

    /// Checks and moves, or goes on with the move that is under way.
    ///
    /// The future may be dropped at any point. The next run then waits 15 s for its Lease.
    pub async fn run(&self) -> Result<Outcome, MoveError> {
        let source = &self.0.source;
        let ids = self.identify().await?;
        let is_new = Record::read(source).await?.is_none();
        if is_new {
            if self.is_source_empty().await? {
                return Ok(Outcome::NothingToMove);
            }
            self.run_checks(&ids).await?;
        }

        self.locked(|| async {
            // Another process may have finished or undone the move just before it gave up the Lease.
            let record = Record::read(source).await?;
            if record.is_none() && self.is_source_empty().await? {
                return Ok(Outcome::NothingToMove);
            }
            match record {
                None if !is_new => {
                    self.run_checks(&ids).await?;
                }
                Some(record) if record.phase == Phase::Starting => {
                    self.check_again(record, &ids).await?
                }
                _ => {}
            }
            self.advance(&ids).await
        })
        .await
    }

    /// Gives the objects back to the source's manager, unless they have been handed over.
    ///
    /// The source is resumed first, so that works even if the target cannot be reached.
    pub async fn undo(&self) -> Result<Outcome, MoveError> {
        let source = &self.0.source;
        let source_id = source.cluster_id().await?;
        if Record::read(source).await?.is_none() {
            if !self.has_forgotten_copies(&source_id).await? {
                return Ok(Outcome::NothingToMove);
            }
            Record::ensure(source, Phase::Undoing, &self.0.target.cluster_id().await?).await?;
        }
        self.locked(|| async {
            match Record::read(source).await? {
                Some(record) => self.roll_back(record, &source_id).await,
                None => Ok(Outcome::NothingToMove),
            }
        })
        .await
    }

    /// Whether the source runs the objects, while a target that was given up for lost still has
    /// their paused copies.
    async fn has_forgotten_copies(&self, source_id: &str) -> Result<bool, MoveError> {
        let originals = self.0.source.list(Kind::is_ours).await?;
        if originals.is_empty() || originals.iter().any(Object::is_moving) {
            return Ok(false);
        }
        let copies = self.0.target.list(Kind::is_ours).await?;
        Ok(copies.iter().all(Object::is_moving) && self.target_record(source_id).await?.is_some())
    }

    async fn is_source_empty(&self) -> Result<bool, MoveError> {
        Ok(self.0.source.list(Kind::is_ours).await?.is_empty())
    }

    async fn run_checks(&self, ids: &Ids) -> Result<Plan, MoveError> {
        (self.0.report)(&Progress::Checking);
        Box::pin(checks::run(&self.0.source, &self.0.target, &ids.source)).await
    }

    /// Checks a move that stopped before it paused anything, and ends it if it is refused now.
    async fn check_again(&self, record: Record, ids: &Ids) -> Result<(), MoveError> {
        self.require_resumable(&record, ids)?;
        let checked = self.run_checks(ids).await;
        if matches!(checked, Err(MoveError::Refused(_))) {
            self.roll_back(record, &ids.source).await?;
        }
        checked.map(drop)
    }

    async fn advance(&self, ids: &Ids) -> Result<Outcome, MoveError> {
        let Transfer { source, target, .. } = &self.0;
        let mut record = Record::ensure(source, Phase::Starting, &ids.target).await?;
        self.require_resumable(&record, ids)?;

        if record.phase != Phase::HandedOver {
            target.ensure_namespace().await?;
            let receiving = Record::ensure(target, Phase::Receiving, &ids.source).await?;
            if !receiving.receives_from(&ids.source) {
                return Err(other_move(target));
            }
        }
        if record.phase == Phase::Starting {
            for api in [target, source] {
                if !self.0.has_leader(api).await? {
                    self.roll_back(record, &ids.source).await?;
                    return Err(MoveError::Refused(vec![Obstacle::NoLeader(api.side)]));
                }
            }
            record.advance(source, Phase::Copying).await?;
        }
        if record.phase == Phase::Copying {
            self.0.remove_source_probe().await?;
            self.0.copy_all().await?;
            record.advance(source, Phase::HandedOver).await?;
            (self.0.report)(&Progress::HandedOver);
        }

        let objects = self.finish(&ids.source).await?;
        record.delete(source).await?;
        Ok(Outcome::Moved { objects })
    }

    /// Does all that follows the handover, and returns how many objects it resumed.
    async fn finish(&self, source_id: &str) -> Result<usize, MoveError> {
        let Transfer { source, target, .. } = &self.0;
        // Without this move's record, what is paused in the target may belong to a later move.
        let Some(receiving) = self.target_record(source_id).await? else {
            if source.list(|_| true).await?.iter().any(Object::is_moving) {
                return Err(MoveError::Blocked(vec![Obstacle::CopiesLost]));
            }
            return Ok(0);
        };

        self.0.remove_originals().await?;
        if !target
            .list(|kind| kind == Kind::ControlPlane)
            .await?
            .is_empty()
        {
            let not_installed = MoveError::Blocked(vec![Obstacle::NotInstalled(target.side)]);
            let installation = Installation::read(target).await?.ok_or(not_installed)?;
            Binding::new(&installation).ensure(target).await?;
        }
        let objects = self.0.resume(target).await?;
        receiving.delete(target).await?;
        Ok(objects)
    }

    async fn roll_back(&self, mut record: Record, source_id: &str) -> Result<Outcome, MoveError> {
        let Transfer { source, target, .. } = &self.0;
        match record.phase {
            Phase::Starting | Phase::Copying => record.advance(source, Phase::Undoing).await?,
            Phase::Undoing => {}
            Phase::HandedOver => return Err(MoveError::HandedOver),
            Phase::Receiving => return Err(other_move(source)),
        }
        self.0.remove_source_probe().await?;
        self.0.resume(source).await?;

        if target.cluster_id().await? != record.peer {
            return Err(other_move(source));
        }
        if let Some(receiving) = self.target_record(source_id).await? {
            self.0.remove_copies().await?;
            receiving.delete(target).await?;
        }
        record.delete(source).await?;
        Ok(Outcome::Undone)
    }

    async fn identify(&self) -> Result<Ids, MoveError> {
        let source = self.0.source.cluster_id().await?;
        let target = self.0.target.cluster_id().await?;
        if source == target {
            return Err(MoveError::Refused(vec![Obstacle::SameCluster]));
        }
        Ok(Ids { source, target })
    }

    fn require_resumable(&self, record: &Record, ids: &Ids) -> Result<(), MoveError> {
        if record.peer != ids.target || record.phase == Phase::Receiving {
            return Err(other_move(&self.0.source));
        }
        if record.phase == Phase::Undoing {
            return Err(MoveError::Blocked(vec![Obstacle::Undoing]));
        }
        Ok(())
    }

    async fn target_record(&self, source_id: &str) -> Result<Option<Record>, MoveError> {
        let record = Record::read(&self.0.target).await?;
        Ok(record.filter(|record| record.receives_from(source_id)))
    }

    /// Does `work` under a Lease in the source. A second process that was still copying would take
    /// the copies of removed originals for strays.
    async fn locked<F>(&self, work: impl Fn() -> F) -> Result<Outcome, MoveError>
    where
        F: Future<Output = Result<Outcome, MoveError>>,
    {
        let client = self.0.source.client();
        let namespace = &self.0.source.namespace;
        let on_wait = |holder: &str| (self.0.report)(&Progress::WaitingForLock(holder.to_owned()));
        let mut losses = 0;
        let result = loop {
            let name = record::NAME.to_owned();
            match with_lease(client.clone(), namespace, name, on_wait, Box::pin(work())).await {
                // An API server that stalls for 10 s costs the Lease, and the work can start over.
                Err(LeaseError::Lost) if losses < MAX_LEASE_LOSSES => losses += 1,
                ended => break ended?,
            }
        };

        if matches!(result, Ok(_) | Err(MoveError::Refused(_))) {
            // The move is over, and a Lease that stays does no harm.
            let leases = kube::Api::<Lease>::namespaced(client.clone(), namespace);
            leases
                .delete(record::NAME, &DeleteParams::default())
                .await
                .ok();
        }
        result
    }
}
