//! The rules for a ControlPlane.

use super::{
    common::{Rules, check_not_negative},
    machine_spec,
};
use crate::v1beta1::{ApiEndpoint, ControlPlane, ControlPlaneSpec, KubeadmSettings, MachineSpec};
use semver::Version;
use slipway_core::{Fault, Faults, Opaque, Path, admission::Validator, names::check_subdomain};
use std::net::IpAddr;

/// The first release whose kubeadm reads v1beta4.
const OLDEST_MINOR: u64 = 31;
const MAX_REPLICAS: i32 = 9;
/// Its name is a label's value, and starts each Node's name, which must be one too.
const MAX_NAME_LENGTH: usize = 57;
const ADDON_PHASES: [&str; 3] = ["addon", "addon/coredns", "addon/kube-proxy"];
/// The fields of a ClusterConfiguration that are not the user's to set, and why.
const RESERVED_FIELDS: [(&str, &str); 8] = [
    ("apiVersion", "it is kubeadm.k8s.io/v1beta4"),
    ("kind", "it is ClusterConfiguration"),
    ("certificatesDir", "the keys go in kubeadm's own folder"),
    ("clusterName", "it is this object's name"),
    ("controlPlaneEndpoint", "set spec.endpoint"),
    ("kubernetesVersion", "set spec.version"),
    ("networking", "set the Cluster's spec.clusterNetwork"),
    ("etcd.external", "etcd runs on the members"),
];
/// The other fields of a ClusterConfiguration. kubeadm only warns about one that it does not know.
const OPEN_FIELDS: [&str; 11] = [
    "apiServer",
    "caCertificateValidityPeriod",
    "certificateValidityPeriod",
    "controllerManager",
    "dns",
    "encryptionAlgorithm",
    "etcd",
    "featureGates",
    "imageRepository",
    "proxy",
    "scheduler",
];

impl Validator<ControlPlane> for Rules {
    fn validate(&self, control_plane: &ControlPlane, faults: &mut Faults) {
        faults.refuse(control_plane.faults());

        let spec = &control_plane.spec;
        let machine = MachineSpec {
            provider: spec.provider.clone(),
            bootstrap: spec.bootstrap.clone(),
            deletion: spec.deletion.clone(),
            ..MachineSpec::default()
        };
        let namespace = control_plane.metadata.namespace.as_deref();
        machine_spec::check(
            &self.policy,
            &machine,
            namespace,
            &Path::new("spec"),
            faults,
        );
    }

    fn validate_change(
        &self,
        control_plane: &ControlPlane,
        stored: Option<&ControlPlane>,
        faults: &mut Faults,
    ) {
        let Some(stored) = stored else { return };
        faults.refuse(check_version_step(&control_plane.spec, stored));
        faults.refuse(check_unchanged(&control_plane.spec, stored));
    }
}

impl ControlPlane {
    /// Returns the faults in its own fields. Admission refuses them, and the controller checks too,
    /// because a stored object may never have gone through admission.
    pub fn faults(&self) -> Vec<Fault> {
        let spec = &self.spec;
        let mut faults = Vec::new();

        let name = self.metadata.name.as_deref().unwrap_or_default();
        if name.len() > MAX_NAME_LENGTH {
            let detail = format!("may have {MAX_NAME_LENGTH} characters");
            faults.push(Fault::too_long(Path::new("metadata.name"), detail));
        }
        let replicas = spec.replicas();
        if !(1..=MAX_REPLICAS).contains(&replicas) || replicas % 2 == 0 {
            let detail = format!(
                "must be an odd number from 1 to {MAX_REPLICAS}, since etcd needs a majority"
            );
            faults.push(Fault::invalid(Path::new("spec.replicas"), replicas, detail));
        }
        faults.extend(check_version(&spec.version));
        if spec.provider.class_ref.is_some() {
            let detail = "the role edit may write a MachineClass, and would so choose the servers \
                          that get the cluster's keys; set config";
            faults.push(Fault::forbidden(
                Path::new("spec.provider.classRef"),
                detail,
            ));
        } else if spec.provider.config.is_none() {
            let path = Path::new("spec.provider.config");
            faults.push(Fault::required(path, "its kind picks the provider"));
        }
        if let Some(endpoint) = &spec.endpoint {
            faults.extend(check_endpoint(endpoint));
        }
        faults.extend(check_kubeadm(&spec.kubeadm));

        let seconds = spec.join_timeout_seconds();
        if seconds < 1 {
            let path = Path::new("spec.joinTimeoutSeconds");
            faults.push(Fault::invalid(path, seconds, "must be at least 1"));
        }
        let path = Path::new("spec.repairAfterSeconds");
        faults.extend(check_not_negative(path, spec.repair_after_seconds));
        faults
    }
}

fn parse_version(text: &str) -> Option<Version> {
    Version::parse(text.strip_prefix('v').unwrap_or(text)).ok()
}

fn check_version(text: &str) -> Option<Fault> {
    let path = Path::new("spec.version");
    if text.is_empty() {
        return Some(Fault::required(path, "such as 1.34.3"));
    }
    let detail = match parse_version(text) {
        None => "must be a semantic version, such as 1.34.3".to_owned(),
        Some(version) if version.major != 1 || version.minor < OLDEST_MINOR => {
            format!("must be 1.{OLDEST_MINOR} or later")
        }
        Some(_) => return None,
    };
    Some(Fault::invalid(path, text, detail))
}

