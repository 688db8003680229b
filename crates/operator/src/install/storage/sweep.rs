//! Goes through all the objects of a CRD, a page at a time, and writes each.

use super::{
    change::StorageChange,
    crd::LiveCrd,
    object::{Entries, Object, ObjectWriter},
    retry::{Retry, is_transient},
};
use crate::{describe, install::error::InstallError};
use futures::future::join_all;
use kube::{Client, ResourceExt, api::ListParams};
use slipway_core::list_up_to;
use std::collections::{BTreeMap, HashMap};

const PAGE_SIZE: u32 = 100;
const CONCURRENT_WRITES: usize = 8;
const MAX_LISTED: usize = 5;
const GONE: u16 = 410;

/// Which objects a sweep writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Selection {
    All,
    /// Those whose `managedFields` name a retired version.
    WithRetiredEntries,
}

/// It remembers what it wrote, so a second run writes only what has changed since the first.
pub(super) struct Sweep {
    crd_name: String,
    writer: ObjectWriter,
    selection: Selection,
    /// By namespace and name.
    written: HashMap<String, Written>,
}

struct Written {
    resource_version: Option<String>,
    entries: Entries,
}

impl Sweep {
    pub(super) fn new(
        client: &Client,
        crd: &LiveCrd,
        retiring: &[String],
        selection: Selection,
    ) -> Self {
        Self {
            crd_name: crd.name(),
            writer: ObjectWriter::new(client, crd, retiring),
            selection,
            written: HashMap::new(),
        }
    }

    /// Succeeds only if every selected object was written, or is gone. An object that is refused
    /// does not keep it from the others.
    pub(super) async fn run(
        &mut self,
        retry: &mut Retry<impl FnMut(&str)>,
    ) -> Result<(), InstallError> {
        let api = self.writer.api(None);
        let mut params = ListParams::default().limit(PAGE_SIZE);
        let mut refusals = BTreeMap::new();
        let mut postponed = Vec::new();
        retry.note_progress();

        loop {
            let page = match api.list(&params).await {
                Ok(page) => page,
                // etcd has compacted the list's revision away. What is written will be skipped.
                Err(kube::Error::Api(status)) if status.code == GONE => {
                    params.continue_token = None;
                    continue;
                }
                Err(error) if is_transient(&error) => {
                    retry.wait(self.obstacle(&error)).await?;
                    continue;
                }
                Err(error) => return Err(InstallError::read(error)),
            };

            if postponed.is_empty() {
                retry.note_progress();
            }
            let mut objects = page.items;
            objects.retain(|object| self.must_write(object));
            postponed.extend(self.write(objects, &mut refusals, retry).await?);

            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break;
            }
        }

        while !postponed.is_empty() {
            postponed = self.write(postponed, &mut refusals, retry).await?;
        }

        if refusals.is_empty() {
            return Ok(());
        }
        let refusals = refusals.iter().map(|(key, why)| format!("{key}: {why}"));
        Err(InstallError::RewriteRefused {
            crd: self.crd_name.clone(),
            refusals: list_up_to(MAX_LISTED, "; ", refusals),
        })
    }

    pub(super) fn written(&self) -> usize {
        self.written.len()
    }

    pub(super) fn count(&self, entries: Entries) -> usize {
        let written = self.written.values();
        written.filter(|object| object.entries == entries).count()
    }

    /// What to tell the admin about the entries that could not be converted, if there were any.
    pub(super) fn relabelled(&self) -> Option<StorageChange> {
        let objects = self.count(Entries::Relabelled);
        (objects > 0).then(|| StorageChange::Relabelled {
            crd: self.crd_name.clone(),
            objects,
        })
    }

    fn must_write(&self, object: &Object) -> bool {
        if !self.writer.retired_versions(object).is_empty() {
            return true;
        }
        let is_written = self
            .written
            .get(&key(object))
            .is_some_and(|written| written.resource_version == object.metadata.resource_version);
        self.selection == Selection::All && !is_written
    }

    /// Writes each object once, a few at a time. Returns those to try again.
    async fn write(
        &mut self,
        objects: Vec<Object>,
        refusals: &mut BTreeMap<String, String>,
        retry: &mut Retry<impl FnMut(&str)>,
    ) -> Result<Vec<Object>, InstallError> {
        let mut postponed = Vec::new();
        for batch in objects.chunks(CONCURRENT_WRITES) {
            let results = join_all(batch.iter().map(|object| self.writer.write(object))).await;

            let mut obstacles = Vec::new();
            for (object, result) in batch.iter().zip(results) {
                match result {
                    Ok((written, entries)) => self.record(written, entries),
                    Err(error) if missing_resource(&error) == Some("namespaces") => {
                        let advice = "its namespace is gone; create that again";
                        refusals.insert(key(object), advice.to_owned());
                    }
                    Err(error) if missing_resource(&error).is_some() => {}
                    Err(error) if is_transient(&error) => {
                        postponed.push(object.clone());
                        obstacles.push(format!(
                            "{} {}: {}",
                            self.crd_name,
                            key(object),
                            describe(&error)
                        ));
                    }
                    Err(error) => {
                        refusals.insert(key(object), describe(&error));
                    }
                }
            }

            if obstacles.len() < batch.len() {
                retry.note_progress();
            } else if let Some(obstacle) = obstacles.pop() {
                retry.wait(obstacle).await?;
            }
        }
        Ok(postponed)
    }

    fn record(&mut self, object: Object, entries: Entries) {
        let written = self.written.entry(key(&object)).or_insert(Written {
            resource_version: None,
            entries,
        });
        written.resource_version = object.metadata.resource_version;
        if written.entries == Entries::Kept || entries == Entries::Relabelled {
            written.entries = entries;
        }
    }

    fn obstacle(&self, error: &kube::Error) -> String {
        format!("{}: {}", self.crd_name, describe(error))
    }
}

fn key(object: &Object) -> String {
    match &object.metadata.namespace {
        Some(namespace) => format!("{namespace}/{}", object.name_any()),
        None => object.name_any(),
    }
}

/// The plural of the object that a 404 names. The 404 for a version that is not served names none.
fn missing_resource(error: &kube::Error) -> Option<&str> {
    let kube::Error::Api(status) = error else {
        return None;
    };
    let details = status.details.as_ref()?;
    (status.is_not_found() && !details.name.is_empty()).then_some(&details.kind)
}
