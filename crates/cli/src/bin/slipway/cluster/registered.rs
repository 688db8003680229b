//! The Providers that a cluster needs. A move leaves them behind, so each side gets its own.

use super::{objects, progress::Progress, validity};
use crate::lists;
use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};
use slipway::overview::{Row, provider_row};
use slipway_api::v1beta1::{
    Cluster, ControlPlane, Machine, MachineClass, MachineDeployment, MachineSet, RegisteredProvider,
};
use std::{collections::BTreeSet, fmt};

/// Where the local manager reaches a Provider.
#[derive(Clone)]
pub(super) struct Redirect {
    provider: String,
    url: String,
}

impl fmt::Display for Redirect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.provider, self.url)
    }
}

pub(super) fn parse_redirect(text: &str) -> Result<Redirect, String> {
    match text.split_once('=') {
        Some((provider, url)) if url.starts_with("https://") => Ok(Redirect {
            provider: provider.to_owned(),
            url: url.to_owned(),
        }),
        _ => Err("expected NAME=https://HOST:PORT".to_owned()),
    }
}

/// The objects as the local control plane needs them. It has no Services, so each Provider among
/// them must have a URL.
pub(super) fn redirected(objects: &[Value], redirects: &[Redirect]) -> anyhow::Result<Vec<Value>> {
    let mut objects = objects.to_vec();
    for Redirect { provider, url } in redirects {
        let is_named =
            |object: &&mut Value| is_provider(object) && objects::name(object) == provider;
        let named = objects.iter_mut().find(is_named);
        let Some(Value::Object(spec)) = named.map(|object| &mut object["spec"]) else {
            bail!("--provider-url: the cluster has no Provider {provider:?}");
        };
        spec.remove("service");
        spec.insert("url".to_owned(), json!(url));
    }

    for object in &objects {
        if is_provider(object) && !object["spec"]["service"].is_null() {
            let name = objects::name(object);
            bail!(
                "the Provider {name:?} is behind a Service, which cannot be reached from here; \
                 run it outside the cluster too, and pass --provider-url {name}=URL"
            );
        }
    }
    Ok(objects)
}

fn is_provider(object: &Value) -> bool {
    objects::kind(object) == "Provider"
}

/// Changes the Providers that the local control plane has from an earlier run.
pub(super) async fn redirect(client: &Client, redirects: &[Redirect]) -> anyhow::Result<()> {
    let providers = Api::<RegisteredProvider>::all(client.clone());
    let listed = providers.list_metadata(&Default::default()).await;
    for provider in listed.context("cannot list the Providers")? {
        let name = provider.name_any();
        for redirect in redirects
            .iter()
            .filter(|redirect| redirect.provider == name)
        {
            let patch = Patch::Merge(json!({"spec": {"service": null, "url": redirect.url}}));
            providers
                .patch(&name, &PatchParams::default(), &patch)
                .await?;
        }
    }
    Ok(())
}

/// Copies of the Providers that a namespace uses, with their Secrets and those Secrets' Namespaces.
pub(super) async fn used_in(client: &Client, namespace: &str) -> anyhow::Result<Vec<Value>> {
    let kinds = config_kinds(client, namespace).await?;
    let providers = Api::<RegisteredProvider>::all(client.clone());
    let mut copies = Vec::new();
    let listed = providers.list(&Default::default()).await;
    for provider in listed.context("cannot list the Providers")? {
        if !provider.spec.kinds().any(|served| kinds.contains(served)) {
            continue;
        }

        let reference = &provider.spec.secret_ref;
        let secrets = Api::<Secret>::namespaced(client.clone(), &reference.namespace);
        let secret = secrets.get(&reference.name).await.with_context(|| {
            format!(
                "cannot read the Secret of the Provider {:?}",
                provider.name_any()
            )
        })?;
        copies.push(objects::new_namespace(&reference.namespace));
        copies.push(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": reference.namespace, "name": reference.name},
            "type": secret.type_,
            "data": secret.data,
        }));
        copies.push(json!(RegisteredProvider::new(
            &provider.name_any(),
            provider.spec.clone()
        )));
    }
    Ok(copies)
}

/// The kinds of all provider configs in a namespace.
async fn config_kinds(client: &Client, namespace: &str) -> anyhow::Result<BTreeSet<String>> {
    let namespace = Some(namespace);
    let mut listed = lists::list::<Cluster>(client, namespace).await?;
    listed.extend(lists::list::<ControlPlane>(client, namespace).await?);
    listed.extend(lists::list::<MachineDeployment>(client, namespace).await?);
    listed.extend(lists::list::<MachineSet>(client, namespace).await?);
    listed.extend(lists::list::<Machine>(client, namespace).await?);
    listed.extend(lists::list::<MachineClass>(client, namespace).await?);

    let mut kinds = BTreeSet::new();
    for json in listed {
        let object = serde_json::from_str(json.get())?;
        let config = objects::provider_config(&object);
        kinds.extend(config.map(|config| objects::kind(config).to_owned()));
    }
    Ok(kinds)
}

/// Waits until the manager gets answers from the Providers among the objects.
pub(super) async fn await_ready(
    client: &Client,
    objects: &[Value],
    progress: &Progress,
) -> anyhow::Result<()> {
    let providers = objects.iter().filter(|object| is_provider(object));
    let names: Vec<&str> = providers.map(objects::name).collect();
    let reasons = async || {
        let listed = lists::list::<RegisteredProvider>(client, None).await?;
        let rows = listed.iter().map(|json| provider_row(json, None));
        let unready = rows.filter(|row: &Row| !row.healthy && names.contains(&row.name.as_str()));
        Ok(unready.map(|row| validity::describe_row(&row)).collect())
    };
    progress.wait(reasons).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_behind_a_service_needs_a_url() {
        let provider =
            |spec| json!({"kind": "Provider", "metadata": {"name": "cloud"}, "spec": spec});
        let objects = [provider(json!({"service": {"name": "cloud"}}))];
        let with = |flag| redirected(&objects, &[parse_redirect(flag).unwrap()]);

        assert_eq!(
            with("cloud=https://localhost:1").unwrap(),
            [provider(json!({"url": "https://localhost:1"}))]
        );
        let refusal = redirected(&objects, &[]).unwrap_err().to_string();
        assert!(
            refusal.contains("pass --provider-url cloud=URL"),
            "{refusal}"
        );
        let refusal = with("clod=https://localhost:1").unwrap_err().to_string();
        assert!(refusal.contains(r#"no Provider "clod""#), "{refusal}");
    }
}
