//! The quick check of parity that `plan` and `run` make.

use super::old_kinds::describe_old;
use crate::{
    commands::output,
    new_side::{NewSide, start_near},
};
use anyhow::anyhow;
use kube::{Client, Config};
use slipway_migrate::{Parity, ParityCheck};
use slipway_operator::describe;
use slipway_parity::{
    CaseOptions, Difference, Error, Report, Server, ServerOptions, Subject, record, replay,
};
use std::{iter, pin::Pin, sync::Arc};
use tokio::{runtime::Handle, task::spawn_blocking};

#[derive(Clone)]
pub(super) struct QuickCheck {
    pub(super) config: Config,
    pub(super) group: String,
    pub(super) new_side: Arc<NewSide>,
    pub(super) cases: usize,
    pub(super) server_options: ServerOptions,
}

impl ParityCheck for QuickCheck {
    fn run(&self) -> Pin<Box<dyn Future<Output = Parity> + Send + '_>> {
        // A migration may move between threads and the check may not, so it gets one of its own.
        let check = self.clone();
        let task = spawn_blocking(move || Handle::current().block_on(check.parity()));
        Box::pin(async {
            task.await
                .unwrap_or_else(|error| Parity::Failed(error.to_string()))
        })
    }
}

impl QuickCheck {
    async fn parity(&self) -> Parity {
        match self.report().await {
            Ok(report) if report.is_equal() => {
                let gaps = report
                    .not_checked
                    .iter()
                    .map(|gap| format!(". Not checked: {gap}"));
                Parity::Equal(iter::once(report.summary()).chain(gaps).collect())
            }
            Ok(mut report) => {
                // The plan's text shows only the first lines, so the gravest of any kind go there.
                report
                    .differences
                    .sort_by_key(|difference| difference.mismatch);
                let lines = report.differences.iter().map(line);
                Parity::Different(iter::once(report.summary()).chain(lines).collect())
            }
            Err(error) => match error.downcast_ref() {
                Some(Error::UnsafeDryRuns {
                    resource, reason, ..
                }) => Parity::Unsafe(format!("dry runs of {resource} are not safe: {reason}")),
                _ => Parity::Failed(describe(error.as_ref())),
            },
        }
    }

    async fn report(&self) -> anyhow::Result<Report> {
        let mut config = self.config.clone();
        // kube's retries would get around the rate limit.
        config.default_retry = false;
        let old = Server::old(Client::try_from(config.clone())?, &self.server_options);

        // This comes first, so that nothing else that may fail can stop the run of such a server.
        for crd in old.describe_like(&self.group, &[]).await? {
            for subject in Subject::versions_of(&crd) {
                old.check(&subject).await?;
            }
        }

        output::progress("Checking parity, with dry runs and a local control plane");
        let mut options = CaseOptions::default();
        options.cases = self.cases;
        options.explores = false;
        options.checks_stored_objects = true;
        let recording = async {
            let new_side = Some(&*self.new_side);
            let crds = describe_old(&old, config, &self.group, None, new_side).await?;
            anyhow::Ok(record(&old, &crds, &options).await?)
        };
        let new = async {
            let release = old.kubernetes_version().await;
            let control_plane =
                start_near(release.as_deref(), |line| output::warn(&[line])).await?;
            let running = self.new_side.start(control_plane).await;
            running.map_err(|error| anyhow!(error))
        };
        let (recording, new) = tokio::try_join!(recording, new)?;
        Ok(replay(&recording, &new.server).await?)
    }
}

fn line(difference: &Difference) -> String {
    format!("{}: {}", difference.kind, difference.task())
}
