//! Keeps a ConfigMap for each Notice. The garbage collector deletes it with its owner.

use crate::{rules::SEVERITIES, v2::Notice};
use k8s_openapi::api::core::v1::ConfigMap;
use slipway_framework::prelude::*;
use std::{sync::Arc, time::Duration};

pub(crate) struct Notices {
    notices: Cache<Notice>,
    maps: Cache<ConfigMap>,
}

impl Notices {
    pub(crate) fn new(context: &Context) -> Self {
        Self {
            notices: context.cache(),
            maps: context.cache(),
        }
    }
}

impl Controller for Notices {
    type Object = Notice;

    async fn reconcile(
        &self,
        notice: Arc<Notice>,
        writer: &Writer,
    ) -> Result<Next, ReconcileError> {
        if notice.metadata.deletion_timestamp.is_some() {
            return Ok(Next::ON_CHANGE);
        }
        let observed = self.maps.get(&Key::of(&*notice));
        let is_ours = |map: &ConfigMap| {
            map.owner_references()
                .iter()
                .any(|it| Some(&it.uid) == notice.metadata.uid.as_ref())
        };
        let is_free = observed.as_deref().is_none_or(is_ours);
        match observed {
            None => drop(
                writer
                    .create(&self.maps, &published(&notice, ConfigMap::default()))
                    .await?,
            ),
            Some(map) if is_free => drop(
                writer
                    .update(&self.maps, &map, &published(&notice, (*map).clone()))
                    .await?,
            ),
            Some(_) => {}
        }

        let (reason, message) = if is_free {
            ("Published", "")
        } else {
            ("NameTaken", "another ConfigMap has its name")
        };
        let mut desired = (*notice).clone();
        let ready = Condition::new("Ready", is_free, reason, message);
        desired.status.get_or_insert_default().conditions.set(
            ready,
            notice.metadata.generation,
            Timestamp::now(),
        );
        writer
            .update_status(&self.notices, &notice, &desired)
            .await?;
        Ok(if is_free {
            Next::ON_CHANGE
        } else {
            Next::after(Duration::from_secs(30))
        })
    }

    fn watch(&self, queue: &Queue) {
        queue.follow_owned::<Notice>(&self.maps);
    }
}

fn published(notice: &Notice, mut map: ConfigMap) -> ConfigMap {
    let [title, text] =
        [&notice.spec.title, &notice.spec.text].map(|it| it.as_deref().unwrap_or_default());
    let severity = notice.spec.severity.as_deref().unwrap_or(SEVERITIES[0]);
    map.data = Some(
        [(
            "motd".to_owned(),
            format!("{severity}: {title}\n\n{text}\n"),
        )]
        .into(),
    );
    map.metadata.name = notice.metadata.name.clone();
    map.metadata.namespace = notice.namespace();
    map.metadata
        .owner_references
        .get_or_insert_with(|| Vec::from_iter(notice.controller_owner_ref(&())));
    map
}
