//! Seeded histories of writes.

use super::fields::{Part, Shape, Spelling, Subject, Version};
use fastrand::Rng;
use std::collections::BTreeMap;

const STEPS: usize = 16;

/// Maps the index of a field to the index of its value.
pub type Values = BTreeMap<usize, usize>;

#[derive(Clone, Debug)]
pub struct Step {
    pub manager: &'static str,
    pub version: Version,
    /// The name under which the step writes the provider config, if it does so at v1alpha1.
    pub spelling: Spelling,
    pub part: Part,
    pub verb: Verb,
    pub set: Values,
    /// What a PUT or a patch removes. An apply drops whatever it does not set.
    pub unset: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    /// Reads, edits and writes back. If there is no object yet, this and `Patch` create it.
    Put,
    Patch,
    Apply {
        force: bool,
    },
}

pub fn generate(subject: &Subject, seed: u64) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    // Use only some of the fields, so that managers often write the same one.
    let share = 0.3 + 0.7 * rng.f64();
    let is_in_play =
        |field: &usize| subject.fields[*field].shape == Shape::Provider || rng.f64() < share;
    let in_play: Vec<usize> = (0..subject.fields.len()).filter(is_in_play).collect();
    let has_status = in_play
        .iter()
        .any(|field| subject.fields[*field].part() == Part::Status);
    let steps = (0..STEPS).map(|index| {
        let part = if index > 0 && has_status && rng.u8(..3) == 0 {
            Part::Status
        } else {
            Part::Main
        };
        step(subject, &in_play, part, &mut rng)
    });
    steps.collect()
}

fn step(subject: &Subject, in_play: &[usize], part: Part, rng: &mut Rng) -> Step {
    let (manager, version) = match rng.u8(..3) {
        0 => ("old", Version::Old),
        1 => ("new", Version::New),
        _ => (
            "roaming",
            if rng.bool() {
                Version::Old
            } else {
                Version::New
            },
        ),
    };
    let spelling = if rng.u8(..3) == 0 {
        Spelling::ProviderSpec
    } else {
        Spelling::ProviderConfig
    };
    let verb = match rng.u8(..6) {
        0 => Verb::Put,
        1 => Verb::Patch,
        _ => Verb::Apply { force: rng.bool() },
    };
    let mut step = Step {
        manager,
        version,
        spelling,
        part,
        verb,
        set: Values::new(),
        unset: Vec::new(),
    };
    for &index in in_play
        .iter()
        .filter(|index| subject.fields[**index].part() == part)
    {
        let field = &subject.fields[index];
        match rng.u8(..5) {
            // A client from before v1beta1 writes back only the status that it knows.
            _ if manager == "old" && verb == Verb::Put && field.is_newer_status() => {
                step.unset.push(index)
            }
            0 | 1 => {
                step.set.insert(index, rng.usize(..field.choices()));
            }
            2 if matches!(verb, Verb::Put | Verb::Patch) => step.unset.push(index),
            _ => {}
        }
    }
    step
}
