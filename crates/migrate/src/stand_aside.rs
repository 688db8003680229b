//! Decides whether the operator stands aside for the older CRDs' controllers.

use crate::{
    api::Api,
    destination::Destination,
    error::{DestinationError, Error},
    objects::Objects,
    options::Options,
    source::Source,
    translate::Translators,
};

/// Whether the old controllers and their webhooks go on running after the migration.
///
/// The admin's choice comes first, and stopping the old controllers counts as one. Next comes that
/// of an interrupted run. Otherwise the operator stands aside unless it can serve all
/// of `objects`. It only reads.
pub(crate) async fn will_stand_aside(
    api: &Api,
    options: &Options,
    destination: &Destination,
    source: &Source,
    objects: &Objects,
) -> Result<bool, Error> {
    if let Some(choice) = chosen(api, options, destination, source).await? {
        return Ok(choice);
    }
    let Some(operator) = destination.as_operator() else {
        return Ok(false);
    };

    let translators = Translators::new(source, destination, &destination.work_version(source)?);
    // The plan reports an object that does not convert.
    let mut copies = objects.values().filter_map(|object| {
        let translator = translators.for_object(&object).ok()?;
        translator.copy(&object).ok()
    });
    Ok(!operator.can_serve(&mut copies))
}

/// The answer, if it does not depend on the objects.
pub(crate) async fn chosen(
    api: &Api,
    options: &Options,
    destination: &Destination,
    source: &Source,
) -> Result<Option<bool>, Error> {
    let Some((operator, installation)) = &destination.operator else {
        return Ok(Some(false));
    };
    let choice = installation.stand_aside_choice();
    if !source.is_in_place() || !operator.supports_standing_aside() {
        return match choice {
            Some(true) => Err(DestinationError::CannotStandAside.into()),
            _ => Ok(Some(false)),
        };
    }

    // Manifests that were applied over the older CRDs have replaced their subresources.
    if source.is_overwritten()
        && !operator
            .knows_older_subresources(api.client(), installation)
            .await?
    {
        return match choice {
            Some(true) => Err(DestinationError::UnknownSubresources.into()),
            _ => Ok(Some(false)),
        };
    }
    let stops_old_controllers = !options.scale_down.is_empty();
    match choice.or(stops_old_controllers.then_some(false)) {
        Some(choice) => Ok(Some(choice)),
        None => Ok(operator.stands_aside(api.client()).await?),
    }
}
