//! What an operator consists of.

use crate::{
    Alert, Panel,
    registration::{Permission, Registration, crd_name},
    stand_aside::StandAside,
};
use futures::{FutureExt, future::BoxFuture};
use kube::Client;
use serde_json::Value;
use slipway_core::Kind;
use std::collections::BTreeSet;

/// A set of kinds, with their webhooks and controllers, that one manager serves.
///
/// Build one with [`new`](Self::new) and a [`register`](Self::register) for each kind. Then:
///
/// - [`manifests`](Self::manifests) gives the CRDs, RBAC, webhook configurations and Deployment,
///   and [`install`](Self::install) applies them.
/// - [`run`](Self::run) is the manager.
///
/// The installer and the manager must be built from the same registrations, or the manager may lack
/// rights or webhook routes. The crate `slipway-framework` puts both in one binary. The
/// [crate's documentation](crate) has an example.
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
    provider_check: Option<ProviderCheck>,
    pub(crate) removal_guard: Option<RemovalGuard>,
    pub(crate) stand_aside: Option<StandAside>,
    can_serve: ServiceCheck,
}

/// Describes the provider that an object needs, if the manager does not run it.
type ProviderCheck = Box<dyn Fn(&Value) -> Option<String> + Send + Sync>;

/// Says whether the operator's controllers can serve a predecessor's objects.
type ServiceCheck = Box<dyn Fn(&mut dyn Iterator<Item = Value>) -> bool + Send + Sync>;

/// Returns what stands in the way of an uninstall.
type RemovalGuard =
    Box<dyn Fn(Client) -> BoxFuture<'static, kube::Result<Vec<String>>> + Send + Sync>;

