//! The public entry point. The work is done in `plan`, `run` and `rollback`.

use crate::{
    computed,
    console::Console,
    context::Context,
    destination::Destination,
    error::{CopyError, DestinationError, Error, PreconditionError},
    foreign_admission::ForeignAdmission,
    names::{NAMESPACE, migration_name},
    openapi::{self, Depth, GeneratedCrds},
    options::Options,
    parity::ParityCheck,
    plan::Plan,
    rollback, run, source_finder,
    status::Status,
};
use kube::Config;
use serde_json::Value;
use slipway_operator::leader::with_lease;
use std::{path::PathBuf, sync::Arc};

/// The move of one API group onto CRDs, in one cluster.
///
/// Its progress is recorded in the cluster and not in this value. So a run that failed, or whose
/// process was killed, can be resumed or rolled back from any machine. A Lease keeps a second run
/// or rollback out meanwhile.
///
/// The credentials must be a cluster admin's, since a migration impersonates a user of its own and
/// grants it a role. [`plan`](Self::plan) lists any permission that is missing.
///
/// ```no_run
/// use slipway_migrate::{Console, Destination, Migration, Options, Risk};
/// use slipway_operator::{Installation, Operator};
///
/// struct Unattended;
///
/// impl Console for Unattended {
///     fn progress(&self, line: &str) {
///         eprintln!("{}", line.escape_debug());
///     }
///
///     fn confirm(&self, _question: &str) -> bool {
///         true
///     }
/// }
///
/// # async fn example(
/// #     config: kube::Config,
/// #     operator: Operator,
/// # ) -> Result<(), Box<dyn std::error::Error>> {
/// let installation = Installation::in_pods("greeter", "example.com/greeter:1")?;
/// let destination = Destination::operator(operator, installation);
/// let mut options = Options::default();
/// options.accept.insert(Risk::Uids);
/// let migration = Migration::new(config, destination.group(), options, Unattended)?;
///
/// println!("{}", migration.plan(&destination).await?);
/// println!("{}", migration.run(&destination).await?);
/// # Ok(())
/// # }
/// ```
pub struct Migration {
    context: Context,
}

impl Migration {
    /// Prepares to migrate `group` in the cluster that `config` leads to. It makes no request yet.
    pub fn new(
        config: Config,
        group: &str,
        options: Options,
        console: impl Console,
    ) -> Result<Self, Error> {
        let context = Context::new(config, group, options, Arc::new(console))?;
        Ok(Self { context })
    }

    /// Has a plan, and a run before it begins, report what `check` finds as [`Risk::Parity`](crate::Risk::Parity).
    pub fn with_parity_check(mut self, check: impl ParityCheck) -> Self {
        self.context.parity_check = Some(Box::new(check));
        self
    }

    /// Says what [`run`](Self::run) would move, and what stands in its way. It changes nothing.
    ///
    /// It succeeds even if a run would stop. [`Plan::check`] tells whether it would.
    pub async fn plan(&self, destination: &Destination) -> Result<Plan, Error> {
        let planner = self.context.planner(destination);
        planner.plan(&self.context.store).await
    }

    /// Migrates, or resumes a migration that was interrupted.
    ///
    /// If there is nothing to migrate, it changes nothing and the status has no phase.
    pub async fn run(&self, destination: &Destination) -> Result<Status, Error> {
        if destination.group() != self.context.group {
            return Err(Error::Destination(DestinationError::OtherGroup {
                found: destination.group().to_owned(),
                expected: self.context.group.clone(),
            }));
        }
        match self.with_lease(run::run(&self.context, destination)).await {
            Err(error) => Err(self.name_rewriters(error, destination).await),
            status => status,
        }
    }

    /// Says where the migration stands. It only reads.
    pub async fn status(&self) -> Result<Status, Error> {
        let state = self.context.store.load().await?;
        Ok(Status::new(&self.context.group, state.as_ref()))
    }

    /// Gives the group back to its source. Returns false if there was no migration to undo.
    ///
    /// `destination` is needed if it was an operator, so that the operator can be uninstalled. Its
    /// `Installation` need not be the one that the run was given.
    pub async fn rollback(&self, destination: Option<&Destination>) -> Result<bool, Error> {
        // An API that is down must not keep anybody from going back.
        self.context.dependents.require_every_api(false);
        self.with_lease(rollback::roll_back(&self.context, destination))
            .await
    }

    /// Writes a backup of the group, whoever serves it, and returns the file's path.
    ///
    /// It changes nothing in the cluster, and works on clusters that are too old to migrate.
    pub async fn back_up(&self) -> Result<PathBuf, Error> {
        let context = &self.context;
        let mut source = source_finder::served(&context.admin, &context.group).await?;
        let objects = computed::read_stored(&context.admin, &mut source, Err).await?;
        for (kind, reason) in &source.computed {
            context.progress(&format!("Leaving out {kind}, which is computed: {reason}"));
        }
        let dependents = context.dependents.find_reachable().await?;
        context.backups.write(&source, &objects, &dependents)
    }

    /// Runs [`generate_crds`](crate::generate_crds) on the running server's OpenAPI document, and
    /// adds the columns, field selectors and list types that reads from that server show.
    ///
    /// The cluster's own document includes the group only if its server is recent enough. So the
    /// server is asked as well: through its Service, or directly if the kubeconfig points at it.
    pub async fn generate_crds(&self) -> Result<GeneratedCrds, Error> {
        self.generate(None, Depth::Inspect).await
    }

    /// As [`generate_crds`](Self::generate_crds), for a running server that publishes no document.
    pub async fn generate_crds_from(&self, document: &Value) -> Result<GeneratedCrds, Error> {
        self.generate(Some(document), Depth::Inspect).await
    }

    /// The running server's kinds, as [`GeneratedCrds::with_every_version`] has them. It reads only
    /// discovery and, unless one is given, the OpenAPI document.
    pub async fn describe(&self, document: Option<&Value>) -> Result<Vec<Value>, Error> {
        let generated = self.generate(document, Depth::SchemasOnly).await?;
        Ok(generated.with_every_version)
    }

    async fn generate(
        &self,
        document: Option<&Value>,
        depth: Depth,
    ) -> Result<GeneratedCrds, Error> {
        let context = &self.context;
        openapi::generate_from_server(&context.admin, &context.group, document, depth).await
    }

    /// The API server names a webhook that refuses a write, but not one that changes it. So this
    /// adds the suspects to an error about objects that differ.
    async fn name_rewriters(&self, error: Error, destination: &Destination) -> Error {
        let Error::Copy(CopyError::Mismatch { .. } | CopyError::Unstable) = error else {
            return error;
        };
        let admission = ForeignAdmission::find(&self.context.admin, destination).await;
        let hooks = admission.unwrap_or_default().hooks;
        let mutating = hooks.iter().filter(|hook| hook.is_mutating());
        let hooks: Vec<String> = mutating.map(ToString::to_string).collect();
        if hooks.is_empty() {
            return error;
        }
        let cause = Box::new(error);
        PreconditionError::Rewritten { hooks, cause }.into()
    }

    /// Does `work` while holding the group's Lease, and stops it if the Lease is lost.
    async fn with_lease<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let client = self.context.admin.client().clone();
        let name = migration_name(&self.context.group);
        let on_wait = |holder: &str| {
            let line = format!("Waiting to see whether {holder} is still migrating");
            self.context.progress(&line);
        };
        with_lease(client, NAMESPACE, name, on_wait, Box::pin(work)).await?
    }
}
