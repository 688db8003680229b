//! Lists objects without decoding them, so that one bad object cannot fail the rest.

use crate::poll::status_code;
use anyhow::Context;
use jiff::Timestamp;
use kube::{Client, Resource, api::ListParams, core::Request};
use serde::Deserialize;
use serde_json::value::RawValue;
use slipway::overview::{Kind, Snapshot};
use slipway_api::v1beta1::{
    Cluster, ClusterAddon, ControlPlane, Machine, MachineClass, MachineDeployment, MachineSet,
    RegisteredProvider,
};
use slipway_controllers::provider::Node;
use slipway_core::StoredObject;

const PAGE_SIZE: u32 = 500;

#[derive(Deserialize)]
struct Page {
    metadata: kube::core::ListMeta,
    items: Vec<StoredObject>,
}

#[derive(Debug, thiserror::Error)]
#[error("the server has no {plural} at {api_version}; is Slipway installed?")]
struct NoSuchKind {
    plural: String,
    api_version: String,
}

/// Lists a kind page by page, in one namespace or in all.
pub(crate) async fn list<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: Option<&str>,
) -> anyhow::Result<Vec<Box<RawValue>>> {
    let request = Request::new(K::url_path(&(), namespace));
    let mut params = ListParams::default().limit(PAGE_SIZE);
    let mut items = Vec::new();
    loop {
        let page: Page = match client.request(request.list(&params)?).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {
                return Err(NoSuchKind {
                    plural: K::plural(&()).into_owned(),
                    api_version: K::api_version(&()).into_owned(),
                }
                .into());
            }
            result => result.with_context(|| format!("cannot list {}", K::plural(&())))?,
        };
        for object in page.items {
            items.push(RawValue::from_string(object.as_json().to_owned())?);
        }
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(items);
        }
    }
}

/// Lists the Providers. A namespace's users may not, and an older install has none.
pub(crate) async fn providers(client: &Client) -> anyhow::Result<Vec<Box<RawValue>>> {
    list_if_possible::<RegisteredProvider>(client, None).await
}

/// Lists a kind that the user may have no right to, or that the install may lack.
async fn list_if_possible<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: Option<&str>,
) -> anyhow::Result<Vec<Box<RawValue>>> {
    match list::<K>(client, namespace).await {
        Err(error) if status_code(&error) == Some(403) || error.is::<NoSuchKind>() => {
            Ok(Vec::new())
        }
        result => result,
    }
}

/// Lists all that the overview shows. Owners are listed before their dependents, so that every
/// object that an owner's status counts is in the later lists.
pub(crate) async fn snapshot(client: &Client, namespace: Option<&str>) -> anyhow::Result<Snapshot> {
    let mut snapshot = Snapshot::default();
    for cluster in list::<Cluster>(client, namespace).await? {
        snapshot.add(Kind::Cluster, &cluster);
    }
    for addon in list::<ClusterAddon>(client, namespace).await? {
        snapshot.add(Kind::ClusterAddon, &addon);
    }
    for control_plane in list_if_possible::<ControlPlane>(client, namespace).await? {
        snapshot.add(Kind::ControlPlane, &control_plane);
    }
    for deployment in list::<MachineDeployment>(client, namespace).await? {
        snapshot.add(Kind::MachineDeployment, &deployment);
    }
    for set in list::<MachineSet>(client, namespace).await? {
        snapshot.add(Kind::MachineSet, &set);
    }
    for machine in list::<Machine>(client, namespace).await? {
        snapshot.add(Kind::Machine, &machine);
    }
    for class in list::<MachineClass>(client, namespace).await? {
        snapshot.add_class(&class);
    }
    let mut nodes = None;
    if snapshot.needs_nodes() {
        match list::<Node>(client, None).await {
            Ok(listed) => nodes = Some(listed),
            // A namespace's users still get the rest of the tree.
            Err(error) if status_code(&error) == Some(403) => {}
            Err(error) => return Err(error),
        }
    }
    snapshot.complete(nodes.as_deref(), Timestamp::now());
    Ok(snapshot)
}
