//! What makes a CronTab valid.

use crate::{CronTab, timetable::Timetable};
use slipway_framework::prelude::*;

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
    Timetable::parse(schedule).map_err(|error| Fault::invalid(path, schedule, error))
}
