//! Measurements, and their medians.

use std::{collections::BTreeMap, fmt};

#[derive(Default)]
pub struct Figures(BTreeMap<String, Vec<f64>>);

impl Figures {
    pub fn add(&mut self, work: &str, measured: &[(&str, f64)]) {
        eprintln!("{work}: {measured:.2?}");
        for (what, value) in measured {
            self.0
                .entry(format!("{work}: {what}"))
                .or_default()
                .push(*value);
        }
    }

    pub fn most(&self, name: &str) -> Option<f64> {
        self.0.get(name)?.iter().copied().reduce(f64::max)
    }

    /// `name` is `WORK: WHAT`.
    pub fn median(&self, name: &str) -> Option<f64> {
        let mut values = self.0.get(name)?.clone();
        values.sort_by(f64::total_cmp);
        Some(values[values.len() / 2])
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, all) in &self.0 {
            let median = self.median(name).unwrap();
            writeln!(f, "{name:52} {median:9.2}  of {all:.2?}")?;
        }
        Ok(())
    }
}
