//! The names by which the simulated provider recognizes its own objects.

/// The provider's name.
pub(super) const PROVIDER: &str = "simulated";
/// The start of every simulated server's provider ID.
pub(super) const ID_PREFIX: &str = "simulated://";
/// The annotation on the Node of a destroyed server, which stays until the controller deletes it.
pub(super) const POWERED_OFF: &str = "simulated.cluster.k8s.io/powered-off";
