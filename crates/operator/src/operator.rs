//! What an operator consists of.

use crate::{Alert, Panel, Permission, Registration};
use futures::{FutureExt, future::BoxFuture};
use kube::Client;
use slipway_core::Kind;

/// A set of kinds that one manager serves.
pub struct Operator {
    pub(crate) name: String,
    pub(crate) registrations: Vec<Registration>,
    pub(crate) older_version: Option<String>,
    pub(crate) alerts: Vec<Alert>,
    pub(crate) panels: Vec<Panel>,
    pub(crate) priority: Option<i32>,
    pub(crate) roles: Vec<(String, Vec<Permission>)>,
    predecessors: Vec<String>,
    new_finalizers: Vec<String>,
    pub(crate) removal_guard: Option<RemovalGuard>,
}

type RemovalGuard =
    Box<dyn Fn(Client) -> BoxFuture<'static, kube::Result<Vec<String>>> + Send + Sync>;

impl Operator {
    /// An operator with no kinds yet. `name` is a DNS label, and starts the name of everything that it installs.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            registrations: Vec::new(),
            older_version: None,
            alerts: Vec::new(),
            panels: Vec::new(),
            priority: None,
            roles: Vec::new(),
            predecessors: Vec::new(),
            new_finalizers: Vec::new(),
            removal_guard: None,
        }
    }

    /// Adds a kind.
    pub fn register(mut self, registration: Registration) -> Self {
        self.registrations.push(registration);
        self
    }

    /// Says that CRDs which store `version` are a predecessor's, and need a migration.
    ///
    /// Until then an install is refused and the controllers stay idle, as they do while an aggregated server has the group.
    pub fn needs_migration_from(self, version: &str) -> Self {
        Self {
            older_version: Some(version.to_owned()),
            ..self
        }
    }

    /// Names, or parts of names, that a predecessor's controllers ran under. A migration warns if one still runs.
    pub fn replaces_controllers(self, controllers: &[&str]) -> Self {
        Self {
            predecessors: controllers.iter().map(|name| (*name).to_owned()).collect(),
            ..self
        }
    }

    /// Names a finalizer that a predecessor's controllers do not know. Rolling a migration back takes it off again.
    pub fn adds_finalizer(mut self, finalizer: &str) -> Self {
        self.new_finalizers.push(finalizer.to_owned());
        self
    }

    /// What [`adds_finalizer`](Self::adds_finalizer) was given.
    pub fn new_finalizers(&self) -> &[String] {
        &self.new_finalizers
    }

    /// Refuses an uninstall while `obstacles` gives any. Without it, every object of the operator's kinds is one.
    pub fn removal_guard<F>(self, obstacles: impl Fn(Client) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = kube::Result<Vec<String>>> + Send + 'static,
    {
        Self {
            removal_guard: Some(Box::new(move |client| obstacles(client).boxed())),
            ..self
        }
    }

    /// Gives the manager's Pods a PriorityClass of their own with this value, unless the admin names another.
    pub fn priority(self, value: i32) -> Self {
        Self {
            priority: Some(value),
            ..self
        }
    }

    /// Installs the ClusterRole `OPERATOR-NAME`, for admins to bind to another program that works with these kinds.
    pub fn role(mut self, name: &str, permissions: impl IntoIterator<Item = Permission>) -> Self {
        self.roles
            .push((name.to_owned(), permissions.into_iter().collect()));
        self
    }

    /// Adds a graph to the Grafana dashboard.
    pub fn panel(mut self, panel: Panel) -> Self {
        self.panels.push(panel);
        self
    }

    /// Adds a rule to the alerts for Prometheus.
    pub fn alert(mut self, alert: Alert) -> Self {
        self.alerts.push(alert);
        self
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What [`replaces_controllers`](Self::replaces_controllers) was given.
    #[doc(hidden)]
    pub fn predecessors(&self) -> &[String] {
        &self.predecessors
    }

    /// Where it is installed unless the admin chooses: `NAME-system`.
    pub fn default_namespace(&self) -> String {
        format!("{}-system", self.name)
    }

    /// The registered kinds.
    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.registrations
            .iter()
            .map(|registration| &*registration.kind)
    }

    /// The names by which [`ManagerOptions`](crate::ManagerOptions) picks controllers: their kinds, in lower case.
    pub fn controller_names(&self) -> Vec<String> {
        self.registrations
            .iter()
            .filter(|it| it.controller.is_some())
            .map(Registration::controller_name)
            .collect()
    }

    /// The field manager of the controllers' writes.
    pub fn field_manager(&self) -> String {
        format!("{}-controller", self.name)
    }

    pub(crate) fn metric_prefix(&self) -> String {
        self.name.replace('-', "_")
    }

    /// The name of both webhook configurations, of the Service before them, and of the certificate's Secret.
    pub(crate) fn webhook_name(&self) -> String {
        format!("{}-webhook", self.name)
    }

    /// The name of the Deployment, its ServiceAccount and roles, and the leader's Lease.
    pub fn manager_name(&self) -> String {
        format!("{}-controller-manager", self.name)
    }
}
