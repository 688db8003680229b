//! Finds the objects, of any kind, that the group's objects own, and updates their references.

use crate::{
    api::{Api, CONFLICT_RETRIES, concurrently, ignore_not_found},
    console::Console,
    error::{Error, PreconditionError},
    object::{Key, items, text, uid},
    objects::Objects,
    owners::{OwnerAction, OwnerActions, owners_in_group},
};
use http::Method;
use serde_json::{Value, json};
use slipway_apply::{Resource, split_api_version, version_url};
use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

/// Kinds, as `PLURAL.GROUP`, that are numerous or slow to list, and that nothing owns.
const SKIPPED_KINDS: [&str; 3] = ["events.", "events.events.k8s.io", "componentstatuses."];

/// An object that has, or may have, an owner in the group.
pub(crate) struct Dependent {
    pub(crate) kind: Resource,
    /// It may have nothing but its type and metadata.
    pub(crate) object: Value,
}

/// What a search of the whole cluster found, and where it could not look.
#[derive(Default)]
pub(crate) struct Search {
    pub(crate) dependents: Vec<Dependent>,
    /// The kinds that we may not list.
    pub(crate) forbidden: Vec<Resource>,
    /// The API versions and kinds that do not answer. The garbage collector cannot reach them either.
    pub(crate) unavailable: Vec<String>,
}

/// Finds and updates the dependents of one group's objects.
pub(crate) struct Dependents {
    admin: Api,
    group: String,
    console: Arc<dyn Console>,
    requires_every_api: AtomicBool,
}

impl Dependents {
    pub(crate) fn new(admin: Api, group: &str, console: Arc<dyn Console>) -> Self {
        Self {
            admin,
            group: group.to_owned(),
            console,
            requires_every_api: AtomicBool::new(false),
        }
    }

    /// Sets whether [`find_all`](Self::find_all) fails while an API is down. At first it does not.
    pub(crate) fn require_every_api(&self, is_required: bool) {
        self.requires_every_api
            .store(is_required, Ordering::Relaxed);
    }

    /// Looks for dependents in every kind outside the group.
    pub(crate) async fn search(&self) -> Result<Search, Error> {
        self.search_by(|object| !owners_in_group(object, &self.group).is_empty())
            .await
    }

    /// As [`search`](Self::search), for callers that would lose a dependent by missing it. It fails
    /// if a kind may not be listed, or if an API is down and every API is required.
    pub(crate) async fn find_all(&self) -> Result<Vec<Dependent>, Error> {
        let search = self.search().await?;
        if self.requires_every_api.load(Ordering::Relaxed) && !search.unavailable.is_empty() {
            let apis = search.unavailable;
            return Err(PreconditionError::ApisUnavailable { apis }.into());
        }
        self.reachable(search)
    }

    /// As [`find_all`](Self::find_all), but it only warns of an API that is down.
    pub(crate) async fn find_reachable(&self) -> Result<Vec<Dependent>, Error> {
        self.reachable(self.search().await?)
    }

    fn reachable(&self, search: Search) -> Result<Vec<Dependent>, Error> {
        for api_version in &search.unavailable {
            self.console.progress(&format!(
                "warning: {api_version} does not answer, so any dependents there keep the \
                 references that they have"
            ));
        }
        if let Some(kind) = search.forbidden.first() {
            let resource = kind.crd_name();
            return Err(PreconditionError::CannotListDependents { resource }.into());
        }
        Ok(search.dependents)
    }

