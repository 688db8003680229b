//! The crate's entry point.

use crate::{
    context::Context,
    delete,
    diff::{self, Difference},
    error::ApplyError,
    options::Options,
    order::{batches, is_crd, is_namespace},
    outcome::Applied,
    runner::run_batches,
    wait, write,
};
use kube::Client;
use serde_json::Value;

/// Applies, compares and deletes objects of any kind in one cluster, as `kubectl apply`,
/// `kubectl diff` and `kubectl delete` do.
///
/// Each method takes many objects, and returns an outcome for each, in the same order. One object's
/// failure does not stop the others, unless [`Options::stop_on_error`] is set or the server cannot
/// be reached. Nothing is rolled back.
///
/// An `Applier` caches the server's discovery and OpenAPI documents for as long as it lives. Make a
/// new one for each job, so that it sees an upgraded cluster as it is.
///
/// # Example
///
/// Apply a folder of manifests, and wait for the objects to be ready:
///
/// ```no_run
/// use slipway_apply::{
///     Applier, Options,
///     manifest::{self, Folders},
/// };
/// use std::time::Duration;
///
/// # async fn example(client: kube::Client) -> Result<(), Box<dyn std::error::Error>> {
/// let mut input = manifest::read(&["manifests"], Folders::Recursive);
/// if let Some(error) = input.errors.pop() {
///     return Err(error.into());
/// }
/// let objects: Vec<_> = input.manifests.into_iter().map(|manifest| manifest.object).collect();
///
/// let mut options = Options::new("my-tool");
/// options.wait = Some(Duration::from_secs(300));
/// let applier = Applier::connect(client, options).await?;
///
/// for outcome in applier.apply(&objects).await {
///     match outcome {
///         // Such as "deployment.apps/web serverside-applied".
///         Ok(applied) => println!("{applied}"),
///         Err(error) => eprintln!("error: {error}"),
///     }
/// }
/// # Ok(())
/// # }
/// ```
pub struct Applier {
    context: Context,
}

impl Applier {
    /// Asks the server for its version, which decides whether to apply on the server's side.
    ///
    /// Turn `default_retry` off in the client's configuration. Its retries would stall on an API
    /// that is down, and could repeat a create.
    pub async fn connect(client: Client, options: Options) -> Result<Self, ApplyError> {
        let context = Context::connect(client, options).await?;
        Ok(Self { context })
    }

    /// The live object that a manifest names, if there is one.
    pub async fn get(&self, object: &Value) -> Result<Option<Value>, ApplyError> {
        let target = self.context.target(object).await?;
        self.context.live(&target).await
    }

    /// Takes the warnings about the objects that have failed since the last call. The warnings
    /// about any other object are in its [`Applied`] or its [`Difference`].
    pub fn take_warnings(&self) -> Vec<String> {
        self.context.take_warnings_of_failures()
    }

    /// Creates or updates the objects. Namespaces go first and CRDs second, and each is waited for
    /// until it can take objects.
    pub async fn apply(&self, objects: &[Value]) -> Vec<Result<Applied, ApplyError>> {
        let context = &self.context;
        let apply = |object| self.apply_object(object);
        let mut outcomes = run_batches(&context.options, objects, batches(objects), apply).await;

        if let Some(deadline) = wait::deadline(&context.options) {
            for (object, outcome) in objects.iter().zip(&mut outcomes) {
                if let Ok(applied) = outcome
                    && let Err(error) =
                        wait::until_ready(context, object, &applied.name, deadline).await
                {
                    *outcome = Err(error);
                }
            }
        }
        outcomes
    }

    /// Shows what [`apply`](Self::apply) would change, by a dry run on the server.
    ///
    /// Where a dry run is not safe, or the object's namespace does not exist yet, it merges on the
    /// client's side instead. The result then lacks the server's defaults.
    pub async fn diff(&self, objects: &[Value]) -> Vec<Result<Difference, ApplyError>> {
        let context = &self.context;
        let compare = |object| diff::compare(context, object);
        run_batches(&context.options, objects, batches(objects), compare).await
    }

    /// Deletes the objects, in the reverse of the order of [`apply`](Self::apply).
    ///
    /// It first tries each deletion as a dry run, and deletes nothing if any would be refused. The
    /// exception is an object that is refused for a field of its spec, as a claimed Host is. The
    /// other objects may be what is using it, so it is tried after them.
    ///
    /// An object that does not exist is an error with the code 404. CRDs and namespaces are skipped
    /// if any other object could not be deleted. With [`Options::wait`], custom resources must be
    /// gone before built-in kinds are touched, since their clean-up may need a Secret or a
    /// controller.
    pub async fn delete(&self, objects: &[Value]) -> Vec<Result<Applied, ApplyError>> {
        delete::delete_all(&self.context, objects).await
    }

    async fn apply_object(&self, object: &Value) -> Result<Applied, ApplyError> {
        let context = &self.context;
        let dry_run = context.options.dry_run;
        let target = context.target(object).await?;
        let applied = write::apply(context, &target, dry_run).await?;

        if is_crd(object) && dry_run.is_none() {
            context.openapi.add_crd(&applied.object).await;
            wait::until_crd_is_served(context, &target, &applied.name).await?;
        } else if is_namespace(object) {
            wait::until_namespace_is_active(context, &target, &applied).await?;
        }
        Ok(applied)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A reconciler must be able to await these futures. The check is that this compiles.
    fn _futures_are_send(applier: &Applier) -> impl Send {
        (applier.apply(&[]), applier.diff(&[]), applier.delete(&[]))
    }
}
