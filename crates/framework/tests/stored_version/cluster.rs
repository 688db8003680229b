//! What the test does to a cluster, and reads from it.

use crate::releases::GROUP;
use clap::Parser;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};
use slipway_framework::{
    LocalCluster,
    commands::{connection::Connection, install},
    operator::describe,
    prelude::*,
    testenv::wait_until,
};
use std::collections::{BTreeMap, BTreeSet};

pub(crate) const WIDGET: &str = "Widget";
pub(crate) const GADGET: &str = "Gadget";

#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    install: install::Command,
}

/// Runs a release's `install` command. The manager that runs stays as it is.
pub(crate) async fn install(
    cluster: &LocalCluster,
    release: Operator,
    flags: &[&str],
) -> Result<(), String> {
    let kubeconfig = cluster.control_plane().kubeconfig().to_str().unwrap();
    let arguments = [&["install", "--kubeconfig", kubeconfig], flags].concat();
    let command_line = CommandLine::try_parse_from(arguments).unwrap();
    let program = Program::new("stored", "1.0.0", release);
    let result = command_line.install.run(program, &command_line.connection);
    result.await.map_err(|error| describe(error.as_ref()))
}

/// Checks that the install is refused for this reason, and that it leaves the CRD alone.
pub(crate) async fn assert_refused(
    cluster: &LocalCluster,
    release: Operator,
    flags: &[&str],
    reason: &str,
) {
    let before = crd(cluster, WIDGET).await;
    let refusal = install(cluster, release, flags).await.unwrap_err();
    assert!(refusal.contains(reason), "{refusal}");
    assert_eq!(crd(cluster, WIDGET).await.spec, before.spec);
}

pub(crate) fn api(cluster: &LocalCluster, kind: &str, version: &str) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, version, kind));
    match kind {
        WIDGET => Api::default_namespaced_with(cluster.client(), &resource),
        _ => Api::all_with(cluster.client(), &resource),
    }
}

/// A server-side apply of an object's spec.
pub(crate) async fn apply(
    cluster: &LocalCluster,
    (kind, version, name): (&str, &str, &str),
    manager: &str,
    spec: Value,
) -> kube::Result<DynamicObject> {
    let object = json!({
        "apiVersion": format!("{GROUP}/{version}"),
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    });
    api(cluster, kind, version)
        .patch(name, &PatchParams::apply(manager), &Patch::Apply(object))
        .await
}

pub(crate) async fn merge(
    api: &Api<DynamicObject>,
    name: &str,
    patch: Value,
) -> kube::Result<DynamicObject> {
    api.patch(name, &PatchParams::default(), &Patch::Merge(patch))
        .await
}

/// The API server takes a moment to follow a change of a CRD.
pub(crate) async fn await_served(cluster: &LocalCluster, version: &str) {
    for kind in [WIDGET, GADGET] {
        let api = api(cluster, kind, version);
        let is_served = async || api.list(&ListParams::default()).await.is_ok();
        wait_until("the version to be served", is_served)
            .await
            .unwrap();
    }
}

pub(crate) async fn crd(cluster: &LocalCluster, kind: &str) -> CustomResourceDefinition {
    let name = format!("{}s.{GROUP}", kind.to_lowercase());
    Api::all(cluster.client()).get(&name).await.unwrap()
}

pub(crate) async fn stored_versions(cluster: &LocalCluster, kind: &str) -> Vec<String> {
    let status = crd(cluster, kind).await.status.unwrap();
    status.stored_versions.unwrap()
}

/// The objects of both kinds as etcd holds them, by name.
pub(crate) async fn in_etcd(cluster: &LocalCluster) -> BTreeMap<String, Value> {
    let objects = cluster.control_plane().stored_objects(GROUP).await.unwrap();
    objects
        .into_iter()
        .map(|object| {
            (
                object["metadata"]["name"].as_str().unwrap().to_owned(),
                object,
            )
        })
        .collect()
}

/// The versions at which etcd holds objects.
pub(crate) async fn versions_in_etcd(cluster: &LocalCluster) -> Vec<String> {
    let objects = in_etcd(cluster).await;
    let versions: BTreeSet<String> = objects.values().map(version_of).collect();
    versions.into_iter().collect()
}

/// The version of an object, or of an entry of its `managedFields`.
pub(crate) fn version_of(object: &Value) -> String {
    let api_version = object["apiVersion"].as_str().unwrap();
    api_version.rsplit('/').next().unwrap().to_owned()
}
