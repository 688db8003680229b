//! Learns whether a string may be empty, and its enum or its format.

use super::{
    inquiry::{Inquiry, Site},
    privacy::is_constant,
};
use crate::{
    Cause, Error,
    explore::{GARBAGE, WILDCARD, messages},
    subject::format_of,
};
use serde_json::{Value, json};
use slipway_apply::json::text;
use slipway_core::{
    Format,
    field_rules::{Check, Pattern},
};

/// Strings that tell the formats apart, and each from its near relations. A format is taken only if
/// it explains the server's verdict on every one of them.
const BATTERY: [&str; 30] = [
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
    "YQ==",
    "1s",
    "1Gi",
    "1.2.3",
    "v1.2.3",
    "123e4567-e89b-42d3-a456-426614174000",
];
/// The formats that servers check with Kubernetes' own functions.
const NAME_FORMATS: [Format; 10] = [
    Format::DnsLabel,
    Format::LetterDnsLabel,
    Format::DnsName,
    Format::AnyCaseDnsName,
    Format::WildcardDnsName,
    Format::DnsPath,
    Format::LabelKey,
    Format::LabelValue,
    Format::DataKey,
    Format::Identifier,
];
/// How many words of a field's description are tried as further values of its enum.
const MAX_DESCRIBED: usize = 6;

/// How many strings a format may refuse that the server refuses for something other than their form.
const MAX_MISFITS: usize = 1;

/// What a server says of one of the battery's strings.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Accepted,
    /// It makes the complaint that it makes of garbage.
    Malformed,
    OtherFault,
}

