//! Drives the real deployment and set planners through seeded histories, and checks every step.
//!
//! Caches lag, each kind by its own amount. Writes land one at a time among everything else, and
//! may fail or lose their replies. The manager restarts. A user edits, scales, pauses and restarts
//! the deployment during a rollout, and Machines boot, break and go.

mod environment;
mod invariants;
mod manager;
mod server;
mod world;

use fastrand::Rng;
use manager::{Manager, PlantedBug};
use world::World;

const STEPS: usize = 150;
const MAX_ROUNDS_TO_CONVERGE: usize = 200;

/// Returns how many Machines the controllers deleted, or what went wrong.
fn run_history(seed: u64, bug: Option<PlantedBug>) -> Result<usize, String> {
    let mut random = Rng::with_seed(seed);
    let mut world = World::new(environment::first_deployment(&mut random));
    match simulate(&mut world, &mut Manager::new(bug), &mut random) {
        Ok(()) => Ok(world.checker.deletions),
        Err(error) => Err(format!("{error}\n{}", world.server.describe_history())),
    }
}

fn simulate(world: &mut World, manager: &mut Manager, random: &mut Rng) -> Result<(), String> {
    converge(world, manager, random)?;
    environment::edit_template(world, random);
    for _ in 0..STEPS {
        match random.u8(0..100) {
            0..4 => environment::user_acts(world, random),
            4..6 => environment::machine_breaks(world, random),
            6..25 => environment::machine_advances(world, random),
            25 => manager.restart(&world.server),
            26..45 => manager.receive_events(&world.server, random),
            _ => manager.step(world, random)?,
        }
    }
    converge(world, manager, random)?;
    invariants::check_converged(&world.server)
}

/// Lets everything succeed, until neither the controllers nor the environment has anything to do.
fn converge(world: &mut World, manager: &mut Manager, random: &mut Rng) -> Result<(), String> {
    for _ in 0..MAX_ROUNDS_TO_CONVERGE {
        let before = world.server.clock;
        environment::heal_all(world);
        let planned_writes = manager.reconcile_all(world, random)?;
        if planned_writes == 0 && world.server.clock == before {
            return Ok(());
        }
    }
    Err("it never stopped writing".to_owned())
}

#[test]
fn every_history_keeps_both_bounds_and_then_converges_and_stays_put() {
    let histories: u64 = match std::env::var("SLIPWAY_HISTORIES") {
        Ok(count) => count.parse().unwrap(),
        Err(_) => 2000,
    };
    let mut deletions = 0;
    for seed in 0..histories {
        match run_history(seed, None) {
            Ok(count) => deletions += count,
            Err(error) => panic!("seed {seed}: {error}"),
        }
    }
    assert!(
        deletions as u64 > histories,
        "{deletions} deletions are too few to have tested anything"
    );
}

#[test]
fn it_catches_a_limit_that_is_off_by_one() {
    for (bug, complaint) in [
        (PlantedBug::OneMoreSurge, "more than"),
        (PlantedBug::OneMoreUnavailable, "fewer than"),
    ] {
        let error = (0..50)
            .find_map(|seed| run_history(seed, Some(bug)).err())
            .unwrap();
        assert!(error.contains(complaint), "{error}");
    }
}
