//! kubeadm's configuration of the whole cluster, which each member reads as it joins or upgrades.

use super::template::{overlay, version};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, ResourceExt, api::PostParams};
use serde_json::{Value, json};
use slipway_api::v1beta1::{ApiEndpoint, Cluster, ControlPlaneSpec};
use slipway_operator::ReconcileError;

const CONFIG_MAP: &str = "kubeadm-config";
const KEY: &str = "ClusterConfiguration";
/// On that ConfigMap, the spec's `clusterConfiguration` as it was last applied.
const APPLIED: &str = "cluster.k8s.io/applied-settings";

/// What `kubeadm init` gets beside its InitConfiguration.
pub(super) fn init_documents(
    spec: &ControlPlaneSpec,
    cluster: &Cluster,
    endpoint: &ApiEndpoint,
) -> Vec<Value> {
    let network = &cluster.spec.cluster_network;
    let mut configuration = overlay(spec);
    let ours = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "clusterName": cluster.name_any(),
        "kubernetesVersion": format!("v{}", version(spec)),
        "controlPlaneEndpoint": endpoint.authority(),
        "networking": {
            "serviceSubnet": network.services.cidr_blocks.join(","),
            "podSubnet": network.pods.cidr_blocks.join(","),
            "dnsDomain": network.service_domain,
        },
    });
    json_patch::merge(&mut configuration, &ours);

    let mut documents = vec![configuration];
    for (given, api_version, kind) in [
        (
            &spec.kubeadm.kubelet_configuration,
            "kubelet.config.k8s.io/v1beta1",
            "KubeletConfiguration",
        ),
        (
            &spec.kubeadm.kube_proxy_configuration,
            "kubeproxy.config.k8s.io/v1alpha1",
            "KubeProxyConfiguration",
        ),
    ] {
        if let Some(given) = given {
            let mut document = json!({"apiVersion": api_version, "kind": kind});
            json_patch::merge(&mut document, &given.to_value());
            documents.push(document);
        }
    }
    documents
}

/// Whether the cluster has an endpoint in front of its API servers.
pub(super) async fn has_endpoint(client: &Client) -> Result<bool, ReconcileError> {
    let (_, configuration) = read(client).await?;
    let endpoint = configuration["controlPlaneEndpoint"].as_str();
    Ok(endpoint.is_some_and(|endpoint| !endpoint.is_empty()))
}

async fn read(client: &Client) -> Result<(ConfigMap, Value), ReconcileError> {
    let stored = config_maps(client).get(CONFIG_MAP).await?;
    let text = stored.data.as_ref().and_then(|data| data.get(KEY));
    // The parser's own message quotes the text, whose flags may hold credentials.
    let configuration = text
        .and_then(|text| serde_saphyr::from_str::<Value>(text).ok())
        .filter(Value::is_object)
        .ok_or("the ConfigMap kube-system/kubeadm-config has no ClusterConfiguration")?;
    Ok((stored, configuration))
}

fn config_maps(client: &Client) -> Api<ConfigMap> {
    Api::namespaced(client.clone(), "kube-system")
}

/// Brings the cluster's own ClusterConfiguration to the spec, and returns it.
pub(super) async fn configure(
    client: &Client,
    spec: &ControlPlaneSpec,
) -> Result<Value, ReconcileError> {
    let (stored, current) = read(client).await?;
    let applied = stored.annotations().get(APPLIED);
    let applied = applied.and_then(|text| serde_json::from_str(text).ok());

    let wanted = updated(&current, &applied.unwrap_or_default(), spec);
    let mut desired = stored.clone();
    let annotations = desired.annotations_mut();
    annotations.insert(APPLIED.to_owned(), overlay(spec).to_string());
    if wanted != current {
        // JSON is YAML too, and no reader takes its strings for anything else.
        let data = desired.data.get_or_insert_default();
        data.insert(KEY.to_owned(), format!("{wanted:#}\n"));
    }
    if desired != stored {
        let params = PostParams::default();
        config_maps(client)
            .replace(CONFIG_MAP, &params, &desired)
            .await?;
    }
    Ok(wanted)
}

/// As `kubectl apply` does, it removes what the spec once set and no longer does, and leaves what
/// others have set.
fn updated(current: &Value, applied: &Value, spec: &ControlPlaneSpec) -> Value {
    let mut configuration = current.clone();
    remove_fields(&mut configuration, applied);
    json_patch::merge(&mut configuration, &overlay(spec));
    let version = json!({"kubernetesVersion": format!("v{}", version(spec))});
    json_patch::merge(&mut configuration, &version);
    configuration
}

fn remove_fields(value: &mut Value, fields: &Value) {
    let (Some(object), Some(fields)) = (value.as_object_mut(), fields.as_object()) else {
        return;
    };
    for (name, field) in fields {
        match object.get_mut(name) {
            Some(inner) if field.is_object() => remove_fields(inner, field),
            _ => {
                object.remove(name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_removes_only_what_the_spec_had_set() {
        let current = json!({
            "kubernetesVersion": "v1.33.4",
            "apiServer": {"certSANs": ["ours"], "extraVolumes": ["theirs"]},
            "imageRepository": "old",
        });
        let applied = json!({"apiServer": {"certSANs": ["ours"]}, "imageRepository": "old"});
        let spec = json!({
            "version": "v1.34.3",
            "kubeadm": {"clusterConfiguration": {"imageRepository": "new"}},
        });
        assert_eq!(
            updated(&current, &applied, &serde_json::from_value(spec).unwrap()),
            json!({
                "kubernetesVersion": "v1.34.3",
                "apiServer": {"extraVolumes": ["theirs"]},
                "imageRepository": "new",
            })
        );
    }
}
