//! Works out what the copy of an object must be.

use super::{
    generation,
    records::{Copies, CopyRecord},
};
use crate::{
    error::Error,
    names::{original_creation_time_key, original_uid_key},
    object::{self, Key, is_crd_name, text, uid},
    objects::Objects,
    owners::{OwnerAction, OwnerActions, owner_keys, owners_in_group},
    state::State,
    translate::{Translators, ensure_nothing_dropped},
};
use serde_json::{Value, json};

/// The metadata that only a write to etcd can set.
const IDENTITY: [&str; 5] = [
    "uid",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

/// A copy as it must be.
pub(super) struct WantedCopy {
    /// It is at the work version. If it has a `deletionTimestamp` it must be terminating, and if it
    /// has a `generation` it must have at least that.
    pub(super) object: Value,
    /// Whether it lacks a reference, because that owner has no copy yet.
    awaits_owner: bool,
}

impl WantedCopy {
    /// The record of the `copy` that was written for this. It is incomplete while an owner is awaited.
    pub(super) fn record(&self, copy: &Value, original: &Value, group: &str) -> CopyRecord {
        if self.awaits_owner {
            CopyRecord::new(copy, uid(original), group)
        } else {
            CopyRecord::complete(copy, original, group)
        }
    }
}

/// The rules by which one migration makes its copies.
#[derive(Clone, Copy)]
pub(super) struct CopyRules<'a> {
    pub(super) group: &'a str,
    pub(super) translators: &'a Translators<'a>,
    pub(super) state: &'a State,
    pub(super) may_drop_fields: bool,
}

impl CopyRules<'_> {
    /// It fails if fields would be dropped that were not accepted.
    pub(super) fn wanted(
        &self,
        original: &Value,
        source: &Objects,
        copies: &Copies,
    ) -> Result<WantedCopy, Error> {
        if self.state.through_etcd {
            return Ok(WantedCopy {
                object: self.with_same_identity(original)?,
                awaits_owner: false,
            });
        }
        let mut object = self.with_new_identity(original)?;
        let awaits_owner = self.point_at_copies(&mut object, source, copies);
        Ok(WantedCopy {
            object,
            awaits_owner,
        })
    }

    /// The plan has looked for dropped fields, but objects may have gained some since.
    fn translate(&self, original: &Value) -> Result<Value, Error> {
        let translator = self.translators.for_object(original)?;
        let copy = translator.copy(original)?;
        if !self.may_drop_fields {
            let paths = translator.dropped_fields(original, &copy)?;
            if !paths.is_empty() {
                ensure_nothing_dropped(&[(Key::of(original), paths)])?;
            }
        }
        Ok(copy)
    }

    fn with_same_identity(&self, original: &Value) -> Result<Value, Error> {
        let mut copy = self.translate(original)?;
        for name in IDENTITY {
            if let Some(value) = original["metadata"].get(name) {
                copy["metadata"][name] = value.clone();
            }
        }
        // A server may keep no generation for a kind, and a CRD shows that as 1.
        copy["metadata"]["generation"] = json!(object::generation(original).max(1));
        Ok(copy)
    }

    fn with_new_identity(&self, original: &Value) -> Result<Value, Error> {
        let metadata = &original["metadata"];

        // Only the staging version takes the unknown field with which a generation is raised.
        let mut copy;
        if self.state.uses_staging_version() && generation::is_raised(original) {
            copy = self.translate(original)?;
            copy["metadata"]["generation"] = json!(object::generation(original));
        } else {
            let mut lowered = original.clone();
            generation::lower_observed(&mut lowered);
            copy = self.translate(&lowered)?;
        }
        if object::is_terminating(original) {
            copy["metadata"]["deletionTimestamp"] = metadata["deletionTimestamp"].clone();
        }

        // An object that has been migrated before keeps its first creation time, and so its place
        // in any order by age.
        let time_key = original_creation_time_key(self.group);
        let creation_time = metadata["annotations"]
            .get(&time_key)
            .unwrap_or(&metadata["creationTimestamp"]);

        let annotations = &mut copy["metadata"]["annotations"];
        annotations[original_uid_key(self.group)] = json!(uid(original));
        annotations[time_key] = json!(text(creation_time));
        Ok(copy)
    }

    /// Points the copy's references at its owners' copies, and returns whether one has none yet.
    ///
    /// They name the work version, at which the garbage collector finds the copies whoever answers
    /// the source's versions.
    fn point_at_copies(&self, copy: &mut Value, source: &Objects, copies: &Copies) -> bool {
        let mut actions = OwnerActions::new(self.group);
        let mut awaits_owner = false;
        for reference in owners_in_group(copy, self.group) {
            let owner_uid = text(&reference["uid"]);
            // Such an owner is left behind, and the garbage collector must not miss it.
            if !is_crd_name(text(&reference["name"])) {
                actions.insert(owner_uid, OwnerAction::Remove);
            }
            for key in owner_keys(&reference, copy) {
                let record = copies.get(&key);
                let original = source.packed().get(&key);
                if let Some(record) = record.filter(|record| record.original_uid == owner_uid) {
                    let version = &self.state.work_version;
                    actions.insert(owner_uid, OwnerAction::point(version, &record.uid));
                } else if original.is_some_and(|original| original.uid == owner_uid) {
                    actions.insert(owner_uid, OwnerAction::Remove);
                    awaits_owner = true;
                }
            }
        }
        actions.apply(copy);
        awaits_owner
    }
}
