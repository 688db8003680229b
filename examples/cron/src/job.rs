//! The Job for one run of a CronTab.

use crate::CronTab;
use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{Container, PodSpec, PodTemplateSpec};
use slipway_framework::prelude::*;

const DEFAULT_IMAGE: &str = "busybox:1.37";

pub(crate) fn new(crontab: &CronTab, due: Timestamp) -> Job {
    let image = crontab.spec.image.as_deref().unwrap_or(DEFAULT_IMAGE);
    let pod = PodSpec {
        containers: vec![Container {
            name: "main".to_owned(),
            image: Some(image.to_owned()),
            command: crontab.spec.command.clone(),
            ..Container::default()
        }],
        restart_policy: Some("Never".to_owned()),
        ..PodSpec::default()
    };
    Job {
        metadata: crontab.child_metadata(&name(crontab, due)),
        spec: Some(JobSpec {
            template: PodTemplateSpec {
                metadata: None,
                spec: Some(pod),
            },
            ..JobSpec::default()
        }),
        status: None,
    }
}

/// One run always gets the same name, so the API server refuses to create it twice.
///
/// A Job's name must fit in 63 characters. The UID tells apart CronTabs whose names are cut to the
/// same prefix.
pub(crate) fn name(crontab: &CronTab, due: Timestamp) -> String {
    let prefix = crontab.name_any().replace('.', "-");
    let uid = crontab.uid().unwrap_or_default();
    format!("{prefix:.40}-{uid:.8}-{}", due.as_second())
}

pub(crate) fn is_finished(job: &Job) -> bool {
    let Some(status) = &job.status else {
        return false;
    };
    status.conditions.iter().flatten().any(|condition| {
        matches!(condition.type_.as_str(), "Complete" | "Failed") && condition.status == "True"
    })
}

pub(crate) fn is_running(job: &Job) -> bool {
    let status = job.status.as_ref();
    status.is_some_and(|status| status.start_time.is_some()) && !is_finished(job)
}
