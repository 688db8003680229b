//! Reads objects as the API server has stored them.
//!
//! No webhook sees a write to a status, so a status can hold JSON that serde_json refuses: nesting
//! past its recursion limit, or the key that it reserves. Such an object must not fail the list or
//! the watch that it arrives in.

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value, json};
use serde_path_to_error::Segment;
use std::fmt;

/// The key that serde_json reserves for its `RawValue`. It does not read an object that starts with
/// this key as data.
pub const RAW_VALUE_KEY: &str = "$serde_json::private::RawValue";

/// How many levels are kept. This leaves room for the list around an object, below serde_json's own
/// limit of 128.
const MAX_DEPTH: usize = 120;

/// One object from the API server, as JSON text that is safe to parse.
///
/// Deserialize into this first wherever one odd object must not fail a whole list. It takes any
/// object, and leaves out `managedFields` and the parts that serde_json would refuse.
///
/// ```
/// use slipway_core::StoredObject;
///
/// let deep = "[".repeat(200) + &"]".repeat(200);
/// let text = format!(r#"{{"spec": {{"size": 3}}, "status": {{"notes": {deep}}}}}"#);
/// let object: serde_json::Value = serde_json::from_str::<StoredObject>(&text)?.decode()?;
/// assert_eq!(object["spec"]["size"], 3);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct StoredObject {
    json: String,
    omitted: Omitted,
}

/// What had to be left out of an object, outside its status.
#[derive(Clone, Copy, Debug, Default)]
struct Omitted {
    deep_value: bool,
    reserved_key: bool,
}

impl StoredObject {
    /// The object's text.
    pub fn as_json(&self) -> &str {
        &self.json
    }

    /// Whether the object had [`RAW_VALUE_KEY`] outside its status.
    pub fn has_reserved_key(&self) -> bool {
        self.omitted.reserved_key
    }

    /// Decodes the object. A missing spec counts as an empty one.
    ///
    /// Status fields that do not fit `K` are left out. The other status fields stay, because a
    /// controller that saw none of them would write them again on every reconcile.
    ///
    /// It fails if anything outside the status was left out, so that nobody acts on part of a spec.
    pub fn decode<K: DeserializeOwned>(&self) -> serde_json::Result<K> {
        if self.omitted.deep_value || self.omitted.reserved_key {
            return Err(Error::custom(
                "it nests too deeply or has a reserved key, outside its status",
            ));
        }
        serde_json::from_str(&self.json)
            .or_else(|_| decode_leniently(serde_json::from_str(&self.json)?))
    }

    /// Decodes the object's type and metadata, with an empty spec and no status.
    pub fn decode_metadata<K: DeserializeOwned>(&self) -> serde_json::Result<K> {
        let mut object: Map<String, Value> = serde_json::from_str(&self.json)?;
        object.retain(|field, _| matches!(field.as_str(), "apiVersion" | "kind" | "metadata"));
        decode_leniently(object)
    }
}

/// Decodes the object, and removes status fields for as long as they make that fail.
fn decode_leniently<K: DeserializeOwned>(mut object: Map<String, Value>) -> serde_json::Result<K> {
    object.entry("spec").or_insert_with(|| json!({}));
    loop {
        let error = match serde_path_to_error::deserialize(&object) {
            Ok(decoded) => return Ok(decoded),
            Err(error) => error,
        };
        if remove_status_field(&mut object, error.path()) {
            continue;
        }
        // No single field is to blame, so try once more without any status.
        if object.remove("status").is_none() {
            return Err(error.into_inner());
        }
    }
}

/// Removes the field of the status that `path` leads into. Returns whether there was one.
fn remove_status_field(object: &mut Map<String, Value>, path: &serde_path_to_error::Path) -> bool {
    let segments: Vec<&Segment> = path.iter().collect();
    if let [Segment::Map { key: top }, Segment::Map { key: field }, ..] = segments[..]
        && top == "status"
        && let Some(Value::Object(status)) = object.get_mut("status")
    {
        return status.remove(field).is_some();
    }
    false
}

impl<'de> Deserialize<'de> for StoredObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut output = Output::default();
        deserializer.deserialize_map(Copier {
            output: &mut output,
            section: Section::Root,
            depth: 0,
        })?;
        let json = String::from_utf8(output.json).map_err(Error::custom)?;
        Ok(Self {
            json,
            omitted: output.omitted,
        })
    }
}

#[derive(Default)]
struct Output {
    json: Vec<u8>,
    omitted: Omitted,
}

/// The part of the object that a value is in. `Status` covers every level below the status too.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Root,
    Metadata,
    Status,
    Other,
}

/// Copies one value to the output. What it leaves out is read as `IgnoredAny`, which has no
/// recursion limit.
struct Copier<'a> {
    output: &'a mut Output,
    section: Section,
    depth: usize,
}

