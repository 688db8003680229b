//! Simulated infrastructure, which is nothing but an endpoint.

use super::{Simulated, Stopwatches};
use crate::{Actuator, ClusterActuator, ClusterRequest, Error, Infrastructure, Progress};
use serde::Deserialize;
use slipway_api::v1beta1::ApiEndpoint;
use slipway_operator::Key;

#[derive(Default)]
pub(super) struct SimulatedClusters {
    building: Stopwatches,
    deleting: Stopwatches,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    boot_seconds: u32,
    delete_seconds: u32,
}

impl Actuator for SimulatedClusters {
    const NAME: &str = Simulated::NAME;
    const KIND: &str = "SimulatedCluster";
    type Config = Config;
}

impl ClusterActuator for SimulatedClusters {
    async fn reconcile(
        &self,
        config: &Config,
        request: ClusterRequest<'_>,
    ) -> Result<Progress<Infrastructure>, Error> {
        let key = Key::of(request.cluster);
        let is_built = request
            .cluster
            .status
            .as_ref()
            .is_some_and(|status| !status.api_endpoints.is_empty());
        if !is_built && let Some(left) = self.building.remaining(key.clone(), config.boot_seconds) {
            return Ok(Progress::pending(
                left,
                "the simulated network is being built",
            ));
        }
        let endpoint = ApiEndpoint::new(
            format!("{}.{}.simulated.invalid", key.name(), key.namespace()),
            6443,
        );
        Ok(Progress::Done(Infrastructure {
            endpoints: vec![endpoint],
            status: None,
        }))
    }

    async fn delete(
        &self,
        config: &Config,
        request: ClusterRequest<'_>,
    ) -> Result<Progress<()>, Error> {
        let key = Key::of(request.cluster);
        self.building.forget(&key);
        let left = self.deleting.remaining(key, config.delete_seconds);
        Ok(left.map_or(Progress::Done(()), |left| {
            Progress::pending(left, "the simulated network is being removed")
        }))
    }
}
