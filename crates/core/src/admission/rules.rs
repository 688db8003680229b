//! A kind's typed rules, behind an interface that takes JSON.

use super::{Defaulter, Validator};
use crate::{Fault, Faults, Path, conversion::Document};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use std::collections::HashMap;

pub(crate) struct Rules<K> {
    pub(crate) defaulter: Option<Box<dyn Defaulter<K>>>,
    pub(crate) external_defaulter: Option<Box<dyn Defaulter<K>>>,
    pub(crate) validator: Option<Box<dyn Validator<K>>>,
    pub(crate) deletion_guard: Option<fn(&K) -> Option<Fault>>,
}

impl<K> Default for Rules<K> {
    fn default() -> Self {
        Self {
            defaulter: None,
            external_defaulter: None,
            validator: None,
            deletion_guard: None,
        }
    }
}

/// Every object here is at the stored version, and holds only values of the right types.
pub(crate) trait ErasedRules: Send + Sync {
    /// The object as its type serializes it, before and after defaulting, if that changes it.
    fn defaults(
        &self,
        object: &Document<'_>,
        stored: Option<&Document<'_>>,
        from_controller: bool,
    ) -> Option<(Value, Value)>;
    fn validate(&self, object: &Document<'_>, stored: Option<&Document<'_>>, faults: &mut Faults);
    fn guards_deletion(&self) -> bool;
    fn guard_deletion(&self, stored: &Document<'_>) -> Option<Fault>;
}

impl<K: Serialize + DeserializeOwned + 'static> ErasedRules for Rules<K> {
    fn defaults(
        &self,
        object: &Document<'_>,
        stored: Option<&Document<'_>>,
        from_controller: bool,
    ) -> Option<(Value, Value)> {
        let external = self
            .external_defaulter
            .as_ref()
            .filter(|_| !from_controller);
        if self.defaulter.is_none() && external.is_none() {
            return None;
        }
        let mut typed = object.decode::<K>().ok()?;
        // Most updates get no default, and text is cheaper to build than a tree.
        let before = serde_json::to_vec(&typed).ok()?;
        let stored = stored.and_then(|stored| stored.decode::<K>().ok());
        for defaulter in self.defaulter.iter().chain(external) {
            defaulter.default(&mut typed, stored.as_ref());
        }
        let mut after = Vec::with_capacity(before.len());
        serde_json::to_writer(&mut after, &typed).ok()?;
        let parse = |text: &[u8]| serde_json::from_slice(text).ok();
        (before != after).then(|| parse(&before).zip(parse(&after)))?
    }

    fn validate(&self, object: &Document<'_>, stored: Option<&Document<'_>>, faults: &mut Faults) {
        let object = decode::<K>(object);
        let stored = stored.map(decode::<K>);
        let check =
            |decoded: &Result<K, Fault>, faults: &mut Faults| match (decoded, &self.validator) {
                (Ok(object), Some(validator)) => validator.validate(object, faults),
                (Ok(_), None) => {}
                (Err(fault), _) => faults.refuse(fault.clone()),
            };
        check(&object, faults);
        if let Some(stored) = &stored
            && !faults.found.is_empty()
        {
            let mut inherited = Faults::new(faults.sent_version());
            check(stored, &mut inherited);
            let mut is_new = new_since(inherited.found.iter().map(|(_, fault)| fault));
            faults.found.retain(|(_, fault)| is_new(fault));
        }
        if let (Ok(object), Some(validator)) = (&object, &self.validator) {
            validator.validate_change(object, stored.and_then(Result::ok).as_ref(), faults);
        }
    }

    fn guards_deletion(&self) -> bool {
        self.deletion_guard.is_some()
    }

    fn guard_deletion(&self, stored: &Document<'_>) -> Option<Fault> {
        self.deletion_guard?(&stored.decode().ok()?)
    }
}

fn decode<K: DeserializeOwned>(object: &Document<'_>) -> Result<K, Fault> {
    object
        .decode()
        .map_err(|error| Fault::invalid_unshown(Path::new(error.path().to_string()), error.inner()))
}

/// Tells which faults an update adds. Each inherited fault excuses one like it, so a bad item cannot be repeated.
pub(super) fn new_since<'a>(
    inherited: impl Iterator<Item = &'a Fault>,
) -> impl FnMut(&Fault) -> bool {
    let mut excuses: HashMap<_, usize> = HashMap::new();
    inherited.for_each(|fault| *excuses.entry(fault.identity()).or_default() += 1);
    move |fault| match excuses.get_mut(&fault.identity()) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    }
}
