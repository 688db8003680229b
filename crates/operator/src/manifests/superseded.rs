//! What an earlier installation leaves behind when a new one takes its place.

use super::{Installation, installation::Manager, workload};
use crate::{Operator, certificates::installed_namespace};
use kube::Client;
use serde_json::Value;

impl Operator {
    /// The Deployment and its companions that `installation` will not replace. Left running, they would be a second
    /// manager. Ask before applying it, since that overwrites the record of where they are.
    pub async fn superseded_by(&self, installation: &Installation, client: &Client) -> kube::Result<Vec<Value>> {
        let has_pods = matches!(installation.manager, Manager::Pods { .. });
        let earlier = installed_namespace(self, client).await?.filter(|it| *it != installation.namespace || !has_pods);
        let manager = Manager::Pods { image: String::new() };
        let earlier = earlier.map(|namespace| Installation { namespace, manager, ..installation.clone() });
        Ok(earlier.map(|earlier| workload::objects(self, &earlier)).unwrap_or_default())
    }
}
