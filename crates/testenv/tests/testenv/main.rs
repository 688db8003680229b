//! Tests with real processes. They read `/proc`, so they need Linux.
#![cfg(test)]

mod control_plane;
mod leftovers;
mod process;
mod procfs;

use std::{
    thread,
    time::{Duration, Instant},
};

#[track_caller]
fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
