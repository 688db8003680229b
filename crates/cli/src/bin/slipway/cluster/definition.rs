//! The objects that describe a new cluster, sorted by when they are applied.

use super::{
    objects::{kind, name, namespace, new_namespace},
    state::ClusterName,
};
use crate::scope;
use anyhow::{Context, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use slipway_api::{
    Policy, kinds,
    v1beta1::{Cluster, ControlPlane},
    well_known::GROUP,
};
use slipway_apply::manifest::Manifest;
use slipway_core::Kind;
use slipway_framework::commands::{input::subject, output::plain};
use std::collections::BTreeSet;

/// When an object is applied.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage {
    /// Namespaces, Secrets and the like, and Providers. They build nothing.
    Support,
    /// Hosts and classes, which the control plane may need.
    Inventory,
    /// The Cluster and its ControlPlane.
    Cluster,
    /// Pools and the rest. Before the ControlPlane, their Nodes would join the local control plane.
    Workers,
}

pub(super) struct Entry {
    /// The object as it is applied, with its namespace.
    pub(super) manifest: Manifest,
    /// The same at v1beta1, if it is one of Slipway's.
    pub(super) object: Value,
    pub(super) stage: Stage,
}

pub(super) struct Definition {
    pub(super) name: ClusterName,
    pub(super) cluster: Cluster,
    pub(super) control_plane: ControlPlane,
    pub(super) entries: Vec<Entry>,
}

impl Definition {
    /// The manifests must have passed admission. `chosen` is the namespace from the command line.
    pub(super) fn new(manifests: Vec<Manifest>, chosen: Option<&str>) -> anyhow::Result<Self> {
        let ours = kinds::all(&Policy::default());
        let mut entries = Vec::new();
        for manifest in manifests {
            let subject = plain(&subject(&manifest));
            entries.push(Entry::new(manifest, &ours).context(subject)?);
        }

        let cluster = only(&entries, "Cluster")?;
        let name = ClusterName {
            namespace: (chosen.or(namespace(cluster)).unwrap_or("default")).to_owned(),
            name: name(cluster).to_owned(),
        };
        for part in [&name.namespace, &name.name] {
            scope::parse_name(part).map_err(|error| anyhow!(error))?;
        }
        let mut seen = BTreeSet::new();
        for entry in &mut entries {
            let subject = plain(&subject(&entry.manifest));
            entry.place(&name.namespace).context(subject.clone())?;
            let is_first = seen.insert(entry.reference().to_string());
            ensure!(is_first, "{subject}: it is defined twice");
        }

        let control_plane = only(&entries, "ControlPlane")?;
        ensure!(
            self::name(control_plane) == name.name,
            "the ControlPlane must have its Cluster's name, {:?}",
            name.name
        );
        Ok(Self {
            cluster: decode(only(&entries, "Cluster")?)?,
            control_plane: decode(control_plane)?,
            name,
            entries,
        })
    }

    /// The cluster's `HOST:PORT`, unless its provider is to choose one.
    pub(super) fn endpoint(&self) -> Option<String> {
        Some(self.control_plane.spec.endpoint.as_ref()?.authority())
    }

    /// The objects of one kind, at v1beta1 if it is Slipway's.
    pub(super) fn all<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a Value> {
        let objects = self.entries.iter().map(|entry| &entry.object);
        objects.filter(move |object| kind(object) == wanted)
    }

    pub(super) fn find<'a>(
        &'a self,
        kind: &'a str,
        place: &str,
        wanted: &str,
    ) -> Option<&'a Value> {
        let mut objects = self.all(kind);
        objects.find(|object| namespace(object) == Some(place) && name(object) == wanted)
    }

    /// What to apply at a stage. The first has the Namespaces that the file leaves out.
    pub(super) fn stage(&self, stage: Stage) -> Vec<Value> {
        let entries = self.entries.iter().filter(|entry| entry.stage == stage);
        let mut objects: Vec<Value> = entries.map(|entry| entry.manifest.object.clone()).collect();
        if stage == Stage::Support {
            let used = self.entries.iter().map(|entry| namespace(&entry.object));
            let mut missing: BTreeSet<&str> = used.flatten().collect();
            for defined in self.all("Namespace") {
                missing.remove(name(defined));
            }
            objects.extend(missing.into_iter().map(new_namespace));
        }
        // These would otherwise find their Secret or their Cluster missing, and try again later.
        objects.sort_by_key(|object| matches!(kind(object), "Provider" | "ControlPlane"));
        objects
    }

    /// What the new cluster needs before the move: the Providers, their Secrets and the Namespaces.
    pub(super) fn prerequisites(&self) -> Vec<Value> {
        let is_credentials = |secret: &Value| {
            let reference = json!({"namespace": namespace(secret), "name": name(secret)});
            let mut providers = self.all("Provider");
            providers.any(|provider| provider["spec"]["secretRef"] == reference)
        };
        let mut objects = self.stage(Stage::Support);
        objects.retain(|object| match kind(object) {
            "Namespace" | "Provider" => true,
            "Secret" => is_credentials(object),
            _ => false,
        });
        objects
    }

    /// References to the objects that are deleted if the file loses them, with Hosts last. A Secret
    /// never is, since a server may still need it.
    pub(super) fn prunable(&self) -> Vec<Value> {
        let mut references = Vec::new();
        for stage in [Stage::Workers, Stage::Inventory] {
            let entries = self.entries.iter().filter(|entry| entry.stage == stage);
            references.extend(entries.map(Entry::reference));
        }
        references
    }
}

