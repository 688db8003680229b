//! Learns whether a string may be empty, and its enum or its format.

use super::inquiry::{Inquiry, Site};
use crate::{
    Error,
    explore::{GARBAGE, messages},
};
use serde_json::{Value, json};
use slipway_apply::json::text;
use slipway_core::{
    Format,
    field_rules::{Check, Pattern},
};

/// Strings that tell the formats apart, and each from its near relations. A format is taken only if
/// the server's verdict on every one of them is the format's.
const BATTERY: [&str; 24] = [
    "a",
    "a.b",
    "A",
    "a.b/c",
    "a_b",
    "1",
    "0a",
    "a-b",
    "-a",
    "a-",
    "_a",
    "A.b",
    "a.b/C_d",
    "a.b/c-d",
    "A.b/c",
    "a/b/c",
    "a:b",
    "*",
    "*.a.b",
    "1s",
    "1Gi",
    "1.2.3",
    "v1.2.3",
    "123e4567-e89b-42d3-a456-426614174000",
];
/// How many words of a field's description are tried as further values of its enum.
const MAX_DESCRIBED: usize = 6;

/// An enum comes last. If several formats fit, the best comes first.
pub(super) async fn propose(inquiry: &Inquiry<'_>, site: &Site<'_>) -> Result<Vec<Check>, Error> {
    let schema = inquiry.subject.schema_at(&site.place);
    // The CRD checks these formats already.
    if ["date-time", "byte"].contains(&text(&schema["format"])) {
        return Ok(Vec::new());
    }

    let mut checks = Vec::new();
    if inquiry.always_refuses(site, json!("")).await? {
        checks.push(Check::NotEmpty);
    }
    if inquiry.always_refuses(site, json!(GARBAGE)).await? {
        let choices = inquiry
            .prober
            .vocabulary()
            .choices(inquiry.subject, &site.place);
        if choices.is_empty() {
            checks.extend(formats(inquiry, site).await?);
        } else {
            checks.push(enumeration(inquiry, site, &choices).await?);
        }
    }
    Ok(checks)
}

/// The enum that the server lists. Servers also take values that they do not list, in another case
/// or under an older name, so those are tried.
async fn enumeration(
    inquiry: &Inquiry<'_>,
    site: &Site<'_>,
    choices: &[Value],
) -> Result<Check, Error> {
    let mut values: Vec<String> = choices
        .iter()
        .map(|choice| text(choice).to_owned())
        .collect();
    let description = text(&inquiry.subject.schema_at(&site.place)["description"]);
    let mut described = messages::quoted(description);
    described.retain(|word| !values.contains(word));
    for word in described.into_iter().take(MAX_DESCRIBED) {
        if inquiry.accepts(site, json!(word)).await? {
            values.push(word);
        }
    }

    let current = text(site.value());
    let cases = [current.to_lowercase(), current.to_uppercase()];
    for other in cases
        .iter()
        .map(String::as_str)
        .chain(BATTERY.into_iter().take(6))
    {
        inquiry.ask(site, json!(other)).await?;
    }
    Ok(Check::Enum(values))
}

async fn formats(inquiry: &Inquiry<'_>, site: &Site<'_>) -> Result<Vec<Check>, Error> {
    let refusal = inquiry.ask(site, json!(GARBAGE)).await?;
    let mut named = refusal
        .answer
        .causes()
        .iter()
        .find_map(messages::regex)
        .map(Pattern::new);
    let mut fitting: Vec<(Format, Pattern)> = Format::ALL
        .iter()
        .map(|format| (*format, format.pattern()))
        .collect();

    for probe in BATTERY {
        if fitting.is_empty() && named.is_none() {
            break;
        }
        let is_accepted = inquiry.accepts(site, json!(probe)).await?;
        fitting.retain(|(_, pattern)| pattern.is_match(probe) == is_accepted);
        // The server's own pattern need not be all that it asks, but it may be of only a part.
        named.take_if(|pattern| is_accepted && !pattern.is_match(probe));
    }
    named.take_if(|pattern| pattern.is_match(GARBAGE) || !pattern.is_match(text(site.value())));

    let formats = fitting
        .into_iter()
        .map(|(format, pattern)| Check::Format(format, pattern));
    let checks: Vec<Check> = formats.chain(named.map(Check::Pattern)).collect();

    // The format may be another in other objects, as when a field beside it says what it holds.
    if let Some(Check::Format(_, pattern) | Check::Pattern(pattern)) = checks.first() {
        let near_miss = BATTERY.into_iter().find(|probe| !pattern.is_match(probe));
        inquiry.always_refuses(site, json!(near_miss)).await?;
    }
    Ok(checks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_battery_tells_every_format_from_every_other() {
        let verdicts = |format: &Format| {
            let pattern = format.pattern();
            BATTERY.map(|probe| pattern.is_match(probe))
        };
        let all: Vec<_> = Format::ALL.iter().map(verdicts).collect();
        for (index, format) in Format::ALL.iter().enumerate() {
            assert!(all[index].contains(&true), "{format:?} takes nothing");
            assert!(!all[..index].contains(&all[index]), "{format:?} has a twin");
            assert!(!format.pattern().is_match(GARBAGE), "{format:?}");
        }
    }
}
