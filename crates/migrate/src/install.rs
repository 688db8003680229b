//! Applies the destination's manifests.

use crate::{
    api::Api,
    crd_form::{CrdForm, set_form},
    destination::Destination,
    error::{DestinationError, Error},
    object::{name, text},
    state::State,
};
use serde_json::Value;
use slipway_apply::{Applier, ApplyError, Options, is_crd};

const FIELD_MANAGER: &str = "slipway-migration";

/// Applies those of the destination's manifests that `is_wanted` picks, with the CRDs in `form`.
pub(crate) async fn install(
    api: &Api,
    destination: &Destination,
    state: &State,
    form: CrdForm,
    is_wanted: impl Fn(&Value) -> bool,
) -> Result<(), Error> {
    let mut manifests = match &destination.operator {
        Some((operator, installation)) => {
            let installation = operator
                .fit_to_cluster(api.client(), installation.clone())
                .await?;
            operator.manifests(&installation)
        }
        None => destination.crds.clone(),
    };
    // An operator's own applier has the field manager that its later upgrades use.
    let applier = match destination.as_operator() {
        Some(operator) => operator.installer(api.client()).await?,
        None => applier(api).await?,
    };

    manifests.retain(is_wanted);
    manifests
        .retain(|manifest| !is_crd(manifest) || state.crds.iter().any(|crd| crd == name(manifest)));
    for manifest in &mut manifests {
        if is_crd(manifest) {
            set_form(manifest, form, state);
        }
    }
    apply_all(&applier, &manifests).await
}

/// An applier for the objects that belong to no operator.
pub(crate) async fn applier(api: &Api) -> Result<Applier, DestinationError> {
    let mut options = Options::new(FIELD_MANAGER);
    options.force_conflicts = true;
    options.stop_on_error = true;
    Applier::connect(api.client().clone(), options)
        .await
        .map_err(|cause| DestinationError::Connect { cause })
}

/// Applies the manifests. If any fails, the error is that of one which was tried, and not of one
/// which was skipped because of it.
pub(crate) async fn apply_all(applier: &Applier, manifests: &[Value]) -> Result<(), Error> {
    let outcomes = applier.apply(manifests).await;
    let failure = manifests
        .iter()
        .zip(outcomes)
        .filter_map(|(manifest, outcome)| Some((manifest, outcome.err()?)))
        .min_by_key(|(_, error)| matches!(error, ApplyError::Skipped));
    match failure {
        None => Ok(()),
        Some((manifest, error)) => Err(Error::Destination(DestinationError::Apply {
            kind: text(&manifest["kind"]).to_owned(),
            name: name(manifest).to_owned(),
            cause: Box::new(error),
        })),
    }
}
