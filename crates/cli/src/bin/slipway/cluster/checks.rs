//! The mistakes between a file's objects, which admission cannot see.
//!
//! In a running cluster a missing object may yet come. Here the file is all that there will be, so
//! the cluster would be left half made.

use super::{
    definition::{Definition, Entry, Stage},
    kubeconfig,
    objects::{kind, machine_spec, name, provider_config, title},
};
use crate::providers;
use k8s_openapi::ByteString;
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use slipway_api::{
    v1beta1::{Bootstrap, ClusterAddon, Host, HostSpec, ProviderSpec},
    well_known::{annotation, label},
};
use slipway_apply::manifest;
use slipway_controllers::inspect::addon_targets;
use slipway_core::{LabelSelector, has_marker};
use slipway_framework::commands::input::subject;
use std::collections::{BTreeMap, BTreeSet};

const SSH_KIND: &str = "SshMachine";

/// One line for each mistake, with its place.
pub(super) fn errors(file: &Definition) -> Vec<String> {
    let mut errors = Vec::new();
    for entry in &file.entries {
        let subject = subject(&entry.manifest);
        let faults = faults(file, entry).into_iter();
        errors.extend(faults.map(|fault| format!("{subject}: {fault}")));
    }
    if errors.is_empty() {
        errors.extend(shortage_of_hosts(file));
    }
    errors
}

pub(super) fn warnings(file: &Definition) -> Vec<String> {
    let is_unused = |object: &&Value| !addon_targets(&lenient(object), &file.cluster);
    let unused = file.all("ClusterAddon").filter(is_unused);
    let warning = |addon| format!("the {} does not select the Cluster", title(addon));
    unused.map(warning).collect()
}

/// The names of the built-in providers that the file uses.
pub(super) fn built_in_providers(file: &Definition) -> Vec<String> {
    let objects = file.entries.iter().map(|entry| &entry.object);
    let configs = objects.filter_map(provider_config);
    configs.filter_map(built_in_provider).collect()
}

fn built_in_provider(config: &Value) -> Option<String> {
    let built_in = providers::settings(&providers::ALL).providers;
    let mut all = built_in.all();
    let provider = all.find(|provider| provider.kinds().contains(&kind(config)))?;
    Some(provider.name().to_owned())
}

fn faults(file: &Definition, entry: &Entry) -> Vec<String> {
    let object = &entry.object;
    let mut faults = Vec::new();
    match kind(object) {
        "Secret" => faults.extend(adoption(file, object)),
        "Provider" => faults.extend(missing_credentials(file, &lenient(&object["spec"]))),
        "Host" => faults.extend(missing_logins(file, &lenient(&object["spec"]))),
        "ClusterAddon" => faults.extend(bad_sources(file, &lenient(object))),
        "ControlPlane" => faults.extend(no_endpoint(file)),
        _ => {}
    }
    if entry.stage != Stage::Support {
        faults.extend(other_cluster(file, object));
        faults.extend(unserved(file, object));
        faults.extend(missing_bootstrap_secrets(file, object));
    }
    faults
}

fn adoption(file: &Definition, secret: &Value) -> Option<String> {
    let is_kubeconfig = name(secret) == kubeconfig::secret_name(&file.name.name);
    let advice = "it says that the cluster exists already; to adopt that, install Slipway in it \
                  and use `slipway apply`";
    is_kubeconfig.then(|| advice.to_owned())
}

fn no_endpoint(file: &Definition) -> Option<String> {
    let has_none = file.endpoint().is_none() && file.cluster.spec.provider.is_empty();
    has_none.then(|| "spec.endpoint must be set, since the Cluster has no provider".to_owned())
}

fn other_cluster(file: &Definition, object: &Value) -> Option<String> {
    let places = [&object["metadata"], &object["spec"]["template"]["metadata"]];
    let named = places.map(|metadata| metadata["labels"][label::CLUSTER_NAME].as_str());
    let mut named = named.into_iter().flatten();
    let other = named.find(|named| !named.is_empty() && *named != file.name.name)?;
    Some(format!(
        "it is labelled for the Cluster {other:?}, which is not in the file"
    ))
}

