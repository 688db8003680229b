//! Seeded histories of writes to a Relay.

use super::fields::{Field, ROUTES, Version, View};
use crate::isolated::mixed_clients::history::Verb;
use fastrand::Rng;
use serde_json::json;

const STEPS: usize = 16;

#[derive(Clone, Debug)]
pub struct Step {
    pub manager: &'static str,
    pub version: Version,
    pub verb: Verb,
    pub set: View,
    /// What a PUT or a patch removes. An apply drops whatever it does not set.
    pub unset: Vec<Field>,
    /// The order in which the step sends whichever routes it has.
    pub order: [&'static str; 3],
}

impl Step {
    /// A step that sets these fields, and the routes that they are in.
    pub fn new(manager: &'static str, version: Version, verb: Verb, mut set: View) -> Self {
        let routes: Vec<_> = set.keys().filter_map(|field| field.route()).collect();
        for route in routes {
            set.insert(Field::Route(route), json!(route));
        }
        Self {
            manager,
            version,
            verb,
            set,
            unset: Vec::new(),
            order: ROUTES,
        }
    }
}

pub fn generate(seed: u64) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    // Use only some of the fields, so that managers often write the same one.
    let share = 0.3 + 0.7 * rng.f64();
    let routes = &ROUTES[..rng.usize(1..=ROUTES.len())];
    let mut in_play = Field::all();
    in_play.retain(|field| match field {
        Field::Address | Field::Host | Field::Port => true,
        Field::Route(route) => routes.contains(route),
        _ => field.route().is_none_or(|route| routes.contains(&route)) && rng.f64() < share,
    });
    (0..STEPS).map(|_| step(&in_play, &mut rng)).collect()
}

fn step(in_play: &[Field], rng: &mut Rng) -> Step {
    let (manager, version) = match rng.u8(..5) {
        0 => ("one", Version::V1),
        1 => ("two", Version::V2),
        2 => ("three", Version::V3),
        _ => ("roaming", Version::ALL[rng.usize(..3)]),
    };
    let verb = match rng.u8(..7) {
        0 => Verb::Put,
        1 => Verb::Patch,
        _ => Verb::Apply { force: rng.bool() },
    };
    let is_update = matches!(verb, Verb::Put | Verb::Patch);
    let left_out: Vec<_> = ROUTES.into_iter().filter(|_| rng.u8(..3) == 0).collect();

    let mut set = View::new();
    let mut unset = Vec::new();
    for &field in in_play {
        if field.place(version).is_none() {
            continue;
        }
        let may_set = field.route().is_none_or(|route| !left_out.contains(&route));
        match rng.u8(..5) {
            0 | 1 if may_set => {
                set.insert(field, rng.choice(field.choices(version)).unwrap());
            }
            2 if is_update => unset.push(field),
            _ => {}
        }
    }

    let mut step = Step::new(manager, version, verb, set);
    unset.retain(|field| !step.set.contains_key(field));
    step.unset = unset;
    rng.shuffle(&mut step.order);
    step
}
