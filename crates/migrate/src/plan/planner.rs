//! Reads the source and the cluster, and puts a plan together.

use super::{
    conversion, copy_blockers,
    old_controllers::{Detection, Detector},
    permissions,
    report::{Finding, Plan},
    resume, surface,
    survey::{RECENT, Survey, Validation},
    warnings,
};
use crate::{
    api::Api,
    backup::Backup,
    computed,
    dependents::{Dependent, Dependents, Search},
    destination::Destination,
    error::Error,
    etcd::Etcd,
    foreign_admission::ForeignAdmission,
    object::Key,
    objects::Objects,
    options::Options,
    outside_owners::{self, Restorable},
    owners::{describe_owner, owners_in_group},
    parity::{Parity, ParityCheck},
    risk::Risk,
    source::Source,
    source_finder,
    stand_aside::will_stand_aside,
    state::{Phase, State, StateStore},
    status::Status,
    storage_keys,
    translate::Translators,
    version::supported_version,
};

const MAY_SHARE_KEYS: &str = "the old server may use the cluster's etcd. If the run finds its \
    objects under the CRDs' own keys, it adopts them with their UIDs and names";
const NO_SAMPLE: &str = "the old server may use the cluster's etcd, and has no object to show \
    under which keys. Create one object, and run this again";

