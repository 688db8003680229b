//! Simulated infrastructure, which is nothing but an endpoint.

use super::{names::PROVIDER, timers::Timers};
use crate::{Actuator, ClusterActuator, ClusterRequest, Error, Infrastructure, Progress};
use serde::Deserialize;
use slipway_api::v1beta1::ApiEndpoint;
use slipway_operator::Key;

#[derive(Default)]
pub(super) struct SimulatedClusters {
    building: Timers,
    deleting: Timers,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Config {
    boot_seconds: u32,
    delete_seconds: u32,
}

impl Actuator for SimulatedClusters {
    const NAME: &str = PROVIDER;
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
        if !is_built && let Some(left) = self.building.remaining(&key, config.boot_seconds) {
            return Ok(Progress::pending(
                left,
                "the simulated network is being built",
            ));
        }

        let host = format!("{}.{}.simulated.invalid", key.name(), key.namespace());
        Ok(Progress::Done(Infrastructure {
            endpoints: vec![ApiEndpoint::new(host, 6443)],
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
        if let Some(left) = self.deleting.remaining(&key, config.delete_seconds) {
            return Ok(Progress::pending(
                left,
                "the simulated network is being removed",
            ));
        }
        Ok(Progress::Done(()))
    }
}
