//! A real etcd, kube-apiserver and kube-controller-manager on loopback.
