//! Decides what to do for a CronTab. It reads no clock and no cluster, and writes nothing.

use crate::{CronTab, job, status::CronTabStatus, timetable::Timetable};
use k8s_openapi::{api::batch::v1::Job, apimachinery::pkg::apis::meta::v1::Time};
use slipway_framework::prelude::*;
use std::sync::Arc;

pub(crate) const FINALIZER: &str = "cron.example.com/running-jobs";
const DEFAULT_HISTORY_LIMIT: i32 = 3;

pub(crate) struct Observed {
    pub(crate) crontab: Arc<CronTab>,
    pub(crate) timetable: Result<Timetable, Fault>,
    /// The Jobs that this CronTab controls.
    pub(crate) jobs: Vec<Arc<Job>>,
    pub(crate) now: Timestamp,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) add_finalizer: bool,
    pub(crate) remove_finalizer: bool,
    pub(crate) create: Option<Job>,
    /// Whether the Job to create is so late that it stands in for later runs too.
    pub(crate) skips_runs: bool,
    pub(crate) status: CronTabStatus,
    pub(crate) delete: Vec<Arc<Job>>,
}

pub(crate) fn plan(observed: &Observed) -> Plan {
    let crontab = &observed.crontab;
    let mut plan = Plan {
        status: crontab.status.clone().unwrap_or_default(),
        delete: beyond_history_limit(observed),
        ..Plan::default()
    };

    if crontab.is_deleting() {
        plan.remove_finalizer = !observed.jobs.iter().any(|job| job::is_running(job));
    } else {
        plan.add_finalizer = !crontab.has_finalizer(FINALIZER);
    }

    let is_stopped = crontab.spec.suspend == Some(true) || crontab.is_deleting();
    match &observed.timetable {
        Ok(timetable) if !is_stopped => plan_runs(observed, timetable, &mut plan),
        _ => plan.status.next_schedule_time = None,
    }

    let condition = scheduled_condition(observed, &plan.status);
    let conditions = &mut plan.status.conditions;
    conditions.set(condition, crontab.metadata.generation, observed.now);
    plan
}

/// Starts the run that the status announces if its time has come, and announces the next.
fn plan_runs(observed: &Observed, timetable: &Timetable, plan: &mut Plan) {
    let mut covered_until = observed.now;

    if let Some(Time(due)) = plan.status.next_schedule_time
        && due <= observed.now
    {
        let name = job::name(&observed.crontab, due);
        if let Some(job) = observed.jobs.iter().find(|job| job.name_any() == name) {
            // An earlier reconcile created it, but did not write the status. Go on from there.
            covered_until = job.creation_timestamp().map_or(due, |created| created.0);
        } else {
            plan.create = Some(job::new(&observed.crontab, due));
            let following = timetable.next_after(due);
            plan.skips_runs = following.is_some_and(|time| time <= observed.now);
        }
        plan.status.last_schedule_time = Some(Time(due));
    }

    // A new leader's clock may be behind the old one's, and must not bring a run back.
    if let Some(Time(last)) = plan.status.last_schedule_time {
        covered_until = covered_until.max(last);
    }
    plan.status.next_schedule_time = timetable.next_after(covered_until).map(Time);
}

/// The finished Jobs, apart from the newest few.
fn beyond_history_limit(observed: &Observed) -> Vec<Arc<Job>> {
    let limit = observed.crontab.spec.history_limit;
    let limit = usize::try_from(limit.unwrap_or(DEFAULT_HISTORY_LIMIT)).unwrap_or(0);

    let mut finished = observed.jobs.clone();
    finished.retain(|job| job::is_finished(job) && !job.is_deleting());
    // The names differ only in the time at their end.
    finished.sort_by_key(|job| job.name_any());
    finished.truncate(finished.len().saturating_sub(limit));
    finished
}

