//! Learns how long a string may be.

use super::{
    boundary::last_accepted,
    inquiry::{Inquiry, Site},
};
use crate::{Error, explore::messages, subject::format_of};
use serde_json::{Value, json};
use slipway_apply::json::text;
use slipway_core::field_rules::Check;

/// A limit beyond this is not looked for.
const LONGEST: usize = 20_000;

/// A way to make a valid string longer: what to repeat, and whether before it.
type Padding = (&'static str, bool);

/// The first that the server takes finds the limit. The others may refute it, since a limit on one
/// part of a name is none on the whole.
const PADDINGS: [Padding; 5] = [
    ("a", false),
    (" ", false),
    ("a", true),
    ("a.", true),
    ("a/", true),
];

pub(super) async fn propose(inquiry: &Inquiry<'_>, site: &Site<'_>) -> Result<Vec<Check>, Error> {
    let mut checks = Vec::new();
    let schema = inquiry.subject.schema_at(&site.place);
    if schema["type"] == "string" && format_of(schema).is_empty() {
        checks.extend(shortest(inquiry, site).await?);
        checks.extend(longest(inquiry, site).await?);
    }
    Ok(checks)
}

async fn longest(inquiry: &Inquiry<'_>, site: &Site<'_>) -> Result<Option<Check>, Error> {
    let valid = text(site.value());
    let length = valid.chars().count();
    if inquiry
        .accepts(site, padded(valid, PADDINGS[0], LONGEST))
        .await?
    {
        return Ok(None);
    }
    let mut usable = None;
    for padding in PADDINGS {
        if inquiry
            .accepts(site, padded(valid, padding, length + 2))
            .await?
        {
            usable = Some(padding);
            break;
        }
    }
    let Some(padding) = usable else {
        return Ok(None);
    };
    let too_long = inquiry.ask(site, padded(valid, padding, LONGEST)).await?;
    if !too_long.answer.is_invalid() {
        return Ok(None);
    }

    let hints = messages::numbers(too_long.answer.causes());
    let accepts = async |length: i64| {
        inquiry
            .accepts(site, padded(valid, padding, length as usize))
            .await
    };
    let limit = last_accepted(length as i64 + 2, LONGEST as i64, &hints, accepts).await? as usize;

    // A name with a prefix is the longest that many fields take, and the valid one may have none.
    let prefixed = padded("a/a", ("a.", true), limit + 1);
    let in_two = format!(
        "{}/{}",
        "a".repeat(limit / 2),
        "a".repeat(limit.div_ceil(2))
    );
    let others = PADDINGS.map(|padding| padded(valid, padding, limit + 1));
    for other in others.into_iter().chain([prefixed, json!(in_two)]) {
        if inquiry.accepts(site, other).await? {
            return Ok(None);
        }
    }
    let is_confirmed = inquiry
        .always_refuses(site, padded(valid, padding, limit + 1))
        .await?;
    Ok(is_confirmed.then_some(Check::MaxLength(limit)))
}

/// Only a limit that the server names is taken, since a short string may fail for its form.
async fn shortest(inquiry: &Inquiry<'_>, site: &Site<'_>) -> Result<Option<Check>, Error> {
    let valid = text(site.value());
    let start = |length: usize| json!(valid.chars().take(length).collect::<String>());
    let too_short = inquiry.ask(site, start(1)).await?;
    for hint in messages::numbers(too_short.answer.causes()) {
        let Some(limit) = usize::try_from(hint)
            .ok()
            .filter(|limit| (2..=valid.len()).contains(limit))
        else {
            continue;
        };
        if inquiry.accepts(site, json!("a".repeat(limit))).await?
            && inquiry
                .always_refuses(site, json!("a".repeat(limit - 1)))
                .await?
        {
            return Ok(Some(Check::MinLength(limit)));
        }
    }
    Ok(None)
}

/// `valid` with as much padding as gives it this length.
fn padded(valid: &str, (unit, is_before): Padding, length: usize) -> Value {
    let missing = length.saturating_sub(valid.chars().count());
    let padding = "a".repeat(missing % unit.len()) + &unit.repeat(missing / unit.len());
    if is_before {
        json!(padding + valid)
    } else {
        json!(valid.to_owned() + &padding)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_gives_the_exact_length() {
        let padded = PADDINGS.map(|padding| padded("é", padding, 4));
        assert_eq!(padded, ["éaaa", "é   ", "aaaé", "aa.é", "aa/é"]);
    }
}
