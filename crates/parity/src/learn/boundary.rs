//! Finds where a server stops accepting a growing or shrinking number.

use crate::Error;
use std::collections::BTreeSet;

/// The last number from `good` towards `bad` that is accepted. `good` is accepted, and `bad` is not.
///
/// `hints` are the numbers in the server's message. The limit is mostly one of them, or next to one.
pub(super) async fn last_accepted(
    mut good: i64,
    mut bad: i64,
    hints: &BTreeSet<i64>,
    accepts: impl AsyncFn(i64) -> Result<bool, Error>,
) -> Result<i64, Error> {
    let step = (i128::from(bad) - i128::from(good)).signum() as i64;
    let mut guesses = Vec::new();
    // The largest come first, since small numbers are mostly parts of patterns and examples.
    for hint in hints.iter().rev() {
        guesses.extend([*hint, hint.saturating_add(step), hint.saturating_sub(step)]);
    }

    let mut guesses = guesses.into_iter();
    while good.abs_diff(bad) > 1 {
        let between = good.min(bad) + 1..good.max(bad);
        let guess = guesses.find(|guess| between.contains(guess));
        let next = guess.unwrap_or(good.midpoint(bad));
        if accepts(next).await? {
            good = next;
        } else {
            bad = next;
        }
    }
    Ok(good)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    #[tokio::test]
    async fn it_finds_any_limit_and_a_hinted_one_at_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let limit = random.i64(..) >> random.u32(1..63);
            let is_hinted = random.bool();
            let hints = BTreeSet::from([if is_hinted { limit } else { 7 }]);
            let bad = if limit > 0 { i64::MAX } else { i64::MIN };

            let asked = Cell::new(0);
            let accepts = async |number: i64| {
                asked.set(asked.get() + 1);
                Ok(number.unsigned_abs() <= limit.unsigned_abs())
            };
            assert_eq!(last_accepted(0, bad, &hints, accepts).await.unwrap(), limit);
            assert!(!is_hinted || asked.get() <= 2, "{limit}");
        }
    }
}
