//! A run in progress, and the steps that more than one sort of source needs.

use crate::{
    console,
    context::Context,
    copier::Copier,
    crd_form::CrdForm,
    destination::Destination,
    error::{DeclinedError, Error},
    install,
    objects::Objects,
    risk::Risk,
    state::{Phase, State},
    translate::{Translators, ensure_nothing_dropped},
};
use serde_json::Value;

/// A run in progress.
pub(super) struct Run<'a> {
    pub(super) context: &'a Context,
    pub(super) destination: &'a Destination,
    pub(super) translators: Translators<'a>,
    pub(super) state: State,
}

impl<'a> Run<'a> {
    pub(super) fn new(context: &'a Context, destination: &'a Destination, state: State) -> Self {
        Self {
            context,
            destination,
            translators: Translators::new(&state.source, destination, &state.work_version),
            state,
        }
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

    /// Returns the verified copies of `source`.
    pub(super) async fn copy(&self, source: &Objects) -> Result<Objects, Error> {
        let context = self.context;
        let mut copies = self.copier().list_copies().await?;

        context.progress(&format!("Copying {} objects", source.len()));
        self.sync(source, &mut copies).await?;

        context.progress("Verifying the copies");
        self.copier()
            .verify(source, &copies, &self.state.work_version)
            .await?;
        Ok(copies)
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

    /// Brings the copies up to date, unless that would drop fields.
    pub(super) async fn sync(&self, source: &Objects, copies: &mut Objects) -> Result<(), Error> {
        self.check_dropped_fields(source)?;
        self.copier().sync(source, copies).await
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
            console: self.context.console.as_ref(),
            group: &self.context.group,
            translators: &self.translators,
            state: &self.state,
        }
    }
}