/// Why nothing would build the object's servers.
fn unserved(file: &Definition, object: &Value) -> Option<String> {
    if let Some(class) = class_name(object) {
        return lacks(file, "MachineClass", &file.name.namespace, class);
    }
    let Some(config) = provider_config(object) else {
        return (servers_wanted(object) > 0).then(|| "it has no provider config".to_owned());
    };
    let serves = |provider: &Value| {
        let spec: ProviderSpec = lenient(&provider["spec"]);
        spec.kinds().any(|served| served == kind(config))
    };
    if built_in_provider(config).is_some() || file.all("Provider").any(serves) {
        return None;
    }
    Some(format!(
        "no provider serves the kind {:?}; add its Provider to the file",
        kind(config)
    ))
}

fn class_name(object: &Value) -> Option<&str> {
    machine_spec(object)["provider"]["classRef"]["name"].as_str()
}

fn missing_credentials(file: &Definition, provider: &ProviderSpec) -> Vec<String> {
    let own = &provider.secret_ref;
    let mut faults = Vec::from_iter(lacks_key(file, &own.namespace, &own.name, "token"));
    let objects = file.entries.iter().map(|entry| &entry.object);
    let mut configs = objects.filter_map(provider_config);
    if configs.any(|config| provider.kinds().any(|served| served == kind(config))) {
        for name in &provider.secrets {
            faults.extend(lacks(file, "Secret", &file.name.namespace, name));
        }
    }
    faults
}

fn missing_logins(file: &Definition, host: &HostSpec) -> BTreeSet<String> {
    let mut faults = BTreeSet::new();
    for login in [Some(host.login()), host.jump_login()]
        .into_iter()
        .flatten()
    {
        let secret = &login.key_secret;
        for key in [Some(secret.key()), secret.certificate_key.as_deref()] {
            let key = key.filter(|key| !key.is_empty());
            faults.extend(
                key.and_then(|key| lacks_key(file, &file.name.namespace, &secret.name, key)),
            );
        }
    }
    faults
}

fn missing_bootstrap_secrets(file: &Definition, object: &Value) -> BTreeSet<String> {
    let bootstrap: Bootstrap = lenient(&machine_spec(object)["bootstrap"]);
    let commands = bootstrap
        .pre_join_commands
        .iter()
        .chain(&bootstrap.post_join_commands);
    let of_commands = commands.flat_map(|command| &command.secret_ref);
    let of_files = bootstrap.files.iter().flat_map(|file| &file.secret_ref);
    let values = of_files.chain(of_commands);
    let namespace = &file.name.namespace;
    values
        .filter_map(|value| lacks_key(file, namespace, &value.name, &value.key))
        .collect()
}

fn bad_sources(file: &Definition, addon: &ClusterAddon) -> Vec<String> {
    let namespace = &file.name.namespace;
    let mut faults = Vec::new();
    for entry in &addon.spec.entries {
        let Some(source) = file.find(&entry.kind, namespace, &entry.name) else {
            faults.extend(lacks(file, &entry.kind, namespace, &entry.name));
            continue;
        };
        for (key, bytes) in contents(source) {
            for error in manifest::parse(&key, &bytes).errors {
                // The parser's message may quote a key, which in a Secret is secret too.
                faults.push(if entry.is_secret() {
                    format!("the {} has no manifest at {}", title(source), error.origin)
                } else {
                    format!("the {} has no manifest at {error}", title(source))
                });
            }
        }
    }
    faults
}

fn lacks(file: &Definition, kind: &str, namespace: &str, name: &str) -> Option<String> {
    let is_missing = file.find(kind, namespace, name).is_none();
    is_missing.then(|| format!("the file has no {kind} {name:?} in the namespace {namespace:?}"))
}

