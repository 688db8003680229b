//! Everything that is checked before a move begins. Nothing here stores a write.

use super::{
    access::{self, Binding},
    api::{Api, allow, in_batches},
    contents::Contents,
    copy,
    error::{MoveError, Obstacle},
    installation::Installation,
    kind::Kind,
    object::Object,
    progress::Plan,
    providers,
    record::Record,
    rules, transfer,
};
use serde_json::json;
use slipway_api::{
    v1beta1::RegisteredProvider,
    well_known::{annotation::MOVING, moving::REQUESTED},
};
use slipway_operator::describe;

/// Fails with [`MoveError::Refused`] and every obstacle that it can find.
pub(super) async fn run(source: &Api, target: &Api, source_id: &str) -> Result<Plan, MoveError> {
    let from = Installation::read(source).await?;
    let to = Installation::read(target).await?;
    let from = from.ok_or(MoveError::Refused(vec![Obstacle::NotInstalled(
        source.side,
    )]))?;
    let to = to.ok_or(MoveError::Refused(vec![Obstacle::NotInstalled(
        target.side,
    )]))?;

    let mut obstacles = from.obstacles();
    obstacles.extend(to.obstacles());
    obstacles.extend(to.check_not_older(&from));
    for api in [source, target] {
        let namespace = api.get_namespace().await?;
        if namespace.is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_some()) {
            obstacles.push(Obstacle::NamespaceDeleted(api.side));
        }
    }
    // A run that stopped before it paused anything may have left its record and its probes.
    let record = Record::read(target).await?;
    let has_started = Record::read(source).await?.is_some();
    if record.is_some_and(|record| !has_started || !record.receives_from(source_id)) {
        obstacles.push(Obstacle::OtherMove(target.side));
    }
    // Any of these would make most of the other checks fail too.
    refuse(obstacles)?;

    let in_source = providers::registered(source).await?;
    let in_target = providers::registered(target).await?;
    let mut originals = source.list(|_| true).await?;
    let contents = Contents::of(&originals, &[&*in_source, &*in_target].concat());
    originals.retain(|original| contents.is_copied(original) && !transfer::is_probe(original));
    let mut listed = target.list(|_| true).await?;
    listed.retain(|object| !transfer::is_probe(object));

    let mut obstacles = rules::in_source(&originals);
    obstacles.extend(rules::in_target(&originals, &listed));
    let left_over = listed.iter().filter(|object| object.is_moving());
    obstacles.extend(left_over.map(|object| Obstacle::LeftOver(object.to_string())));
    obstacles.extend(access::missing_rights(source, &originals).await?);
    obstacles.extend(access::missing_rights(target, &originals).await?);
    refuse(obstacles)?;

    let rehearsal = Rehearsal::new(source, target).await?;
    refuse(rehearsal.start(&originals).await?)?;
    let mut obstacles = rehearsal
        .providers(&originals, &in_source, &in_target, &to)
        .await?;
    obstacles.extend(rehearsal.objects(&originals, &contents).await?);
    if originals
        .iter()
        .any(|original| original.kind == Kind::ControlPlane)
    {
        let binding = Binding::new(&to);
        obstacles.extend(binding.check(target).await?);
        obstacles.extend(obstacle(binding.ensure(&rehearsal.target).await)?);
    }
    refuse(obstacles)?;
    Ok(Plan::new(&originals, |original| {
        contents.is_removed(original)
    }))
}

fn refuse(obstacles: Vec<Obstacle>) -> Result<(), MoveError> {
    if obstacles.is_empty() {
        return Ok(());
    }
    Err(MoveError::Refused(obstacles))
}

/// Makes the move's writes as dry runs.
struct Rehearsal {
    source: Api,
    target: Api,
    /// Differs from `target` if the namespace has yet to be created.
    target_namespace: Api,
}

impl Rehearsal {
    async fn new(source: &Api, target: &Api) -> Result<Self, MoveError> {
        // Even a dry run needs a namespace that exists.
        let exists = target.get_namespace().await?.is_some();
        Ok(Self {
            source: source.dry_run_in(&source.namespace),
            target: target.dry_run_in(if exists { &target.namespace } else { "default" }),
            target_namespace: target.dry_run_in(&target.namespace),
        })
    }

    /// One write in each cluster, so that webhooks which are down are reported once.
    async fn start(&self, originals: &[Object]) -> Result<Vec<Obstacle>, MoveError> {
        let mut obstacles = Vec::new();
        obstacles.extend(obstacle(self.target_namespace.ensure_namespace().await)?);
        obstacles.extend(self.create(&transfer::probe()).await?);
        if let Some(original) = originals.iter().find(|original| original.kind.is_ours()) {
            obstacles.extend(self.pause(original).await?);
        }
        Ok(obstacles)
    }

    async fn providers(
        &self,
        originals: &[Object],
        in_source: &[RegisteredProvider],
        in_target: &[RegisteredProvider],
        installation: &Installation,
    ) -> Result<Vec<Obstacle>, MoveError> {
        let mut obstacles = Vec::new();
        for need in providers::needs(originals) {
            let obstacle = if providers::is_served(&self.target, &need).await? {
                providers::check(
                    &need,
                    in_source,
                    in_target,
                    &installation.installed.settings,
                )
            } else {
                Some(Obstacle::NoProvider(need.object))
            };
            obstacles.extend(obstacle.filter(|obstacle| !obstacles.contains(obstacle)));
        }
        Ok(obstacles)
    }

    async fn objects(
        &self,
        originals: &[Object],
        contents: &Contents,
    ) -> Result<Vec<Obstacle>, MoveError> {
        let rehearse = async |original: &Object| {
            if contents.is_removed(original)
                && let Some(obstacle) = self.pause(original).await?
            {
                return Ok(Some(obstacle));
            }
            self.create(&copy::initial(original)).await
        };
        let obstacles = in_batches(originals.iter().map(rehearse).collect()).await?;
        Ok(obstacles.into_iter().flatten().collect())
    }

    async fn pause(&self, original: &Object) -> Result<Option<Obstacle>, MoveError> {
        let paused = self.source.annotate(original, json!({MOVING: REQUESTED}));
        obstacle(allow(404, paused.await))
    }

    /// The API server looks for an object of the same name last, after admission.
    async fn create(&self, copy: &Object) -> Result<Option<Obstacle>, MoveError> {
        obstacle(allow(409, self.target.create(copy).await))
    }
}

/// A server's refusal is an obstacle. Any other failure leaves the question open.
fn obstacle<T>(result: Result<T, MoveError>) -> Result<Option<Obstacle>, MoveError> {
    match result {
        Ok(_) => Ok(None),
        Err(error) if error.code().is_some() => Ok(Some(Obstacle::DryRun(describe(&error)))),
        Err(error) => Err(error),
    }
}
