//! Lets network events gather while the API server is slow under our own writes.
//!
//! Each write wakes a manager about four times: for two webhook calls, the reply and the watch. Taken one by one, each
//! finds the processor's caches cold.

use parking_lot::Mutex;
use std::time::{Duration, Instant};

/// With fewer, too few events would gather.
const FEWEST_REQUESTS: usize = 8;
/// The pause is this part of the time that a request takes, so that it slows none by much.
const PARTS: u32 = 20;
const LONGEST: Duration = Duration::from_millis(4);

/// One for the process, as is the thread that waits.
static TRAFFIC: Mutex<Traffic> = Mutex::new(Traffic {
    under_way: 0,
    last_took: Duration::ZERO,
    last_look: None,
});

struct Traffic {
    under_way: usize,
    last_took: Duration,
    last_look: Option<Instant>,
}

/// Counts a request until it is dropped.
pub(super) struct UnderWay(Instant);

impl UnderWay {
    pub(super) fn begin() -> Self {
        TRAFFIC.lock().under_way += 1;
        Self(Instant::now())
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        let mut traffic = TRAFFIC.lock();
        traffic.under_way -= 1;
        traffic.last_took = self.0.elapsed();
    }
}

impl Traffic {
    fn pause(&self, now: Instant) -> Duration {
        let Some(last_look) = self.last_look.filter(|_| self.under_way >= FEWEST_REQUESTS) else {
            return Duration::ZERO;
        };
        (self.last_took / PARTS)
            .min(LONGEST)
            .saturating_sub(now - last_look)
    }
}

/// For a single-threaded runtime to call when it has run out of work, before it looks for more.
pub fn let_events_gather() {
    let now = Instant::now();
    let pause = TRAFFIC.lock().pause(now);
    std::thread::sleep(pause);
    TRAFFIC.lock().last_look = Some(now + pause);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_slow_requests_make_a_pause_and_work_counts_towards_it() {
        let start = Instant::now();
        let micros = Duration::from_micros;
        for (under_way, took, worked, pause) in [
            (7, 60_000, 0, 0),
            (8, 60_000, 0, 3000),
            (48, 2000, 0, 100),
            (48, 60_000_000, 0, 4000),
            (48, 60_000, 1000, 2000),
            (48, 60_000, 5000, 0),
        ] {
            let traffic = Traffic {
                under_way,
                last_took: micros(took),
                last_look: Some(start),
            };
            assert_eq!(
                traffic.pause(start + micros(worked)),
                micros(pause),
                "{under_way} of {took} µs"
            );
        }
    }
}
