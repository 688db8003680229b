//! Gives the group back to its aggregated server.

use crate::{Error, Migration, Phase, objects::Objects, run::copies_to_source, state::State};
use serde_json::{Value, json};
use slipway_operator::MIGRATION_ANNOTATION;

impl Migration {
    pub(super) async fn return_to_server(
        &self,
        state: &mut State,
        api_service: &Value,
    ) -> Result<(), Error> {
        let copies = self.freeze_copies(state).await?;
        self.repoint(
            &self.admin,
            &self.every_dependent().await?,
            &self.parking(&copies),
        )
        .await?;

        self.say("Routing back to the old server");
        self.route_to_old_server(api_service).await?;
        let source = match (
            self.await_old_server(state, api_service, &copies).await,
            state.rolled_back_from,
        ) {
            (Err(error), Some(phase @ (Phase::Finishing | Phase::Done))) => {
                self.say("The old server does not answer, so the CRDs go on serving");
                self.call_off(state, api_service, phase).await?;
                return Err(error);
            }
            (source, _) => source?,
        };
        self.say("Giving dependents their old owners");
        self.repoint(
            &self.admin,
            &self.every_dependent().await?,
            &copies_to_source(self, state, &copies, &source),
        )
        .await
    }

    async fn call_off(
        &self,
        state: &mut State,
        api_service: &Value,
        phase: Phase,
    ) -> Result<(), Error> {
        self.route_to_crds(api_service).await?;
        self.until("the CRDs to answer", async || {
            self.check_route(api_service, true).await
        })
        .await?;
        self.attach_to_copies(state, Objects::default(), self.every_dependent().await?)
            .await?;
        // The rest is the end of a run, which needs the destination as it was given then.
        let is_whole = phase == Phase::Done && !state.is_staged();
        if is_whole {
            self.unlock().await?;
            let release = json!({"metadata": {"annotations": {MIGRATION_ANNOTATION: null}}});
            self.edit_crds(&state.crds, |crd| json_patch::merge(crd, &release))
                .await?;
            self.dismiss_migrator().await?;
        } else {
            self.say("Run the migration again to unlock them");
        }
        self.save(
            state,
            if is_whole {
                Phase::Done
            } else {
                Phase::Finishing
            },
        )
        .await
    }
}
