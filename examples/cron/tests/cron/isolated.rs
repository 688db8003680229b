//! The operator on a real API server. No Job controller runs there, so the tests play its part.

use crate::schedules::{self, crontab, other_version};
use cron::v2::CronTab;
use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Event, ResourceQuota},
};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PostParams};
use kube::{Api, Client};
use serde_json::{Value, json};
use slipway_framework::{LocalCluster, prelude::*, testenv::wait_until, tokio};

/// So rare that only the runs which a test asks for happen.
const LEAP_DAY: &str = "0 0 29 2 *";
const LONG_AGO: &str = "2020-02-29T00:00:00Z";
const LESS_LONG_AGO: &str = "2024-02-29T00:00:00Z";

#[tokio::test]
async fn the_operator_works_with_the_rights_that_it_installs() {
    let cluster = LocalCluster::start(cron::operator()).await.unwrap();
    let client = cluster.client();

    schedules_read_back_as_written(&client).await;
    malformed_schedules_are_refused(&client).await;
    each_run_gets_one_job_and_old_ones_go(&client).await;
    long_names_that_start_alike_get_jobs_of_their_own(&client).await;
    a_deletion_waits_for_a_running_job(&client).await;
    a_refused_job_is_reported_and_tried_again(&client).await;
}

async fn schedules_read_back_as_written(client: &Client) {
    for (index, (version, written, converted)) in schedules::valid().into_iter().enumerate() {
        let name = format!("valid-{index}");
        let spec = json!({"schedule": written});
        create(client, &name, version, spec.clone()).await.unwrap();
        // By now the controller has written the finalizer and the status, at v2.
        wait_for_reason(client, &name, "OnSchedule").await;

        let same = api(client, version).get(&name).await.unwrap();
        assert_eq!(same.data["spec"], spec);
        let other = api(client, other_version(version)).get(&name).await;
        assert_eq!(other.unwrap().data["spec"]["schedule"], converted);

        patch_spec(client, &name, json!({"suspend": true})).await;
        wait_for_reason(client, &name, "Suspended").await;
        let same = api(client, version).get(&name).await.unwrap();
        assert_eq!(same.data["spec"]["schedule"], written);
        assert_eq!(same.data["status"]["nextScheduleTime"], Value::Null);
    }
}

async fn malformed_schedules_are_refused(client: &Client) {
    for (version, schedule, path, words) in schedules::malformed() {
        let result = create(client, "bad", version, json!({"schedule": schedule})).await;
        let refusal = result.unwrap_err().to_string();
        assert!(refusal.contains(&format!("{path}: ")), "{refusal}");
        assert!(refusal.contains(words), "{refusal}");
    }
}

async fn each_run_gets_one_job_and_old_ones_go(client: &Client) {
    let name = "runs";
    create_for_leap_days(client, name).await;
    run(client, name, LONG_AGO).await;
    wait_for_event(client, name, "MissedRuns").await;
    let first = only_job(client, name).await;

    // This is the status that a crash just after creating the Job would have left.
    run(client, name, LONG_AGO).await;
    assert_eq!(only_job(client, name).await.uid(), first.uid());

    run(client, name, LESS_LONG_AGO).await;
    let both = jobs_of(client, name).await;
    assert_eq!(both.len(), 2);
    for job in &both {
        patch_job_status(client, job, failed()).await;
    }
    patch_spec(client, name, json!({"historyLimit": 1})).await;
    let has_one = async || jobs_of(client, name).await.len() == 1;
    wait_until("a Job to go", has_one).await.unwrap();
    assert_ne!(only_job(client, name).await.uid(), first.uid());
}

async fn long_names_that_start_alike_get_jobs_of_their_own(client: &Client) {
    for ending in ["a", "b"] {
        // It has the greatest length that a name may have, and is cut just after its dot.
        let name = format!("{}.{}{ending}", "x".repeat(39), "y".repeat(212));
        create_for_leap_days(client, &name).await;
        run(client, &name, LONG_AGO).await;
        assert_eq!(jobs_of(client, &name).await.len(), 1);
    }
}

async fn a_deletion_waits_for_a_running_job(client: &Client) {
    let name = "deleted";
    create_for_leap_days(client, name).await;
    run(client, name, LONG_AGO).await;
    let job = only_job(client, name).await;
    patch_job_status(client, &job, json!({"startTime": LONG_AGO})).await;

    let crontabs = Api::<CronTab>::default_namespaced(client.clone());
    crontabs.delete(name, &Default::default()).await.unwrap();
    wait_for_reason(client, name, "Deleting").await;
    assert!(!only_job(client, name).await.is_deleting());

    patch_job_status(client, &job, failed()).await;
    let is_gone = async || crontabs.get_opt(name).await.unwrap().is_none();
    wait_until("the CronTab to go", is_gone).await.unwrap();
    let job_is_gone = async || jobs_of(client, name).await.is_empty();
    wait_until("its Job to go", job_is_gone).await.unwrap();
}

