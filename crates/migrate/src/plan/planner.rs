//! Reads the source and the cluster, and puts a plan together.

use super::{
    old_controllers::{Detection, Detector},
    permissions,
    report::{Finding, Plan},
    warnings,
};
use crate::{
    api::{Api, ignore_not_found},
    backup::Backup,
    crd,
    dependents::{Dependent, Dependents},
    destination::Destination,
    error::Error,
    object::{Key, is_terminating, name, namespace_url, uid},
    objects::Objects,
    options::Options,
    outside_owners::{self, Restorable},
    owners::{describe_owner, owners_in_group},
    source::Source,
    source_finder,
    state::{Phase, State, StateStore},
    status::Status,
    translate::Translators,
    version::supported_version,
};
use serde_json::Value;
use slipway_core::{Path, names::check_subdomain};
use std::collections::HashSet;

/// Plans the migration of one group to one destination.
pub(crate) struct Planner<'a> {
    pub(crate) api: &'a Api,
    pub(crate) dependents: &'a Dependents,
    pub(crate) group: &'a str,
    pub(crate) options: &'a Options,
    pub(crate) destination: &'a Destination,
}

/// A plan, together with the objects that it was made from. A run backs those up.
pub(crate) struct PlanWithObjects {
    pub(crate) plan: Plan,
    pub(crate) objects: Objects,
    pub(crate) dependents: Vec<Dependent>,
}

