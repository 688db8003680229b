//! Adjusts a disguise until the server accepts the disguised object.

use super::Disguise;
use crate::{
    Error,
    explore::{Prober, repair},
};
use serde_json::Value;
use slipway_core::Location;
use std::mem::discriminant;

const REPAIR_BUDGET: usize = 40;

/// A disguise of `stored`, and whether the server accepts the object in it.
///
/// The server is sent only disguised objects, so whatever it offers in a refusal is public.
pub(crate) async fn fit(prober: &Prober<'_>, stored: &Value) -> Result<(Disguise, bool), Error> {
    let subject = prober.subject;
    let mut disguise = Disguise::new(subject, stored);
    let disguised = loop {
        let disguised = disguise.apply(subject, stored);
        let trial = prober.ask(&disguised).await?;
        if trial.answer.is_accepted() {
            return Ok((disguise, true));
        }
        if !disguise.publish(trial.answer.causes()) {
            break disguised;
        }
    };

    let goal = |candidate: &Value| has_same_shape(&subject.content_of(candidate), &disguised);
    let root = Location::default();
    let Some(better) = repair(prober, &disguised, &root, goal, REPAIR_BUDGET).await? else {
        return Ok((disguise, false));
    };
    disguise.adopt(&disguised, &better);
    let is_accepted = prober.accepts(&disguise.apply(subject, stored)).await?;
    Ok((disguise, is_accepted))
}

fn has_same_shape(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Array(ones), Value::Array(others)) => {
            let mut pairs = ones.iter().zip(others);
            ones.len() == others.len() && pairs.all(|(one, other)| has_same_shape(one, other))
        }
        (Value::Object(ones), Value::Object(others)) => {
            let mut pairs = ones.values().zip(others.values());
            ones.keys().eq(others.keys()) && pairs.all(|(one, other)| has_same_shape(one, other))
        }
        (Value::Bool(one), Value::Bool(other)) => one == other,
        _ => discriminant(one) == discriminant(other),
    }
}