async fn a_refused_job_is_reported_and_tried_again(client: &Client) {
    let name = "refused";
    create_for_leap_days(client, name).await;

    // No quota controller runs here either, so the test fills in the quota's status.
    let quotas = Api::<ResourceQuota>::default_namespaced(client.clone());
    let no_jobs = json!({"count/jobs.batch": "0"});
    let quota = json!({"metadata": {"name": "no-jobs"}, "spec": {"hard": no_jobs}});
    let quota = serde_json::from_value(quota).unwrap();
    quotas.create(&Default::default(), &quota).await.unwrap();
    let status = Patch::Merge(json!({"status": {"hard": no_jobs, "used": no_jobs}}));
    let params = Default::default();
    quotas
        .patch_status("no-jobs", &params, &status)
        .await
        .unwrap();
    wait_until("the quota", async || is_over_quota(client).await)
        .await
        .unwrap();

    make_due(client, name, LONG_AGO).await;
    wait_for_event(client, name, "FailedCreate").await;
    assert_eq!(status_of(client, name).await["nextScheduleTime"], LONG_AGO);

    quotas.delete("no-jobs", &Default::default()).await.unwrap();
    wait_for_run(client, name, LONG_AGO).await;
    assert_eq!(jobs_of(client, name).await.len(), 1);
}

/// Whether the API server, which reads quotas from a cache, has begun to refuse Jobs.
async fn is_over_quota(client: &Client) -> bool {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    let job = json!({"metadata": {"name": "probe"}, "spec": {"template": {"spec": pod}}});
    let job = serde_json::from_value(job).unwrap();
    let dry_run = PostParams {
        dry_run: true,
        field_manager: None,
    };
    let jobs = Api::<Job>::default_namespaced(client.clone());
    let result = jobs.create(&dry_run, &job).await;
    result.is_err_and(|error| error.to_string().contains("exceeded quota"))
}

fn api(client: &Client, version: &str) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk("cron.example.com", version, "CronTab");
    Api::default_namespaced_with(client.clone(), &ApiResource::from_gvk(&kind))
}

async fn create(client: &Client, name: &str, version: &str, spec: Value) -> kube::Result<()> {
    let object = serde_json::from_value(crontab(name, version, spec)).unwrap();
    let crontabs = api(client, version);
    crontabs.create(&Default::default(), &object).await?;
    Ok(())
}

async fn create_for_leap_days(client: &Client, name: &str) {
    let spec = json!({"schedule": LEAP_DAY});
    create(client, name, "v1", spec).await.unwrap();
    wait_for_reason(client, name, "OnSchedule").await;
}

async fn patch_spec(client: &Client, name: &str, spec: Value) {
    let patch = Patch::Merge(json!({"spec": spec}));
    let crontabs = api(client, "v2");
    let result = crontabs.patch(name, &Default::default(), &patch).await;
    result.unwrap();
}

async fn status_of(client: &Client, name: &str) -> Value {
    api(client, "v2").get(name).await.unwrap().data["status"].take()
}

/// Announces a run in the past, which spares the test a wait for the clock.
async fn make_due(client: &Client, name: &str, due: &str) {
    let patch = Patch::Merge(json!({"status": {"nextScheduleTime": due}}));
    let crontabs = api(client, "v2");
    let params = Default::default();
    crontabs.patch_status(name, &params, &patch).await.unwrap();
}

async fn wait_for_run(client: &Client, name: &str, due: &str) {
    let is_recorded = async || {
        let status = status_of(client, name).await;
        status["lastScheduleTime"] == due && status["nextScheduleTime"] != due
    };
    wait_until("the run", is_recorded).await.unwrap();
}

async fn run(client: &Client, name: &str, due: &str) {
    make_due(client, name, due).await;
    wait_for_run(client, name, due).await;
}

async fn wait_for_reason(client: &Client, name: &str, reason: &str) {
    let has_reason = async || status_of(client, name).await["conditions"][0]["reason"] == reason;
    wait_until(reason, has_reason).await.unwrap();
}

async fn wait_for_event(client: &Client, name: &str, reason: &str) {
    let events = Api::<Event>::default_namespaced(client.clone());
    let selector = format!("involvedObject.name={name},reason={reason}");
    let params = ListParams::default().fields(&selector);
    let exists = async || !events.list(&params).await.unwrap().items.is_empty();
    wait_until(reason, exists).await.unwrap();
}

async fn jobs_of(client: &Client, name: &str) -> Vec<Job> {
    let api = Api::<Job>::default_namespaced(client.clone());
    let mut jobs = api.list(&Default::default()).await.unwrap().items;
    jobs.retain(|job| job.owner_references()[0].name == name);
    jobs
}

async fn only_job(client: &Client, name: &str) -> Job {
    let mut jobs = jobs_of(client, name).await;
    assert_eq!(jobs.len(), 1, "{jobs:?}");
    jobs.remove(0)
}

async fn patch_job_status(client: &Client, job: &Job, status: Value) {
    let jobs = Api::<Job>::default_namespaced(client.clone());
    let patch = Patch::Merge(json!({"status": status}));
    let name = job.name_any();
    let result = jobs.patch_status(&name, &Default::default(), &patch).await;
    result.unwrap();
}

/// The API server accepts `Failed` only together with `FailureTarget` and a start time.
fn failed() -> Value {
    json!({
        "startTime": LONG_AGO,
        "conditions": [
            {"type": "FailureTarget", "status": "True"},
            {"type": "Failed", "status": "True"},
        ],
    })
}
