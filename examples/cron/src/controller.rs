//! The reconciler: it observes, plans and executes.

use crate::plan::{FINALIZER, Observed, Plan, plan};
use crate::{CronTab, rules};
use k8s_openapi::{api::batch::v1::Job, apimachinery::pkg::apis::meta::v1::Time};
use slipway_framework::prelude::*;
use std::{sync::Arc, time::Duration};

pub(crate) struct CronTabController {
    crontabs: Cache<CronTab>,
    jobs: Cache<Job>,
}

impl Controller for CronTabController {
    type Object = CronTab;

    /// A change to a CronTab always queues it. This makes a change to one of its Jobs do so too.
    fn watch(&self, queue: &Queue) {
        queue.follow_owned::<CronTab>(&self.jobs);
    }

    async fn reconcile(
        &self,
        crontab: Arc<CronTab>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        if crontab.is_deleting() {
            // Removing the finalizer cannot be undone, so it must not rest on a cache that lags.
            writer.refresh(&self.jobs).await?;
        }

        let observed = self.observe(crontab);
        let plan = plan(&observed);
        self.execute(&observed.crontab, &plan, writer).await?;

        let Some(Time(next)) = plan.status.next_schedule_time else {
            return Ok(Next::ON_CHANGE);
        };
        let delay = Duration::try_from(next.duration_since(Timestamp::now()));
        Ok(Next::after(delay.unwrap_or(Duration::ZERO)))
    }
}

impl CronTabController {
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            crontabs: context.cache(),
            jobs: context.cache(),
        }
    }

    fn observe(&self, crontab: Arc<CronTab>) -> Observed {
        Observed {
            timetable: rules::read_timetable(&crontab),
            jobs: self.jobs.controlled_by(&*crontab),
            now: Timestamp::now(),
            crontab,
        }
    }

    async fn execute(
        &self,
        crontab: &CronTab,
        plan: &Plan,
        writer: &Writer,
    ) -> Result<(), WriteError> {
        let crontabs = &self.crontabs;
        if plan.add_finalizer {
            // This write queues the CronTab again, and that reconcile does the rest.
            writer.add_finalizer(crontabs, crontab, FINALIZER).await?;
            return Ok(());
        }
        if plan.remove_finalizer {
            writer
                .remove_finalizer(crontabs, crontab, FINALIZER)
                .await?;
            return Ok(());
        }

        if let Some(job) = &plan.create {
            let result = writer.create(&self.jobs, job).await;
            let (type_, reason, message) = match &result {
                Ok(job) if plan.skips_runs => {
                    let message = format!("Created {} for several missed runs", job.name_any());
                    (EventType::Warning, "MissedRuns", message)
                }
                Ok(job) => {
                    let message = format!("Created {}", job.name_any());
                    (EventType::Normal, "Created", message)
                }
                Err(error) => (EventType::Warning, "FailedCreate", error.to_string()),
            };
            writer
                .event(crontabs, crontab, type_, reason, &message)
                .await;
            result?;
        }

        let mut desired = crontab.clone();
        desired.status = Some(plan.status.clone());
        writer.update_status(crontabs, crontab, &desired).await?;

        // Until the status is written, a Job is the only record of its run. So this comes last.
        for job in &plan.delete {
            writer.delete(&self.jobs, job).await?;
        }
        Ok(())
    }
}
