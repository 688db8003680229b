//! What a migration would meet. It only reads.

mod old_controllers;
mod permissions;
mod report;

pub use report::{Finding, Plan};

use crate::{
    Backup, Destination, Error, Migration, Phase,
    api::{escaped, found},
    dependents::Dependent,
    object::{
        Key, Resource, crd_url, is_terminating, items, name, namespace, storage_version, text,
    },
    objects::Objects,
    outside_owners::Restorable,
    owners::owners_in,
    source::{Origin, Source},
    translate::Translators,
};
use serde_json::Value;
use slipway_core::names::check_subdomain;
use std::collections::BTreeSet;

const OVERWRITTEN: &str = "the new manifests have overwritten the older CRDs, so there can be no rollback. A field that \
    their schemas lack is hidden, and would be dropped unseen. To find and back up such fields, give the older version \
    of each CRD the schema `{type: object, x-kubernetes-preserve-unknown-fields: true}`. Do not delete a CRD";

/// A plan, with what was read to make it.
pub(crate) struct Survey {
    pub(crate) plan: Plan,
    pub(crate) objects: Objects,
    pub(crate) dependents: Vec<Dependent>,
}

impl Migration {
    /// Says what [`run`](Self::run) would move, and what stands in its way.
    pub async fn plan(&self, destination: &Destination) -> Result<Plan, Error> {
        let mut plan = Plan {
            group: self.group.clone(),
            ..Plan::default()
        };
        let state = match self.load().await {
            Err(error) if error.code() == Some(403) => None,
            state => state?,
        };
        if let Some(state) = state {
            plan.warnings
                .push(self.status_of(Some(&state)).to_string().replace('\n', " "));
            plan.blockers.extend(
                (state.phase == Phase::RollingBack).then(|| "a rollback is unfinished".to_owned()),
            );
            return Ok(plan);
        }
        self.check_version().await?;
        match self.find_source(destination).await? {
            Some(source) => Ok(self.survey(&source, destination).await?.plan),
            None => Ok(plan),
        }
    }

    pub(crate) async fn survey(
        &self,
        source: &Source,
        destination: &Destination,
    ) -> Result<Survey, Error> {
        let work_version = destination.work_version(source)?;
        let is_in_place = matches!(source.origin, Origin::Crds { .. });
        let translators = Translators::new(source, destination, &work_version);
        let mut plan = Plan {
            group: self.group.clone(),
            source: Some(source.to_string()),
            ..Plan::default()
        };
        plan.uids_change = !is_in_place;

        let Restorable {
            mut objects,
            disowned,
        } = match &self.options.from_backup {
            Some(path) => self.restorable(&Backup::read(path)?).await?,
            None => Restorable::default(),
        };
        for kind in &source.kinds {
            let listed = match source.origin {
                Origin::Backup { .. } => Ok(()),
                _ => self
                    .admin
                    .list(kind, |object| objects.insert(&object))
                    .await
                    .map(drop),
            };
            match listed {
                // The check of permissions names it.
                Err(error) if error.code() == Some(403) => {}
                listed => drop(plan.counts.insert(
                    kind.kind.clone(),
                    listed.map(|()| objects.count_of(&kind.kind))?,
                )),
            }
        }
        for object in objects.values() {
            let key = Key::of(&object);
            let refusals = translators.of(&object)?.refusals(&object)?;
            plan.invalid
                .extend((!refusals.is_empty()).then(|| Finding::new(&key, refusals)));
            plan.terminating
                .extend(is_terminating(&object).then(|| key.to_string()));
            // An aggregated server may take any name that fits in a URL.
            let bad_name = check_subdomain(Default::default(), name(&object));
            plan.blockers.extend(
                bad_name.map(|_| {
                    format!("{key} has a name that no CRD takes: only lowercase letters, digits, '-' and '.'")
                }),
            );
        }
        plan.dropped_fields = translators
            .dropped(&objects)?
            .into_iter()
            .chain(disowned)
            .map(|(key, it)| Finding::new(&key, it))
            .collect();

        let search = self.find_dependents().await?;
        for Dependent { object, .. } in &search.dependents {
            let owners = owners_in(object, &self.group);
            let owners = owners
                .iter()
                .map(|it| format!("{} {}", text(&it["kind"]), text(&it["name"])));
            plan.dependents
                .push(Finding::new(&Key::of(object), owners.collect()));
        }
        plan.missing_permissions = self
            .missing_permissions(source, destination, &search)
            .await?;
        self.look_for_old_controllers(source, destination, &objects, &mut plan)
            .await;

        let unavailable = search.unavailable.iter();
        plan.warnings.extend(
            unavailable
                .map(|api| format!("{api} does not answer, so dependents there cannot be found")),
        );
        plan.warnings.extend(lost_subresources(source, destination));
        if is_in_place {
            plan.warnings
                .extend(new_status_subresources(source, destination, &objects));
            plan.warnings
                .extend(source.is_overwritten().then(|| OVERWRITTEN.to_owned()));
        } else {
            let all = objects.values().chain(
                search
                    .dependents
                    .iter()
                    .map(|dependent| dependent.object.clone()),
            );
            plan.warnings.extend(dangling(all, &objects, &self.group));
            plan.blockers.extend(
                self.obstacles_to_copies(source, destination, &objects)
                    .await?,
            );
        }
        Ok(Survey {
            plan,
            objects,
            dependents: search.dependents,
        })
    }

