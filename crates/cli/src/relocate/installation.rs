//! Checks how Slipway is installed in the two clusters.

use super::{
    api::Api,
    error::{MAX_LISTED, MoveError, Obstacle, Side},
    kind::Kind,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use semver::Version;
use slipway_api::well_known::GROUP;
use slipway_controllers::{Settings, operator};
use slipway_core::{has_marker, list_up_to, testing::breaking_changes};
use slipway_operator::{Installed, Operator, STANDS_ASIDE_ANNOTATION};
use std::sync::LazyLock;

/// The annotations on a CRD under which the controllers do not run.
const IDLE_ANNOTATIONS: [&str; 2] = ["operator.slipway/paused", STANDS_ASIDE_ANNOTATION];

/// Making it generates every kind's schema, so that is done once.
static OPERATOR: LazyLock<Operator> = LazyLock::new(|| operator(Settings::default()));

/// Slipway as one cluster has it.
pub(super) struct Installation {
    side: Side,
    pub(super) installed: Installed,
    /// The name of the manager's ServiceAccount.
    pub(super) account: String,
    crds: Vec<CustomResourceDefinition>,
    missing: Vec<Kind>,
}

impl Installation {
    /// `None` if Slipway is not installed.
    pub(super) async fn read(api: &Api) -> Result<Option<Self>, MoveError> {
        let installed = OPERATOR.installed(api.client()).await;
        let installed =
            installed.map_err(|error| MoveError::Installation(api.side, error.into()))?;
        let Some(installed) = installed else {
            return Ok(None);
        };

        let mut crds = Vec::new();
        let mut missing = Vec::new();
        for kind in Kind::ALL.into_iter().filter(|kind| kind.is_ours()) {
            let name = format!("{}.{GROUP}", kind.plural());
            let url = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}");
            match api.read(&format!("read the CRD {name}"), &url).await? {
                Some(crd) => crds.push(crd),
                None => missing.push(kind),
            }
        }
        Ok(Some(Self {
            side: api.side,
            installed,
            account: OPERATOR.manager_name(),
            crds,
            missing,
        }))
    }

    /// Why its manager would not answer a move.
    pub(super) fn obstacles(&self) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        if !self.missing.is_empty() {
            let kinds = list_up_to(MAX_LISTED, ", ", &self.missing);
            obstacles.push(self.too_old(format!("it has no CRD for {kinds}")));
        }
        for annotation in IDLE_ANNOTATIONS {
            if let Some(crd) = self.crds.iter().find(|crd| has_marker(*crd, annotation)) {
                obstacles.push(Obstacle::Idle {
                    side: self.side,
                    crd: crd.name_any(),
                    annotation,
                });
            }
        }
        obstacles
    }

    /// Why it cannot take the objects of `source`. Two builds can share a release, so the schemas
    /// are compared too.
    pub(super) fn check_not_older(&self, source: &Self) -> Option<Obstacle> {
        if let Some(own) = self.release()
            && let Some(other) = source.release()
            && own < other
        {
            return Some(self.too_old(format!("it is at {own}, and the source's at {other}")));
        }

        let mut changes = breaking_changes(&source.crds, &self.crds);
        changes.retain(|change| change.drops_data());
        if changes.is_empty() {
            return None;
        }
        let places = list_up_to(MAX_LISTED, ", ", changes.iter().map(|change| &change.place));
        Some(self.too_old(format!("the objects would lose {places}")))
    }

    fn release(&self) -> Option<Version> {
        self.installed.release.as_ref()?.parse().ok()
    }

    fn too_old(&self, why: String) -> Obstacle {
        Obstacle::TooOld {
            side: self.side,
            why,
        }
    }
}
