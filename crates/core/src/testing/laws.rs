//! The laws that every conversion must keep, each as a check of one object.

use super::data::{data, leaves};
use crate::{
    Kind,
    conversion::Converter,
    location::{Location, Segment},
    names,
    versions::Version,
    views::Views,
};
use serde_json::Value;

/// A check, which says what is wrong if the object breaks its law.
pub(super) type Law = fn(&Direction<'_>, &Value) -> Result<(), String>;

/// The laws for an object that fits its schema, the most basic first.
pub(super) const FOR_WHOLE_OBJECTS: [Law; 4] =
    [is_storable, status_is_lossless, round_trips, can_be_updated];

/// The conversion from one of a kind's versions to another.
pub(super) struct Direction<'a> {
    pub(super) kind: &'a Kind,
    pub(super) from: &'a Version,
    pub(super) to: &'a Version,
}

impl Direction<'_> {
    pub(super) fn reversed(&self) -> Self {
        Self {
            kind: self.kind,
            from: self.to,
            to: self.from,
        }
    }

    pub(super) fn convert(&self, object: &Value) -> Result<Value, String> {
        self.kind
            .convert(object, &self.to.name)
            .map_err(|error| format!("conversion failed: {error}"))
    }

    /// Whether some conversion on the way is of this sort.
    pub(super) fn passes(&self, sort: fn(&Converter) -> bool) -> bool {
        let route = self.kind.versions.route(self.from, self.to);
        route.iter().any(|hop| sort(&hop.edge.converter))
    }
}

/// The object converts, whatever it holds.
pub(super) fn is_total(direction: &Direction<'_>, object: &Value) -> Result<(), String> {
    direction.reversed().convert(&direction.convert(object)?)?;
    Ok(())
}

/// The API server would take the converted object as it is.
pub(super) fn is_storable(direction: &Direction<'_>, object: &Value) -> Result<(), String> {
    let converted = direction.convert(object)?;
    let to = direction.to;
    let violations = to.schema.violations(&converted);
    if let Some(path) = violations.unknown_fields.first() {
        return Err(format!("{} has no place for {path}", to.name));
    }
    if let Some(fault) = violations.wrong_types.first() {
        return Err(format!("{} has no place for {fault}", to.name));
    }
    if let Some(annotations) = converted["metadata"]["annotations"].as_object()
        && let Some(key) = annotations.keys().find(|key| !names::is_key(key))
    {
        return Err(format!("{key} is not a legal annotation key"));
    }
    Ok(())
}

pub(super) fn round_trips(direction: &Direction<'_>, object: &Value) -> Result<(), String> {
    let back = direction.reversed().convert(&direction.convert(object)?)?;
    if data(direction.kind, &back) != data(direction.kind, object) {
        return Err(format!(
            "a round trip through {} gave {back}",
            direction.to.name
        ));
    }
    Ok(())
}

/// The status survives a write that changes nothing else.
fn status_is_lossless(direction: &Direction<'_>, object: &Value) -> Result<(), String> {
    let kind = direction.kind;
    if !kind.has_status() {
        return Ok(());
    }
    let mut without_status = object.clone();
    Location::parse("status").set(&mut without_status, None);

    let mut written = direction.convert(&without_status)?;
    written["status"] = direction.convert(object)?["status"].take();
    let back = direction.reversed().convert(&written)?;
    if data(kind, &back)["status"] != data(kind, object)["status"] {
        return Err(format!(
            "a status has no annotations to keep things in, so its steps must be lossless, \
             but a round trip through {} gave the status {}",
            direction.to.name, back["status"]
        ));
    }
    Ok(())
}

/// No function fails on a valid stored value whose field the other version requires.
fn can_be_updated(direction: &Direction<'_>, object: &Value) -> Result<(), String> {
    let Direction { kind, from, to } = *direction;
    let Ok((_, report)) = kind.convert_with_report(object, &to.name) else {
        return Ok(());
    };
    let views = Views::new(kind, object);
    for (source, failure) in report.failures {
        let targets = views.translate(&failure.location, source, to);
        let mut required = targets
            .iter()
            .map(Location::without_all)
            .filter(|target| to.schema.find(target).is_some_and(|schema| schema.required));
        if let Some(field) = required.next()
            && from.is_stored()
            && is_valid(kind, object)
        {
            return Err(format!(
                "{} requires {field} but cannot show it, so its clients could not update the \
                 object; refuse the value or make the field optional ({})",
                to.name, failure.message
            ));
        }
    }
    Ok(())
}

/// Generated objects have metadata that admission would refuse, which is beside the point here.
fn is_valid(kind: &Kind, object: &Value) -> bool {
    let refusals = kind.validate_offline(object).refusals;
    let mut locations = refusals
        .iter()
        .map(|fault| Location::parse(fault.path().as_str()));
    locations.all(|location| location.is_in("metadata"))
}

/// A fragment, as server-side apply sends, converts to nothing but what its own fields imply.
pub(super) fn gains_no_field(direction: &Direction<'_>, fragment: &Value) -> Result<(), String> {
    let Direction { kind, from, to } = *direction;
    let views = Views::new(kind, fragment);
    let implied: Vec<Location> = leaves(fragment, from)
        .iter()
        .flat_map(|leaf| views.translate(&leaf.join(Segment::All), from, to))
        .collect();

    let converted = data(kind, &direction.convert(fragment)?);
    let annotations = converted["metadata"]["annotations"].as_object();
    let keys = annotations
        .into_iter()
        .flat_map(|annotations| annotations.keys());
    let mut found = leaves(&converted, to);
    found.extend(keys.map(|key| Location::annotation(key)));

    match found
        .iter()
        .find(|leaf| !implied.iter().any(|place| place.overlaps(leaf)))
    {
        Some(leaf) => Err(format!("a fragment gained {leaf}, and became {converted}")),
        None => Ok(()),
    }
}