fn lacks_key(file: &Definition, namespace: &str, name: &str, key: &str) -> Option<String> {
    let Some(secret) = file.find("Secret", namespace, name) else {
        return lacks(file, "Secret", namespace, name);
    };
    let has_key = ["data", "stringData"]
        .iter()
        .any(|field| !secret[field][key].is_null());
    (!has_key).then(|| format!("the Secret {name:?} has no key {key:?}"))
}

/// The keys of a Secret or a ConfigMap. The API server will refuse those that do not decode.
fn contents(source: &Value) -> BTreeMap<String, Vec<u8>> {
    let (encoded, plain) = match kind(source) {
        "Secret" => ("data", "stringData"),
        _ => ("binaryData", "data"),
    };
    let encoded: BTreeMap<String, ByteString> = lenient(&source[encoded]);
    let plain: BTreeMap<String, String> = lenient(&source[plain]);
    let encoded = encoded.into_iter().map(|(key, bytes)| (key, bytes.0));
    let plain = plain
        .into_iter()
        .map(|(key, text)| (key, text.into_bytes()));
    encoded.chain(plain).collect()
}

/// Finds a group of Machines that wants more Hosts than its selectors match: each object alone, and
/// then all together.
fn shortage_of_hosts(file: &Definition) -> Vec<String> {
    let mut errors = Vec::new();
    let mut total = 0;
    let mut any_match = BTreeSet::new();
    for entry in &file.entries {
        let wanted = servers_wanted(&entry.object);
        let Some(hosts) = matching_hosts(file, &entry.object).filter(|_| wanted > 0) else {
            continue;
        };
        if hosts.len() < wanted {
            errors.push(format!(
                "{}: it needs {wanted} of the Hosts, but its hostSelector matches {}",
                subject(&entry.manifest),
                hosts.len()
            ));
        }
        total = wanted.saturating_add(total);
        any_match.extend(hosts);
    }
    if errors.is_empty() && any_match.len() < total {
        errors.push(format!(
            "the Machines need {total} Hosts in all, but their selectors match {}",
            any_match.len()
        ));
    }
    errors
}

fn servers_wanted(object: &Value) -> usize {
    match kind(object) {
        "ControlPlane" | "MachineDeployment" | "MachineSet" => {
            lenient::<Option<usize>>(&object["spec"]["replicas"]).unwrap_or(1)
        }
        "Machine" => 1,
        _ => 0,
    }
}

/// The Hosts that the object's Machines may claim, if they are the SSH provider's.
fn matching_hosts<'a>(file: &'a Definition, object: &'a Value) -> Option<Vec<&'a str>> {
    let config = match class_name(object) {
        Some(class) => provider_config(file.find("MachineClass", &file.name.namespace, class)?),
        None => provider_config(object),
    };
    let config = config.filter(|config| kind(config) == SSH_KIND)?;
    let selector: LabelSelector = lenient(&config["hostSelector"]);
    let is_match = |object: &&Value| {
        let host: Host = lenient(object);
        selector.matches(host.labels()) && !has_marker(&host, annotation::PAUSED)
    };
    Some(file.all("Host").filter(is_match).map(name).collect())
}

