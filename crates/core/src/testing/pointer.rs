//! Addresses the parts of an object by JSON pointer, as in RFC 6901.

use serde_json::Value;

/// The pointers of all the fields that are not inside a list, each before those of its own fields.
pub(super) fn field_pointers(object: &Value) -> Vec<String> {
    let Some(fields) = object.as_object() else {
        return Vec::new();
    };
    let mut pointers = Vec::new();
    for (name, field) in fields {
        let pointer = format!("/{}", escape(name));
        pointers.push(pointer.clone());
        for below in field_pointers(field) {
            pointers.push(format!("{pointer}{below}"));
        }
    }
    pointers
}

pub(super) fn remove(object: &mut Value, pointer: &str) {
    if let Some((parent, name)) = pointer.rsplit_once('/')
        && let Some(Value::Object(fields)) = object.pointer_mut(parent)
    {
        fields.remove(&unescape(name));
    }
}

pub(super) fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

fn unescape(name: &str) -> String {
    name.replace("~1", "/").replace("~0", "~")
}
