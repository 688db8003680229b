//! Turns sources into the objects that one cluster should have. No I/O.

use super::{
    identity::Identity,
    inventory::Item,
    sources::{Files, label},
};
use crate::report::Wait;
use serde_json::{Value, json};
use slipway_api::v1beta1::AddonEntry;
use slipway_apply::{ApplyError, Options, manifest};

pub(super) struct Wanted {
    pub(super) item: Item,
    pub(super) object: Value,
    pub(super) is_from_secret: bool,
}

/// All the objects or none, since one that was misread would be pruned. `namespace` is for those that name none.
pub(super) fn objects(
    sources: &[(&AddonEntry, Files)],
    us: &Identity,
    namespace: &str,
) -> Result<Vec<Wanted>, Wait> {
    let invalid = |message: String| Wait::new("SourceInvalid", message);
    let mut all = Vec::new();
    for (entry, files) in sources {
        let before = all.len();
        for (key, bytes) in files {
            let input = manifest::parse(&format!("{}/{key}", label(entry)), bytes);
            match input.errors.first() {
                // The cause may quote a key, and any text may have been taken for one.
                Some(error) if entry.is_secret() => {
                    return Err(invalid(format!(
                        "{}: not a manifest; the cause may quote the Secret",
                        error.origin
                    )));
                }
                Some(error) => return Err(invalid(error.to_string())),
                None => {}
            }
            for manifest::Manifest {
                mut object, origin, ..
            } in input.manifests
            {
                let item = prepare(&mut object, us, namespace)
                    .map_err(|why| invalid(format!("{origin}: {why}")))?;
                all.push(Wanted {
                    item,
                    object,
                    is_from_secret: entry.is_secret(),
                });
            }
        }
        // Most likely a script that failed to render it.
        if all.len() == before {
            return Err(invalid(format!(
                "{} holds no objects; to prune them all, remove its entry",
                label(entry)
            )));
        }
    }
    // The last of a repeated object wins. Applying each in turn would rewrite it on every pass.
    let mut seen = std::collections::BTreeSet::new();
    all.reverse();
    all.retain(|wanted| seen.insert(wanted.item.clone()));
    all.reverse();
    Ok(all)
}

fn prepare(object: &mut Value, us: &Identity, namespace: &str) -> Result<Item, &'static str> {
    let item = Item::of(object, namespace)?;
    let annotations = &mut object["metadata"]["annotations"];
    if !annotations.is_null() {
        // On a live object, this one means that someone else applies it too.
        annotations
            .as_object_mut()
            .ok_or("metadata.annotations: must be a map")?
            .remove(Options::KUBECTL_LAST_APPLIED);
    }
    annotations[us.mark()] = json!(us.addon.to_string());
    Ok(item)
}

impl Wanted {
    pub(super) fn explain_warning(&self, warning: &str) -> String {
        let words = if self.is_from_secret {
            "the server warns, in words that may quote the Secret"
        } else {
            warning
        };
        format!("{}: {words}", self.item)
    }

    /// A refusal may quote any value of the object, so what came from a Secret gets only the status code.
    pub(super) fn explain(&self, error: &ApplyError) -> String {
        let why = match (error, error.code()) {
            _ if !self.is_from_secret => error.to_string(),
            (ApplyError::UnknownKind { .. } | ApplyError::Unreachable(_), _) => error.to_string(),
            (_, Some(code)) => {
                format!("refused with HTTP {code}, in words that may quote the Secret")
            }
            _ => "failed, in words that may quote the Secret".to_owned(),
        };
        format!("{}: {why}", self.item)
    }
}