fn scheduled_condition(observed: &Observed, status: &CronTabStatus) -> Condition {
    let unscheduled = |reason, message: &str| Condition::new("Scheduled", false, reason, message);
    if observed.crontab.is_deleting() {
        unscheduled("Deleting", "waiting for running Jobs to finish")
    } else if observed.crontab.spec.suspend == Some(true) {
        unscheduled("Suspended", "spec.suspend is true")
    } else if let Err(fault) = &observed.timetable {
        unscheduled("InvalidSchedule", &fault.to_string())
    } else if status.next_schedule_time.is_none() {
        unscheduled("NeverDue", "no date matches the schedule")
    } else {
        Condition::new("Scheduled", true, "OnSchedule", "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(clock: &str) -> Timestamp {
        format!("2030-01-02T{clock}:00Z").parse().unwrap()
    }

    /// An hourly CronTab, whose status announces a run at `announced`.
    fn hourly(announced: Option<&str>, now: &str) -> Observed {
        let mut crontab = CronTab::new("report", Default::default());
        let status = crontab.status.get_or_insert_default();
        status.next_schedule_time = announced.map(|clock| Time(at(clock)));
        Observed {
            crontab: Arc::new(crontab),
            timetable: Ok(Timetable::parse("@hourly").unwrap()),
            jobs: Vec::new(),
            now: at(now),
        }
    }

    #[test]
    fn a_run_starts_when_it_is_due() {
        let cases = [
            // The case, the announced run, the time, the run to start, the next run.
            ("new", None, "11:30", None, "12:00"),
            ("early", Some("12:00"), "11:59", None, "12:00"),
            ("on time", Some("12:00"), "12:00", Some("12:00"), "13:00"),
            ("outage", Some("12:00"), "15:30", Some("12:00"), "16:00"),
            ("rescheduled", Some("23:00"), "11:30", None, "12:00"),
        ];
        for (case, announced, now, run, next) in cases {
            let observed = hourly(announced, now);
            let plan = plan(&observed);
            let expected = run.map(|due| job::new(&observed.crontab, at(due)));
            assert_eq!(plan.create, expected, "{case}");
            let next = Some(Time(at(next)));
            assert_eq!(plan.status.next_schedule_time, next, "{case}");
        }
    }

    fn edit(observed: &mut Observed) -> &mut CronTab {
        Arc::make_mut(&mut observed.crontab)
    }

    /// Adds the Job that was due at `due`, in the state `New`, `Running`, `Complete` or `Failed`.
    fn add_job(observed: &mut Observed, due: &str, state: &str) {
        let status = match state {
            "New" => serde_json::json!({}),
            "Running" => serde_json::json!({"startTime": at(due)}),
            _ => serde_json::json!({
                "startTime": at(due),
                "conditions": [{"type": state, "status": "True"}],
            }),
        };
        let mut job = job::new(&observed.crontab, at(due));
        job.metadata.creation_timestamp = Some(Time(at(due)));
        job.status = serde_json::from_value(status).unwrap();
        observed.jobs.push(Arc::new(job));
    }

    #[test]
    fn only_a_run_that_is_later_than_the_following_one_skips_any() {
        for (now, skips_runs) in [("12:00", false), ("12:59", false), ("13:00", true)] {
            let observed = hourly(Some("12:00"), now);
            assert_eq!(plan(&observed).skips_runs, skips_runs, "{now}");
        }
    }

    #[test]
    fn a_crash_before_the_status_is_written_neither_repeats_nor_loses_a_run() {
        for now in ["12:01", "15:30"] {
            let mut observed = hourly(Some("12:00"), now);
            add_job(&mut observed, "12:00", "Running");
            let plan = plan(&observed);
            assert_eq!(plan.create, None, "{now}");
            assert_eq!(plan.status.last_schedule_time, Some(Time(at("12:00"))));
            assert_eq!(plan.status.next_schedule_time, Some(Time(at("13:00"))));
        }
    }

    #[test]
    fn a_clock_that_goes_back_does_not_announce_a_run_again() {
        let mut observed = hourly(Some("13:00"), "11:59");
        let status = edit(&mut observed).status.get_or_insert_default();
        status.last_schedule_time = Some(Time(at("12:00")));
        let next = plan(&observed).status.next_schedule_time;
        assert_eq!(next, Some(Time(at("13:00"))));
    }

    #[test]
    fn the_condition_says_why_nothing_will_run() {
        let mut suspended = hourly(Some("12:00"), "12:00");
        edit(&mut suspended).spec.suspend = Some(true);
        let mut deleting = hourly(Some("12:00"), "12:00");
        edit(&mut deleting).metadata.deletion_timestamp = Some(Time(at("11:00")));
        let mut invalid = hourly(Some("12:00"), "12:00");
        invalid.timetable = Err(Fault::required(Path::new("spec.schedule"), "say when"));
        let mut never = hourly(None, "12:00");
        never.timetable = Ok(Timetable::parse("0 0 30 2 *").unwrap());

        let cases = [
            (suspended, "Suspended"),
            (deleting, "Deleting"),
            (invalid, "InvalidSchedule"),
            (never, "NeverDue"),
        ];
        for (observed, reason) in cases {
            let plan = plan(&observed);
            assert_eq!(plan.create, None, "{reason}");
            assert_eq!(plan.status.next_schedule_time, None, "{reason}");
            let condition = plan.status.conditions.get("Scheduled").unwrap();
            assert_eq!(condition.status, "False");
            assert_eq!(condition.reason, reason);
        }
    }

    #[test]
    fn the_oldest_finished_jobs_are_deleted() {
        let cases = [
            (None, vec!["02:00"]),
            (Some(0), vec!["02:00", "03:00", "04:00", "05:00"]),
            (Some(2), vec!["02:00", "03:00"]),
            (Some(9), vec![]),
        ];
        for (limit, deleted) in cases {
            let mut observed = hourly(None, "12:00");
            edit(&mut observed).spec.history_limit = limit;
            add_job(&mut observed, "05:00", "Complete");
            add_job(&mut observed, "01:00", "Running");
            add_job(&mut observed, "02:00", "Failed");
            add_job(&mut observed, "04:00", "Complete");
            add_job(&mut observed, "03:00", "Complete");
            add_job(&mut observed, "06:00", "New");

            let name_at = |due| job::name(&observed.crontab, at(due));
            let expected: Vec<String> = deleted.into_iter().map(name_at).collect();
            let jobs = plan(&observed).delete;
            let names: Vec<String> = jobs.iter().map(|job| job.name_any()).collect();
            assert_eq!(names, expected, "{limit:?}");
        }
    }

    #[test]
    fn the_finalizer_waits_only_for_running_jobs() {
        let cases = [
            ("New", true),
            ("Running", false),
            ("Complete", true),
            ("Failed", true),
        ];
        for (state, is_removed) in cases {
            let mut observed = hourly(None, "12:00");
            add_job(&mut observed, "11:00", state);
            let while_alive = plan(&observed);
            assert!(while_alive.add_finalizer && !while_alive.remove_finalizer);

            edit(&mut observed).metadata.deletion_timestamp = Some(Time(at("11:30")));
            let once_deleted = plan(&observed);
            assert!(!once_deleted.add_finalizer, "{state}");
            assert_eq!(once_deleted.remove_finalizer, is_removed, "{state}");
        }
    }
}
