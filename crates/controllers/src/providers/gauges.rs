//! The gauges that show the Providers.

use super::registry::{Registry, is_ready};
use kube::ResourceExt;
use slipway_api::v1beta1::RegisteredProvider;
use slipway_operator::Context;
use std::sync::Arc;

pub(super) fn export(context: &Context, registry: &Registry) {
    let add = |name, help, value: fn(&RegisteredProvider) -> Option<i64>| {
        let providers = registry.objects.clone();
        context.gauge(name, help, ["provider"], move || {
            let series = |provider: &Arc<RegisteredProvider>| {
                Some(([provider.name_any()], value(provider)?))
            };
            providers.all().iter().filter_map(series).collect()
        });
    };
    add(
        "provider_ready",
        "Whether a registered provider answers",
        |provider| Some(is_ready(provider).into()),
    );
    add(
        "provider_leaked_servers",
        "A registered provider's servers that no Machine has",
        |provider| provider.status.as_ref()?.leaked_server_count.map(i64::from),
    );
}
