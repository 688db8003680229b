//! The times during which calls fail at once, and are not sent.

use super::no_reply::NoReply;
use crate::Error;
use http::{HeaderMap, header::RETRY_AFTER};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

/// How long a provider counts as down, unless it is found up before.
const OUTAGE_PAUSE: Duration = Duration::from_secs(15);
/// The scope of a pause that covers every namespace.
pub(super) const ALL: &str = "";

#[derive(Default)]
pub(super) struct Pauses {
    /// When each pause that the provider has asked for ends, by namespace.
    asked: HashMap<String, Instant>,
    outage: Option<(Instant, NoReply)>,
}

impl Pauses {
    pub(super) fn check(&self, scope: &str) -> Result<(), NoReply> {
        let now = Instant::now();
        let until = self.asked.get(ALL).max(self.asked.get(scope));
        if let Some(until) = until.filter(|until| now < **until) {
            return Err(NoReply::Paused(*until - now));
        }
        match &self.outage {
            Some((until, cause)) if now < *until => Err(NoReply::Outage(Box::new(cause.clone()))),
            _ => Ok(()),
        }
    }

    /// Starts the pause that a reply's `Retry-After` asks for, if it has one.
    pub(super) fn obey(&mut self, headers: &HeaderMap, scope: &str) -> Option<Duration> {
        let pause = retry_after(headers, Timestamp::now())?;
        let now = Instant::now();
        self.asked.retain(|_, until| now < *until);
        let until = self.asked.entry(scope.to_owned()).or_insert(now);
        *until = (now + pause).max(*until);
        Some(pause)
    }

    /// Notes that the provider is down, or up. Otherwise each Machine of one that hangs would wait
    /// out a timeout of its own, and delay the next one's status.
    pub(super) fn set_outage(&mut self, cause: Option<NoReply>) {
        self.outage = cause.map(|cause| (Instant::now() + OUTAGE_PAUSE, cause));
    }
}

/// The header holds a number of seconds, or a date.
fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let pause = match text.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let until = DateTimeParser::new().parse_timestamp(text).ok()?;
            until.duration_since(now).try_into().ok()?
        }
    };
    Some(pause.min(Error::MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_is_capped() {
        let now = "2027-01-01T00:00:00Z".parse().unwrap();
        for (text, seconds) in [
            ("7", Some(7)),
            ("18446744073709551615", Some(300)),
            ("Fri, 01 Jan 2027 00:01:00 GMT", Some(60)),
            ("Thu, 31 Dec 2026 00:00:00 GMT", None),
            ("-1", None),
            ("soon", None),
        ] {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]);
            let expected = seconds.map(Duration::from_secs);
            assert_eq!(retry_after(&headers, now), expected, "{text}");
        }
    }

    #[test]
    fn one_namespaces_pause_holds_up_no_other() {
        let headers = HeaderMap::from_iter([(RETRY_AFTER, 60.into())]);
        let mut pauses = Pauses::default();
        pauses.obey(&headers, "a");
        assert!(matches!(pauses.check("a"), Err(NoReply::Paused(_))));
        assert!(pauses.check("b").is_ok() && pauses.check(ALL).is_ok());

        pauses.obey(&headers, ALL);
        assert!(matches!(pauses.check("b"), Err(NoReply::Paused(_))));
    }
}
