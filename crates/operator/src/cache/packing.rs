//! Objects at rest as compressed JSON, which takes about a tenth of the memory of their Rust types.

use lz4_flex::block::{compress_with_dict, decompress_with_dict};
use serde::{Serialize, de::DeserializeOwned};
use std::sync::Arc;

/// An object as a store holds it.
pub(super) enum Held<K> {
    Whole(Arc<K>),
    Packed {
        bytes: Arc<[u8]>,
        json_length: usize,
        model: Arc<[u8]>,
    },
}

/// Objects of a kind are much alike, so each is stored as its difference from a model.
#[derive(Default)]
pub(super) struct Packer {
    model: Arc<[u8]>,
    bytes_since_model: usize,
}

impl Packer {
    pub(super) fn pack<K: Serialize + DeserializeOwned>(&mut self, object: Arc<K>) -> Held<K> {
        let Ok(json) = serde_json::to_vec(&*object) else {
            return Held::Whole(object);
        };
        // A time that falls before the year 0 in UTC is written in a form that is not read back.
        if str::from_utf8(&json).is_ok_and(|text| text.contains("\"-0"))
            && serde_json::from_slice::<K>(&json).is_err()
        {
            return Held::Whole(object);
        }
        let mut bytes = compress_with_dict(&json, &self.model);
        let json_length = json.len();
        self.bytes_since_model += bytes.len();
        // One that is unlike the model becomes the next, and so costs no more than its JSON. One that has only drifted
        // from it waits until the last has paid for itself.
        let has_drifted = bytes.len() > json_length / 6 && self.bytes_since_model > 4 * json_length;
        if bytes.len() > json_length / 2 || has_drifted {
            self.model = json.as_slice().into();
            self.bytes_since_model = 0;
            bytes = compress_with_dict(&json, &self.model);
        }
        Held::Packed {
            bytes: bytes.into(),
            json_length,
            model: self.model.clone(),
        }
    }
}

impl<K: DeserializeOwned> Held<K> {
    pub(super) fn open(self) -> Option<Arc<K>> {
        match self {
            Self::Whole(object) => Some(object),
            Self::Packed {
                bytes,
                json_length,
                model,
            } => {
                let json = decompress_with_dict(&bytes, json_length, &model).ok()?;
                serde_json::from_str(str::from_utf8(&json).ok()?).ok()
            }
        }
    }
}

impl<K> Clone for Held<K> {
    fn clone(&self) -> Self {
        match self {
            Self::Whole(object) => Self::Whole(object.clone()),
            Self::Packed {
                bytes,
                json_length,
                model,
            } => Self::Packed {
                bytes: bytes.clone(),
                json_length: *json_length,
                model: model.clone(),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_times_are_kept() {
        let time = serde_json::from_str(r#""0000-01-01T00:00:00+01:00""#).unwrap();
        let time = Arc::<k8s_openapi::apimachinery::pkg::apis::meta::v1::Time>::new(time);
        assert_eq!(Packer::default().pack(time.clone()).open(), Some(time));
    }

    #[test]
    fn the_model_follows_objects_that_drift_from_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut packer = Packer::default();
        let [spec, status] =
            [700, 300].map(|length| String::from_iter((0..length).map(|_| random.alphanumeric())));
        packer.pack(Arc::new(spec.clone()));
        let last = (0..20)
            .map(|number| packer.pack(Arc::new(format!("{spec}{status}{number}"))))
            .collect::<Vec<_>>()
            .pop();
        assert!(matches!(last, Some(Held::Packed { bytes, .. }) if bytes.len() < 50));
    }

    #[test]
    fn objects_of_any_size_outlive_their_model_and_alike_ones_are_small() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut packer = Packer::default();
        let mut text = |length| String::from_iter((0..length).map(|_| random.alphanumeric()));
        let shared = text(1000);
        let objects = [
            shared.clone() + "a",
            shared.clone() + "b",
            text(0),
            text(200_000),
            text(3),
            shared + "c",
        ];
        let held = objects.clone().map(|object| packer.pack(Arc::new(object)));
        assert!(matches!(&held[1], Held::Packed { bytes, .. } if bytes.len() < 50));
        assert_eq!(held.map(|it| String::clone(&it.open().unwrap())), objects);
    }
}
