//! Which of a namespace's objects move, and in what order. These are pure functions.

use super::{kind::Kind, object::Object};
use serde_json::Value;
use slipway_api::{
    v1beta1::RegisteredProvider,
    well_known::{annotation, label},
};
use slipway_apply::json::{items, text};
use std::collections::{BTreeMap, BTreeSet};

/// The endings of the names of a ControlPlane's Secrets. Without one, they are somebody else's.
const KEY_SECRETS: [&str; 4] = ["ca", "etcd", "proxy", "sa"];

/// Sorts a namespace's Secrets and ConfigMaps by what a move does with them.
pub(super) struct Contents {
    /// Those that serve only the Clusters, and so leave with them.
    own: BTreeSet<(Kind, String)>,
    /// Those that the objects name. Others may use them too, so they are only copied.
    shared: BTreeSet<(Kind, String)>,
}

impl Contents {
    /// `providers` are those that are registered in either cluster.
    pub(super) fn of(listed: &[Object], providers: &[RegisteredProvider]) -> Self {
        let mut contents = Self {
            own: BTreeSet::new(),
            shared: BTreeSet::new(),
        };
        let mut uids = BTreeSet::new();
        let mut clusters = BTreeSet::new();
        let mut config_kinds = BTreeSet::new();
        for object in listed.iter().filter(|object| object.kind.is_ours()) {
            uids.insert(object.uid());
            clusters.extend(cluster_name(object));
            config_kinds.insert(text(&config(object)["kind"]).to_owned());
            contents.shared.extend(references(object));
            if object.kind == Kind::ControlPlane {
                let names = KEY_SECRETS.map(|ending| format!("{}-{ending}", object.name()));
                contents.own.extend(names.map(|name| (Kind::Secret, name)));
            }
        }

        for cluster in &clusters {
            contents
                .own
                .insert((Kind::Secret, format!("{cluster}-kubeconfig")));
        }
        for provider in providers {
            if provider
                .spec
                .kinds()
                .any(|kind| config_kinds.contains(kind))
            {
                let secrets = provider.spec.secrets.iter().cloned();
                contents
                    .shared
                    .extend(secrets.map(|name| (Kind::Secret, name)));
            }
        }
        for object in listed.iter().filter(|object| !object.kind.is_ours()) {
            let key = (object.kind, object.name().to_owned());
            let mut labels = object.metadata.labels.iter().flatten();
            if object
                .owners()
                .iter()
                .any(|owner| uids.contains(&*owner.uid))
            {
                contents.own.insert(key);
            } else if labels
                .any(|(key, name)| key == label::CLUSTER_NAME && clusters.contains(name))
            {
                contents.shared.insert(key);
            }
        }
        contents
    }

    /// Whether the object is paused in the source, and removed from it in the end.
    pub(super) fn is_removed(&self, object: &Object) -> bool {
        object.kind.is_ours() || object.is_moving() || has(&self.own, object)
    }

    pub(super) fn is_copied(&self, object: &Object) -> bool {
        !object.is_vanishing() && (self.is_removed(object) || has(&self.shared, object))
    }
}

fn has(keys: &BTreeSet<(Kind, String)>, object: &Object) -> bool {
    keys.contains(&(object.kind, object.name().to_owned()))
}

/// The name of a Cluster, or of the one that a Machine was placed in, which may be gone.
fn cluster_name(object: &Object) -> Option<String> {
    match object.kind {
        Kind::Cluster | Kind::ControlPlane => Some(object.name().to_owned()),
        _ => Some(
            record(object, annotation::PLACEMENT)["cluster"]
                .as_str()?
                .to_owned(),
        ),
    }
}

/// The JSON in an annotation, or null.
pub(super) fn record(object: &Object, annotation: &str) -> Value {
    let json = object.annotation(annotation).unwrap_or_default();
    serde_json::from_str(json).unwrap_or_default()
}

/// The part of an object that has `provider` and `bootstrap`.
pub(super) fn machine_spec(object: &Object) -> &Value {
    let spec = &object.body["spec"];
    match object.kind {
        Kind::MachineDeployment | Kind::MachineSet => &spec["template"]["spec"],
        _ => spec,
    }
}

/// The provider config that the object was claimed with, or else its own. Null if it has none.
pub(super) fn config(object: &Object) -> Value {
    let claimed = &record(object, annotation::CLAIM)["config"];
    match object.kind {
        Kind::MachineClass => object.body["spec"]["config"].clone(),
        _ if claimed.is_null() => machine_spec(object)["provider"]["config"].clone(),
        _ => claimed.clone(),
    }
}

/// The Secrets and ConfigMaps that the object's spec names.
fn references(object: &Object) -> Vec<(Kind, String)> {
    let spec = machine_spec(object);
    let mut named = vec![
        (Kind::Secret, &spec["keySecret"]),
        (Kind::Secret, &spec["jumpHost"]["keySecret"]),
    ];
    for list in ["files", "preJoinCommands", "postJoinCommands"] {
        for entry in items(&spec["bootstrap"][list]) {
            named.push((Kind::Secret, &entry["secretRef"]));
        }
    }
    for entry in items(&spec["entries"]) {
        let is_secret = entry["kind"] == "Secret";
        named.push((
            if is_secret {
                Kind::Secret
            } else {
                Kind::ConfigMap
            },
            entry,
        ));
    }
    named
        .into_iter()
        .filter_map(|(kind, reference)| Some((kind, reference["name"].as_str()?.to_owned())))
        .collect()
}

/// Groups objects so that each comes after its owners, and otherwise in the order of its kind.
///
/// They are copied in this order, and removed in the reverse. So the garbage collector never sees an
/// object whose owner is missing.
pub(super) fn levels<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<Vec<&'a Object>> {
    let mut waiting: BTreeMap<&str, &Object> = objects
        .into_iter()
        .map(|object| (object.uid(), object))
        .collect();
    let mut levels = Vec::new();
    while !waiting.is_empty() {
        let mut level: Vec<&Object> = waiting.values().copied().collect();
        let has_no_waiting_owner = |object: &&Object| {
            let mut owners = object.owners().iter();
            owners.all(|owner| !waiting.contains_key(&*owner.uid))
        };
        // Objects that own each other have no right order.
        if level.iter().any(has_no_waiting_owner) {
            level.retain(has_no_waiting_owner);
        }
        let first_kind = level.iter().map(|object| object.kind).min();
        level.retain(|object| Some(object.kind) == first_kind);
        for object in &level {
            waiting.remove(object.uid());
        }
        levels.push(level);
    }
    levels
}