/// Whatever does not decode is another check's to report.
fn lenient<T: DeserializeOwned + Default>(value: &Value) -> T {
    T::deserialize(value).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::{
        super::fixtures::{PROVIDER, define, file_with},
        *,
    };

    fn ours(kind: &str, spec: &str) -> String {
        format!(
            "{{apiVersion: cluster.k8s.io/v1beta1, kind: {kind}, metadata: {{name: x}}, spec: {spec}}}"
        )
    }

    fn pool(provider: &str) -> String {
        ours(
            "MachineDeployment",
            &format!("{{template: {{spec: {{provider: {provider}}}}}}}"),
        )
    }

    fn addon(kind: &str, source: &str) -> String {
        let addon = ours(
            "ClusterAddon",
            &format!("{{entries: [{{kind: {kind}, name: cni}}]}}"),
        );
        format!("{addon}\n---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: cni}}, {source}}}")
    }

    #[test]
    fn a_whole_file_passes() {
        let more = [
            PROVIDER,
            &pool("{config: {kind: CloudMachine}}"),
            &addon("ConfigMap", "data: {a: '{apiVersion: v1, kind: Pod}'}"),
        ];
        let file = define(&file_with(&more.join("\n---\n")), None).unwrap();
        assert_eq!(errors(&file), [""; 0]);
        assert_eq!(built_in_providers(&file), ["ssh"]);
    }

    #[test]
    fn what_would_leave_the_cluster_half_made_is_refused() {
        let edited = |from, to| file_with("").replace(from, to);
        let with = |more: String| file_with(&more);
        let secret_file = "{provider: {config: {kind: SimulatedMachine}}, \
                           bootstrap: {files: [{secretRef: {name: key, key: b}}]}}";
        let elsewhere = "labels: {cluster.k8s.io/cluster-name: b, ";
        let cloud = PROVIDER.replace("  machines:", "  secrets: [cloud-key]\n  machines:");
        let paused = "name: a, annotations: {cluster.k8s.io/paused: ''},";
        for (text, reason) in [
            (
                edited("replicas: 1", "replicas: 3"),
                "needs 3 of the Hosts, but its hostSelector matches 1",
            ),
            (edited("name: a,", paused), "its hostSelector matches 0"),
            (
                with(pool("{config: {kind: SshMachine}}")),
                "need 2 Hosts in all",
            ),
            (
                edited("keySecret: {name: key", "keySecret: {name: b"),
                r#"no Secret "b""#,
            ),
            (
                edited("ssh-privatekey", "id_rsa"),
                r#"has no key "ssh-privatekey""#,
            ),
            (
                edited("  endpoint: {host: lb.example.com}\n", ""),
                "spec.endpoint must be set",
            ),
            (
                edited(" labels: {", &format!(" {elsewhere}")),
                r#"labelled for the Cluster "b""#,
            ),
            (
                with(pool("{config: {kind: CloudMachine}}")),
                "no provider serves the kind",
            ),
            (
                with(pool("{classRef: {name: b}}")),
                r#"no MachineClass "b""#,
            ),
            (
                with(format!(
                    "{cloud}---\n{}",
                    pool("{config: {kind: CloudMachine}}")
                )),
                r#"no Secret "cloud-key""#,
            ),
            (with(pool("{}")), "it has no provider config"),
            (with(ours("Machine", secret_file)), r#"has no key "b""#),
            (
                with(PROVIDER.replace("data: {token", "data: {b")),
                r#"has no key "token""#,
            ),
            (
                with(ours("ClusterAddon", "{entries: [{kind: Secret, name: b}]}")),
                r#"no Secret "b""#,
            ),
            (
                with(addon("ConfigMap", "data: {a: '{b: 1, b: 2}'}")),
                r#"duplicate key "b""#,
            ),
            (
                file_with("{apiVersion: v1, kind: Secret, metadata: {name: prod-kubeconfig}}"),
                "the cluster exists already",
            ),
        ] {
            let errors = errors(&define(&text, None).unwrap());
            assert!(
                errors.len() == 1 && errors[0].contains(reason),
                "{reason}: {errors:?}"
            );
        }
    }

    #[test]
    fn an_error_quotes_nothing_from_a_secret() {
        let text = file_with(&addon(
            "Secret",
            "stringData: {a: '{hunter2: 1, hunter2: 2}'}",
        ));
        let errors = errors(&define(&text, None).unwrap()).concat();
        assert!(
            errors.contains("has no manifest at a") && !errors.contains("hunter2"),
            "{errors}"
        );
    }

    #[test]
    fn an_addon_that_misses_the_cluster_gets_a_warning() {
        let text = file_with(&ours(
            "ClusterAddon",
            "{clusterSelector: {matchLabels: {cni: b}}}",
        ));
        let warnings = warnings(&define(&text, None).unwrap());
        assert_eq!(
            warnings,
            [r#"the ClusterAddon "x" does not select the Cluster"#]
        );
    }
}
