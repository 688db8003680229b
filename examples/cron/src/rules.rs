//! What makes a CronTab valid.

use crate::{CronTab, timetable::Timetable};
use slipway_framework::prelude::*;

/// The name and the range of each field of a schedule, in cron's order.
const FIELDS: [(&str, &str); 5] = [
    ("minute", "0 to 59"),
    ("hour", "0 to 23"),
    ("dayOfMonth", "1 to 31"),
    ("month", "1 to 12"),
    ("dayOfWeek", "0 to 7"),
];

pub(crate) fn validate(crontab: &CronTab, faults: &mut Faults) {
    faults.refuse(read_timetable(crontab).err());

    if crontab.spec.image.as_deref() == Some("") {
        let path = Path::new("spec.image");
        faults.refuse(Fault::invalid(path, "", "must not be empty"));
    }
    if let Some(limit) = crontab.spec.history_limit
        && limit < 0
    {
        let path = Path::new("spec.historyLimit");
        faults.refuse(Fault::invalid(path, limit, "must not be negative"));
    }
}

pub(crate) fn read_timetable(crontab: &CronTab) -> Result<Timetable, Fault> {
    let path = Path::new("spec.schedule");
    let Some(schedule) = &crontab.spec.schedule else {
        return Err(Fault::required(path, "say when to run"));
    };

    // Try each field by itself, so that the fault can name it.
    for (index, value) in schedule.fields().into_iter().enumerate() {
        let mut alone = ["*"; 5];
        alone[index] = value;
        if Timetable::parse(&alone.join(" ")).is_err() {
            let (name, range) = FIELDS[index];
            let rule = format!("{name} must be from {range}, or a list, range or step of those");
            return Err(Fault::invalid(path.field(name), value, rule));
        }
    }
    let expression = schedule.to_cron();
    Timetable::parse(&expression).map_err(|error| Fault::invalid(path, &expression, error))
}
