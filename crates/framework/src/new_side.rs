//! Runs CRDs or an operator on a throwaway control plane, to compare them with an old server.

use crate::LocalCluster;
use serde_json::Value;
use slipway_operator::Operator;
use slipway_parity::{Recording, Report, Server, Subject, install_crds, replay};
use slipway_testenv::ControlPlane;
use std::{env, path::Path};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why [`check_parity`] has no report.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ParityError(BoxError);

/// Holds an operator against a file from `migrate parity --record`.
///
/// It starts a local control plane with the operator's CRDs and webhooks, and none of its
/// controllers. The old server need not exist any more.
///
/// ```no_run
/// # async fn example(operator: slipway_framework::prelude::Operator) {
/// let report = slipway_framework::check_parity(operator, "tests/parity.json").await.unwrap();
/// assert!(report.is_equal(), "{report}");
/// # }
/// ```
pub async fn check_parity(
    operator: Operator,
    recording: impl AsRef<Path>,
) -> Result<Report, ParityError> {
    let check = async {
        let recording = Recording::read(recording.as_ref())?;
        let control_plane = start_near(recording.kubernetes_version(), |_warning| {}).await?;
        let running = NewSide::operator(&operator).start(control_plane).await?;
        Ok(replay(&recording, &running.server).await?)
    };
    check.await.map_err(ParityError)
}

/// What is to take the old server's place.
pub(crate) enum NewSide {
    Crds(Vec<Value>),
    Operator(Box<Operator>),
}

/// Dropping it stops the control plane.
pub(crate) struct Running {
    pub(crate) server: Server,
    _cluster: Option<LocalCluster>,
    _control_plane: Option<ControlPlane>,
}

impl NewSide {
    /// The requests are copies of real objects, on which no controller may act.
    pub(crate) fn operator(operator: &Operator) -> Self {
        Self::Operator(Box::new(operator.without_controllers()))
    }

    pub(crate) fn crds(&self) -> Vec<Value> {
        match self {
            Self::Crds(crds) => crds.clone(),
            Self::Operator(operator) => {
                let crds = operator.kinds().map(|kind| serde_json::json!(kind.crd()));
                crds.collect()
            }
        }
    }

    /// The API groups of these kinds, by name or plural. No kinds stand for all.
    pub(crate) fn groups_of(&self, kinds: &[String]) -> Vec<String> {
        let is_chosen = |subject: &Subject| {
            kinds.is_empty() || kinds.iter().any(|kind| subject.is_called(kind))
        };
        let crds = self.crds();
        let subjects = crds.iter().flat_map(Subject::versions_of).filter(is_chosen);
        let mut groups: Vec<String> = subjects
            .map(|subject| subject.resource.group.clone())
            .collect();
        groups.sort();
        groups.dedup();
        groups
    }

    pub(crate) async fn start(&self, mut control_plane: ControlPlane) -> Result<Running, BoxError> {
        for group in self.groups_of(&[]) {
            control_plane.disable_built_in(&group).await?;
        }
        let client = control_plane.client()?;
        let mut running = Running {
            server: Server::local(client.clone()),
            _cluster: None,
            _control_plane: None,
        };
        match self {
            Self::Crds(crds) => {
                install_crds(&client, crds).await?;
                running._control_plane = Some(control_plane);
            }
            Self::Operator(operator) => {
                let operator = operator.without_controllers();
                running._cluster =
                    Some(LocalCluster::run_manager(control_plane, operator, true).await?);
            }
        }
        Ok(running)
    }
}

/// Starts a control plane of the cluster's `release` if that can be had, and otherwise of any.
///
/// `SLIPWAY_KUBERNETES_VERSION` overrides it.
pub(crate) async fn start_near(
    release: Option<&str>,
    warn: impl Fn(String),
) -> Result<ControlPlane, slipway_testenv::Error> {
    let is_chosen = env::var_os("SLIPWAY_KUBERNETES_VERSION").is_some_and(|set| !set.is_empty());
    let Some(release) = release.filter(|_| !is_chosen) else {
        return ControlPlane::start().await;
    };
    let builder = ControlPlane::builder().kubernetes_version(release);
    if let Ok(control_plane) = builder.start().await {
        return Ok(control_plane);
    }
    let control_plane = ControlPlane::start().await?;
    warn(format!(
        "Kubernetes {release} cannot be run here, so the new side runs on 1.{}",
        control_plane.minor_version()
    ));
    Ok(control_plane)
}
