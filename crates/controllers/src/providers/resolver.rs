//! Decides which provider gets which kind, given those that are compiled in and the Providers.

use crate::origin::created;
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use slipway_api::v1beta1::{ProviderSpec, RegisteredProvider};
use slipway_provider::{Providers, Remote};
use std::sync::Arc;

/// The providers of one moment.
#[derive(Default)]
pub(crate) struct Resolved {
    /// Those that are compiled in, and then the registered ones from the oldest.
    pub(crate) providers: Providers,
    registered: Vec<Registered>,
}

pub(crate) struct Registered {
    pub(crate) remote: Arc<Remote>,
    /// Why it claims no new objects, if it does not.
    pub(crate) conflict: Option<String>,
    version: Version,
}

/// A Provider's UID and generation.
type Version = (Option<String>, Option<i64>);

impl Resolved {
    pub(crate) fn registered(&self, name: &str) -> Option<&Registered> {
        self.registered
            .iter()
            .find(|registered| registered.remote.name() == name)
    }

    pub(crate) fn has_registered(&self) -> bool {
        !self.registered.is_empty()
    }
}

/// Keeps each provider's connections and limits for as long as its Provider's spec stays the same.
pub(crate) struct Resolver {
    compiled_in: Providers,
    last: Mutex<Arc<Resolved>>,
}

impl Resolver {
    pub(crate) fn new(compiled_in: Providers) -> Self {
        let resolved = Resolved {
            providers: compiled_in.clone(),
            registered: Vec::new(),
        };
        Self {
            compiled_in,
            last: Mutex::new(Arc::new(resolved)),
        }
    }

    pub(crate) fn resolve(
        &self,
        mut objects: Vec<Arc<RegisteredProvider>>,
        client: &Client,
    ) -> Arc<Resolved> {
        objects.sort_by_cached_key(|object| (created(&**object), object.name_any()));
        let mut last = self.last.lock();
        let known = last.registered.iter().map(|known| known.version.clone());
        if known.eq(objects.iter().map(|object| version(object))) {
            return last.clone();
        }

        let mut providers = self.compiled_in.clone();
        let mut registered = Vec::new();
        for (index, object) in objects.iter().enumerate() {
            let version = version(object);
            let remote = match last
                .registered
                .iter()
                .find(|known| known.version == version)
            {
                Some(known) => known.remote.clone(),
                None => Arc::new(Remote::new(object, client.clone())),
            };
            let conflict = conflict(object, &self.compiled_in, &objects[..index]);
            providers = match conflict {
                Some(_) => providers.with_remote_claiming_nothing(&remote),
                None => providers.with_remote(&remote),
            };
            registered.push(Registered {
                remote,
                conflict,
                version,
            });
        }
        *last = Arc::new(Resolved {
            providers,
            registered,
        });
        last.clone()
    }
}

fn version(provider: &RegisteredProvider) -> Version {
    (provider.uid(), provider.metadata.generation)
}

/// Why the Provider must give way to one that is compiled in, or to an older one.
fn conflict(
    provider: &RegisteredProvider,
    compiled_in: &Providers,
    older: &[Arc<RegisteredProvider>],
) -> Option<String> {
    let spec = &provider.spec;
    for other in compiled_in.all() {
        let name = other.name();
        if name == provider.name_any() {
            return Some("a provider of this name is compiled into the manager".to_owned());
        }
        if let Some(kind) = spec.kinds().find(|kind| other.kinds().contains(kind)) {
            return Some(format!(
                "the compiled-in provider {name:?} has the kind {kind}"
            ));
        }
    }
    for other in older {
        let name = other.name_any();
        if let Some(kind) = spec
            .kinds()
            .find(|kind| other.spec.kinds().any(|theirs| theirs == *kind))
        {
            return Some(format!("the older Provider {name:?} has the kind {kind}"));
        }
        if do_prefixes_overlap(spec, &other.spec) {
            return Some(format!(
                "its providerIDPrefix overlaps that of the older Provider {name:?}"
            ));
        }
    }
    None
}

fn do_prefixes_overlap(one: &ProviderSpec, other: &ProviderSpec) -> bool {
    let ours = &one.provider_id_prefix;
    let theirs = &other.provider_id_prefix;
    let do_both_have_servers = !one.machines.is_empty() && !other.machines.is_empty();
    do_both_have_servers && (ours.starts_with(theirs) || theirs.starts_with(ours))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;
    use serde_json::json;
    use slipway_provider::Simulated;

    fn provider(name: &str, kind: &str, prefix: &str) -> RegisteredProvider {
        let spec = json!({"machines": [{"kind": kind}], "providerIDPrefix": prefix});
        object(name, json!({"spec": spec}))
    }

    #[test]
    fn a_newer_provider_takes_no_name_kind_or_node_of_another() {
        let compiled_in = Simulated::add_to(Providers::default());
        let older = [Arc::new(provider("old", "Old", "cloud://eu/"))];
        for (name, kind, prefix, expected) in [
            ("new", "New", "cloud://us/", ""),
            ("simulated", "New", "new://", "of this name is compiled"),
            ("new", "SimulatedCluster", "new://", "compiled-in provider"),
            ("new", "Old", "new://", "\"old\" has the kind Old"),
            ("new", "New", "cloud://", "overlaps"),
            ("new", "New", "cloud://eu/1", "overlaps"),
        ] {
            let why = conflict(&provider(name, kind, prefix), &compiled_in, &older);
            let why = why.unwrap_or_default();
            let is_right = why.contains(expected) && why.is_empty() == expected.is_empty();
            assert!(is_right, "{name} {kind} {prefix}: {why:?}");
        }
    }
}
