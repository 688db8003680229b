//! Drives the real deployment and set planners through seeded histories, and judges every step.
//!
//! Caches lag, each kind by its own amount. Writes land one at a time among everything else, and may fail or lose their
//! replies. The manager restarts. A user edits, scales, pauses and restarts in mid-rollout, and Machines boot,
//! break and go.

mod judge;
mod manager;
mod outside;
mod server;

use fastrand::Rng;
use manager::{Manager, Slip};
use server::Server;

const STEPS: usize = 150;
const MAX_ROUNDS_TO_SETTLE: usize = 200;

/// Returns how many Machines the controllers deleted, or what went wrong.
fn run_history(seed: u64, slip: Slip) -> Result<usize, String> {
    let mut random = Rng::with_seed(seed);
    let mut server = Server::new(outside::first_deployment(&mut random));
    let outcome = play(&mut server, &mut Manager::new(slip), &mut random);
    outcome
        .map(|()| server.judge.deletions)
        .map_err(|error| format!("{error}\n{}", server.story()))
}

fn play(server: &mut Server, manager: &mut Manager, random: &mut Rng) -> Result<(), String> {
    settle(server, manager, random)?;
    outside::edit_template(server, random);
    for _ in 0..STEPS {
        match random.u8(0..100) {
            0..4 => outside::user_acts(server, random),
            4..6 => outside::machine_breaks(server, random),
            6..25 => outside::machine_advances(server, random),
            25 => manager.restart(server),
            26..45 => manager.receive_events(server, random),
            _ => manager.step(server, random)?,
        }
    }
    settle(server, manager, random)?;
    judge::check_settled(server)
}

/// Lets everything succeed, until the controllers have nothing left to write and the outside nothing left to do.
fn settle(server: &mut Server, manager: &mut Manager, random: &mut Rng) -> Result<(), String> {
    for _ in 0..MAX_ROUNDS_TO_SETTLE {
        let before = server.clock;
        outside::mend_everything(server);
        let planned_writes = manager.reconcile_all(server, random)?;
        if planned_writes == 0 && server.clock == before {
            return Ok(());
        }
    }
    Err("it never stopped writing".to_owned())
}

#[test]
fn every_history_keeps_both_bounds_and_then_converges_and_stays_put() {
    let histories: u64 =
        std::env::var("SLIPWAY_HISTORIES").map_or(2000, |count| count.parse().unwrap());
    let run =
        |seed| run_history(seed, Slip::None).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let deletions: usize = (0..histories).map(run).sum();
    assert!(
        deletions as u64 > histories,
        "{deletions} deletions are too few to have tested anything"
    );
}

#[test]
fn it_catches_a_limit_that_is_off_by_one() {
    for (slip, complaint) in [
        (Slip::OneMoreSurge, "more than"),
        (Slip::OneMoreUnavailable, "fewer than"),
    ] {
        let error = (0..50)
            .find_map(|seed| run_history(seed, slip).err())
            .unwrap();
        assert!(error.contains(complaint), "{error}");
    }
}
