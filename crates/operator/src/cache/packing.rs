//! Holds objects as compressed JSON, which takes about a tenth of the memory of their Rust types.

use lz4_flex::block::{compress_with_dict, decompress_with_dict};
use serde::{Serialize, de::DeserializeOwned};
use std::sync::Arc;

/// An object as a store holds it. It is cheap to clone.
pub(super) enum Stored<K> {
    Whole(Arc<K>),
    Packed(Packed),
}

#[derive(Clone)]
pub(super) struct Packed {
    bytes: Arc<[u8]>,
    json_length: usize,
    dictionary: Arc<[u8]>,
}

/// Compresses objects with LZ4.
///
/// Objects of one kind are much alike, so the JSON of a recent one serves as the dictionary for the
/// next. Each packed object keeps its own dictionary alive.
#[derive(Default)]
pub(super) struct Packer {
    dictionary: Arc<[u8]>,
    /// How many compressed bytes have been made with this dictionary.
    bytes_packed: usize,
}

impl Packer {
    /// An object that would not survive the round trip through JSON is left whole.
    pub(super) fn pack<K: Serialize + DeserializeOwned>(&mut self, object: Arc<K>) -> Stored<K> {
        let Ok(json) = serde_json::to_vec(&*object) else {
            return Stored::Whole(object);
        };
        // A time that falls before the year 0 in UTC is written in a form that cannot be read back.
        let may_have_such_time = str::from_utf8(&json).is_ok_and(|text| text.contains("\"-0"));
        if may_have_such_time && serde_json::from_slice::<K>(&json).is_err() {
            return Stored::Whole(object);
        }

        let mut bytes = compress_with_dict(&json, &self.dictionary);
        self.bytes_packed += bytes.len();
        if self.needs_new_dictionary(json.len(), bytes.len()) {
            self.dictionary = json.as_slice().into();
            self.bytes_packed = 0;
            bytes = compress_with_dict(&json, &self.dictionary);
        }

        Stored::Packed(Packed {
            bytes: bytes.into(),
            json_length: json.len(),
            dictionary: self.dictionary.clone(),
        })
    }

    /// A new dictionary costs as much as one object's JSON. That pays at once for an object that
    /// hardly compresses. For one that only compresses poorly, it pays if that keeps happening.
    fn needs_new_dictionary(&self, json_length: usize, packed_length: usize) -> bool {
        let hardly_compresses = packed_length > json_length / 2;
        let compresses_poorly = packed_length > json_length / 6;
        hardly_compresses || (compresses_poorly && self.bytes_packed > 4 * json_length)
    }
}

impl<K: DeserializeOwned> Stored<K> {
    /// `None` only if `K` cannot decode what it serialized.
    pub(super) fn unpack(&self) -> Option<Arc<K>> {
        let packed = match self {
            Self::Whole(object) => return Some(object.clone()),
            Self::Packed(packed) => packed,
        };
        let json =
            decompress_with_dict(&packed.bytes, packed.json_length, &packed.dictionary).ok()?;
        serde_json::from_str(str::from_utf8(&json).ok()?).ok()
    }
}

// A derived `Clone` would require it of `K`.
impl<K> Clone for Stored<K> {
    fn clone(&self) -> Self {
        match self {
            Self::Whole(object) => Self::Whole(object.clone()),
            Self::Packed(packed) => Self::Packed(packed.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    fn random_text(random: &mut Rng, length: usize) -> String {
        (0..length).map(|_| random.alphanumeric()).collect()
    }

    fn is_small(stored: &Stored<String>) -> bool {
        matches!(stored, Stored::Packed(packed) if packed.bytes.len() < 50)
    }

    #[test]
    fn the_earliest_times_are_kept() {
        let time: Arc<Time> = serde_json::from_str(r#""0000-01-01T00:00:00+01:00""#).unwrap();
        assert_eq!(Packer::default().pack(time.clone()).unpack(), Some(time));
    }

    #[test]
    fn the_dictionary_follows_objects_that_drift_from_it() {
        let mut random = Rng::with_seed(1);
        let spec = random_text(&mut random, 700);
        let status = random_text(&mut random, 300);

        let mut packer = Packer::default();
        let mut last = packer.pack(Arc::new(spec.clone()));
        for number in 0..20 {
            last = packer.pack(Arc::new(format!("{spec}{status}{number}")));
        }
        assert!(is_small(&last));
    }

    #[test]
    fn objects_of_any_size_outlive_their_dictionary_and_alike_ones_are_small() {
        let mut random = Rng::with_seed(1);
        let shared = random_text(&mut random, 1000);
        let objects = [
            format!("{shared}a"),
            format!("{shared}b"),
            String::new(),
            random_text(&mut random, 200_000),
            random_text(&mut random, 3),
            format!("{shared}c"),
        ];

        let mut packer = Packer::default();
        let stored = objects.clone().map(|object| packer.pack(Arc::new(object)));
        assert!(is_small(&stored[1]));
        for (stored, object) in stored.iter().zip(objects) {
            assert_eq!(stored.unpack(), Some(Arc::new(object)));
        }
    }
}
