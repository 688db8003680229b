//! The cluster.k8s.io kinds, with their defaults, validation and conversion.
