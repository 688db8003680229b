//! A real Kubernetes control plane on loopback, for tests and for local development.
//!
//! ```no_run
//! use slipway_testenv::{ControlPlane, k8s_openapi::api::core::v1::Namespace, kube};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let plane = ControlPlane::start().await?;
//! kube::Api::<Namespace>::all(plane.client()?).get("default").await?;
//! plane.kubectl().args(["apply", "-f", "crds.yaml"]).status()?;
//! plane.start_controller_manager().await?;
//! # Ok(())
//! # }
//! ```
//!
//! # Where the programs come from
//!
//! etcd, kube-apiserver, kube-controller-manager and kubectl are looked up in `KUBEBUILDER_ASSETS`,
//! then on `PATH`. If any is missing, all four are installed once into a cache: from conda-forge
//! where micromamba, mamba or conda exists, else from the projects' release downloads (Linux only),
//! with their checksums verified.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `KUBEBUILDER_ASSETS` | A folder to search before `PATH` |
//! | `SLIPWAY_KUBERNETES_VERSION` | The default for [`Builder::kubernetes_version`] |
//! | `XDG_CACHE_HOME` | The cache is `slipway/` in this folder, or else in `~/.cache` |
//! | `TMPDIR` | Where [`ControlPlane::dir`] is made, unless there is a [`Builder::data_dir`] |
//!
//! # Nothing is left behind
//!
//! Each process and each scratch folder has a small `sh` watchdog, which cleans up when its pipe
//! from the owning process closes. That happens on drop, and equally when the owner is killed or
//! exits without running destructors.

mod aggregation;
mod binaries;
mod cluster_info;
mod control_plane;
mod error;
mod etcd;
mod flags;
mod kubeconfig;
mod pki;
mod port;
mod process;
mod scratch;
mod server;
mod version;
mod wait;
mod watchdog;

pub use control_plane::{Builder, ControlPlane};
pub use error::Error;
pub use port::free_port;
pub use process::Process;
pub use wait::{GaveUp, wait_until};
pub use {k8s_openapi, kube};
