//! A run in progress, and the steps that more than one sort of source needs.

use super::source_watch::{Filter, SourceWatch};
use crate::{
    api_service::ApiServiceSwitch,
    console,
    context::Context,
    copy::{Copier, Copies, EtcdWriter},
    crd_form::CrdForm,
    dependents::as_dependents,
    destination::Destination,
    error::{DeclinedError, Error, PreconditionError, SourceError},
    etcd::Etcd,
    install,
    object::{Key, finalizers, has_crd_name, is_terminating, owner_references},
    objects::Objects,
    owners::{OwnerAction, OwnerActions},
    risk::Risk,
    state::{Phase, State},
    storage_keys::{self, Keys},
    translate::{Translators, ensure_nothing_dropped},
    unserved_crds, wait,
};
use serde_json::Value;
use slipway_apply::is_crd;
use tokio::time::sleep;

/// A run in progress.
pub(super) struct Run<'a> {
    pub(super) context: &'a Context,
    pub(super) destination: &'a Destination,
    pub(super) translators: Translators<'a>,
    pub(super) state: State,
    etcd: Option<EtcdWriter>,
}

impl<'a> Run<'a> {
    /// It fails if the run began on the other route, or if etcd cannot be reached.
    pub(super) async fn new(
        context: &'a Context,
        destination: &'a Destination,
        state: State,
    ) -> Result<Self, Error> {
        let makes_copies = !state.source.is_in_place() && !state.adopts_in_place();
        let etcd = match (&context.options.etcd, state.through_etcd) {
            (Some(options), true) => {
                let etcd = Etcd::connect(options, &context.admin).await?;
                Some(EtcdWriter::new(
                    etcd,
                    context.admin.clone(),
                    context.migrator.clone(),
                ))
            }
            (None, true) => return Err(PreconditionError::OtherRoute { began: "with" }.into()),
            (Some(_), false) if makes_copies => {
                return Err(PreconditionError::OtherRoute { began: "without" }.into());
            }
            (_, false) => None,
        };
        Ok(Self {
            context,
            destination,
            translators: Translators::new(&state.source, destination, &state.work_version),
            state,
            etcd,
        })
    }

    pub(super) async fn save(&mut self, phase: Phase) -> Result<(), Error> {
        self.context.store.save(&mut self.state, phase).await
    }

    /// Records that the CRDs are authoritative from here on.
    pub(super) async fn commit(&mut self, objects: &Objects) -> Result<(), Error> {
        let kinds = &self.state.source.kinds;
        self.state.counts = kinds
            .iter()
            .map(|kind| (kind.kind.clone(), objects.count_of(&kind.kind)))
            .collect();
        if let Some(etcd) = &self.etcd {
            self.state.probed_kinds = etcd.probed_kinds().await;
        }
        self.save(Phase::Finishing).await
    }

    /// Fails with `declined` unless the admin says yes.
    pub(super) async fn confirm(
        &self,
        question: String,
        declined: DeclinedError,
    ) -> Result<(), Error> {
        Ok(console::confirm(&self.context.console, question, declined).await?)
    }