impl Entry {
    fn new(manifest: Manifest, ours: &[Kind]) -> anyhow::Result<Self> {
        let written = &manifest.object;
        let api_version = written["apiVersion"].as_str().unwrap_or_default();
        let (group, _version) = slipway_apply::split_api_version(api_version);
        let stage = match (group, kind(written)) {
            ("", "Namespace" | "Secret" | "ConfigMap")
            | ("rbac.authorization.k8s.io", "RoleBinding")
            | (GROUP, "Provider") => Stage::Support,
            (GROUP, "Host" | "MachineClass") => Stage::Inventory,
            (GROUP, "Cluster" | "ControlPlane") => Stage::Cluster,
            (GROUP, _) => Stage::Workers,
            _ => bail!(
                "it has no place in this file; to give it to the new cluster, use a ClusterAddon"
            ),
        };
        ensure!(
            !name(written).is_empty(),
            "it needs a name, or each run would make another"
        );

        let own_kind = ours
            .iter()
            .find(|own| group == GROUP && own.name() == kind(written));
        let object = match own_kind {
            Some(own) => own.convert(written, "v1beta1")?,
            None => written.clone(),
        };
        Ok(Self {
            manifest,
            object,
            stage,
        })
    }

    /// Puts a namespaced object that names no namespace in the Cluster's.
    fn place(&mut self, home: &str) -> anyhow::Result<()> {
        if matches!(kind(&self.object), "Namespace" | "Provider") {
            return Ok(());
        }
        let place = namespace(&self.object).unwrap_or(home).to_owned();
        ensure!(
            place == home || self.stage == Stage::Support,
            "it is in the namespace {place:?}, but must be in {home:?}"
        );
        self.manifest.object["metadata"]["namespace"] = json!(place);
        self.object["metadata"]["namespace"] = json!(place);
        Ok(())
    }

    fn reference(&self) -> Value {
        let object = &self.object;
        json!({
            "apiVersion": object["apiVersion"],
            "kind": kind(object),
            "metadata": {"namespace": namespace(object), "name": name(object)},
        })
    }
}

fn only<'a>(entries: &'a [Entry], wanted: &str) -> anyhow::Result<&'a Value> {
    let objects = entries.iter().map(|entry| &entry.object);
    let found: Vec<&Value> = objects.filter(|object| kind(object) == wanted).collect();
    match found[..] {
        [object] => Ok(object),
        _ => bail!(
            "the file must have exactly one {wanted}, but has {}",
            found.len()
        ),
    }
}

fn decode<K: DeserializeOwned>(object: &Value) -> anyhow::Result<K> {
    let mut object = object.clone();
    // A Cluster needs no spec.
    if object["spec"].is_null() {
        object["spec"] = json!({});
    }
    Ok(serde_json::from_value(object)?)
}

#[cfg(test)]
mod tests {
    use super::{
        super::fixtures::{PROVIDER, define, file_with},
        *,
    };

    fn titles(objects: &[Value]) -> String {
        let title = |object| format!("{}/{}", kind(object), name(object));
        objects.iter().map(title).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn objects_are_staged_whatever_their_order_and_version() {
        let pool = "{apiVersion: cluster.k8s.io/v1alpha1, kind: MachineSet, metadata: {name: old}, spec: {}}";
        let definition = define(&format!("{pool}\n---\n{}", file_with(PROVIDER)), None).unwrap();

        assert_eq!(definition.name.to_string(), "team/prod");
        assert_eq!(definition.endpoint().unwrap(), "lb.example.com:6443");
        for (objects, expected) in [
            (
                definition.stage(Stage::Support),
                "Secret/key Secret/token Namespace/cloud Namespace/team Provider/cloud",
            ),
            (definition.stage(Stage::Inventory), "Host/a"),
            (
                definition.stage(Stage::Cluster),
                "Cluster/prod ControlPlane/prod",
            ),
            (definition.stage(Stage::Workers), "MachineSet/old"),
            (
                definition.prerequisites(),
                "Secret/token Namespace/cloud Namespace/team Provider/cloud",
            ),
            (definition.prunable(), "MachineSet/old Host/a"),
        ] {
            assert_eq!(titles(&objects), expected);
        }
        let pool = &definition.stage(Stage::Workers)[0];
        assert_eq!(pool["apiVersion"], "cluster.k8s.io/v1alpha1");
        assert_eq!(namespace(pool), Some("team"));
    }

    #[test]
    fn a_file_that_is_not_one_cluster_is_refused() {
        let ours = |kind, metadata| {
            let version = "cluster.k8s.io/v1beta1";
            file_with(&format!(
                "{{apiVersion: {version}, kind: {kind}, metadata: {metadata}}}"
            ))
        };
        let plain = file_with("");
        for (text, chosen, reason) in [
            (
                ours("Cluster", "{name: b}"),
                None,
                "exactly one Cluster, but has 2",
            ),
            (
                ours("ControlPlane", "{name: b}"),
                None,
                "exactly one ControlPlane",
            ),
            (
                ours("Host", "{name: a}"),
                None,
                r#"Host "a": it is defined twice"#,
            ),
            (
                ours("Host", "{name: b, namespace: b}"),
                None,
                r#"must be in "team""#,
            ),
            (
                ours("Machine", "{generateName: b}"),
                None,
                "it needs a name",
            ),
            (plain.clone(), Some("other"), r#"must be in "other""#),
            (
                plain.replace("namespace: team", "namespace: ../.."),
                None,
                "not a valid name",
            ),
            (
                plain.replacen("name: prod", "name: b", 1),
                None,
                "its Cluster's name",
            ),
            (
                file_with("{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cni}}"),
                None,
                "use a ClusterAddon",
            ),
        ] {
            let refusal = format!("{:#}", define(&text, chosen).err().unwrap());
            assert!(refusal.contains(reason), "{reason}: {refusal}");
        }
    }
}
