//! A plan, as data and as text.

use crate::object::Key;
use serde::Serialize;
use std::{collections::BTreeMap, fmt};

/// How many lines of a section the text shows. The data has them all.
const MAX_SHOWN: usize = 25;

/// What a migration would move, and what stands in its way.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Plan {
    /// The API group.
    pub group: String,
    /// What serves it now. `None` if there is no migration to begin.
    pub source: Option<String>,
    /// Whether the objects will get new UIDs and creation times.
    pub uids_change: bool,
    /// How many objects of each kind there are.
    pub counts: BTreeMap<String, usize>,
    /// The objects that today's rules would refuse, with the reasons. They are carried as they are.
    pub invalid: Vec<Finding>,
    /// The objects that would lose fields, with the paths.
    pub dropped_fields: Vec<Finding>,
    /// The objects that are being deleted.
    pub terminating: Vec<String>,
    /// The objects outside the group that its objects own, with their owners.
    pub dependents: Vec<Finding>,
    /// What the user must be allowed, and is not.
    pub missing_permissions: Vec<String>,
    /// Signs of controllers that would fight the new ones.
    pub old_controllers: Vec<String>,
    /// What else the admin should know.
    pub warnings: Vec<String>,
    /// What else stops a run.
    pub blockers: Vec<String>,
}

/// An object, and what was found about it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind and name, such as `Machine default/a`.
    pub object: String,
    /// One entry for each thing found.
    pub details: Vec<String>,
}

impl Finding {
    pub(super) fn new(key: &Key, details: Vec<String>) -> Self {
        Self {
            object: key.to_string(),
            details,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.object, self.details.join("; "))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(f, "Source of {}: {source}", self.group)?,
            None if self.warnings.is_empty() => write!(
                f,
                "Nothing to migrate: no aggregated server or older CRD serves {}.",
                self.group
            )?,
            None => write!(f, "A migration of {} has already begun.", self.group)?,
        }
        let counts = Vec::from_iter(
            self.counts
                .iter()
                .map(|(kind, count)| format!("{kind}: {count}")),
        );
        section(f, "Objects", &counts)?;
        section(
            f,
            "Refused by today's rules, and carried as they are",
            &self.invalid,
        )?;
        section(
            f,
            "Fields that would be dropped, which stops a run unless accepted",
            &self.dropped_fields,
        )?;
        section(
            f,
            "Terminating, and carried as terminating",
            &self.terminating,
        )?;
        section(
            f,
            "Dependents outside the group, and their owners",
            &self.dependents,
        )?;
        section(
            f,
            "Missing permissions, which stop a run",
            &self.missing_permissions,
        )?;
        section(
            f,
            "Signs of old controllers, which would fight the new ones",
            &self.old_controllers,
        )?;
        let uids = "UIDs will change. A provider that finds a server by its object's UID would build a second one; the \
            old UID and creation time are kept in annotations";
        let warnings = self
            .uids_change
            .then_some(uids)
            .into_iter()
            .chain(self.warnings.iter().map(String::as_str));
        section(f, "Warnings", &Vec::from_iter(warnings))?;
        section(f, "In the way of a run", &self.blockers)
    }
}

fn section(f: &mut fmt::Formatter<'_>, title: &str, lines: &[impl fmt::Display]) -> fmt::Result {
    if !lines.is_empty() {
        write!(f, "\n\n{title}:")?;
    }
    // Text from an object must not start a line of its own.
    lines.iter().take(MAX_SHOWN).try_for_each(|line| {
        write!(f, "\n  {}", line.to_string().replace(char::is_control, " "))
    })?;
    match lines.len().saturating_sub(MAX_SHOWN) {
        0 => Ok(()),
        rest => write!(f, "\n  and {rest} more"),
    }
}