    /// Applies those of the destination's manifests that `is_wanted` picks.
    pub(super) async fn install(
        &self,
        form: CrdForm,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<(), Error> {
        let admin = &self.context.admin;
        install::install(admin, self.destination, &self.state, form, is_wanted).await
    }

    /// Installs the destination behind the write lock.
    pub(super) async fn install_locked(&self, form: CrdForm) -> Result<(), Error> {
        let context = self.context;
        context.progress("Installing, with the copies locked and the controllers paused");
        context.lock.lock(&self.state).await?;
        self.install(form, |_| true).await?;
        self.lock_copies_for_migrator().await
    }

    /// Has the CRDs serve every version, and waits until they do.
    pub(super) async fn serve_copies(&self) -> Result<(), Error> {
        self.install(CrdForm::Served, is_crd).await?;
        let timeout = self.context.options.timeout;
        wait::until_served(&self.context.admin, timeout, &self.state.work_kinds()).await
    }

    /// Lists the old server's objects, and watches them from there.
    pub(super) async fn watch_source(&self) -> Result<SourceWatch, Error> {
        SourceWatch::start(&self.context.admin, &self.state.source.kinds, self.filter()).await
    }

    /// Picks the objects that get a copy.
    pub(super) fn filter(&self) -> Filter {
        if self.state.skips_odd_names {
            |object| !is_vanishing(object) && has_crd_name(object)
        } else {
            |object| !is_vanishing(object)
        }
    }

    /// The copies that an earlier run has left. It fails if the CRDs hold anything else.
    pub(super) async fn list_copies(&mut self) -> Result<Copies, Error> {
        let copies = self.copier().list_copies().await?;
        if self.state.through_etcd && !self.state.owns_keys {
            self.state.owns_keys = true;
            self.save(self.state.phase).await?;
        }

        // A kind that was empty a moment ago may now show one of the old server's own objects, which
        // must not pass for a copy.
        let may_have_originals = self.state.source.is_aggregated() && !copies.records().is_empty();
        if may_have_originals && self.has_shared_keys().await? {
            let reason = "the CRDs began to show its objects during the run".to_owned();
            return Err(SourceError::SharedKeys { reason }.into());
        }
        Ok(copies)
    }

    /// Whether the objects lie under the CRDs' keys. It fails if they can be neither adopted nor
    /// copied.
    pub(super) async fn has_shared_keys(&self) -> Result<bool, Error> {
        let context = self.context;
        match storage_keys::compare(&context.admin, &self.state, context.options.timeout).await? {
            Keys::Separate => Ok(false),
            Keys::Shared => Ok(true),
            Keys::Doubtful(reason) => {
                // A kind that cannot be listed would hold up the garbage collector and the deletion
                // of namespaces.
                unserved_crds::switch_off(&context.admin, &self.state).await?;
                Err(SourceError::SharedKeys { reason }.into())
            }
        }
    }

    /// Brings the copies up to date, and verifies them.
    pub(super) async fn copy(&self, source: &Objects, copies: &mut Copies) -> Result<(), Error> {
        let context = self.context;
        let route = if self.etcd.is_some() {
            "etcd"
        } else {
            "the API"
        };
        context.progress(&format!("Copying {} objects through {route}", source.len()));
        self.copier().probe_etcd(source, copies).await?;
        self.copier().sync(source, copies).await?;

        context.progress("Verifying the copies");
        self.copier().verify(source, copies).await
    }

    /// Parks every reference to one of `owners`, before the old server answers in their place. The
    /// CRDs must be locked, and `in_crds` must be all of their objects.
    ///
    /// References within the group count too, whatever version they name. If the garbage collector
    /// misses an object that has any dependent, it takes that UID for gone ever after.
    pub(super) async fn park_dependents_of(
        &self,
        owners: &Objects,
        in_crds: &Objects,
    ) -> Result<(), Error> {
        if owners.is_empty() {
            return Ok(());
        }
        let context = self.context;
        let dependents = &context.dependents;
        dependents.park_all(owners).await?;

        let is_owned = |object: &Value| !owner_references(object).is_empty();
        let owned: Objects = in_crds.values().filter(is_owned).collect();
        let inside = as_dependents(&self.state.work_kinds(), &owned);
        let actions = OwnerActions::for_all(&context.group, owners, OwnerAction::Park);
        dependents
            .update(&context.migrator, &inside, &actions)
            .await?;

        // Nothing shows when the garbage collector has seen these writes.
        sleep(context.settling_time()).await;
        Ok(())
    }

    /// Points every reference at its owner's copy.
    pub(super) async fn reattach(&self) -> Result<(), Error> {
        self.context.progress("Updating owner references");
        let reattacher = self.context.reattacher();
        reattacher.reattach_outside(&self.state).await?;
        reattacher.reattach_inside(&self.state).await
    }

    /// Names the late writes that were not replayed, and saves those objects as `source` has them.
    pub(super) async fn report_conflicts(
        &mut self,
        reasons: impl Iterator<Item = (&Key, &str)>,
        source: &Objects,
    ) -> Result<(), Error> {
        let context = self.context;
        let mut lines = Vec::new();
        let mut objects = Objects::default();
        for (key, reason) in reasons {
            let line = format!("{key}: {reason}");
            context.progress(&format!(
                "warning: a late write conflicts, and was not replayed: {line}"
            ));
            lines.push(line);
            objects.set(key.clone(), source.packed().get(key).cloned());
        }

        let write = || {
            context
                .backups
                .write_conflicts(&self.state.source, &objects)
        };
        let file = (!objects.is_empty()).then(write).transpose()?;
        self.state.set_conflicts(lines, file);
        self.save(Phase::Finishing).await
    }

    /// Opens the CRDs to writers, and waits until the API server has noticed.
    pub(super) async fn unlock(&self) -> Result<(), Error> {
        self.context.lock.unlock().await?;
        if let Some(kind) = self.state.source.kinds.first() {
            self.context.lock.wait_until_unlocked(kind).await?;
        }
        Ok(())
    }

    /// Waits until the migrator, and nobody else, can write the copies.
    pub(super) async fn lock_copies_for_migrator(&self) -> Result<(), Error> {
        if let Some(kind) = self.state.work_kinds().first() {
            self.context
                .lock
                .lock_for_migrator(&self.state, kind)
                .await?;
        }
        Ok(())
    }

    /// Repeats the plan's check, since objects may have gained fields after it was made.
    pub(super) fn check_dropped_fields(&self, objects: &Objects) -> Result<(), Error> {
        if self.context.options.accepts(Risk::DroppedFields) {
            return Ok(());
        }
        ensure_nothing_dropped(&self.translators.dropped_fields(objects)?)
    }

    pub(super) fn copier(&self) -> Copier<'_> {
        Copier {
            admin: &self.context.admin,
            migrator: &self.context.migrator,
            etcd: self.etcd.as_ref(),
            console: self.context.console.as_ref(),
            group: &self.context.group,
            translators: &self.translators,
            state: &self.state,
            may_drop_fields: self.context.options.accepts(Risk::DroppedFields),
        }
    }

    pub(super) fn switch(&self) -> ApiServiceSwitch<'a> {
        let context = self.context;
        ApiServiceSwitch::new(&context.admin, &self.state.source, context.options.timeout)
    }
}

/// No controller would finish deleting the copy of such an object.
fn is_vanishing(object: &Value) -> bool {
    is_terminating(object) && finalizers(object).is_empty()
}