impl Planner<'_> {
    /// The plan for a new migration or, if one has already begun, a note of where that stands.
    pub(crate) async fn plan(&self, store: &StateStore) -> Result<Plan, Error> {
        match store.load().await {
            Ok(Some(state)) => return Ok(self.plan_already_begun(&state)),
            Ok(None) => {}
            // The plan will list the missing permission.
            Err(error) if error.code() == Some(403) => {}
            Err(error) => return Err(error),
        }
        match self.find_source().await? {
            Some(source) => Ok(self.plan_source(&source).await?.plan),
            None => Ok(self.empty_plan()),
        }
    }

    /// Returns `None` if there is nothing to migrate, and fails if the cluster is too old.
    pub(crate) async fn find_source(&self) -> Result<Option<Source>, Error> {
        supported_version(self.api).await?;
        let from_backup = self.options.from_backup.as_deref();
        source_finder::find(self.api, self.group, from_backup, self.destination).await
    }

    /// Reads all of the source, and plans its migration.
    pub(crate) async fn plan_source(&self, source: &Source) -> Result<PlanWithObjects, Error> {
        let work_version = self.destination.work_version(source)?;
        let translators = Translators::new(source, self.destination, &work_version);
        let mut plan = self.empty_plan();
        plan.source = Some(source.to_string());
        plan.uids_change = !source.is_in_place();

        let Restorable {
            objects,
            missing_owners,
        } = self.read_objects(source, &mut plan).await?;
        check_objects(&objects, &translators, &mut plan)?;
        for (key, details) in missing_owners {
            plan.dropped_fields.push(Finding::new(&key, details));
        }

        let search = self.dependents.search().await?;
        for Dependent { object, .. } in &search.dependents {
            let references = owners_in_group(object, self.group);
            let owners = references.iter().map(describe_owner).collect();
            plan.dependents.push(Finding::new(&Key::of(object), owners));
        }

        let scale_down = &self.options.scale_down;
        let required = permissions::required(source, self.destination, &search, scale_down);
        plan.missing_permissions = permissions::missing(self.api, &required).await?;

        let detection = self.detect_old_controllers(source, &objects).await;
        plan.old_controllers = detection.evidence;
        plan.blockers.extend(detection.blockers);

        plan.warnings = warnings::all(self.group, source, self.destination, &objects, &search);
        if !source.is_in_place() {
            plan.blockers
                .extend(self.copy_blockers(source, &objects).await?);
        }

        Ok(PlanWithObjects {
            plan,
            objects,
            dependents: search.dependents,
        })
    }

    /// Looks for old controllers in the cluster, and among the recent writers of `objects`.
    pub(crate) async fn detect_old_controllers(
        &self,
        source: &Source,
        objects: &Objects,
    ) -> Detection {
        let detector = Detector {
            api: self.api,
            group: self.group,
            destination: self.destination,
            extra_hints: &self.options.controller_hints,
        };
        detector
            .detect(source, objects, &self.options.scale_down)
            .await
    }

    fn empty_plan(&self) -> Plan {
        Plan {
            group: self.group.to_owned(),
            ..Plan::default()
        }
    }

    fn plan_already_begun(&self, state: &State) -> Plan {
        let mut plan = self.empty_plan();
        let status = Status::new(self.group, Some(state));
        plan.warnings.push(status.to_string().replace('\n', " "));
        if state.phase == Phase::RollingBack {
            plan.blockers.push("a rollback is unfinished".to_owned());
        }
        plan
    }

    /// Reads the source's objects from the backup or the cluster, and counts them in the plan.
    async fn read_objects(&self, source: &Source, plan: &mut Plan) -> Result<Restorable, Error> {
        let mut read = match &self.options.from_backup {
            Some(path) => {
                outside_owners::resolve(self.api, self.group, &Backup::read(path)?).await?
            }
            None => Restorable::default(),
        };
        for kind in &source.kinds {
            if !source.is_backup() {
                match self
                    .api
                    .list(kind, |object| read.objects.insert(&object))
                    .await
                {
                    Ok(_) => {}
                    // The plan will list the missing permission.
                    Err(error) if error.code() == Some(403) => continue,
                    Err(error) => return Err(error),
                }
            }
            let count = read.objects.count_of(&kind.kind);
            plan.counts.insert(kind.kind.clone(), count);
        }
        Ok(read)
    }

    /// What in the cluster would keep the copies from being created.
    async fn copy_blockers(
        &self,
        source: &Source,
        objects: &Objects,
    ) -> Result<Vec<String>, Error> {
        let mut blockers = Vec::new();
        if source.is_backup()
            && !source_finder::api_services(self.api, self.group)
                .await?
                .is_empty()
        {
            let blocker = "an aggregated server serves the group here, and a backup needs a \
                           cluster without one";
            blockers.push(blocker.to_owned());
        }

        for namespace in objects.namespaces() {
            let is_unusable = match self.api.get(&namespace_url(namespace)).await {
                Ok(Some(live)) => is_terminating(&live),
                // A restore creates the namespaces that it needs.
                Ok(None) => !source.is_backup(),
                Err(_) => false,
            };
            if is_unusable {
                blockers.push(format!(
                    "the namespace {namespace} is missing or terminating, and takes no copies"
                ));
            }
        }

        for crd_name in self.destination.crd_names() {
            if let Some(object) = self.existing_object(&crd_name, source, objects).await? {
                blockers.push(format!(
                    "the CRD {crd_name} already holds objects of its own, such as {object}"
                ));
            }
        }
        Ok(blockers)
    }

    /// One of the objects that an installed CRD already holds. The `originals` do not count, which
    /// it shows if it lies over the old server's etcd keys.
    async fn existing_object(
        &self,
        crd_name: &str,
        source: &Source,
        originals: &Objects,
    ) -> Result<Option<Key>, Error> {
        let Ok(Some(crd)) = self.api.get(&crd::url(crd_name)).await else {
            return Ok(None);
        };
        let kind = crd::resource(&crd, crd::storage_version(&crd));
        // At the source's version, a list would show the old server's objects and not the CRD's.
        if !source.is_backup() && source.versions().contains(&kind.version.as_str()) {
            return Ok(None);
        }
        let uids: HashSet<&str> = originals.uids().collect();
        let is_its_own = |object: &Value| source.is_backup() || !uids.contains(uid(object));
        let objects = ignore_not_found(self.api.list_metadata(&kind, is_its_own).await)?;
        Ok(objects.unwrap_or_default().first().map(Key::of))
    }
}

/// Notes in the plan which objects are invalid, terminating or badly named, or would lose fields.
fn check_objects(
    objects: &Objects,
    translators: &Translators<'_>,
    plan: &mut Plan,
) -> Result<(), Error> {
    for object in objects.values() {
        let key = Key::of(&object);
        let refusals = translators.for_object(&object)?.refusals(&object)?;
        if !refusals.is_empty() {
            plan.invalid.push(Finding::new(&key, refusals));
        }
        if is_terminating(&object) {
            plan.terminating.push(key.to_string());
        }
        // An aggregated server may accept any name that fits in a URL.
        if check_subdomain(Path::default(), name(&object)).is_some() {
            plan.blockers.push(format!(
                "{key} has a name that no CRD takes: only lowercase letters, digits, '-' and '.'"
            ));
        }
    }

    for (key, paths) in translators.dropped_fields(objects)? {
        plan.dropped_fields.push(Finding::new(&key, paths));
    }
    Ok(())
}
