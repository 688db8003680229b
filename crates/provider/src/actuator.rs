//! What actuators for Machines and for Clusters have in common.

use crate::{Error, config};
use serde::de::DeserializeOwned;
use slipway_core::{Fault, Opaque, Path};
use slipway_operator::Permission;

/// Says which configurations an actuator claims, and what they look like.
pub trait Actuator: Send + Sync + 'static {
    /// The provider's name. It is recorded on each object that it claims, so it must never change.
    const NAME: &'static str;
    /// The `kind` of the configurations that it claims.
    const KIND: &'static str;
    /// Its configuration. Admission finds fault with one that does not decode as this, or that has other fields.
    type Config: DeserializeOwned + Send + Sync;

    /// Whether a configuration is this provider's.
    fn claims(&self, config: &Opaque) -> bool {
        config.kind().as_deref() == Some(Self::KIND)
    }

    /// Why a Node of its Machines could not have this name. Admission refuses such a Machine.
    fn check_node_name(&self, _name: &str) -> Option<&'static str> {
        None
    }

    /// Further checks on a configuration, which is at `path`.
    fn validate(&self, _config: &Self::Config, _path: &Path) -> Vec<Fault> {
        Vec::new()
    }

    /// What it needs to do in the manager's own cluster.
    fn permissions(&self) -> Vec<Permission> {
        Vec::new()
    }
}

/// An [`Actuator`] as the controllers see it. Only this crate implements it.
pub trait Provider: sealed::Sealed + Send + Sync {
    /// See [`Actuator::NAME`].
    fn name(&self) -> &str;
    /// See [`Actuator::KIND`].
    fn kind(&self) -> &str;
    /// See [`Actuator::claims`].
    fn claims(&self, config: &Opaque) -> bool;
    /// What admission should say of a configuration, which is at `path`.
    fn check(&self, config: &Opaque, path: &Path) -> Vec<Fault>;
    /// See [`Actuator::check_node_name`].
    fn check_node_name(&self, name: &str) -> Option<&'static str>;
    /// Whether the actuator could work with a configuration.
    fn accepts(&self, config: &Opaque) -> Result<(), Error>;
    /// See [`Actuator::permissions`].
    fn permissions(&self) -> Vec<Permission>;
}

mod sealed {
    pub trait Sealed {}
    impl<A> Sealed for super::Erased<A> {}
}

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

    fn kind(&self) -> &str {
        A::KIND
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

    fn accepts(&self, config: &Opaque) -> Result<(), Error> {
        self.decode(config).map(drop)
    }

    fn permissions(&self) -> Vec<Permission> {
        self.0.permissions()
    }
}
