//! Objects that are saved, lost and put back.

use super::{
    objects::{Kind, merged},
    space::Space,
    wait::until,
};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Backup(pub Vec<(Kind, Value)>);

impl Backup {
    /// Saves what backup tools do: no UID and no status.
    pub async fn take(space: &Space<'_>, kinds: &[Kind]) -> Self {
        let mut objects = Vec::new();
        for kind in kinds {
            for object in space.list(*kind).await {
                objects.push((*kind, object));
            }
        }
        let metadata = json!({"uid": null, "resourceVersion": null, "managedFields": null});
        Self(objects).patched(json!({"status": null, "metadata": metadata}))
    }

    pub fn without_owners(self) -> Self {
        self.patched(json!({"metadata": {"ownerReferences": null}}))
    }

    fn patched(self, patch: Value) -> Self {
        Self(
            self.0
                .into_iter()
                .map(|(kind, object)| (kind, merged(object, patch.clone())))
                .collect(),
        )
    }

    pub fn of_kind(&self, wanted: Kind) -> impl Iterator<Item = &Value> {
        self.0
            .iter()
            .filter(move |(kind, _)| *kind == wanted)
            .map(|(_, object)| object)
    }
}

impl Space<'_> {
    /// Takes these kinds out of etcd, and leaves the servers and their Nodes.
    pub async fn lose(&self, kinds: &[Kind]) {
        let folder = |kind: &Kind| format!("cluster.k8s.io/{}/{}", kind.plural(), self.name);
        let folders: Vec<String> = kinds.iter().map(folder).collect();
        self.site
            .control_plane
            .lose_objects(&folders)
            .await
            .unwrap();
        for kind in kinds {
            until("the loss", async || self.list(*kind).await, Vec::is_empty).await;
        }
    }
}
