//! Learns how many entries a list or a map may have.

use super::inquiry::{Inquiry, Site};
use crate::{Error, explore::messages};
use serde_json::{Value, json};
use slipway_core::field_rules::Check;
use std::slice;

/// A limit beyond this is not looked for.
const LARGEST: usize = 300;

pub(super) async fn propose(inquiry: &Inquiry<'_>, site: &Site<'_>) -> Result<Vec<Check>, Error> {
    let mut checks = Vec::new();
    if inquiry
        .always_refuses(site, repeated(site.value(), 0))
        .await?
    {
        checks.push(Check::NotEmpty);
    }

    // Made-up items may be refused for being alike. So a limit is known by its complaint: the server
    // makes that of one item more, and not of just as many.
    let limits_named = async |size: usize| {
        let trial = inquiry.ask(site, repeated(site.value(), size)).await?;
        let mut limits = Vec::new();
        for cause in trial
            .answer
            .causes()
            .iter()
            .filter(|_| trial.answer.is_invalid())
        {
            let at = messages::locate(inquiry.subject, &trial.request, cause);
            if site.place.below(&at).is_some() {
                let numbers = messages::numbers(slice::from_ref(cause)).into_iter();
                limits.extend(numbers.filter_map(|number| usize::try_from(number).ok()));
            }
        }
        limits.retain(|limit| (1..LARGEST).contains(limit));
        limits.sort_unstable();
        limits.dedup();
        Ok::<_, Error>(limits)
    };
    for limit in limits_named(LARGEST).await?.into_iter().rev().take(3) {
        if limits_named(limit + 1).await?.contains(&limit)
            && !limits_named(limit).await?.contains(&limit)
            && inquiry
                .always_refuses(site, repeated(site.value(), limit + 1))
                .await?
        {
            checks.push(Check::MaxItems(limit));
            break;
        }
    }
    Ok(checks)
}

/// A list or a map with `size` variations of its first entry.
fn repeated(collection: &Value, size: usize) -> Value {
    let suffixes = (0..size).map(|index| match index {
        0 => String::new(),
        _ => format!("x{index}"),
    });
    match collection {
        Value::Object(entries) => {
            let (key, value) = entries.iter().next().unzip();
            let key = key.map_or("a", String::as_str);
            let entries = suffixes.map(|suffix| (key.to_owned() + &suffix, json!(value)));
            Value::Object(entries.collect())
        }
        _ => suffixes
            .map(|suffix| renamed(&collection[0], &suffix))
            .collect(),
    }
}

/// The item with the suffix on itself or on its name.
fn renamed(item: &Value, suffix: &str) -> Value {
    let mut item = item.clone();
    if let Value::String(text) = &mut item {
        text.push_str(suffix);
    } else if let Some(Value::String(name)) = item.get_mut("name") {
        name.push_str(suffix);
    }
    item
}
