//! The controllers' view of the providers, which follows the cache of Providers.

use super::resolver::{Resolved, Resolver};
use crate::{Settings, claim::claimant};
use kube::ResourceExt;
use slipway_api::{v1beta1::RegisteredProvider, well_known::condition::READY};
use slipway_operator::{Bulkhead, Cache, Cached, Context, Index, Key, Queue};
use std::sync::Arc;

/// Says which providers there are. Clones share their connections.
#[derive(Clone)]
pub(crate) struct Registry {
    pub(super) objects: Cache<RegisteredProvider>,
    resolver: Arc<Resolver>,
}

impl Registry {
    pub(crate) fn new(context: &Context, settings: &Settings) -> Self {
        context.shared(|| Self {
            objects: context.cache(),
            resolver: Arc::new(Resolver::new(settings.providers.clone())),
        })
    }

    pub(crate) fn current(&self) -> Arc<Resolved> {
        self.resolver
            .resolve(self.objects.all(), self.objects.client())
    }

    /// The workers for the objects of the provider that `name` gives, if that is a registered one.
    pub(crate) fn bulkhead(
        &self,
        name: impl FnOnce(&Resolved) -> Option<String>,
    ) -> Option<Bulkhead> {
        let current = self.current();
        if !current.has_registered() {
            return None;
        }
        let name = name(&current)?;
        let workers = current
            .registered(&name)?
            .remote
            .spec()
            .max_concurrent_calls();
        Some(Bulkhead { name, workers })
    }

    /// Calls `listener` with a Provider's name when it comes, goes, is edited, or is ready again.
    pub(crate) fn on_change(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        self.objects.on_change(move |old, new| {
            let is_edited = old.map(|old| &old.spec) != new.map(|new| &new.spec);
            let has_recovered = !old.is_some_and(is_ready) && new.is_some_and(is_ready);
            if (is_edited || has_recovered)
                && let Some(provider) = new.or(old)
            {
                listener(&provider.name_any());
            }
        });
    }

    /// On such a change, queues the objects that the provider has claimed, and those that it might.
    /// This cuts their backoff short.
    pub(crate) fn follow<K: Cached>(&self, cache: &Cache<K>, queue: &Queue) {
        let cache = cache.clone();
        let queue = queue.clone();
        self.on_change(move |provider| {
            for key in claimed_by(&cache, provider)
                .into_iter()
                .chain(claimed_by(&cache, ""))
            {
                queue.add(key);
            }
        });
    }
}

/// The objects that this provider has claimed or, for an empty name, those that none has.
pub(super) fn claimed_by<K: Cached>(cache: &Cache<K>, provider: &str) -> Vec<Key> {
    let by_claimant = Index::new("claimant", |object: &K| {
        vec![claimant(object).unwrap_or_default()]
    });
    cache.find_keys(&by_claimant, provider)
}

pub(super) fn is_ready(provider: &RegisteredProvider) -> bool {
    let status = provider.status.as_ref();
    status.is_some_and(|status| status.conditions.is_true(READY))
}
