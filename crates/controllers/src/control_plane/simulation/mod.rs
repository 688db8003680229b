//! Runs the planner through random histories, with crashes, failed joins and dead members.
//!
//! The manager keeps nothing between two steps, so each step is planned as after a crash. The one
//! step with two writes, the hand-over, also crashes between them. [`world`] checks the invariants.

mod manager;
mod world;

use super::step::Step;
use std::{collections::BTreeSet, env};
use world::World;

const TROUBLED_TICKS: usize = 600;
const CALM_TICKS: usize = 3000;

/// Returns the names of the steps that were taken.
fn run(seed: u64) -> BTreeSet<String> {
    let mut world = World::new(seed);
    let mut taken = BTreeSet::new();
    for tick in 0..TROUBLED_TICKS + CALM_TICKS {
        world.is_troubled = tick < TROUBLED_TICKS;
        // The only member cannot be replaced without a second server, so one turns up at last.
        world.servers += usize::from(tick == TROUBLED_TICKS + CALM_TICKS / 2);
        world.pass_time();
        world.disturb();

        let step = manager::reconcile(&mut world);
        if step == Step::NothingToDo && !world.is_troubled && world.is_as_asked() {
            return taken;
        }
        let name = format!("{step:?}");
        taken.extend(name.split([' ', '(']).next().map(str::to_owned));
    }
    panic!("seed {seed} does not settle: {world:#?}");
}

#[test]
fn no_history_risks_the_quorum_and_each_ends_as_the_spec_asks() {
    let histories = env::var("SLIPWAY_HISTORIES").map_or(500, |count| count.parse().unwrap());
    let taken: BTreeSet<String> = (0..histories).flat_map(run).collect();
    for step in ["AllowDrain", "BeginInPlace", "RemoveMember", "UpdateAddons"] {
        assert!(taken.contains(step), "no history has {step}: {taken:?}");
    }
}
