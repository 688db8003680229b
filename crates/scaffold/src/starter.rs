//! The small operator that a plain `slipway new` writes.

use crate::{Error, Package, Sources, code::identifiers, names};
use heck::ToUpperCamelCase;

const FILES: [(&str, &str); 7] = [
    (
        "README.md",
        include_str!("../templates/starter/README.md.in"),
    ),
    (
        "samples/hello.yaml",
        include_str!("../templates/starter/hello.yaml.in"),
    ),
    (
        "src/controller.rs",
        include_str!("../templates/starter/controller.rs.in"),
    ),
    ("src/lib.rs", include_str!("../templates/starter/lib.rs.in")),
    (
        "src/rules.rs",
        include_str!("../templates/starter/rules.rs.in"),
    ),
    ("src/v1.rs", include_str!("../templates/starter/v1.rs.in")),
    (
        "tests/operator.rs",
        include_str!("../templates/starter/operator.rs.in"),
    ),
];

/// An operator with one kind, its rules, a reconciler, a sample and tests.
///
/// For a package named `cron-tab`, the default group is `cron-tab.example.com`, and the default kind
/// is `CronTab`.
pub fn starter(
    package: &Package,
    group: Option<&str>,
    kind: Option<&str>,
) -> Result<Sources, Error> {
    let default_group = format!("{}.example.com", package.name);
    let group = group.unwrap_or(&default_group);
    names::check_group(group)?;
    let is_in = |domain| format!(".{group}").ends_with(domain);
    if is_in(".k8s.io") || is_in(".kubernetes.io") {
        let reason = "that domain is for Kubernetes' own APIs. To port one, use --from-group";
        return Err(names::refusal("group", group, reason));
    }

    let default_kind = package.name.to_upper_camel_case();
    let kind = kind.unwrap_or(&default_kind);
    names::check_kind(kind)?;
    if identifiers::type_name(kind) != kind {
        let reason = "start with a capital, and use only letters and digits, as in CronTab";
        return Err(names::refusal("kind", kind, reason));
    }
    if identifiers::RESERVED_TYPES.contains(&kind) {
        let reason = "the crate needs that name for another type. Choose one with --kind";
        return Err(names::refusal("kind", kind, reason));
    }

    let singular = kind.to_ascii_lowercase();
    let values = [("group", group), ("kind", kind), ("singular", &singular)];
    let mut sources = Sources::default();
    for (path, template) in FILES {
        sources.add(path, package.fill(template, &values));
    }
    Ok(sources)
}
