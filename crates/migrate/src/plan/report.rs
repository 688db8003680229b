//! A plan, as data and as text.

use crate::{
    error::{CopyError, Error, PreconditionError},
    object::Key,
    options::Options,
    risk::Risk,
};
use serde::Serialize;
use slipway_core::list_up_to;
use std::{collections::BTreeMap, fmt};

/// How many lines of a section the text shows. The JSON has them all.
const MAX_SHOWN: usize = 25;

/// What a migration would move, and what stands in its way.
///
/// [`check`](Self::check) says whether a run would start. `Display` gives the text that `migrate
/// plan` prints, which cuts long sections short. `Serialize` gives its JSON, which is complete.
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
    /// Whether the operator will stand aside for the old controllers, which must then keep running.
    pub stands_aside: bool,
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
    /// The result of the parity check, if that found every answer equal. Differences are a risk.
    pub parity: Option<String>,
    /// What else the admin should know.
    pub warnings: Vec<String>,
    /// What would break or be lost. Each stops a run unless it is accepted.
    pub risks: Vec<FoundRisk>,
    /// What stops a run, and cannot be accepted.
    pub blockers: Vec<String>,
}

/// A [`Risk`] that a plan has found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FoundRisk {
    /// Which risk it is. The JSON has its name.
    #[serde(rename = "name")]
    pub risk: Risk,
    /// Whether the [`Options`] accept it.
    pub accepted: bool,
    /// What would happen.
    pub summary: &'static str,
    /// One entry for each thing that it concerns.
    pub details: Vec<String>,
    /// What the admin can do about it.
    pub remedy: &'static str,
}

impl Plan {
    /// Fails as a run with the same options would before it changes anything: for missing
    /// permissions, then for blockers, and then for risks that are not accepted.
    pub fn check(&self) -> Result<(), Error> {
        if !self.missing_permissions.is_empty() {
            let permissions = self.missing_permissions.clone();
            return Err(PreconditionError::MissingPermissions { permissions }.into());
        }
        if !self.blockers.is_empty() {
            let blockers = self.blockers.clone();
            return Err(PreconditionError::Blocked { blockers }.into());
        }

        let unaccepted = self.risks.iter().filter(|found| !found.accepted);
        let risks: Vec<Risk> = unaccepted.map(|found| found.risk).collect();
        match risks[..] {
            [] => Ok(()),
            [Risk::DroppedFields] => {
                let objects = self.dropped_fields.iter().map(Finding::to_string).collect();
                Err(CopyError::WouldDrop { objects }.into())
            }
            _ => Err(PreconditionError::RisksNotAccepted { risks }.into()),
        }
    }

    /// Does nothing if there are no `details`.
    pub(super) fn add_risk(&mut self, risk: Risk, details: Vec<String>, options: &Options) {
        if details.is_empty() {
            return;
        }
        self.risks.push(FoundRisk {
            risk,
            accepted: options.accepts(risk),
            summary: risk.summary(),
            details,
            remedy: risk.remedy(),
        });
        self.risks.sort_by_key(|found| found.risk);
    }

    /// Every object may lose a field, so the risk does not repeat them all.
    pub(super) fn set_dropped_fields(&mut self, findings: Vec<Finding>, options: &Options) {
        if !findings.is_empty() {
            let details = vec![list_up_to(
                1,
                "",
                findings.iter().map(|found| &found.object),
            )];
            self.add_risk(Risk::DroppedFields, details, options);
        }
        self.dropped_fields = findings;
    }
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

        section(f, "Objects", &counts)?;
        section(
            f,
            "Refused by today's rules, and copied as they are",
            &self.invalid,
        )?;
        section(f, "Fields that would be dropped", &self.dropped_fields)?;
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
        section(f, "Parity", self.parity.as_slice())?;
        section(f, "Warnings", &self.warnings)?;
        for found in &self.risks {
            let state = if found.accepted {
                "accepted"
            } else {
                "not accepted"
            };
            let title = format!("Risk {} ({state}). {}", found.risk, found.summary);
            section(f, &title, &found.details)?;
            if !found.accepted {
                write!(f, "\n  What to do: {}.", found.remedy)?;
            }
        }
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
