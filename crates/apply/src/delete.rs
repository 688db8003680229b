//! Deletes the objects that manifests name.

use crate::{
    Applied, Applier, ApplyError, Change, DryRun,
    applier::deadline,
    order::{batches, is_crd, is_custom, is_namespace},
    server::JSON,
};
use http::Method;
use serde_json::{Value, json};

impl Applier {
    /// Deletes in the reverse of the order of [`apply`](Self::apply). The outcomes are in the objects' order.
    ///
    /// It first asks the server about every object, and deletes none if any would be refused. One that is refused for a
    /// field of its spec, as a claimed Host is, may be in use by the others, and is tried after them.
    ///
    /// An object that does not exist is an error with the code 404. CRDs and namespaces are skipped if any other
    /// object could not be deleted. With [`Options::wait`](crate::Options::wait), custom resources must be gone before
    /// built-in kinds are touched, since their clean-up may need a Secret or a controller.
    pub async fn delete(&self, objects: &[Value]) -> Vec<Result<Applied, ApplyError>> {
        let mut in_use = Vec::new();
        if objects.len() > 1 && self.options.dry_run.is_none() {
            let mut checks = self
                .each(objects, batches(objects), |object| {
                    self.check_deletion(object)
                })
                .await;
            in_use.extend(
                (0..checks.len()).filter(|index| checks[*index].as_ref().is_err_and(is_in_use)),
            );
            for index in &in_use {
                checks[*index] = Ok(());
            }
            if checks.iter().any(Result::is_err) {
                return checks
                    .into_iter()
                    .map(|check| check.and(Err(ApplyError::Skipped)))
                    .collect();
            }
        }
        let deadline = self
            .options
            .wait
            .filter(|_| self.options.dry_run.is_none())
            .map(deadline);
        let mut outcomes = Vec::from_iter(objects.iter().map(|_| Err(ApplyError::Skipped)));
        let mut batches = batches(objects);
        for batch in &mut batches {
            batch.retain(|index| !in_use.contains(index));
        }
        batches.retain(|batch| !batch.is_empty());
        // A CRD or a namespace that went before its objects had, would take them whatever had protected them.
        let namespaces = batches
            .extract_if(.., |batch| is_namespace(&objects[batch[0]]))
            .collect();
        let definitions = batches
            .extract_if(.., |batch| is_crd(&objects[batch[0]]))
            .collect();
        // Not a wait after each kind: a claim would wait for ever for a Pod whose turn has not come.
        let goes_first =
            |batch: &mut Vec<usize>| deadline.is_some() && is_custom(&objects[batch[0]]);
        let custom = batches.extract_if(.., goes_first).collect();
        let in_use = in_use.into_iter().map(|index| vec![index]).collect();
        for (mut stage, takes_others_along) in [
            (custom, false),
            (batches, false),
            (in_use, false),
            (definitions, true),
            (namespaces, true),
        ] {
            stage.reverse();
            let must_stop = self.options.stop_on_error
                && outcomes
                    .iter()
                    .any(|it| !matches!(it, Ok(_) | Err(ApplyError::Skipped)));
            // A dead API must not keep its own APIService and server from being deleted.
            let holds = |error: &ApplyError| {
                may_remain(error)
                    && (takes_others_along || !matches!(error, ApplyError::Unavailable { .. }))
            };
            let is_held = outcomes
                .iter()
                .any(|outcome| outcome.as_ref().is_err_and(holds));
            if must_stop || is_held {
                break;
            }
            let results = self
                .each(objects, stage, |object| {
                    self.delete_object(object, self.options.dry_run)
                })
                .await;
            for ((object, outcome), result) in objects.iter().zip(&mut outcomes).zip(results) {
                *outcome = match (result, deadline) {
                    (Err(ApplyError::Skipped), _) => continue,
                    (Ok(deleted), Some(deadline)) => self
                        .await_gone(object, &deleted, deadline)
                        .await
                        .map(|()| deleted),
                    (result, _) => result,
                };
            }
        }
        outcomes
    }

    /// Fails if a dry run shows that the object may not be deleted. What a dry run cannot tell does not count.
    async fn check_deletion(&self, object: &Value) -> Result<(), ApplyError> {
        match self.delete_object(object, Some(DryRun::Server)).await {
            Ok(_) | Err(ApplyError::NoDryRun | ApplyError::Unavailable { .. }) => Ok(()),
            Err(error) if error.is_absent() => Ok(()),
            // This is the API server's answer where a webhook has side effects.
            Err(ApplyError::Refused(status))
                if status.message.contains("does not support dry run") =>
            {
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    async fn delete_object(
        &self,
        object: &Value,
        dry_run: Option<DryRun>,
    ) -> Result<Applied, ApplyError> {
        let target = self.target(object).await?;
        let unnamed = || {
            ApplyError::Invalid(
                "it has only a generateName, so there is no telling which object to delete"
                    .to_owned(),
            )
        };
        let url = target.url_of(target.name().ok_or_else(unnamed)?);
        let mut options = json!({"propagationPolicy": "Background"});
        let (method, body) = match dry_run {
            None => (Method::DELETE, &options),
            Some(DryRun::Client) => (Method::GET, &Value::Null),
            Some(DryRun::Server) if !self.honours_dry_run(&target.resource).await? => {
                return Err(ApplyError::NoDryRun);
            }
            Some(DryRun::Server) => {
                options["dryRun"] = json!(["All"]);
                (Method::DELETE, &options)
            }
        };
        let delete = async {
            Ok(target.outcome(
                Change::Deleted,
                self.server.send(method, &url, JSON, body).await?.body,
            ))
        };
        self.with_warnings(delete).await
    }

    async fn await_gone(
        &self,
        object: &Value,
        deleted: &Applied,
        deadline: tokio::time::Instant,
    ) -> Result<(), ApplyError> {
        // The reply is the object if it lingers, and a Status if it went at once.
        let uid = &deleted.object["metadata"]["uid"];
        let lingers = |live: Option<&Value>| {
            let metadata = &live.filter(|live| live["metadata"]["uid"] == *uid)?["metadata"];
            Some(
                metadata
                    .get("finalizers")
                    .map_or("it still exists".to_owned(), |names| {
                        format!("it is held by {names}")
                    }),
            )
        };
        if uid.is_null() {
            Ok(())
        } else {
            self.poll(
                &self.target(object).await?.url_of(&deleted.name),
                deadline,
                lingers,
            )
            .await
            .map(drop)
        }
    }
}

fn is_in_use(error: &ApplyError) -> bool {
    let ApplyError::Refused(status) = error else {
        return false;
    };
    let causes = status
        .details
        .as_ref()
        .map_or(&[][..], |details| &details.causes);
    !causes.is_empty() && causes.iter().all(|cause| cause.field.starts_with("spec."))
}

/// Whether the object that met this error may still exist. `Skipped` stands for those not yet tried.
fn may_remain(error: &ApplyError) -> bool {
    !matches!(error, ApplyError::Skipped) && !error.is_absent()
}
