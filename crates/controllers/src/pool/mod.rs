//! What MachineSets and MachineDeployments have in common.
//!
//! Both are *pools*: they keep a number of Machines of one template. A pool's *members* are the
//! objects that it controls, which are Machines for a set and sets for a deployment.

pub(crate) mod autoscaler;
pub(crate) mod kinds;
pub(crate) mod marks;
pub(crate) mod names;
pub(crate) mod records;
pub(crate) mod restore;
pub(crate) mod teardown;
