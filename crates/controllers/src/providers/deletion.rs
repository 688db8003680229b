//! Keeps a Provider from being deleted while it is needed.

use crate::report::listed;
use kube::{Client, ResourceExt};
use slipway_api::{
    records::claimant,
    v1beta1::{Cluster, Machine, RegisteredProvider},
    well_known::annotation,
};
use slipway_core::{Fault, Path};
use slipway_operator::{Cached, Key, live};
use slipway_provider::Providers;

/// Refuses to delete a Provider while it has objects, whose servers nothing else could destroy.
pub(crate) async fn check_deletion(
    client: Client,
    provider: RegisteredProvider,
    compiled_in: Providers,
) -> kube::Result<Option<Fault>> {
    let name = provider.name_any();
    // Claims under this name are those of the provider that is compiled in.
    if compiled_in.all().any(|other| other.name() == name) {
        return Ok(None);
    }

    let mut claimed = name_dependents::<Machine>(&client, &name).await?;
    claimed.extend(name_dependents::<Cluster>(&client, &name).await?);
    if claimed.is_empty() {
        return Ok(None);
    }
    let detail = format!(
        "it is needed by {}; delete those first, with the annotation {} to keep their servers",
        listed(claimed),
        annotation::ABANDON,
    );
    Ok(Some(Fault::forbidden(Path::new("metadata.name"), detail)))
}

async fn name_dependents<K: Cached>(client: &Client, provider: &str) -> kube::Result<Vec<String>> {
    let mut objects: Vec<K> = live::list(client, "").await?;
    objects.retain(|object| claimant(object).as_deref() == Some(provider));
    let describe = |object: &K| format!("the {} {}", K::kind(&()), Key::of(object));
    Ok(objects.iter().map(describe).collect())
}