/// Holds the version to what runs, and not to the last spec. So two quick edits cannot skip a
/// release, and an upgrade that has reached no member can be taken back.
fn check_version_step(spec: &ControlPlaneSpec, stored: &ControlPlane) -> Option<Fault> {
    let wanted = parse_version(&spec.version)?.minor;
    if spec.version == stored.spec.version {
        return None;
    }
    let status = stored.status.as_ref()?;
    let of_members = status.members.iter().map(|member| &member.version);
    let running: Vec<u64> = of_members
        .chain([&status.version])
        .filter_map(|version| Some(parse_version(version.as_deref()?)?.minor))
        .collect();
    let oldest = running.iter().min()?;
    let newest = running.iter().max()?;

    let detail = if wanted > oldest.saturating_add(1) {
        let next = oldest + 1;
        format!("would skip a minor version: finish the upgrade from 1.{oldest} to 1.{next} first")
    } else if wanted < *newest {
        format!("a member runs 1.{newest}, and Kubernetes cannot go back a minor version")
    } else {
        return None;
    };
    Some(Fault::invalid(
        Path::new("spec.version"),
        &spec.version,
        detail,
    ))
}

/// Until it has a Machine, anything may be corrected.
fn check_unchanged(spec: &ControlPlaneSpec, stored: &ControlPlane) -> Vec<Fault> {
    let machines = stored.status.as_ref().and_then(|status| status.replicas);
    if machines.unwrap_or(0) == 0 {
        return Vec::new();
    }
    let new = &spec.kubeadm;
    let old = &stored.spec.kubeadm;
    let for_init = "is only for kubeadm init; edit the cluster itself instead";
    let fields = [
        (
            "spec.endpoint",
            spec.endpoint != stored.spec.endpoint,
            "is in every certificate and kubeconfig, and cannot change",
        ),
        (
            "spec.kubeadm.kubeletConfiguration",
            new.kubelet_configuration != old.kubelet_configuration,
            for_init,
        ),
        (
            "spec.kubeadm.kubeProxyConfiguration",
            new.kube_proxy_configuration != old.kube_proxy_configuration,
            for_init,
        ),
        (
            "spec.kubeadm.skipPhases",
            new.skip_phases != old.skip_phases,
            for_init,
        ),
    ];
    fields
        .into_iter()
        .filter(|(_, has_changed, _)| *has_changed)
        .map(|(path, _, detail)| Fault::forbidden(Path::new(path), detail))
        .collect()
}

fn check_endpoint(endpoint: &ApiEndpoint) -> Vec<Fault> {
    let mut faults = Vec::new();
    let host = &endpoint.host;
    if host.parse::<IpAddr>().is_err() && check_subdomain(Path::default(), host).is_some() {
        let detail = "must be an IP address or a DNS name in lower case, without a port";
        let path = Path::new("spec.endpoint.host");
        faults.push(Fault::invalid(path, host, detail));
    }
    if let Some(port) = endpoint.port.filter(|port| !(1..=65535).contains(port)) {
        let path = Path::new("spec.endpoint.port");
        faults.push(Fault::invalid(path, port, "must be from 1 to 65535"));
    }
    faults
}

fn check_kubeadm(kubeadm: &KubeadmSettings) -> Vec<Fault> {
    let path = Path::new("spec.kubeadm");
    let mut faults = Vec::new();
    for (field, document) in [
        ("clusterConfiguration", &kubeadm.cluster_configuration),
        ("kubeletConfiguration", &kubeadm.kubelet_configuration),
        ("kubeProxyConfiguration", &kubeadm.kube_proxy_configuration),
    ] {
        if document
            .as_ref()
            .is_some_and(|document| !document.to_value().is_object())
        {
            let detail = "must be an object";
            faults.push(Fault::invalid_unshown(path.field(field), detail));
        }
    }
    if let Some(configuration) = &kubeadm.cluster_configuration {
        let path = path.field("clusterConfiguration");
        faults.extend(check_cluster_configuration(configuration, &path));
    }

    if let Some(folder) = kubeadm.patches_directory()
        && (!folder.starts_with('/') || !folder.bytes().all(|byte| byte.is_ascii_graphic()))
    {
        let detail = "must be an absolute path, in ASCII and without spaces";
        let path = path.field("patchesDirectory");
        faults.push(Fault::invalid(path, folder, detail));
    }
    for (index, phase) in kubeadm.skip_phases.iter().enumerate() {
        if !ADDON_PHASES.contains(&phase.as_str()) {
            let path = path.field("skipPhases").index(index);
            faults.push(Fault::unsupported(path, phase, &ADDON_PHASES));
        }
    }
    faults
}

fn check_cluster_configuration(configuration: &Opaque, path: &Path) -> Vec<Fault> {
    let configuration = configuration.without_nulls().to_value();
    let lookup = |field: &str| configuration.pointer(&format!("/{}", field.replace('.', "/")));

    let mut faults = Vec::new();
    for (field, why) in RESERVED_FIELDS {
        if lookup(field).is_some() {
            let detail = format!("may not be set here: {why}");
            faults.push(Fault::forbidden(path.field(field), detail));
        }
    }
    for (field, _) in configuration.as_object().into_iter().flatten() {
        let is_reserved = RESERVED_FIELDS.iter().any(|(name, _)| name == field);
        if !is_reserved && !OPEN_FIELDS.contains(&field.as_str()) {
            faults.push(Fault::unsupported(path.clone(), field, &OPEN_FIELDS));
        }
    }

    // This is the form of v1beta3, which most examples still show. It would fail only on the server.
    for component in ["apiServer", "controllerManager", "scheduler", "etcd.local"] {
        let field = format!("{component}.extraArgs");
        if lookup(&field).is_some_and(|arguments| !arguments.is_array()) {
            let detail = "must be a list, each item with a name and a value";
            faults.push(Fault::invalid_unshown(path.field(&field), detail));
        }
    }
    faults
}
