//! Which item of one list is which of another, even where the merge key repeats.

use crate::openapi::Schema;
use serde_json::Value;

/// It is unique within its list.
#[derive(Clone, PartialEq)]
pub(super) struct Identity {
    keys: Vec<Value>,
    /// Sets apart items that agree in every key, such as two `env` entries of one name.
    repeat: usize,
}

/// The identities of the items of the last manifest, the new one and the live object.
pub(super) fn identify(
    lists @ [last, desired, live]: [&[Value]; 3],
    schema: Schema<'_>,
) -> [Vec<Identity>; 3] {
    let keys = |item: &Value| {
        let Some(key) = schema.merge_key() else {
            return vec![item.clone()];
        };
        let [before, now, there] =
            lists.map(|list| list.iter().filter(|other| other[key] == item[key]).count());
        // Our only port 53 is still that port when its protocol is edited.
        let is_plain = before == 1 && now <= 1 && there <= 1;
        let further = schema
            .list_keys()
            .filter(|_| !is_plain)
            .map(|name| key_of(item, name));
        [item[key].clone()].into_iter().chain(further).collect()
    };
    let [last_ids, desired_ids] =
        [last, desired].map(|list| numbered(list.iter().map(keys), vec![None; list.len()]));

    // Among repeats, a live item that looks like one of ours is that one, wherever it stands.
    let live_keys = Vec::from_iter(live.iter().map(keys));
    let mut known = vec![None; live.len()];
    for (ours, identity) in last
        .iter()
        .zip(&last_ids)
        .chain(desired.iter().zip(&desired_ids))
    {
        let is_twin = |at: &usize| {
            known[*at].is_none() && live_keys[*at] == identity.keys && covers(&live[*at], ours)
        };
        if let Some(at) = (0..live.len()).find(is_twin)
            && !known.iter().flatten().any(|taken| taken == identity)
        {
            known[at] = Some(identity.clone());
        }
    }
    [
        last_ids,
        desired_ids,
        numbered(live_keys.into_iter(), known),
    ]
}

/// Gives each item whose identity is not yet known the first one that is free.
fn numbered(
    keys: impl Iterator<Item = Vec<Value>>,
    mut known: Vec<Option<Identity>>,
) -> Vec<Identity> {
    for (at, keys) in keys.enumerate() {
        if known[at].is_none() {
            let taken = Vec::from_iter(
                known
                    .iter()
                    .flatten()
                    .filter(|it| it.keys == keys)
                    .map(|it| it.repeat),
            );
            let repeat = (0..taken.len())
                .find(|repeat| !taken.contains(repeat))
                .unwrap_or(taken.len());
            known[at] = Some(Identity { keys, repeat });
        }
    }
    known.into_iter().flatten().collect()
}

/// A port's protocol is the one key that has a default, and older OpenAPI documents do not state it.
fn key_of(item: &Value, name: &str) -> Value {
    if name == "protocol" && item[name].is_null() {
        "TCP".into()
    } else {
        item[name].clone()
    }
}

/// Whether `live` is `ours`, but for fields that were added.
fn covers(live: &Value, ours: &Value) -> bool {
    ours.as_object().map_or(live == ours, |fields| {
        fields
            .iter()
            .all(|(name, field)| covers(&live[name], field))
    })
}