/// An enum comes last. If several formats fit, the best comes first.
pub(super) async fn propose(inquiry: &Inquiry<'_>, site: &Site<'_>) -> Result<Vec<Check>, Error> {
    let schema = inquiry.subject.schema_at(&site.place);
    // The CRD checks these formats already.
    if ["date-time", "byte"].contains(&format_of(schema)) {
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
        } else if choices
            .iter()
            .all(|choice| is_constant(text(choice), schema))
        {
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

    let mut verdicts = Vec::new();
    for probe in BATTERY {
        let trial = inquiry.ask(site, json!(probe)).await?;
        let causes = trial.answer.causes();
        let is_about_form = |cause| {
            about_form
                .iter()
                .any(|known| messages::complaint(cause).ends_with(known))
        };
        let verdict = match causes {
            [] => Verdict::Accepted,
            _ if causes.iter().any(messages::is_about_length) => continue,
            _ if causes.iter().any(is_about_form) => Verdict::Malformed,
            _ => Verdict::OtherFault,
        };
        verdicts.push((probe, verdict));
    }
    let mut checks = fitting(&verdicts, own_pattern.as_deref());
    if checks.is_empty() && is_condition(inquiry, site).await? {
        checks.push(Check::Format(
            Format::CelCondition,
            Format::CelCondition.pattern(),
        ));
    }

    // Go writes a duration back in another spelling, which a rule on updates must know of.
    if matches!(checks.first(), Some(Check::Format(Format::Duration, _))) {
        inquiry.ask(site, json!("60s")).await?;
    }
    // The format may be another in other objects, as when a field beside it says what it holds.
    if let Some(pattern) = checks.first().and_then(pattern_of) {
        let near_miss = BATTERY.into_iter().find(|probe| !pattern.is_match(probe));
        inquiry.always_refuses(site, json!(near_miss)).await?;
    }
    Ok(checks)
}

/// Whether the field takes conditions in CEL and no other expressions. The battery cannot tell, since
/// each server has variables of its own.
async fn is_condition(inquiry: &Inquiry<'_>, site: &Site<'_>) -> Result<bool, Error> {
    for (probe, is_valid) in [
        ("1 == 1", true),
        ("!false", true),
        ("1 ==", false),
        ("1", false),
    ] {
        if inquiry.accepts(site, json!(probe)).await? != is_valid {
            return Ok(false);
        }
    }
    // A variable may be a condition by itself, and the description names the variables.
    let description = text(&inquiry.subject.schema_at(&site.place)["description"]);
    for word in messages::quoted(description)
        .into_iter()
        .take(MAX_DESCRIBED)
    {
        inquiry.ask(site, json!(word)).await?;
    }
    Ok(true)
}

/// The formats that explain the server's verdicts, the best first.
fn fitting(verdicts: &[(&str, Verdict)], own_pattern: Option<&str>) -> Vec<Check> {
    let with = |wanted: Verdict| -> Vec<&str> {
        let found = verdicts.iter().filter(|(_, verdict)| *verdict == wanted);
        found.map(|(probe, _)| *probe).collect()
    };
    let accepted = with(Verdict::Accepted);
    let malformed = with(Verdict::Malformed);
    let others = with(Verdict::OtherFault);
    if verdicts.len() < BATTERY.len() / 2 {
        return Vec::new();
    }

    let known = Format::ALL.iter();
    let mut checks: Vec<Check> = known
        .map(|format| Check::Format(*format, format.pattern()))
        .collect();
    // The server's own pattern may be about only a part of the string, so it gets the same test.
    // It outranks a format that servers spell in their own ways, as with the units of a duration.
    let is_standard =
        |check: &Check| matches!(check, Check::Format(format, _) if NAME_FORMATS.contains(format));
    checks.sort_by_key(|check| !is_standard(check));
    let position = checks.partition_point(is_standard);
    checks.splice(
        position..position,
        own_pattern.map(|source| Check::Pattern(Pattern::new(source))),
    );
    if accepted.contains(&WILDCARD) {
        let patterns = checks.iter().filter_map(pattern_of);
        let sources: Vec<String> = patterns
            .map(|pattern| format!(r"^\*$|{}", pattern.as_str()))
            .collect();
        checks.extend(sources.into_iter().map(Pattern::new).map(Check::Pattern));
    }

    // The other faults are either more ways to be malformed, or are of strings that have the right
    // form, as when a field must name something. A format must fit one of the two readings.
    let misfits = |check: &Check| {
        let pattern = pattern_of(check)?;
        let matching = |probes: &[&str]| {
            probes
                .iter()
                .filter(|probe| pattern.is_match(probe))
                .count()
        };
        if matching(&accepted) < accepted.len() || matching(&malformed) > 0 {
            return None;
        }
        match matching(&others) {
            0 if accepted.is_empty() => None,
            // One string alone, such as the name that a field must have, is of many formats.
            0 if accepted == ["a"] => None,
            0 => Some(0),
            taken => Some(others.len() - taken).filter(|left| *left <= MAX_MISFITS),
        }
    };
    checks.retain(|check| misfits(check).is_some());
    checks.sort_by_cached_key(misfits);

    // Servers differ in what may follow a domain prefix, but they agree that it ends in a slash.
    if accepted.len() >= 3 && accepted.iter().all(|probe| probe.contains('/')) {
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
    fn a_field_that_must_name_something_gets_the_form_of_a_name_and_not_the_cited_part() {
        let path = Format::DnsPath.pattern();
        let verdicts = BATTERY.map(|probe| match probe {
            "a" => (probe, Verdict::Accepted),
            _ if path.is_match(probe) => (probe, Verdict::OtherFault),
            _ => (probe, Verdict::Malformed),
        });
        let checks = fitting(&verdicts, Some("^([a-z]+)$"));
        assert_eq!(checks, [Check::Format(Format::DnsPath, path)]);
    }

    #[test]
    fn a_servers_own_pattern_outranks_a_format_that_fits_as_well() {
        let own = "^([0-9]+(s|m|h|d))$";
        let verdict = |probe| {
            if probe == "1s" {
                Verdict::Accepted
            } else {
                Verdict::Malformed
            }
        };
        let checks = fitting(&BATTERY.map(|probe| (probe, verdict(probe))), Some(own));
        assert_eq!(checks[0], Check::Pattern(Pattern::new(own)));
    }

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
