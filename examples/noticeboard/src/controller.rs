//! Keeps a ConfigMap of the same name for each Notice.
//!
//! There is no clean-up code and no finalizer. The ConfigMap has an owner reference to its Notice,
//! so Kubernetes' garbage collector deletes it when the Notice is deleted.

use crate::{rules::DEFAULT_SEVERITY, v2::Notice};
use k8s_openapi::api::core::v1::ConfigMap;
use slipway_framework::prelude::*;
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// How soon to try again when somebody else's ConfigMap has the name.
const RETRY_PERIOD: Duration = Duration::from_secs(30);

pub(crate) struct NoticeController {
    notices: Cache<Notice>,
    config_maps: Cache<ConfigMap>,
}

impl NoticeController {
    /// Asks for a cache of each kind that it reads. No reconcile runs until they are all filled.
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            notices: context.cache(),
            config_maps: context.cache(),
        }
    }

    async fn set_condition(
        &self,
        notice: &Notice,
        condition: Condition,
        writer: &Writer,
    ) -> Result<(), ReconcileError> {
        let mut desired = notice.clone();
        let conditions = &mut desired.status.get_or_insert_default().conditions;
        conditions.set(condition, notice.metadata.generation, Timestamp::now());
        writer
            .update_status(&self.notices, notice, &desired)
            .await?;
        Ok(())
    }
}

impl Controller for NoticeController {
    type Object = Notice;

    /// Every change to a Notice queues it. This queues it when its ConfigMap changes too, so a
    /// ConfigMap that somebody edits or deletes is put right.
    fn watch(&self, queue: &Queue) {
        queue.follow_owned::<Notice>(&self.config_maps);
    }

    /// Reads from the caches, and writes through `writer`.
    ///
    /// The Notice is not reconciled again until the caches show those writes, so this never creates
    /// the ConfigMap twice. After an error, it is retried with backoff.
    async fn reconcile(
        &self,
        notice: Arc<Notice>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        // Do not recreate a ConfigMap that the garbage collector is in the middle of removing.
        if notice.is_deleting() {
            return Ok(Next::ON_CHANGE);
        }

        match self.config_maps.get(&Key::of(&*notice)) {
            None => {
                let desired = new_config_map(&notice);
                writer.create(&self.config_maps, &desired).await?;
            }
            Some(observed) if observed.is_controlled_by(&*notice) => {
                // `update` sends only what differs between the two, and nothing if they are equal.
                let mut desired = ConfigMap::clone(&observed);
                desired.data = Some(config_map_data(&notice));
                writer
                    .update(&self.config_maps, &observed, &desired)
                    .await?;
            }
            Some(_) => {
                // Never overwrite somebody else's object. Report the clash and poll, because
                // `follow_owned` does not queue the Notice for a ConfigMap that it does not own.
                let message = "another ConfigMap has its name";
                let not_ready = Condition::new("Ready", false, "NameTaken", message);
                self.set_condition(&notice, not_ready, writer).await?;
                return Ok(Next::after(RETRY_PERIOD));
            }
        }

        let ready = Condition::new("Ready", true, "Published", "");
        self.set_condition(&notice, ready, writer).await?;
        Ok(Next::ON_CHANGE)
    }
}

fn new_config_map(notice: &Notice) -> ConfigMap {
    ConfigMap {
        metadata: notice.child_metadata(&notice.name_any()),
        data: Some(config_map_data(notice)),
        ..ConfigMap::default()
    }
}

fn config_map_data(notice: &Notice) -> BTreeMap<String, String> {
    let severity = notice.spec.severity.as_deref().unwrap_or(DEFAULT_SEVERITY);
    let title = notice.spec.title.as_deref().unwrap_or_default();
    let text = notice.spec.text.as_deref().unwrap_or_default();
    let motd = format!("{severity}: {title}\n\n{text}\n");
    BTreeMap::from([("motd".to_owned(), motd)])
}
