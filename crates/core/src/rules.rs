//! A kind's typed defaults and rules, and the interface through which admission calls them on JSON.

use crate::{Fault, Faults, FieldRules, Path, fault::InheritedFaults, json};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// Fills in unset fields. Running it twice must give the same result as running it once.
///
/// Any `fn(&mut K, Option<&K>)` is a defaulter. [`Kind`](crate::Kind) has an example.
pub trait Defaulter<K>: Send + Sync + 'static {
    /// `stored` is the object being replaced, or `None` on create.
    fn default(&self, object: &mut K, stored: Option<&K>);
}

impl<K, F: Fn(&mut K, Option<&K>) + Send + Sync + 'static> Defaulter<K> for F {
    fn default(&self, object: &mut K, stored: Option<&K>) {
        self(object, stored);
    }
}

/// Finds what is wrong with an object.
///
/// Any `fn(&K, &mut Faults)` is a validator. Implement the trait to compare an update with the
/// stored object as well.
///
/// A write to the scale subresource is checked as an update between two objects that hold only
/// their replica counts.
pub trait Validator<K>: Send + Sync + 'static {
    /// Checks the object by itself. On update, faults that the stored object already has are let
    /// through, so that it can still be labelled, repaired and deleted.
    fn validate(&self, object: &K, faults: &mut Faults);

    /// Checks the change from `stored`, which is `None` on create. Every fault found here counts.
    fn validate_change(&self, _object: &K, _stored: Option<&K>, _faults: &mut Faults) {}
}

impl<K, F: Fn(&K, &mut Faults) + Send + Sync + 'static> Validator<K> for F {
    fn validate(&self, object: &K, faults: &mut Faults) {
        self(object, faults);
    }
}

/// The functions that an author gave for the kind that is stored as `K`.
pub(crate) struct Rules<K> {
    pub(crate) table: FieldRules,
    pub(crate) defaulter: Option<Box<dyn Defaulter<K>>>,
    pub(crate) external_defaulter: Option<Box<dyn Defaulter<K>>>,
    pub(crate) validator: Option<Box<dyn Validator<K>>>,
    pub(crate) deletion_guard: Option<DeletionGuard<K>>,
}

type DeletionGuard<K> = Box<dyn Fn(&K) -> Option<Fault> + Send + Sync>;

impl<K> Default for Rules<K> {
    fn default() -> Self {
        Self {
            table: FieldRules::new(),
            defaulter: None,
            external_defaulter: None,
            validator: None,
            deletion_guard: None,
        }
    }
}

impl<K: 'static> Rules<K> {
    /// Validates one object by itself. An object that did not decode has that as its only fault.
    fn validate_alone(&self, object: &Value, decoded: &Result<K, Fault>, faults: &mut Faults) {
        let decoded = match decoded {
            Ok(decoded) => decoded,
            Err(fault) => return faults.refuse(fault.clone()),
        };
        faults.refuse(self.table.faults(object));
        if let Some(validator) = &self.validator {
            validator.validate(decoded, faults);
        }
    }
}

/// An object as its Rust type serializes it, before and after the defaulters ran.
pub(crate) struct Defaulted {
    pub(crate) before: Value,
    pub(crate) after: Value,
}

/// [`Rules`] without their type parameter.
///
/// Every object given to them is at the stored version, and has been pruned by its schema.
pub(crate) trait ErasedRules: Send + Sync {
    /// Runs the defaulters. Returns `None` if the object does not decode, which validation reports.
    fn run_defaulters(
        &self,
        object: &Value,
        stored: Option<&Value>,
        from_controller: bool,
    ) -> Option<Defaulted>;

    /// Adds the faults that `object` has and `stored` did not, and those of the change itself.
    fn validate(&self, object: &Value, stored: Option<&Value>, faults: &mut Faults);

    fn guards_deletion(&self) -> bool;

    fn guard_deletion(&self, stored: &Value) -> Option<Fault>;
}

impl<K: Serialize + DeserializeOwned + 'static> ErasedRules for Rules<K> {
    fn run_defaulters(
        &self,
        object: &Value,
        stored: Option<&Value>,
        from_controller: bool,
    ) -> Option<Defaulted> {
        let mut object = decode::<K>(object).ok()?;
        let stored = stored.and_then(|stored| decode::<K>(stored).ok());
        let before = json::to_value(&object).ok()?;

        if self.table.has_defaults() {
            let mut defaulted = before.clone();
            self.table.apply_defaults(&mut defaulted);
            object = decode(&defaulted).ok()?;
        }
        if let Some(defaulter) = &self.defaulter {
            defaulter.default(&mut object, stored.as_ref());
        }
        if let Some(defaulter) = &self.external_defaulter
            && !from_controller
        {
            defaulter.default(&mut object, stored.as_ref());
        }

        let after = json::to_value(&object).ok()?;
        Some(Defaulted { before, after })
    }

    fn validate(&self, object: &Value, stored: Option<&Value>, faults: &mut Faults) {
        let decoded = decode::<K>(object);
        let decoded_stored = stored.map(decode::<K>);
        self.validate_alone(object, &decoded, faults);

        if let (Some(stored), Some(decoded_stored)) = (stored, &decoded_stored) {
            let mut stored_faults = Faults::new(faults.sent_version());
            self.validate_alone(stored, decoded_stored, &mut stored_faults);
            let stored_faults = stored_faults.found.iter().map(|(_, fault)| fault);
            let mut inherited = InheritedFaults::new(stored_faults);
            faults.found.retain(|(_, fault)| !inherited.take(fault));
            faults.refuse(self.table.change_faults(object, stored));
        }

        if let Ok(object) = &decoded
            && let Some(validator) = &self.validator
        {
            let stored = decoded_stored.and_then(Result::ok);
            validator.validate_change(object, stored.as_ref(), faults);
        }
    }

    fn guards_deletion(&self) -> bool {
        self.deletion_guard.is_some()
    }

    fn guard_deletion(&self, stored: &Value) -> Option<Fault> {
        let guard = self.deletion_guard.as_ref()?;
        guard(&decode(stored).ok()?)
    }
}

fn decode<K: DeserializeOwned>(object: &Value) -> Result<K, Fault> {
    serde_path_to_error::deserialize(object).map_err(|error| {
        let path = Path::new(error.path().to_string());
        Fault::invalid_unshown(path, error.inner())
    })
}
