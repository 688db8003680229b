//! The times that a cron expression stands for, in UTC.

use chrono::DateTime;
use croner::parser::{CronParser, Seconds};
use croner::{Cron, CronError};
use slipway_framework::prelude::*;

pub(crate) struct Timetable(Cron);

impl Timetable {
    pub(crate) fn parse(expression: &str) -> Result<Self, CronError> {
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            // Accept `5/15` for `5-59/15`, as a CronJob does.
            .sloppy_ranges(true)
            .build();
        parser.parse(expression).map(Self)
    }

    /// The first time that is later than `time`. A schedule for February 30 has none.
    pub(crate) fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let time = DateTime::from_timestamp_secs(time.as_second())?;
        let next = self.0.find_next_occurrence(&time, false).ok()?;
        Timestamp::from_second(next.timestamp()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expressions_mean_what_they_do_in_a_crontab_file() {
        let wednesday_noon = "2030-01-02T12:00:00.5Z".parse().unwrap();
        let cases = [
            ("* * * * *", "2030-01-02T12:01:00Z"),
            ("@hourly", "2030-01-02T13:00:00Z"),
            ("@daily", "2030-01-03T00:00:00Z"),
            (" 5/15  *\t* * * ", "2030-01-02T12:05:00Z"),
            ("0 0 * * 0", "2030-01-06T00:00:00Z"),
            ("0 0 * * 7", "2030-01-06T00:00:00Z"),
            ("0 0 * feb mon-fri", "2030-02-01T00:00:00Z"),
            // If both days are given, either will do.
            ("0 0 13 * FRI", "2030-01-04T00:00:00Z"),
            ("0 0 29 2 *", "2032-02-29T00:00:00Z"),
        ];
        for (expression, expected) in cases {
            let timetable = Timetable::parse(expression).unwrap();
            let next = timetable.next_after(wednesday_noon).unwrap();
            assert_eq!(next.to_string(), expected, "{expression}");
        }
    }
}
