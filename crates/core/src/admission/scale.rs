//! Validates a write to the scale subresource.

use super::{request::Request, verdict::Verdict};
use crate::{Fault, Kind, Path, location::Location, schema::Schema, versions::Version};
use serde_json::{Value, json};

impl Kind {
    /// Checks a write to the scale subresource by the rules for an update.
    ///
    /// Such a request has only the two counts. So the rules see objects that hold just those, and
    /// zero values in the fields that the schema requires.
    pub fn validate_scale(&self, version: &str, replicas: i64, stored_replicas: i64) -> Verdict {
        let objects_at = |version: &Version| {
            let object = self.object_with_replicas(version, replicas)?;
            Some((object, self.object_with_replicas(version, stored_replicas)?))
        };
        let served = self.version(version).ok();
        let Some((served, mut objects)) = served.zip(served.and_then(objects_at)) else {
            let detail = "this version has no scale subresource";
            return Fault::forbidden(Path::new("spec.replicas"), detail).into();
        };

        // A function may need more than this object has. The count must not go unchecked for that.
        let stored_version = self.versions.stored();
        let converted = self.prepare(served, &objects.0).object;
        let count_path = self.replicas_path(stored_version).map(Location::parse);
        if count_path.is_some_and(|path| path.get(&converted).is_none())
            && let Some(at_stored_version) = objects_at(stored_version)
        {
            objects = at_stored_version;
        }

        let (object, stored) = objects;
        let mut verdict = self.validate(Request::new(&object, Some(&stored)));
        // What the made-up values provoke is no news to the client.
        let unchanged = self.validate(Request::new(&stored, Some(&stored)));
        verdict
            .warnings
            .retain(|warning| !unchanged.warnings.contains(warning));
        verdict
    }

    fn object_with_replicas(&self, version: &Version, replicas: i64) -> Option<Value> {
        let mut object = json!({"apiVersion": self.api_version(version), "metadata": {}});
        let mut field = &mut object;
        let mut schema = Some(&version.schema);
        for name in self.replicas_path(version)?.split('.') {
            schema = schema.and_then(|parent| parent.at(name));
            field = field.as_object_mut()?.entry(name).or_insert(Value::Null);
            *field = schema
                .map(Schema::minimal)
                .filter(Value::is_object)
                .unwrap_or(json!({}));
        }
        *field = json!(replicas);
        Some(object)
    }
}
