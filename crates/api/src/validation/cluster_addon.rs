//! The rules for a ClusterAddon.

use super::common::Rules;
use crate::{
    unset::non_empty,
    v1beta1::{AddonEntry, ClusterAddon, ClusterAddonSpec, IgnoredFields},
    version_range::VersionRange,
};
use slipway_core::{Fault, Faults, Path, admission::Validator, names};

const POLICIES: [&str; 2] = [ClusterAddonSpec::ORPHAN, ClusterAddonSpec::DELETE];
/// Each entry is polled, so their number bounds the load that one add-on causes.
const MAX_ENTRIES: usize = 64;
/// The JSON pointers that include the annotation which an add-on puts on its objects. Pruning
/// depends on that annotation, so it may not be ignored.
const COVERS_OWN_ANNOTATION: [&str; 5] = [
    "/*",
    "/metadata",
    "/metadata/*",
    "/metadata/annotations",
    "/metadata/annotations/*",
];

impl Validator<ClusterAddon> for Rules {
    fn validate(&self, addon: &ClusterAddon, faults: &mut Faults) {
        faults.refuse(addon.faults());
    }
}

impl ClusterAddon {
    /// Returns the faults in the spec. An add-on that has any must not be applied.
    ///
    /// Admission refuses them, but the controller checks too, because a stored object may never
    /// have gone through admission.
    pub fn faults(&self) -> Vec<Fault> {
        let spec = &self.spec;

        let path = Path::new("spec.clusterSelector");
        let mut faults = spec.cluster_selector.check(&path);
        if spec.cluster_selector.is_empty() {
            let detail = "an empty selector would take every Cluster in the namespace";
            faults.push(Fault::required(path, detail));
        }

        faults.extend(check_entries(&spec.entries));
        for (index, ignored) in spec.ignore_fields.iter().enumerate() {
            let path = Path::new("spec.ignoreFields").index(index);
            faults.extend(check_ignored(ignored, &path));
        }

        if let Some(policy) = non_empty(&spec.deletion_policy)
            && !POLICIES.contains(&policy)
        {
            let path = Path::new("spec.deletionPolicy");
            faults.push(Fault::unsupported(path, policy, &POLICIES));
        }
        if let Some(seconds) = spec.resync_seconds
            && seconds < 5
        {
            let path = Path::new("spec.resyncSeconds");
            faults.push(Fault::invalid(path, seconds, "must be at least 5"));
        }
        faults
    }
}

fn check_entries(entries: &[AddonEntry]) -> Vec<Fault> {
    let path = Path::new("spec.entries");
    let mut faults = Vec::new();
    if entries.is_empty() {
        let detail = "name at least one ConfigMap or Secret";
        faults.push(Fault::required(path.clone(), detail));
    } else if entries.len() > MAX_ENTRIES {
        let detail = format!("must have at most {MAX_ENTRIES} items");
        faults.push(Fault::invalid(path.clone(), entries.len(), detail));
    }

    for (index, entry) in entries.iter().enumerate() {
        faults.extend(check_entry(entry, &path.index(index)));
    }
    faults
}

fn check_entry(entry: &AddonEntry, path: &Path) -> Vec<Fault> {
    let mut faults = Vec::new();
    if !AddonEntry::KINDS.contains(&entry.kind.as_str()) {
        let path = path.field("kind");
        faults.push(Fault::unsupported(path, &entry.kind, &AddonEntry::KINDS));
    }
    faults.extend(names::check_subdomain(path.field("name"), &entry.name));
    if let Some(range) = non_empty(&entry.kubernetes_versions)
        && let Err(detail) = VersionRange::parse(range)
    {
        let path = path.field("kubernetesVersions");
        faults.push(Fault::invalid(path, range, detail));
    }
    faults
}

fn check_ignored(ignored: &IgnoredFields, path: &Path) -> Vec<Fault> {
    let mut faults = Vec::new();
    let kind = &ignored.kind;
    if !kind.starts_with(|letter: char| letter.is_ascii_uppercase()) {
        let detail = "must be a kind, such as Deployment";
        faults.push(Fault::invalid(path.field("kind"), kind, detail));
    }

    let path = path.field("paths");
    if ignored.paths.is_empty() {
        faults.push(Fault::required(path.clone(), "name at least one field"));
    }
    for (index, pointer) in ignored.paths.iter().enumerate() {
        if COVERS_OWN_ANNOTATION.contains(&pointer.as_str()) {
            let detail = "covers the add-on's own annotation; name the fields one by one";
            faults.push(Fault::invalid(path.index(index), pointer, detail));
        } else if !pointer.starts_with('/') || pointer.ends_with('/') {
            let detail = "must be a JSON pointer, such as /spec/replicas";
            faults.push(Fault::invalid(path.index(index), pointer, detail));
        }
    }
    faults
}
