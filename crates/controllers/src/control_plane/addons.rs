//! Gives kube-proxy and CoreDNS the images that kubeadm would, once every member is upgraded.

use crate::version::parse_version;
use http::{Request, header::CONTENT_TYPE};
use kube::Client;
use serde_json::{Value, json};
use slipway_operator::ReconcileError;

/// The CoreDNS that each minor release of kubeadm installs. A later one gets the last of these.
const COREDNS: [(u64, &str); 5] = [
    (31, "v1.11.3"),
    (33, "v1.12.0"),
    (34, "v1.12.1"),
    (35, "v1.13.1"),
    (36, "v1.14.2"),
];

/// `configuration` is the cluster's ClusterConfiguration. An add-on that is missing stays so.
pub(super) async fn update(client: &Client, configuration: &Value) -> Result<(), ReconcileError> {
    if configuration["proxy"]["disabled"] != true {
        let image = |current: &str| proxy_image(current, configuration);
        set_image(client, "daemonsets", "kube-proxy", image).await?;
    }
    if configuration["dns"]["disabled"] != true {
        let image = |current: &str| dns_image(current, configuration);
        set_image(client, "deployments", "coredns", image).await?;
    }
    Ok(())
}

/// The workload and its container have the same name.
async fn set_image(
    client: &Client,
    plural: &str,
    name: &str,
    choose: impl Fn(&str) -> Option<String>,
) -> Result<(), ReconcileError> {
    let path = format!("/apis/apps/v1/namespaces/kube-system/{plural}/{name}");
    let workload: Value = match client.request(Request::get(&path).body(Vec::new())?).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => return Ok(()),
        result => result?,
    };
    let containers = workload["spec"]["template"]["spec"]["containers"].as_array();
    let container = containers
        .into_iter()
        .flatten()
        .find(|container| container["name"] == name);
    let Some(current) = container.and_then(|container| container["image"].as_str()) else {
        return Ok(());
    };
    let Some(image) = choose(current).filter(|image| image != current) else {
        return Ok(());
    };

    let containers = json!([{"name": name, "image": image}]);
    let patch = json!({"spec": {"template": {"spec": {"containers": containers}}}});
    let request = Request::patch(&path)
        .header(CONTENT_TYPE, "application/strategic-merge-patch+json")
        .body(patch.to_string().into())?;
    client.request::<Value>(request).await?;
    Ok(())
}

fn proxy_image(current: &str, configuration: &Value) -> Option<String> {
    let name = in_repository(current, &configuration["imageRepository"], "kube-proxy");
    // An image's tag may have no plus sign.
    let tag = configuration["kubernetesVersion"]
        .as_str()?
        .replace('+', "_");
    Some(format!("{name}:{tag}"))
}

/// Unless the configuration names a tag, CoreDNS never goes back, and a tag that is no version stays.
fn dns_image(current: &str, configuration: &Value) -> Option<String> {
    let dns = &configuration["dns"];
    let repository = dns.get("imageRepository");
    let repository = repository.unwrap_or(&configuration["imageRepository"]);
    let name = in_repository(current, repository, "coredns");
    if let Some(tag) = dns["imageTag"].as_str() {
        return Some(format!("{name}:{tag}"));
    }

    let [_, minor, _] = parse_version(configuration["kubernetesVersion"].as_str()?)?;
    let (_, wanted) = COREDNS.into_iter().rfind(|(since, _)| *since <= minor)?;
    let (_, tag) = split(current);
    let is_older = parse_version(tag)? < parse_version(wanted)?;
    Some(format!("{name}:{}", if is_older { wanted } else { tag }))
}

/// The image's name without its tag. It stays as it is if it lies in the repository already.
fn in_repository(image: &str, repository: &Value, program: &str) -> String {
    let (name, _) = split(image);
    match repository.as_str() {
        Some(repository) if !name.starts_with(&format!("{repository}/")) => {
            format!("{repository}/{program}")
        }
        _ => name.to_owned(),
    }
}

/// An image's name and tag, without its digest. A colon before the last slash starts a port.
fn split(image: &str) -> (&str, &str) {
    let image = image.split('@').next().unwrap_or(image);
    match image.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, tag),
        _ => (image, ""),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_images_follow_the_configuration() {
        let configuration = |more: Value| {
            let mut all = json!({"kubernetesVersion": "v1.34.3", "imageRepository": "r:5000"});
            json_patch::merge(&mut all, &more);
            all
        };
        let plain = configuration(json!({}));
        for current in [
            "r:5000/kube-proxy:v1.33.4",
            "r:5000/kube-proxy",
            "old/kube-proxy:v1@sha256:0",
        ] {
            assert_eq!(
                proxy_image(current, &plain).unwrap(),
                "r:5000/kube-proxy:v1.34.3"
            );
        }

        let pinned = configuration(json!({"dns": {"imageRepository": "d", "imageTag": "v1.0.0"}}));
        let earlier = configuration(json!({"kubernetesVersion": "v1.32.0"}));
        for (current, configuration, expected) in [
            (
                "r:5000/coredns/coredns:v1.12.0",
                &plain,
                Some("r:5000/coredns/coredns:v1.12.1"),
            ),
            (
                "r:5000/coredns:v1.11.1",
                &earlier,
                Some("r:5000/coredns:v1.11.3"),
            ),
            (
                "r:5000/coredns:v1.20.0",
                &plain,
                Some("r:5000/coredns:v1.20.0"),
            ),
            ("r:5000/coredns:custom", &plain, None),
            ("r:5000/coredns:v1.12.0", &pinned, Some("d/coredns:v1.0.0")),
        ] {
            assert_eq!(
                dns_image(current, configuration).as_deref(),
                expected,
                "{current}"
            );
        }
    }
}