/// Plans the migration of one group to one destination.
pub(crate) struct Planner<'a> {
    pub(crate) api: &'a Api,
    pub(crate) dependents: &'a Dependents,
    pub(crate) group: &'a str,
    pub(crate) options: &'a Options,
    pub(crate) destination: &'a Destination,
    pub(crate) parity_check: Option<&'a dyn ParityCheck>,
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
            Ok(Some(state)) => return self.plan_already_begun(&state, store).await,
            Ok(None) => {}
            // The plan will list the missing permission.
            Err(error) if error.code() == Some(403) => {}
            Err(error) => return Err(error),
        }
        match self.find_source().await? {
            Some(mut source) => Ok(self.plan_source(&mut source, Validation::Run).await?.plan),
            None => Ok(self.empty_plan()),
        }
    }

    /// Returns `None` if there is nothing to migrate, and fails if the cluster is too old.
    pub(crate) async fn find_source(&self) -> Result<Option<Source>, Error> {
        supported_version(self.api).await?;
        let from_backup = self.options.from_backup.as_deref();
        source_finder::find(self.api, self.group, from_backup, self.destination).await
    }

    /// Reads all of the source, and plans its migration. Kinds that turn out to be computed are
    /// taken out of `source`.
    pub(crate) async fn plan_source(
        &self,
        source: &mut Source,
        validation: Validation,
    ) -> Result<PlanWithObjects, Error> {
        let mut plan = self.empty_plan();
        let Restorable {
            objects,
            missing_owners,
        } = self.read_objects(source, &mut plan).await?;
        let source = &*source;
        let work_version = self.destination.work_version(source)?;
        let translators = Translators::new(source, self.destination, &work_version);

        let search = self.dependents.search().await?;
        let outside = search.dependents.iter().map(|found| &found.object);
        let mut survey = Survey::of(
            &objects,
            outside,
            self.destination,
            &translators,
            validation,
        )?;
        for (key, details) in missing_owners {
            survey.dropped_fields.push(Finding::new(&key, details));
        }

        plan.source = Some(source.to_string());
        plan.uids_change = !source.is_in_place() && self.options.etcd.is_none();
        plan.stands_aside =
            will_stand_aside(self.api, self.options, self.destination, source, &objects).await?;
        for kind in &source.kinds {
            let count = objects.count_of(&kind.kind);
            plan.counts.insert(kind.kind.clone(), count);
        }
        for Dependent { object, .. } in &search.dependents {
            let references = owners_in_group(object, self.group);
            let owners = references.iter().map(describe_owner).collect();
            plan.dependents.push(Finding::new(&Key::of(object), owners));
        }
        plan.warnings = warnings::all(
            source,
            self.destination,
            &objects,
            &survey,
            plan.stands_aside,
        );

        self.check_identity(source, &objects, &survey, &search, &mut plan)
            .await;
        self.check_surface(source, &objects, &mut plan).await?;
        self.check_cluster(source, &search, &mut plan).await?;
        self.add_survey(survey, &mut plan);
        if !source.is_in_place() {
            let blockers = copy_blockers::find(self.api, source, self.destination, &objects);
            plan.blockers.extend(blockers.await?);
        }
        if source.is_aggregated() && plan.blockers.is_empty() && plan.missing_permissions.is_empty()
        {
            self.check_parity(&mut plan).await;
        }

        Ok(PlanWithObjects {
            plan,
            objects,
            dependents: search.dependents,
        })
    }

    /// Checks that a run can go on from `state`, or has nothing left to do. The risks were accepted
    /// when it began, and are not asked about again.
    pub(crate) async fn check_resumable(
        &self,
        state: &State,
        store: &StateStore,
    ) -> Result<(), Error> {
        if state.phase == Phase::Done {
            return resume::check_finished(self.api, self.options, self.destination, state, store)
                .await;
        }
        resume::check_same_migration(self.options, self.destination, state)?;

        // The plan checked only the flags that the first run was given.
        let mut plan = self.empty_plan();
        let mut scale_down = self.options.scale_down.iter();
        if scale_down.any(|workload| !state.has_scaled_down(workload))
            || (state.phase == Phase::Copying && !self.options.restart.is_empty())
        {
            plan.blockers = self.detect_old_controllers(&state.source).await.blockers;
        }
        plan.blockers.extend(self.etcd_blocker().await);
        plan.check()
    }

    /// Looks for old controllers in the cluster, and checks the workloads that the admin named.
    async fn detect_old_controllers(&self, source: &Source) -> Detection {
        let admission = ForeignAdmission::find(self.api, self.destination).await;
        let admission = admission.unwrap_or_default();
        self.detector(&admission).detect(source).await
    }

    fn detector<'a>(&'a self, admission: &'a ForeignAdmission) -> Detector<'a> {
        Detector {
            api: self.api,
            group: self.group,
            destination: self.destination,
            options: self.options,
            hooks: &admission.hooks,
        }
    }

    fn empty_plan(&self) -> Plan {
        Plan {
            group: self.group.to_owned(),
            ..Plan::default()
        }
    }

    async fn plan_already_begun(&self, state: &State, store: &StateStore) -> Result<Plan, Error> {
        let mut plan = self.empty_plan();
        let status = Status::new(self.group, Some(state));
        plan.warnings = status.to_string().lines().map(str::to_owned).collect();
        match self.check_resumable(state, store).await {
            Ok(()) => {}
            Err(Error::Precondition(reason)) => plan.blockers.push(reason.to_string()),
            Err(error) => return Err(error),
        }

        // A run that has not cut over looks for these two again.
        if plan.blockers.is_empty() && state.phase == Phase::Copying {
            let source = &state.source;
            if !source.is_backup() {
                let objects = self.api.objects(&source.kinds).await?;
                let translators = Translators::new(source, self.destination, &state.work_version);
                let dropped = translators.dropped_fields(&objects)?.into_iter();
                let dropped = dropped.map(|(key, paths)| Finding::new(&key, paths));
                plan.set_dropped_fields(dropped.collect(), self.options);
            }
            if !source.is_in_place() && !state.keeps_identity() {
                let search = self.dependents.search().await?;
                plan.add_risk(Risk::UnavailableApis, search.unavailable, self.options);
            }
        }
        Ok(plan)
    }

    /// Reads the source's objects from the backup or the cluster.
    async fn read_objects(
        &self,
        source: &mut Source,
        plan: &mut Plan,
    ) -> Result<Restorable, Error> {
        if let Some(path) = &self.options.from_backup {
            return outside_owners::resolve(self.api, self.group, &Backup::read(path)?).await;
        }
        // The old server may refuse a user whom the cluster allows, so a missing permission would
        // not show it.
        let on_forbidden = |error: Error| {
            plan.blockers.push(error.to_string());
            Ok(())
        };
        Ok(Restorable {
            objects: computed::read_stored(self.api, source, on_forbidden).await?,
            missing_owners: Vec::new(),
        })
    }

    /// Finds what cannot be kept of the objects' identity, and what that would break.
    async fn check_identity(
        &self,
        source: &Source,
        objects: &Objects,
        survey: &Survey,
        search: &Search,
        plan: &mut Plan,
    ) {
        plan.blockers.extend(self.etcd_blocker().await);
        let may_share_keys = self.may_share_keys(source, objects).await;
        if may_share_keys && objects.is_empty() {
            plan.blockers.push(NO_SAMPLE.to_owned());
        }
        if !plan.uids_change {
            return;
        }

        if !objects.is_empty() {
            let mut details = vec![format!("every object, {} in all", objects.len())];
            if may_share_keys {
                details.push(MAY_SHARE_KEYS.to_owned());
            }
            plan.add_risk(Risk::Uids, details, self.options);
        }
        let misnamed = survey.misnamed.iter().map(|key| {
            format!(
                "{key} has a name that no CRD takes: only lowercase letters, digits, '-' and '.'"
            )
        });
        plan.add_risk(Risk::Names, misnamed.collect(), self.options);
        let unavailable = search.unavailable.clone();
        plan.add_risk(Risk::UnavailableApis, unavailable, self.options);
    }

    /// Only a run can tell for sure, since that takes a CRD.
    async fn may_share_keys(&self, source: &Source, objects: &Objects) -> bool {
        // An old server ignores `limit`, so the kind with the shortest list is asked.
        let kinds = source.kinds.iter();
        match kinds.min_by_key(|kind| objects.count_of(&kind.kind)) {
            Some(kind) if source.is_aggregated() => {
                let answer = storage_keys::uses_same_etcd(self.api, kind).await;
                answer.unwrap_or(false)
            }
            _ => false,
        }
    }

    async fn etcd_blocker(&self) -> Option<String> {
        let connected = Etcd::connect(self.options.etcd.as_ref()?, self.api).await;
        connected.err().map(|error| error.to_string())
    }

    /// Finds what clients get from the source, and would not get from the CRDs.
    async fn check_surface(
        &self,
        source: &Source,
        objects: &Objects,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let destination = self.destination;
        let served = surface::served_now(self.api, source).await?;
        let mut other_groups = surface::other_groups(self.api, self.group, source).await?;
        if source.is_aggregated() {
            other_groups.extend(surface::backing_kinds(self.dependents, objects).await?);
        }
        let computed = surface::computed_kinds(source, destination);
        let subresources = surface::lost_subresources(&served, destination);
        let versions = surface::lost_versions(&served, destination);
        plan.add_risk(Risk::OtherGroups, other_groups, self.options);
        plan.add_risk(Risk::ComputedKinds, computed, self.options);
        // An operator that stands aside leaves the older version the subresources that it has.
        if !plan.stands_aside {
            plan.add_risk(Risk::Subresources, subresources, self.options);
        }
        plan.add_risk(Risk::Versions, versions, self.options);

        if !destination.has_operator() {
            let details = conversion::differences(self.api, source, &served, destination, objects);
            plan.add_risk(Risk::Conversion, details.await?, self.options);
            plan.blockers
                .extend(copy_blockers::refused_crds(self.api, destination).await);
        }
        Ok(())
    }

    /// Looks at other people's admission, the workloads, and the user's permissions.
    async fn check_cluster(
        &self,
        source: &Source,
        search: &Search,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        let admission = ForeignAdmission::find(self.api, self.destination).await?;
        let hooks = admission.hooks.iter().map(ToString::to_string).collect();
        plan.add_risk(Risk::Webhooks, hooks, self.options);

        let detection = self.detector(&admission).detect(source).await;
        plan.old_controllers = detection.evidence;
        plan.blockers.extend(detection.blockers);

        let required =
            permissions::required(source, self.destination, search, &admission, self.options);
        plan.missing_permissions = permissions::missing(self.api, &required).await?;
        Ok(())
    }

    async fn check_parity(&self, plan: &mut Plan) {
        let Some(check) = self.parity_check else {
            return;
        };
        match check.run().await {
            Parity::Equal(summary) => plan.parity = Some(summary),
            Parity::Different(lines) => plan.add_risk(Risk::Parity, lines, self.options),
            Parity::Unsafe(reason) => plan.warnings.push(format!(
                "parity was not checked, since {reason}. To check it, start a scratch copy of the \
                 old server, and run `migrate parity --scratch` on that"
            )),
            Parity::Failed(reason) => {
                let details = vec![format!("it could not be checked: {reason}")];
                plan.add_risk(Risk::Parity, details, self.options);
            }
        }
    }

    fn add_survey(&self, survey: Survey, plan: &mut Plan) {
        for manager in &survey.recent_managers {
            let evidence = format!("{manager} wrote to the source in the last {RECENT:#}");
            plan.old_controllers.push(evidence);
        }

        if plan.stands_aside {
            plan.old_controllers.clear();
        }

        // Beside plain CRDs, or an operator that stands aside, the old controllers go on working
        // unless the run stops them.
        let is_replaced = self.destination.has_operator() && !plan.stands_aside;
        if is_replaced || !self.options.scale_down.is_empty() {
            let finalizers = survey.foreign_finalizers.details();
            let providers = survey.missing_providers.details();
            plan.add_risk(Risk::Finalizers, finalizers, self.options);
            plan.add_risk(Risk::Providers, providers, self.options);
        }

        plan.invalid = survey.invalid;
        plan.terminating = survey.terminating;
        plan.set_dropped_fields(survey.dropped_fields, self.options);
    }
}
