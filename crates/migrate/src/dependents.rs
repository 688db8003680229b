//! Finds the objects, of any kind, that the group's objects own, and changes their references.

use crate::{
    Error, Migration,
    api::{Api, all, found},
    object::{Key, Resource, items, split_api_version, text, uid, version_url},
    objects::Objects,
    owners::{Fate, Fates, owners_in},
};
use http::Method;
use serde_json::{Value, json};
use std::collections::HashSet;

pub(crate) struct Dependent {
    pub(crate) kind: Resource,
    /// At least its metadata.
    pub(crate) object: Value,
}

#[derive(Default)]
pub(crate) struct Search {
    pub(crate) dependents: Vec<Dependent>,
    /// The kinds that we may not list.
    pub(crate) forbidden: Vec<Resource>,
    /// The APIs that do not answer. The garbage collector cannot reach them either.
    pub(crate) unavailable: Vec<String>,
}

impl Migration {
    /// Looks through every kind outside the group.
    pub(crate) async fn find_dependents(&self) -> Result<Search, Error> {
        self.search_outside(|object| !owners_in(object, &self.group).is_empty())
            .await
    }

    pub(crate) async fn search_outside(
        &self,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Search, Error> {
        let groups = self.admin.get("/apis").await?.unwrap_or_default();
        let others = items(&groups["groups"])
            .iter()
            .filter(|group| group["name"] != self.group);
        // Each group lists its preferred version first.
        let versions = others
            .flat_map(|group| items(&group["versions"]))
            .map(|it| text(&it["groupVersion"]));
        let discover = async |api_version: &str| {
            let (group, version) = split_api_version(api_version);
            let url = version_url(group, version);
            let list = match self.admin.probe(Method::GET, &url, &Value::Null).await {
                Err(error) if error.code() != Some(503) => {
                    self.admin.get(&url).await.map(Option::unwrap_or_default)
                }
                list => list,
            };
            Ok(list
                .map(|list| Resource::discovered(&list))
                .map_err(|_| api_version.to_owned()))
        };
        let mut search = Search::default();
        let mut kinds = Vec::new();
        let mut seen = HashSet::new();
        for listing in all(["v1"].into_iter().chain(versions).map(discover)).await? {
            match listing {
                Ok(listed) => kinds.extend(
                    listed
                        .into_iter()
                        .filter(|kind| seen.insert(kind.crd_name())),
                ),
                Err(api_version) => search.unavailable.push(api_version),
            }
        }
        // They are many or slow to list, and nothing owns them.
        kinds.retain(|kind| {
            !["events.", "events.events.k8s.io", "componentstatuses."]
                .contains(&kind.crd_name().as_str())
        });

        let results = all(kinds
            .iter()
            .map(async |kind| Ok(self.admin.search(kind, &is_wanted).await)))
        .await?;
        // Some kinds are served in two groups.
        let mut uids = HashSet::new();
        for (kind, result) in kinds.into_iter().zip(results) {
            match result {
                Err(error) if error.code() == Some(403) => search.forbidden.push(kind),
                Err(error) if matches!(error.code(), Some(404 | 405)) => {}
                result => {
                    let new = result?
                        .into_iter()
                        .filter(|object| uids.insert(uid(object).to_owned()));
                    search.dependents.extend(new.map(|object| Dependent {
                        kind: kind.clone(),
                        object,
                    }));
                }
            }
        }
        Ok(search)
    }

    /// As [`find_dependents`](Self::find_dependents), where missing one would lose it.
    pub(crate) async fn every_dependent(&self) -> Result<Vec<Dependent>, Error> {
        let search = self.find_dependents().await?;
        for api in &search.unavailable {
            self.say(format!(
                "warning: {api} does not answer, so any dependents there keep the references that they have"
            ));
        }
        match search.forbidden.first() {
            Some(kind) => Err(Error::Unfit(format!(
                "may not list {}, to look for dependents",
                kind.crd_name()
            ))),
            None => Ok(search.dependents),
        }
    }

    pub(crate) fn fates(
        &self,
        by_uid: impl IntoIterator<Item = (impl Into<String>, Fate)>,
    ) -> Fates {
        Fates {
            group: self.group.clone(),
            by_uid: by_uid
                .into_iter()
                .map(|(uid, fate)| (uid.into(), fate))
                .collect(),
        }
    }

    pub(crate) fn parking(&self, owners: &Objects) -> Fates {
        self.fates(owners.uids().map(|uid| (uid, Fate::Park)))
    }

    pub(crate) async fn repoint(
        &self,
        api: &Api,
        dependents: &[Dependent],
        fates: &Fates,
    ) -> Result<(), Error> {
        all(dependents
            .iter()
            .map(|dependent| self.repoint_one(api, dependent, fates)))
        .await
        .map(drop)
    }

    async fn repoint_one(
        &self,
        api: &Api,
        dependent: &Dependent,
        fates: &Fates,
    ) -> Result<(), Error> {
        let url = dependent.kind.url_of(&dependent.object);
        let mut object = dependent.object.clone();
        let mut attempts = 1..10;
        while let Some(mut repointed) = fates.repoint(&object) {
            repointed.patch["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
            match found(api.patch(&url, &json!({"metadata": repointed.patch})).await) {
                Err(error) if error.code() == Some(409) && attempts.next().is_some() => {
                    object = api.get(&url).await?.unwrap_or_default();
                }
                result => {
                    result?;
                    for owner in repointed.dropped {
                        self.say(format!(
                            "warning: {} is kept without its owner {owner}",
                            Key::of(&dependent.object)
                        ));
                    }
                    break;
                }
            }
        }
        Ok(())
    }
}
