//! The rules for a ClusterAddon.

use super::Rules;
use crate::{
    non_empty,
    v1beta1::{AddonEntry, ClusterAddon, ClusterAddonSpec, IgnoredFields},
    version_range::VersionRange,
};
use slipway_core::{Fault, Faults, Path, admission::Validator, names};

const POLICIES: [&str; 2] = [ClusterAddonSpec::ORPHAN, ClusterAddonSpec::DELETE];
/// Each entry is polled, so their number bounds the load that one add-on causes.
const MAX_ENTRIES: usize = 64;

impl Validator<ClusterAddon> for Rules {
    fn validate(&self, addon: &ClusterAddon, faults: &mut Faults) {
        faults.refuse(addon.faults());
    }
}

impl ClusterAddon {
    /// Why it must not be acted on. Admission refuses these, but a stored object may never have been through that.
    pub fn faults(&self) -> Vec<Fault> {
        let (spec, path) = (&self.spec, |field: &str| Path::new("spec").field(field));
        let mut faults = spec.cluster_selector.check(&path("clusterSelector"));
        if spec.cluster_selector.is_empty() {
            let why = "an empty selector would take every Cluster in the namespace";
            faults.push(Fault::required(path("clusterSelector"), why));
        }
        faults.extend(match spec.entries.len() {
            0 => Some(Fault::required(
                path("entries"),
                "name at least one ConfigMap or Secret",
            )),
            1..=MAX_ENTRIES => None,
            count => Some(Fault::invalid(
                path("entries"),
                count,
                format!("must have at most {MAX_ENTRIES} items"),
            )),
        });
        for (index, entry) in spec.entries.iter().enumerate() {
            faults.extend(
                check_entry(entry, &path("entries").index(index))
                    .into_iter()
                    .flatten(),
            );
        }
        for (index, ignored) in spec.ignore_fields.iter().enumerate() {
            faults.extend(check_ignored(ignored, &path("ignoreFields").index(index)));
        }
        let unknown = non_empty(&spec.deletion_policy).filter(|policy| !POLICIES.contains(policy));
        faults.extend(
            unknown.map(|policy| Fault::unsupported(path("deletionPolicy"), policy, &POLICIES)),
        );
        let too_short = spec.resync_seconds.filter(|seconds| *seconds < 5);
        faults.extend(
            too_short.map(|seconds| {
                Fault::invalid(path("resyncSeconds"), seconds, "must be at least 5")
            }),
        );
        faults
    }
}

fn check_entry(entry: &AddonEntry, path: &Path) -> [Option<Fault>; 3] {
    let is_known = AddonEntry::KINDS.contains(&entry.kind.as_str());
    [
        (!is_known)
            .then(|| Fault::unsupported(path.field("kind"), &entry.kind, &AddonEntry::KINDS)),
        names::check_subdomain(path.field("name"), &entry.name),
        non_empty(&entry.kubernetes_versions).and_then(|text| {
            Some(Fault::invalid(
                path.field("kubernetesVersions"),
                text,
                VersionRange::parse(text).err()?,
            ))
        }),
    ]
}

fn check_ignored(ignored: &IgnoredFields, path: &Path) -> Vec<Fault> {
    let mut faults = Vec::new();
    if !ignored
        .kind
        .starts_with(|letter: char| letter.is_ascii_uppercase())
    {
        faults.push(Fault::invalid(
            path.field("kind"),
            &ignored.kind,
            "must be a kind, such as Deployment",
        ));
    }
    if ignored.paths.is_empty() {
        faults.push(Fault::required(
            path.field("paths"),
            "name at least one field",
        ));
    }
    for (index, pointer) in ignored.paths.iter().enumerate() {
        let detail = match pointer.as_str() {
            // Pruning goes by the add-on's own annotation.
            "/*"
            | "/metadata"
            | "/metadata/*"
            | "/metadata/annotations"
            | "/metadata/annotations/*" => {
                "covers the add-on's own annotation; name the fields one by one"
            }
            _ if !pointer.starts_with('/') || pointer.ends_with('/') => {
                "must be a JSON pointer, such as /spec/replicas"
            }
            _ => continue,
        };
        faults.push(Fault::invalid(
            path.field("paths").index(index),
            pointer,
            detail,
        ));
    }
    faults
}
