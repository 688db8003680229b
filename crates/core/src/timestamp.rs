//! Reads times as the API server does.

use jiff::Timestamp;

/// In these layouts, a `0` stands for any digit.
const DATE_AND_TIME: &str = "0000-00-00T00:00:00";
const ZONES: [&str; 3] = ["Z", "+00:00", "-00:00"];

/// Parses an RFC 3339 time.
///
/// jiff also reads leap seconds and other forms of ISO 8601. The API server refuses those, so the
/// layout is checked first.
pub(crate) fn parse_rfc3339(text: &str) -> Option<Timestamp> {
    let (date_and_time, rest) = text.split_at_checked(DATE_AND_TIME.len())?;
    let is_leap_second = date_and_time.ends_with("60");
    if !has_layout(date_and_time, DATE_AND_TIME) || is_leap_second {
        return None;
    }

    let zone = rest.trim_start_matches(|letter: char| letter == '.' || letter.is_ascii_digit());
    if !ZONES.iter().any(|layout| has_layout(zone, layout)) {
        return None;
    }
    text.parse().ok()
}

fn has_layout(text: &str, layout: &str) -> bool {
    text.bytes()
        .map(|byte| if byte.is_ascii_digit() { b'0' } else { byte })
        .eq(layout.bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_rfc3339_only() {
        for good in ["2018-06-27T00:00:00Z", "2018-06-27T00:00:00.123+02:00"] {
            assert!(parse_rfc3339(good).is_some(), "{good}");
        }
        for bad in [
            "",
            "2018-06-27 00:00:00Z",
            "2018-06-27T00:00Z",
            "2018-13-27T00:00:00Z",
            "2016-12-31T23:59:60Z",
        ] {
            assert!(parse_rfc3339(bad).is_none(), "{bad}");
        }
    }
}