    /// Looks for the objects that `is_wanted` picks in every kind outside the group.
    pub(crate) async fn search_by(
        &self,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Search, Error> {
        let mut search = Search::default();
        let kinds = self.discover_other_kinds(&mut search.unavailable).await?;
        let lists = kinds
            .iter()
            .map(async |kind| Ok(self.admin.list_metadata(kind, &is_wanted).await));
        let results = concurrently(lists).await?;

        // Some kinds are served in two groups, so the same object can turn up twice.
        let mut seen_uids = HashSet::new();
        for (kind, result) in kinds.into_iter().zip(results) {
            match result {
                Ok(objects) => {
                    for object in objects {
                        if seen_uids.insert(uid(&object).to_owned()) {
                            let kind = kind.clone();
                            search.dependents.push(Dependent { kind, object });
                        }
                    }
                }
                Err(error) if error.code() == Some(403) && !self.may_list(&kind).await? => {
                    search.forbidden.push(kind);
                }
                Err(error) if matches!(error.code(), Some(404 | 405)) => {}
                // Its server refuses a user whom the cluster allows, or is down, or its conversion
                // webhook is.
                Err(error) if error.code().is_some() => {
                    search.unavailable.push(kind.crd_name());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(search)
    }

    async fn may_list(&self, kind: &Resource) -> Result<bool, Error> {
        let attributes = json!({"verb": "list", "group": kind.group, "resource": kind.plural});
        self.admin.is_allowed(attributes).await
    }

    /// Each collectable kind outside the group, at one version. API versions that do not answer are
    /// added to `unavailable`.
    async fn discover_other_kinds(
        &self,
        unavailable: &mut Vec<String>,
    ) -> Result<Vec<Resource>, Error> {
        let groups = self.admin.get_or_null("/apis").await?;
        let mut api_versions = vec!["v1"];
        for group in items(&groups["groups"]) {
            if group["name"] != self.group {
                for version in items(&group["versions"]) {
                    api_versions.push(text(&version["groupVersion"]));
                }
            }
        }

        let requests = api_versions
            .iter()
            .map(async |api_version| Ok(self.discover(api_version).await));
        let results = concurrently(requests).await?;

        // A group lists its preferred version first, so that is the one kept for each kind.
        let mut kinds = Vec::new();
        let mut seen = HashSet::new();
        for (api_version, result) in api_versions.into_iter().zip(results) {
            let Ok(listed) = result else {
                unavailable.push(api_version.to_owned());
                continue;
            };
            for kind in listed {
                let name = kind.crd_name();
                if !SKIPPED_KINDS.contains(&name.as_str()) && seen.insert(name) {
                    kinds.push(kind);
                }
            }
        }
        Ok(kinds)
    }

    async fn discover(&self, api_version: &str) -> Result<Vec<Resource>, Error> {
        let (group, version) = split_api_version(api_version);
        let url = version_url(group, version);
        let mut list = match self.admin.probe(Method::GET, &url, &Value::Null).await {
            Ok(list) => list,
            // A 503 means that an aggregated server is down, and retries would only cost time.
            Err(error) if error.code() == Some(503) => return Err(error),
            Err(_) => self.admin.get_or_null(&url).await?,
        };

        // The garbage collector leaves any other kind alone.
        if let Some(Value::Array(entries)) = list.get_mut("resources") {
            entries.retain(|entry| {
                let verbs = items(&entry["verbs"]);
                verbs.contains(&json!("delete")) && verbs.contains(&json!("watch"))
            });
        }
        Ok(Resource::listable_in(&list))
    }

    /// Parks every reference that an object outside the group has to one of `owners`.
    pub(crate) async fn park_all(&self, owners: &Objects) -> Result<(), Error> {
        let actions = OwnerActions::for_all(&self.group, owners, OwnerAction::Park);
        self.update_all(&actions).await
    }

    /// Finds the dependents outside the group, and updates their references. Going back to the old
    /// server depends on it, so an API that is down does not stop it.
    pub(crate) async fn update_all(&self, actions: &OwnerActions) -> Result<(), Error> {
        let dependents = self.find_reachable().await?;
        self.update(&self.admin, &dependents, actions).await
    }

    /// Updates the references of the given dependents, writing as `user`.
    pub(crate) async fn update(
        &self,
        user: &Api,
        dependents: &[Dependent],
        actions: &OwnerActions,
    ) -> Result<(), Error> {
        let updates = dependents
            .iter()
            .map(|dependent| self.update_one(user, dependent, actions));
        concurrently(updates).await?;
        Ok(())
    }

    /// Updates the references of one dependent, writing as `user`.
    pub(crate) async fn update_one(
        &self,
        user: &Api,
        dependent: &Dependent,
        actions: &OwnerActions,
    ) -> Result<(), Error> {
        let url = dependent.kind.object_url(&dependent.object);
        let mut object = dependent.object.clone();
        let mut retries = 0;
        while let Some(change) = actions.patch_for(&object) {
            let mut patch = json!({"metadata": change.metadata});
            patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
            match ignore_not_found(user.patch(&url, &patch).await) {
                Ok(_) => {
                    let key = Key::of(&dependent.object);
                    for owner in change.removed {
                        let line = format!("warning: {key} is kept without its owner {owner}");
                        self.console.progress(&line);
                    }
                    break;
                }
                Err(error) if error.code() == Some(409) && retries < CONFLICT_RETRIES => {
                    retries += 1;
                    object = user.get_or_null(&url).await?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// The group's own objects as dependents, since they can own each other.
pub(crate) fn as_dependents(kinds: &[Resource], objects: &Objects) -> Vec<Dependent> {
    let mut dependents = Vec::new();
    for object in objects.values() {
        if let Some(kind) = kinds.iter().find(|kind| object["kind"] == kind.kind) {
            dependents.push(Dependent {
                kind: kind.clone(),
                object: kind.with_type_meta(json!({"metadata": object["metadata"]})),
            });
        }
    }
    dependents
}