impl Copier<'_> {
    fn write<E: Error>(&mut self, scalar: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(&mut self.output.json, &scalar).map_err(E::custom)
    }

    fn child(&mut self, name: &str) -> Copier<'_> {
        let section = match (self.section, name) {
            (Section::Root, "metadata") => Section::Metadata,
            (Section::Root, "status") | (Section::Status, _) => Section::Status,
            _ => Section::Other,
        };
        Copier {
            output: self.output,
            section,
            depth: self.depth + 1,
        }
    }

    /// Ends a list or an object, without the comma that was written after its last member.
    fn close(self, bracket: u8) {
        self.output.json.pop_if(|last| *last == b',');
        self.output.json.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for Copier<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        if self.depth < MAX_DEPTH {
            return deserializer.deserialize_any(self);
        }
        IgnoredAny::deserialize(deserializer)?;
        if self.section != Section::Status {
            self.output.omitted.deep_value = true;
        }
        self.write(())
    }
}

impl<'de> Visitor<'de> for Copier<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a Kubernetes object")
    }

    fn visit_unit<E: Error>(mut self) -> Result<(), E> {
        self.write(())
    }

    fn visit_bool<E: Error>(mut self, value: bool) -> Result<(), E> {
        self.write(value)
    }

    fn visit_i64<E: Error>(mut self, value: i64) -> Result<(), E> {
        self.write(value)
    }

    fn visit_u64<E: Error>(mut self, value: u64) -> Result<(), E> {
        self.write(value)
    }

    fn visit_f64<E: Error>(mut self, value: f64) -> Result<(), E> {
        self.write(value)
    }

    fn visit_str<E: Error>(mut self, value: &str) -> Result<(), E> {
        self.write(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.output.json.push(b'[');
        while items.next_element_seed(self.child(""))?.is_some() {
            self.output.json.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        self.output.json.push(b'{');
        while let Some(name) = fields.next_key::<String>()? {
            if name == RAW_VALUE_KEY {
                fields.next_value::<IgnoredAny>()?;
                if self.section != Section::Status {
                    self.output.omitted.reserved_key = true;
                }
            } else if self.section == Section::Metadata && name == "managedFields" {
                fields.next_value::<IgnoredAny>()?;
            } else {
                self.write(&name)?;
                self.output.json.push(b':');
                fields.next_value_seed(self.child(&name))?;
                self.output.json.push(b',');
            }
        }
        self.close(b'}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use k8s_openapi::api::apps::v1::Deployment;

    fn read<K: DeserializeOwned>(text: &str) -> serde_json::Result<K> {
        serde_json::from_str::<Vec<StoredObject>>(&format!("[{text}]")).unwrap()[0].decode()
    }

    #[test]
    fn an_ordinary_object_loses_only_its_managed_fields() {
        let spec =
            json!({"managedFields": 1, "é\n": [[], {}, null, true, -1, 0.1, u64::MAX, ",", [","]]});
        let object =
            json!({"metadata": {"managedFields": [{"manager": "a"}], "name": "a"}, "spec": spec});
        assert_eq!(
            read::<Value>(&object.to_string()).unwrap(),
            json!({"metadata": {"name": "a"}, "spec": spec})
        );
    }

    #[test]
    fn what_the_parser_refuses_is_left_out_of_a_status_and_fails_a_spec() {
        let deep = r#"{"a":"#.repeat(5000) + "1" + &"}".repeat(5000);
        for odd in [
            deep,
            format!(r#"{{"{RAW_VALUE_KEY}": "1"}}"#),
            format!(r#"[{{"a": 1, "{RAW_VALUE_KEY}": 1}}]"#),
        ] {
            let object: Value =
                read(&format!(r#"{{"status": {{"odd": {odd}, "phase": "Up"}}}}"#)).unwrap();
            assert_eq!(object["status"]["phase"], "Up");
            let error = read::<Value>(&format!(r#"{{"spec": {odd}}}"#)).unwrap_err();
            assert!(error.to_string().contains("outside its status"), "{error}");
        }
    }

    #[test]
    fn only_the_status_fields_that_do_not_fit_are_dropped() {
        let object = json!({"status": {"replicas": "many", "conditions": [7], "readyReplicas": 2}});
        assert_eq!(
            json!(read::<Deployment>(&object.to_string()).unwrap().status),
            json!({"readyReplicas": 2})
        );
        assert_eq!(read::<Deployment>(r#"{"status": 7}"#).unwrap().status, None);

        let error = read::<Deployment>(r#"{"spec": {"replicas": "many"}}"#).unwrap_err();
        assert!(error.to_string().contains("many"));
    }
}
