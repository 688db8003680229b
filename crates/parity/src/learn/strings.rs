//! Learns whether a string may be empty, and its enum or its format.

use super::inquiry::{Inquiry, Site};
use crate::{
    Cause, Error,
    explore::{GARBAGE, WILDCARD, messages},
};
use serde_json::{Value, json};
use slipway_apply::json::text;
use slipway_core::{
    Format,
    field_rules::{Check, Pattern},
};

/// Strings that tell the formats apart, and each from its near relations. A format is taken only if
/// the server's verdict on every one of them is the format's.
const BATTERY: [&str; 29] = [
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
    WILDCARD,
    "*.a.b",
    "/a",
    "192.0.2.1",
    "2001:db8::1",
    "192.0.2.0/24",
    "https://example.invalid",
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
        let choices = inquiry.choices(&site.place);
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
    let mut described = vec![WILDCARD.to_owned()];
    described.extend(messages::quoted(description));
    described.retain(|word| !values.contains(word));
    for word in described.into_iter().take(MAX_DESCRIBED) {
        if !values.contains(&word) && inquiry.accepts(site, json!(word)).await? {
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
    let own_pattern = refusal.answer.causes().iter().find_map(messages::regex);
    // The complaint about the form is the one that cites a pattern, if any does.
    let mut about_form: Vec<&Cause> = refusal.answer.causes().iter().collect();
    about_form.retain(|cause| messages::regex(cause) == own_pattern);
    let about_form: Vec<&str> = about_form.into_iter().map(messages::complaint).collect();

    let mut accepted = Vec::new();
    let mut well_formed = Vec::new();
    for probe in BATTERY {
        let trial = inquiry.ask(site, json!(probe)).await?;
        let causes = trial.answer.causes();
        if !causes.iter().any(messages::is_about_length) {
            let mut complaints = causes.iter().map(messages::complaint);
            let is_malformed = complaints
                .any(|complaint| about_form.iter().any(|known| complaint.ends_with(known)));
            accepted.push((probe, causes.is_empty()));
            well_formed.push((probe, !is_malformed));
        }
    }

    let mut checks = fitting(&accepted, own_pattern.as_deref());
    // A string of the right form may be refused for another reason, as when it must name something.
    if checks.is_empty() {
        checks = fitting(&well_formed, own_pattern.as_deref());
    }

    // The format may be another in other objects, as when a field beside it says what it holds.
    if let Some(pattern) = checks.first().and_then(pattern_of) {
        let near_miss = BATTERY.into_iter().find(|probe| !pattern.is_match(probe));
        inquiry.always_refuses(site, json!(near_miss)).await?;
    }
    Ok(checks)
}

/// The formats that take just those strings which the server takes.
fn fitting(verdicts: &[(&str, bool)], own_pattern: Option<&str>) -> Vec<Check> {
    let taken: Vec<&str> = verdicts
        .iter()
        .filter(|(_, is_taken)| *is_taken)
        .map(|(probe, _)| *probe)
        .collect();
    if taken.is_empty() || verdicts.len() < BATTERY.len() / 2 {
        return Vec::new();
    }

    let known = Format::ALL.iter();
    let mut checks: Vec<Check> = known
        .map(|format| Check::Format(*format, format.pattern()))
        .collect();
    // The server's own pattern may be about only a part of the string, so it gets the same test.
    checks.extend(own_pattern.map(|source| Check::Pattern(Pattern::new(source))));
    if taken.contains(&WILDCARD) {
        let patterns = checks.iter().filter_map(pattern_of);
        let sources: Vec<String> = patterns
            .map(|pattern| format!(r"^\*$|{}", pattern.as_str()))
            .collect();
        checks.extend(sources.into_iter().map(Pattern::new).map(Check::Pattern));
    }
    let fits = |pattern: &Pattern| {
        verdicts
            .iter()
            .all(|(probe, is_taken)| pattern.is_match(probe) == *is_taken)
    };
    checks.retain(|check| pattern_of(check).is_some_and(fits));

    // Servers differ in what may follow a domain prefix, but they agree that it ends in a slash.
    if taken.len() >= 3 && taken.iter().all(|probe| probe.contains('/')) {
        checks.push(Check::Pattern(Pattern::new("/")));
    }
    checks
}

fn pattern_of(check: &Check) -> Option<&Pattern> {
    match check {
        Check::Format(_, pattern) | Check::Pattern(pattern) => Some(pattern),
        _ => None,
    }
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
