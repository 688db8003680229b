//! The rules for a Provider.

use super::common::Rules;
use crate::{
    ConfigSchema,
    v1beta1::{ConfigKind, ProviderSpec, RegisteredProvider},
};
use http::Uri;
use slipway_core::{Fault, Faults, Path, admission::Validator, names::check_subdomain};
use std::collections::BTreeSet;

impl Validator<RegisteredProvider> for Rules {
    fn validate(&self, provider: &RegisteredProvider, faults: &mut Faults) {
        let spec = &provider.spec;
        check_address(spec, faults);
        check_kinds(spec, faults);
        check_provider_ids(spec, faults);

        let secret = &spec.secret_ref;
        check_reference(&secret.namespace, &secret.name, "spec.secretRef", faults);
        for (index, name) in spec.secrets.iter().enumerate() {
            let path = Path::new("spec.secrets").index(index);
            faults.refuse(check_subdomain(path.clone(), name));
            if name.ends_with("-kubeconfig") {
                let detail = "a provider never gets a Cluster's kubeconfig";
                faults.refuse(Fault::forbidden(path, detail));
            }
        }

        let max = ProviderSpec::MAX_TIMEOUT_SECONDS;
        faults.refuse(check_range(
            "spec.timeoutSeconds",
            spec.timeout_seconds,
            max,
        ));
        let max = ProviderSpec::MAX_CONCURRENT_CALLS;
        let calls = spec.max_concurrent_calls;
        faults.refuse(check_range("spec.maxConcurrentCalls", calls, max));
    }
}

fn check_address(spec: &ProviderSpec, faults: &mut Faults) {
    let path = Path::new("spec.url");
    match (&spec.service, &spec.url) {
        (Some(service), None) => {
            check_reference(&service.namespace, &service.name, "spec.service", faults);
            faults.refuse(check_range("spec.service.port", service.port, 65535));
        }
        (None, Some(url)) if is_plain_https(url) => {}
        (None, Some(_)) => {
            // The value is not shown, because it may have a password in it.
            let detail = "must be an https URL, with no user, query or fragment";
            faults.refuse(Fault::invalid_unshown(path, detail).about(&spec.url));
        }
        (Some(_), Some(_)) => faults.refuse(Fault::forbidden(path, "set either this or service")),
        (None, None) => faults.refuse(Fault::required(path, "set this or service")),
    }
}

fn is_plain_https(url: &str) -> bool {
    let Ok(uri) = url.parse::<Uri>() else {
        return false;
    };
    uri.scheme_str() == Some("https") && uri.host().is_some() && !url.contains(['@', '?', '#'])
}

fn check_kinds(spec: &ProviderSpec, faults: &mut Faults) {
    if spec.kinds().next().is_none() {
        let detail = "name a kind of config here, or under clusters";
        faults.refuse(Fault::required(Path::new("spec.machines"), detail));
    }

    let mut seen = BTreeSet::new();
    for (field, kinds) in [("machines", &spec.machines), ("clusters", &spec.clusters)] {
        for (index, ConfigKind { kind, schema }) in kinds.iter().enumerate() {
            let path = Path::new("spec").field(field).index(index);
            if kind.is_empty() {
                faults.refuse(Fault::required(path.field("kind"), "name the kind"));
            } else if !seen.insert((field, kind)) {
                faults.refuse(Fault::duplicate(path.field("kind"), kind));
            }
            if let Some(schema) = schema {
                faults.refuse(ConfigSchema::parse(schema, &path.field("schema")).err());
            }
        }
    }
}

fn check_provider_ids(spec: &ProviderSpec, faults: &mut Faults) {
    let prefix = &spec.provider_id_prefix;
    let has_scheme = prefix
        .split_once("://")
        .is_some_and(|(scheme, _)| !scheme.is_empty());
    if !spec.machines.is_empty() && !has_scheme {
        let path = Path::new("spec.providerIDPrefix");
        let detail = "must start with the provider's scheme, such as aws://";
        faults.refuse(Fault::invalid(path, prefix, detail));
    }

    let Some(cloud_init) = &spec.cloud_init else {
        return;
    };
    let template = &cloud_init.provider_id;
    if !template.starts_with(prefix) || !template.contains("{{") {
        let path = Path::new("spec.cloudInit.providerID");
        let detail = "must start with providerIDPrefix, and use instance data such as \
                      {{ v1.instance_id }}";
        faults.refuse(Fault::invalid(path, template, detail));
    }
}

fn check_reference(namespace: &str, name: &str, path: &str, faults: &mut Faults) {
    let path = Path::new(path);
    faults.refuse(check_subdomain(path.field("namespace"), namespace));
    faults.refuse(check_subdomain(path.field("name"), name));
}

fn check_range(path: &str, value: Option<i32>, max: i32) -> Option<Fault> {
    let value = value.filter(|value| !(1..=max).contains(value))?;
    let detail = format!("must be from 1 to {max}");
    Some(Fault::invalid(Path::new(path), value, detail))
}
