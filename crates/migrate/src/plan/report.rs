//! A plan, as data and as text.

use crate::object::Key;
use serde::Serialize;
use std::{collections::BTreeMap, fmt};

/// How many lines of a section the text shows. The JSON has them all.
const MAX_SHOWN: usize = 25;

const UIDS_CHANGE: &str = "UIDs will change. A provider that finds a server by its object's UID \
    would build a second one; the old UID and creation time are kept in annotations. They stay only \
    if the run finds the objects under the CRDs' own etcd keys";

/// What a migration would move, and what stands in its way.
///
/// A run refuses to start if there are [`missing_permissions`](Self::missing_permissions) or
/// [`blockers`](Self::blockers), or [`dropped_fields`](Self::dropped_fields) that were not
/// accepted. `Display` gives the text that `migrate plan` prints, which cuts long sections short.
/// `Serialize` gives its JSON, which is complete.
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
    /// The objects that today's rules would refuse, with the reasons. They are copied as they are.
    pub invalid: Vec<Finding>,
    /// The objects that would lose fields, with the paths.
    pub dropped_fields: Vec<Finding>,
    /// The objects that are being deleted.
    pub terminating: Vec<String>,
    /// The objects outside the group that its objects own, with their owners.
    pub dependents: Vec<Finding>,
    /// The permissions that a run or a rollback needs, and that the user lacks.
    pub missing_permissions: Vec<String>,
    /// Evidence of controllers that would fight the new ones. It is a heuristic either way.
    pub old_controllers: Vec<String>,
    /// What else the admin should know.
    pub warnings: Vec<String>,
    /// What else stops a run.
    pub blockers: Vec<String>,
}

/// An object in a section of a [`Plan`], and what was found about it.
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
        let group = &self.group;
        match &self.source {
            Some(source) => write!(f, "Source of {group}: {source}")?,
            None if self.warnings.is_empty() => write!(
                f,
                "Nothing to migrate: no aggregated server or older CRD serves {group}."
            )?,
            None => write!(f, "A migration of {group} has already begun.")?,
        }

        let counts: Vec<String> = self
            .counts
            .iter()
            .map(|(kind, count)| format!("{kind}: {count}"))
            .collect();
        let mut warnings = Vec::new();
        if self.uids_change {
            warnings.push(UIDS_CHANGE);
        }
        warnings.extend(self.warnings.iter().map(String::as_str));

        section(f, "Objects", &counts)?;
        section(
            f,
            "Refused by today's rules, and copied as they are",
            &self.invalid,
        )?;
        section(
            f,
            "Fields that would be dropped, which stops a run unless accepted",
            &self.dropped_fields,
        )?;
        section(
            f,
            "Terminating, and copied as terminating",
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
        section(f, "Warnings", &warnings)?;
        section(f, "In the way of a run", &self.blockers)
    }
}

fn section(f: &mut fmt::Formatter<'_>, title: &str, lines: &[impl fmt::Display]) -> fmt::Result {
    if lines.is_empty() {
        return Ok(());
    }
    write!(f, "\n\n{title}:")?;
    for line in lines.iter().take(MAX_SHOWN) {
        // Text from an object must not be able to start a line of its own.
        write!(f, "\n  {}", line.to_string().replace(char::is_control, " "))?;
    }
    if lines.len() > MAX_SHOWN {
        write!(f, "\n  and {} more", lines.len() - MAX_SHOWN)?;
    }
    Ok(())
}
