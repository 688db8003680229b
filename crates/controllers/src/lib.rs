//! The controllers for Clusters, Machines, MachineSets and MachineDeployments.