impl Operator {
    /// An operator with no kinds yet.
    ///
    /// `name` must be a DNS label. It starts the name of everything that the operator installs.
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
            provider_check: None,
            removal_guard: None,
            stand_aside: None,
            can_serve: Box::new(|_| true),
        }
    }

    /// Adds a kind.
    pub fn register(mut self, registration: Registration) -> Self {
        self.registrations.push(registration);
        self
    }

    /// Says that CRDs which store `version` are a predecessor's, and need a migration.
    ///
    /// Until they are migrated, an install is refused and the controllers stay idle. The same holds
    /// without this call while an aggregated server has the group.
    pub fn needs_migration_from(self, version: &str) -> Self {
        Self {
            older_version: Some(version.to_owned()),
            ..self
        }
    }

    /// Gives the names, or parts of names, that a predecessor's controllers ran under. A migration
    /// warns if one still runs.
    pub fn replaces_controllers(self, controllers: &[&str]) -> Self {
        Self {
            predecessors: controllers.iter().map(|name| (*name).to_owned()).collect(),
            ..self
        }
    }

    /// Lets the operator stand aside for the controllers of the CRDs that it
    /// [migrates from](Self::needs_migration_from), so that those go on running.
    ///
    /// The older version then keeps the subresources that it had, an uninstall is refused, and
    /// `switch` is on. Use that to [idle](StandAside::idle_while_on) the controllers that would
    /// compete, and to hold back any default or rule that the predecessor could not live with.
    ///
    /// Unless the admin chooses, a migration stands aside if `can_serve` returns false. That gets
    /// the predecessor's objects at the stored version.
    pub fn can_stand_aside(
        self,
        switch: StandAside,
        can_serve: impl Fn(&mut dyn Iterator<Item = Value>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self {
            stand_aside: Some(switch),
            can_serve: Box::new(can_serve),
            ..self
        }
    }

    /// Whether [`can_stand_aside`](Self::can_stand_aside) was called.
    pub fn supports_standing_aside(&self) -> bool {
        self.stand_aside.is_some()
    }

    /// Whether its controllers can serve a predecessor's objects, which are at the stored version.
    pub fn can_serve(&self, objects: &mut dyn Iterator<Item = Value>) -> bool {
        (self.can_serve)(objects)
    }

    /// The version that a predecessor's controllers would go on using, if it can stand aside.
    pub fn predecessor_version(&self) -> Option<&str> {
        self.stand_aside.as_ref().and(self.older_version.as_deref())
    }

    /// The kinds that serve the [predecessor's version](Self::predecessor_version).
    pub(crate) fn predecessor_kinds(&self) -> impl Iterator<Item = &Kind> {
        let older = self.predecessor_version();
        self.kinds()
            .filter(move |kind| kind.versions().any(|version| Some(version) == older))
    }

    pub(crate) fn predecessor_crds(&self) -> Vec<String> {
        self.predecessor_kinds().map(crd_name).collect()
    }

    /// Names a finalizer that a predecessor's controllers do not know. A migration's rollback
    /// removes it, since nothing else would.
    pub fn adds_finalizer(mut self, finalizer: &str) -> Self {
        self.new_finalizers.push(finalizer.to_owned());
        self
    }

    /// The finalizers that a rollback removes, as given to
    /// [`adds_finalizer`](Self::adds_finalizer).
    pub fn new_finalizers(&self) -> &[String] {
        &self.new_finalizers
    }

    /// Lets a migration's plan find the objects that no controller would act on.
    ///
    /// `check` gets each object at its storage version. If the object needs a provider that the
    /// manager does not run, it describes that provider, in the same words for every such object.
    pub fn finds_missing_providers(
        self,
        check: impl Fn(&Value) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        Self {
            provider_check: Some(Box::new(check)),
            ..self
        }
    }

    /// What the check given to [`finds_missing_providers`](Self::finds_missing_providers) says.
    pub fn missing_provider(&self, object: &Value) -> Option<String> {
        self.provider_check.as_ref()?(object)
    }

    /// Refuses an uninstall while `obstacles` returns anything. Each string describes one obstacle
    /// to the admin.
    ///
    /// Without a guard, every object of the operator's kinds is an obstacle.
    pub fn removal_guard<F>(self, obstacles: impl Fn(Client) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = kube::Result<Vec<String>>> + Send + 'static,
    {
        Self {
            removal_guard: Some(Box::new(move |client| obstacles(client).boxed())),
            ..self
        }
    }

    /// Gives the manager's Pods a PriorityClass of their own with this value, unless the admin
    /// names another.
    pub fn priority(self, value: i32) -> Self {
        Self {
            priority: Some(value),
            ..self
        }
    }

    /// Installs a ClusterRole that admins can bind to another program that works with these kinds.
    /// Its name is the operator's, a dash, and `name`.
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

    /// An operator of the same name that serves the same kinds and webhooks, and runs no controller.
    ///
    /// Nothing acts on the objects that it is given, so they may be copies of real ones.
    pub fn without_controllers(&self) -> Self {
        let registrations = self.registrations.iter();
        Self {
            registrations: registrations
                .map(Registration::without_controller)
                .collect(),
            ..Self::new(&self.name)
        }
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names by which a migration looks for old controllers that still run, as given to
    /// [`replaces_controllers`](Self::replaces_controllers).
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

    /// The names by which [`ManagerOptions`](crate::ManagerOptions) picks controllers. Each is the
    /// controller's kind in lower case.
    pub fn controller_names(&self) -> Vec<String> {
        self.registrations
            .iter()
            .filter(|registration| registration.controller.is_some())
            .map(Registration::controller_name)
            .collect()
    }

    /// The field manager of the controllers' writes.
    pub fn field_manager(&self) -> String {
        format!("{}-controller", self.name)
    }

    /// The names of the APIServices that could hand one of the kinds' versions to another server.
    pub(crate) fn api_services(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for kind in self.kinds() {
            for version in kind.versions() {
                names.insert(format!("{version}.{}", kind.group()));
            }
        }
        names
    }

    /// What the names of the operator's own metrics start with.
    pub(crate) fn metric_prefix(&self) -> String {
        self.name.replace('-', "_")
    }

    /// The name of both webhook configurations, of their Service, and of the certificate's Secret.
    pub(crate) fn webhook_name(&self) -> String {
        format!("{}-webhook", self.name)
    }

    /// The name of the Deployment, its ServiceAccount and roles, and the leader's Lease.
    pub fn manager_name(&self) -> String {
        format!("{}-controller-manager", self.name)
    }
}