    async fn obstacles_to_copies(
        &self,
        source: &Source,
        destination: &Destination,
        objects: &Objects,
    ) -> Result<Vec<String>, Error> {
        let mut obstacles = Vec::new();
        let is_restore = matches!(source.origin, Origin::Backup { .. });
        if is_restore && self.find_api_service().await?.is_some() {
            obstacles.push(
                "an aggregated server serves the group here, and a backup needs a cluster without one".to_owned(),
            );
        }
        for namespace in BTreeSet::from_iter(
            objects
                .values()
                .map(|it| namespace(&it).to_owned())
                .filter(|it| !it.is_empty()),
        ) {
            let live = self
                .admin
                .get(&format!("/api/v1/namespaces/{}", escaped(&namespace)))
                .await;
            if live.is_ok_and(|live| live.as_ref().map_or(!is_restore, is_terminating)) {
                obstacles.push(format!(
                    "the namespace {namespace} is missing or terminating, and takes no copies"
                ));
            }
        }
        for wanted in &destination.crds {
            let Ok(Some(crd)) = self.admin.get(&crd_url(name(wanted))).await else {
                continue;
            };
            let kind = Resource::of_crd(&crd, storage_version(&crd));
            // There the old server answers, and not the CRD.
            let is_shadowed = !is_restore && kind.version == source.version;
            if !is_shadowed
                && let Some(object) = found(self.admin.search(&kind, |_| true).await)?
                    .iter()
                    .flatten()
                    .next()
            {
                obstacles.push(format!(
                    "the CRD {} already holds objects of its own, such as {}",
                    name(&crd),
                    Key::of(object)
                ));
            }
        }
        Ok(obstacles)
    }
}

fn lost_subresources(source: &Source, destination: &Destination) -> Vec<String> {
    let lost = |kind: &Resource| {
        let target = destination
            .crd_named(&kind.crd_name())
            .map(|crd| Resource::of_crd(crd, &kind.version));
        let lacking = kind
            .subresources
            .iter()
            .filter(|it| target.as_ref().is_none_or(|target| !target.has(it)));
        Vec::from_iter(lacking.map(|it| {
            format!(
                "the subresource {}/{it} will no longer be served",
                kind.plural
            )
        }))
    };
    source.kinds.iter().flat_map(lost).collect()
}

/// A controller that writes status through the main resource gets no error from the new CRD, and no effect either.
fn new_status_subresources(
    source: &Source,
    destination: &Destination,
    objects: &Objects,
) -> Vec<String> {
    let gains_one = |kind: &&Resource| {
        let target = destination
            .crd_named(&kind.crd_name())
            .map(|crd| Resource::of_crd(crd, &kind.version));
        !kind.has("status") && target.is_some_and(|target| target.has("status"))
    };
    let warning = |kind: &Resource| {
        let status_writers = |object: Value| {
            let entries = items(&object["metadata"]["managedFields"])
                .iter()
                .filter(|it| it["fieldsV1"]["f:status"].is_object());
            Vec::from_iter(entries.map(|it| text(&it["manager"]).to_owned()))
        };
        let writers = BTreeSet::from_iter(
            objects
                .values()
                .filter(|it| it["kind"] == kind.kind)
                .flat_map(status_writers),
        );
        let seen = if writers.is_empty() {
            String::new()
        } else {
            format!(" (seen: {})", Vec::from_iter(writers).join(", "))
        };
        format!(
            "{} gains a status subresource. A controller that writes status through the main resource{seen} will lose \
             those writes without an error",
            kind.kind
        )
    };
    source.kinds.iter().filter(gains_one).map(warning).collect()
}

fn dangling(
    dependents: impl Iterator<Item = Value>,
    objects: &Objects,
    group: &str,
) -> Vec<String> {
    let uids: BTreeSet<&str> = objects.uids().collect();
    let is_orphaned = |it: &Value| {
        owners_in(it, group)
            .iter()
            .any(|owner| !uids.contains(text(&owner["uid"])))
    };
    let warning = |it| {
        format!(
            "{} names an owner that is gone. The reference is kept, so the garbage collector may delete it",
            Key::of(&it)
        )
    };
    dependents.filter(is_orphaned).map(warning).collect()
}
