//! What actuators for Machines and for Clusters have in common.

use crate::{bootstrap, config, outcome::Error};
use serde::de::DeserializeOwned;
use slipway_core::{Fault, Opaque, Path};
use slipway_operator::Permission;

/// Names a provider, and says which configurations it claims and what they look like.
///
/// Every provider implements this, and then [`MachineActuator`](crate::MachineActuator) or
/// [`ClusterActuator`](crate::ClusterActuator) to do the work. A type has one [`KIND`](Self::KIND),
/// so a provider for both Machines and Clusters is usually two types with the same
/// [`NAME`](Self::NAME).
///
/// One instance serves all objects, and both the controllers and admission call it from several
/// threads at once. The methods of this trait run for every write of an object, so they should be
/// quick and make no requests.
///
/// ```
/// use slipway_provider::{
///     Actuator,
///     core::{Fault, Path},
/// };
///
/// /// What a user writes in `spec.provider.config`, next to `kind: CloudMachine`.
/// #[derive(serde::Deserialize)]
/// struct Config {
///     cpus: u32,
/// }
///
/// struct Cloud;
///
/// impl Actuator for Cloud {
///     const NAME: &str = "cloud";
///     const KIND: &str = "CloudMachine";
///     type Config = Config;
///
///     fn validate(&self, config: &Config, path: &Path) -> Vec<Fault> {
///         let mut faults = Vec::new();
///         if config.cpus > 64 {
///             faults.push(Fault::forbidden(path.field("cpus"), "may be at most 64"));
///         }
///         faults
///     }
/// }
/// ```
pub trait Actuator: Send + Sync + 'static {
    /// The provider's name. It is recorded on each object that the provider claims, so it must
    /// never change.
    const NAME: &'static str;

    /// The `kind` of the configurations that it claims.
    const KIND: &'static str;

    /// Set this if its servers boot with cloud-init. Its `create` then gets
    /// [user data](crate::MachineRequest::user_data) that joins the Node.
    ///
    /// The value is a server's provider ID, as a template over cloud-init's instance data, such as
    /// `cloud://{{ v1.instance_id }}`.
    const CLOUD_INIT_PROVIDER_ID: Option<&'static str> = None;

    /// The type of its configuration. Admission reports a configuration that does not decode as
    /// this, or that has other fields than its own, `apiVersion` and `kind`.
    ///
    /// Null fields are removed before decoding. An object keeps the configuration that it was
    /// claimed with, so later releases of a provider must still decode earlier configurations.
    type Config: DeserializeOwned + Send + Sync;

    /// Whether a configuration is this provider's. The default compares its `kind` with
    /// [`KIND`](Self::KIND).
    fn claims(&self, config: &Opaque) -> bool {
        config.kind().as_deref() == Some(Self::KIND)
    }

    /// Says why the Node of one of its Machines could not have this name, if it could not.
    /// Admission refuses such a Machine. The default allows any name that its servers can join with.
    fn check_node_name(&self, name: &str) -> Option<&'static str> {
        Self::CLOUD_INIT_PROVIDER_ID.and(bootstrap::check_node_name(name))
    }

    /// Checks a configuration beyond its types. `path` is where it is in the object.
    ///
    /// Admission reports the faults, and no configuration that has any is passed to the actuator.
    fn validate(&self, _config: &Self::Config, _path: &Path) -> Vec<Fault> {
        Vec::new()
    }

    /// The rights that it needs in the manager's own cluster. They are added to the manager's
    /// RBAC rules when that is installed.
    fn permissions(&self) -> Vec<Permission> {
        Vec::new()
    }
}

/// An [`Actuator`] without its configuration type, so that the controllers can hold several.
///
/// Only this crate implements it. [`Providers`](crate::Providers) wraps each actuator in one.
pub trait Provider: Sealed + Send + Sync {
    /// See [`Actuator::NAME`].
    fn name(&self) -> &str;
    /// The kinds of configuration that it claims. See [`Actuator::KIND`].
    fn kinds(&self) -> Vec<&str>;
    /// See [`Actuator::claims`].
    fn claims(&self, config: &Opaque) -> bool;
    /// The faults that admission should report for a configuration, which is at `path`.
    fn check(&self, config: &Opaque, path: &Path) -> Vec<Fault>;
    /// See [`Actuator::check_node_name`].
    fn check_node_name(&self, name: &str) -> Option<&'static str>;
    /// Whether its `create` gets user data. See [`Actuator::CLOUD_INIT_PROVIDER_ID`].
    fn uses_cloud_init(&self) -> bool;
    /// Fails unless the configuration decodes and is valid. Unknown fields are ignored here.
    fn accepts(&self, config: &Opaque) -> Result<(), Error>;
    /// See [`Actuator::permissions`].
    fn permissions(&self) -> Vec<Permission>;
}

pub(crate) use sealed::Sealed;

mod sealed {
    pub trait Sealed {}
    impl<A> Sealed for super::Erased<A> {}
}

/// Wraps an actuator, and decodes the configuration for each call to it.
pub(crate) struct Erased<A>(pub(crate) A);

impl<A: Actuator> Erased<A> {
    pub(crate) fn decode(&self, config: &Opaque) -> Result<A::Config, Error> {
        config::decode(config, |config, path| self.0.validate(config, path))
    }
}

impl<A: Actuator> Provider for Erased<A> {
    fn name(&self) -> &str {
        A::NAME
    }

    fn kinds(&self) -> Vec<&str> {
        vec![A::KIND]
    }

    fn claims(&self, config: &Opaque) -> bool {
        self.0.claims(config)
    }

    fn check(&self, config: &Opaque, path: &Path) -> Vec<Fault> {
        config::check(config, path, |config| self.0.validate(config, path))
    }

    fn check_node_name(&self, name: &str) -> Option<&'static str> {
        self.0.check_node_name(name)
    }

    fn uses_cloud_init(&self) -> bool {
        A::CLOUD_INIT_PROVIDER_ID.is_some()
    }

    fn accepts(&self, config: &Opaque) -> Result<(), Error> {
        self.decode(config)?;
        Ok(())
    }

    fn permissions(&self) -> Vec<Permission> {
        self.0.permissions()
    }
}
