//! Decoding in which one bad object cannot fail a whole list.

use super::Cached;
use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::value::{RawValue, to_raw_value};
use std::{borrow::Cow, collections::BTreeMap};

/// Either is without `managedFields`.
#[derive(Clone, Debug)]
pub(crate) enum Lenient<K> {
    Whole(K),
    Undecodable(Box<ObjectMeta>),
}

impl<'de, K: Cached> Deserialize<'de> for Lenient<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        if let Ok(object) = serde_json::from_str::<K>(&without_owners(json.get())) {
            return Ok(Self::Whole(object));
        }
        let fields = serde_json::from_str(json.get()).map_err(Error::custom)?;
        salvage(fields).map_err(Error::custom)
    }
}

/// `managedFields` would take longer to decode than all the rest, so they are cut out of the text.
fn without_owners(json: &str) -> Cow<'_, str> {
    #[derive(Deserialize)]
    struct Object<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
    }
    #[derive(Deserialize)]
    struct Metadata<'a> {
        #[serde(borrow, rename = "managedFields")]
        owners: &'a RawValue,
    }

    let Ok(Object { metadata: Metadata { owners } }) = serde_json::from_str(json) else { return json.into() };
    let start = owners.get().as_ptr().addr() - json.as_ptr().addr();
    [&json[..start], "null", &json[start + owners.get().len()..]].concat().into()
}

/// Stored objects may lack a spec, and no webhook checks what is written to status or managedFields.
fn salvage<K: Cached>(mut fields: BTreeMap<String, Box<RawValue>>) -> serde_json::Result<Lenient<K>> {
    let mut metadata: BTreeMap<String, Box<RawValue>> =
        serde_json::from_str(fields.get("metadata").map_or("{}", |json| json.get()))?;
    metadata.remove("managedFields");
    let metadata = to_raw_value(&metadata)?;
    fields.insert("metadata".to_owned(), metadata.clone());
    fields.entry("spec".to_owned()).or_insert(RawValue::from_string("{}".to_owned())?);
    let decode = |fields: &BTreeMap<_, _>| serde_json::from_str(&serde_json::to_string(fields)?);
    let object = decode(&fields).or_else(|_| {
        fields.remove("status");
        decode(&fields)
    });
    object.map(Lenient::Whole).or_else(|_| serde_json::from_str(metadata.get()).map(Lenient::Undecodable))
}

impl<K: Cached> Resource for Lenient<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind(_: &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Whole(object) => object.meta(),
            Self::Undecodable(metadata) => metadata,
        }
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        match self {
            Self::Whole(object) => object.meta_mut(),
            Self::Undecodable(metadata) => metadata,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use k8s_openapi::api::apps::v1::Deployment;
    use serde_json::json;

    #[test]
    fn a_bad_status_is_dropped_and_a_bad_spec_leaves_the_metadata() {
        let list = json!([
                    {"metadata": {"name": "a"}, "spec": {"replicas": 2}, "status": {"replicas": "many"}},
                    {"metadata": {"name": "b"}, "spec": {"replicas": "many"}},
        {"metadata": {"managedFields": [{"manager": "é"}], "name": "c"}},
                ]);
        let decoded: Vec<Lenient<Deployment>> = serde_json::from_str(&list.to_string()).unwrap();
        let [Lenient::Whole(a), Lenient::Undecodable(b), Lenient::Whole(c)] = &decoded[..] else {
            panic!("{decoded:?}")
        };
        assert_eq!((a.spec.as_ref().unwrap().replicas, &a.status), (Some(2), &None));
        assert_eq!(b.name.as_deref(), Some("b"));
        assert_eq!(json!(c.metadata), json!({"name": "c"}));
    }
}
