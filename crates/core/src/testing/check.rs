//! Holds a kind's conversions to their laws, on random objects.

use super::{
    data::{data, leaves},
    generate::Generator,
    laws::{self, Direction, Law},
    shrink::shrink,
};
use crate::{Kind, conversion::Converter};
use serde_json::{Value, json};

/// The failure of [`check_conversion`]. Its message says which law was broken, and on what object.
#[derive(thiserror::Error)]
#[error("{law}, on {object}")]
pub struct BrokenLaw {
    law: String,
    object: Value,
}

impl BrokenLaw {
    /// The smallest object found that breaks the law.
    pub fn object(&self) -> &Value {
        &self.object
    }
}

/// Tests unwrap this, so it prints as its message.
impl std::fmt::Debug for BrokenLaw {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{self}")
    }
}

/// Checks the conversion between every two versions, on `cases` random objects each way. The first
/// object has every field set, so a field that a table forgets always shows. An object that breaks
/// a law is shrunk before it is reported.
///
/// - The output fits the other version's schema, and its annotation keys are legal.
/// - A round trip changes nothing, apart from the spelling annotation, nulls and empty objects.
/// - A status survives a round trip without the help of annotations.
/// - An edit at either version is not undone by what annotations keep.
/// - No version requires a field that it cannot show for a valid stored object.
/// - A fragment gains no field that it does not imply, unless it is converted as a whole object.
/// - Damaged objects convert too.
///
/// Random text seldom parses. Give a field an example, `#[schemars(example = ...)]`, to have that
/// among its values.
pub fn check_conversion(kind: &Kind, seed: u64, cases: usize) -> Result<(), BrokenLaw> {
    let mut generator = Generator::new(seed);
    for (index, one) in kind.versions.all.iter().enumerate() {
        for other in &kind.versions.all[..index] {
            let forward = Direction {
                kind,
                from: one,
                to: other,
            };
            check_direction(&forward, &mut generator, cases)?;
            check_direction(&forward.reversed(), &mut generator, cases)?;
        }
    }
    Ok(())
}

fn check_direction(
    direction: &Direction<'_>,
    generator: &mut Generator,
    cases: usize,
) -> Result<(), BrokenLaw> {
    let back = direction.reversed();
    for case in 0..cases {
        let fullness = if case == 0 {
            1.0
        } else {
            0.3 + 0.7 * generator.rng.f64()
        };
        let mut object = generator.object(direction.kind, &direction.from.name, fullness);
        require(&laws::FOR_WHOLE_OBJECTS, direction, &object)?;

        if let Ok(mut converted) = direction.convert(&object) {
            edit(&mut converted, &back, generator);
            require(&laws::FOR_WHOLE_OBJECTS, &back, &converted)?;
        }

        let fragment = fragment_of(&object, direction, generator);
        require(
            &[laws::is_storable, laws::round_trips],
            direction,
            &fragment,
        )?;
        if !direction.passes(Converter::is_whole) {
            require(&[laws::gains_no_field], direction, &fragment)?;
        }

        generator.damage(&mut object);
        require(&[laws::is_total], direction, &object)?;
    }
    Ok(())
}

fn require(laws: &[Law], direction: &Direction<'_>, object: &Value) -> Result<(), BrokenLaw> {
    for law in laws {
        if let Err(complaint) = law(direction, object) {
            let still_fails = |smaller: &Value| law(direction, smaller).is_err();
            let object = shrink(object.clone(), &direction.from.schema, still_fails);
            return Err(BrokenLaw {
                law: law(direction, &object).err().unwrap_or(complaint),
                object,
            });
        }
    }
    Ok(())
}

/// Changes, removes or reorders some fields of an object whose annotations keep others.
fn edit(object: &mut Value, direction: &Direction<'_>, generator: &mut Generator) {
    let version = direction.from;
    let other = generator.object(direction.kind, &version.name, 0.9);
    for leaf in leaves(object, version) {
        let is_required = version
            .schema
            .find(&leaf)
            .is_some_and(|schema| schema.required);
        match (generator.rng.u8(0..6), leaf.get(object), leaf.get(&other)) {
            (0, _, _) if !is_required => leaf.set(object, None),
            (1, _, Some(new)) => leaf.set(object, Some(new.clone())),
            (2, Some(Value::Array(ours)), Some(Value::Array(theirs))) => {
                let mut items = [ours.as_slice(), theirs].concat();
                generator.rng.shuffle(&mut items);
                items.pop();
                leaf.set(object, Some(items.into()));
            }
            _ => {}
        }
    }
}

/// Cuts the object down to one field, as server-side apply does.
fn fragment_of(object: &Value, direction: &Direction<'_>, generator: &mut Generator) -> Value {
    let mut fragment = data(direction.kind, object);
    fragment["metadata"] = json!({});
    let mut others = leaves(&fragment, direction.from);
    generator.rng.shuffle(&mut others);

    // A function need not take half of a status, and nothing could be kept if it failed.
    let computes = direction.passes(Converter::looks_into_values);
    if let Some(kept) = others
        .iter()
        .position(|leaf| !(computes && leaf.is_in("status")))
    {
        others.remove(kept);
    }
    for leaf in others {
        leaf.set(&mut fragment, None);
    }
    data(direction.kind, &fragment)
}
