//! How a manager is configured.

use slipway_api::Policy;
use slipway_operator::StandAside;
use slipway_provider::Providers;
use std::sync::Arc;

/// The configuration of a manager, which [`operator`](crate::operator) takes.
///
/// The default runs no provider. Such a manager serves the webhooks and keeps pools at their size,
/// but builds no servers. The struct is non-exhaustive, so start from [`Settings::new`] or the
/// default, and then set fields.
///
/// ```
/// use slipway_controllers::Settings;
/// use slipway_controllers::provider::{Providers, Simulated};
///
/// let mut settings = Settings::new(Simulated::add_to(Providers::default()));
/// settings.max_replicas = 50;
/// assert_eq!(settings.policy().max_replicas, 50);
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The providers that the manager runs.
    pub providers: Providers,
    /// The kinds of provider configuration that other controllers serve. Deleting such an object is
    /// left to them.
    pub foreign_providers: Vec<String>,
    /// The most replicas that a set or a deployment may ask for.
    pub max_replicas: i32,
    /// The Node that the manager runs on, which it will not destroy. The default is `$NODE_NAME`,
    /// which the manager's Deployment sets.
    pub own_node: Option<String>,
    /// On while another controller runs the Machines, sets and deployments.
    pub(crate) stand_aside: StandAside,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            providers: Providers::default(),
            foreign_providers: Vec::new(),
            max_replicas: Policy::default().max_replicas,
            own_node: std::env::var("NODE_NAME").ok(),
            stand_aside: StandAside::default(),
        }
    }
}

impl Settings {
    /// The defaults, with these providers.
    pub fn new(providers: Providers) -> Self {
        Self {
            providers,
            ..Self::default()
        }
    }

    /// What admission allows under these settings.
    pub fn policy(&self) -> Policy {
        let mut policy = Policy::default();
        policy.max_replicas = self.max_replicas;
        policy.providers = Some(Arc::new(self.providers.clone()));
        let stand_aside = self.stand_aside.clone();
        policy.stands_aside = Arc::new(move || stand_aside.is_on());
        policy
    }
}
