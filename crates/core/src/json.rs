//! Turns a typed value into JSON.

use serde::Serialize;
use serde_json::Value;

/// Serializes by way of text, because `serde_json::to_value` would turn `0.1_f32` into
/// 0.10000000149011612.
pub(crate) fn to_value(value: &impl Serialize) -> serde_json::Result<Value> {
    serde_json::from_slice(&serde_json::to_vec(value)?)
}
