//! Applies Kubernetes objects of any kind, in process.
