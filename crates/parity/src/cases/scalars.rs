//! The values that a scalar is changed to. Most are random, so that each seed asks something new.

use fastrand::Rng;
use serde_json::{Value, json};
use std::ops::RangeInclusive;

const PUNCTUATION: [char; 12] = ['!', ' ', '_', '/', ':', '@', '%', '.', '-', '*', '~', 'é'];

/// A way to make a scalar wrong.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Flaw {
    Empty,
    Garbage,
    /// A plain word, which no enum has.
    Word,
    UpperCase,
    Long,
    VeryLong,
    Negative,
    Zero,
    Large,
    Huge,
    Flipped,
}

impl Flaw {
    /// The flaws that a value of this type can have.
    pub(super) fn all_for(value: &Value) -> &'static [Self] {
        use Flaw::*;
        match value {
            Value::String(_) => &[Empty, Garbage, Word, UpperCase, Long, VeryLong],
            Value::Number(_) => &[Negative, Zero, Large, Huge],
            Value::Bool(_) => &[Flipped],
            _ => &[],
        }
    }

    pub(super) fn apply(self, value: &Value, rng: &mut Rng) -> Value {
        match self {
            Self::Empty => json!(""),
            Self::Garbage => {
                let marks = [(); 2].map(|()| PUNCTUATION[rng.usize(..PUNCTUATION.len())]);
                let words = [(); 2].map(|()| word(1..=6, rng));
                json!(format!("{}{}{}{}", words[0], marks[0], words[1], marks[1]))
            }
            Self::Word => json!(word(3..=12, rng)),
            Self::UpperCase => json!(value.as_str().unwrap_or_default().to_uppercase()),
            // These are just past the usual limits, which are those of a DNS label and a DNS name.
            Self::Long => json!(word(64..=100, rng)),
            Self::VeryLong => json!(word(254..=400, rng)),
            Self::Negative => json!(rng.i32(-100..0)),
            Self::Zero => json!(0),
            Self::Large => json!(rng.i32(100..100_000)),
            Self::Huge if rng.bool() => json!(rng.i32(1_000_000..)),
            Self::Huge => json!(rng.i64(1 << 32..1 << 50)),
            Self::Flipped => json!(value != true),
        }
    }
}

/// Another value of the same form, which differs in its last letter or digit.
pub(super) fn neighbour(value: &Value, rng: &mut Rng) -> Option<Value> {
    match value {
        Value::Bool(flag) => Some(json!(!flag)),
        Value::Number(number) => Some(json!(number.as_i64()?.checked_add(rng.i64(1..=3))?)),
        Value::String(text) => {
            // The letters after a leading number are its unit.
            let is_amount = text.starts_with(|letter: char| letter.is_ascii_digit());
            let index = text.rfind(|letter: char| {
                letter.is_ascii_digit() || (!is_amount && letter.is_ascii_lowercase())
            })?;
            let new = if text.as_bytes()[index].is_ascii_digit() {
                rng.char('1'..='9')
            } else {
                rng.lowercase()
            };
            Some(json!(format!(
                "{}{new}{}",
                &text[..index],
                &text[index + 1..]
            )))
        }
        _ => None,
    }
}

fn word(lengths: RangeInclusive<usize>, rng: &mut Rng) -> String {
    (0..rng.usize(lengths)).map(|_| rng.lowercase()).collect()
}
