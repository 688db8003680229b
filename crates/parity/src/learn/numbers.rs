//! Learns the bounds of a number.

use super::{
    boundary::last_accepted,
    inquiry::{Inquiry, Site},
};
use crate::{Error, Shape, explore::messages};
use serde_json::{Value, json};
use slipway_core::field_rules::Check;

/// A CRD holds its bounds as floats, which are exact up to here.
const LARGEST: i64 = 1 << 53;

pub(super) async fn propose(inquiry: &Inquiry<'_>, site: &Site<'_>) -> Result<Vec<Check>, Error> {
    // Zero and -1 often have a meaning of their own, beyond a gap.
    let mut accepted = Vec::new();
    for number in [site.value().as_i64().unwrap_or(1), 0, -1] {
        if inquiry.accepts(site, json!(number)).await? {
            accepted.push(number);
        }
    }
    let Some(lowest) = accepted.iter().min() else {
        return Ok(Vec::new());
    };
    let highest = accepted.iter().max().unwrap_or(lowest);

    let minimum = bound(inquiry, site, *lowest, -LARGEST).await?;
    let maximum = bound(inquiry, site, *highest, LARGEST).await?;
    let checks = [minimum.map(Check::Minimum), maximum.map(Check::Maximum)];
    Ok(checks.into_iter().flatten().collect())
}

/// The last accepted number from `good` towards `far`, if that does not depend on anything else.
async fn bound(
    inquiry: &Inquiry<'_>,
    site: &Site<'_>,
    good: i64,
    far: i64,
) -> Result<Option<i64>, Error> {
    let step = far.signum();
    if good.unsigned_abs() >= far.unsigned_abs()
        || !inquiry.ask(site, json!(far)).await?.answer.is_invalid()
    {
        return Ok(None);
    }
    // A number that fits no Go type gets a message about that, and not about the limit.
    let fitting = inquiry.ask(site, json!(step * i64::from(i32::MAX))).await?;
    let mut hints = messages::numbers(fitting.answer.causes());
    hints.extend([0, good, i32::MAX.into(), i32::MIN.into()]);
    let accepts = async |number: i64| inquiry.accepts(site, json!(number)).await;
    let limit = last_accepted(good, far, &hints, accepts).await?;

    let is_common = step < 0 && (0..=1).contains(&limit);
    if !is_common && count_near(site.object, limit) > usize::from(is_near(site.value(), limit)) {
        return Ok(None);
    }

    // These are asked only so that an acceptance refutes the bound.
    let beyond = limit + step;
    // The valid numbers may have gaps between them, as multiples do.
    let valid = site.value().as_i64().unwrap_or(1);
    let further = [
        beyond + step,
        limit / 2,
        limit * 2,
        limit * 10,
        valid.saturating_neg(),
    ];
    for number in hints.iter().chain(&further) {
        if number.cmp(&limit) == step.cmp(&0) {
            inquiry.ask(site, json!(number)).await?;
        }
    }
    if inquiry.subject.shape_at(&site.place) == Shape::Number {
        inquiry
            .ask(site, json!(limit as f64 + step as f64 / 2.0))
            .await?;
    }
    // The limit may come from a number beside this one, even from the default of one that is unset.
    let parent = site.place.parent();
    for name in inquiry.subject.field_names(&parent) {
        let sibling = parent.field(name);
        if sibling == site.place
            || !matches!(
                inquiry.subject.shape_at(&sibling),
                Shape::Integer | Shape::Number | Shape::IntOrText
            )
        {
            continue;
        }
        for number in [beyond, beyond + step, 1] {
            let mut both = site.with(json!(beyond));
            sibling.set(&mut both, Some(json!(number)));
            inquiry.prober.ask(&both).await?;
        }
    }
    if inquiry.always_refuses(site, json!(beyond)).await? {
        return Ok(Some(limit));
    }
    // Where the field is optional, zero is how Go leaves it unset.
    let is_natural = beyond == 0 && step < 0 && inquiry.always_refuses(site, json!(-1)).await?;
    Ok(is_natural.then_some(0))
}

/// How many numbers of the object are next to `limit`. The server may be comparing with one of them.
fn count_near(value: &Value, limit: i64) -> usize {
    match value {
        Value::Object(fields) => fields.values().map(|field| count_near(field, limit)).sum(),
        Value::Array(items) => items.iter().map(|item| count_near(item, limit)).sum(),
        _ => is_near(value, limit).into(),
    }
}

fn is_near(value: &Value, limit: i64) -> bool {
    value
        .as_i64()
        .is_some_and(|number| number.abs_diff(limit) <= 1)
}
