//! The `convert` command, which rewrites manifests for another API version.

use super::{findings::Findings, input, kinds::Kinds, output};
use crate::Program;
use kube::core::Version;
use serde_json::{Value, json};
use slipway_core::Kind;
use std::collections::BTreeSet;

/// Print manifests at another API version. Needs no cluster.
#[derive(clap::Args)]
#[group(id = "convert")]
pub struct Args {
    #[command(flatten)]
    input: input::Args,
    /// The version to convert to, as VERSION or GROUP/VERSION. The default is each kind's newest,
    /// where a stable version comes before any beta, and a beta before any alpha.
    #[arg(long, value_name = "VERSION")]
    to: Option<String>,
    /// How to print the objects.
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One document for each object.
    Yaml,
    /// The object, or a List if there are several.
    Json,
}

impl Args {
    /// Prints the objects to stdout, with those of the program's kinds converted. After any error
    /// it prints none of them.
    pub fn run(self, program: &Program) -> anyhow::Result<()> {
        let target = Target::new(program, self.to.as_deref())?;
        let input = self.input.read()?;

        let mut findings = Findings::default();
        for error in &input.errors {
            findings.add_error(error);
        }
        let mut objects = Vec::new();
        let mut versions = BTreeSet::from_iter(target.version);
        for manifest in input.manifests {
            match target.kinds.kind_of(&manifest.object) {
                Ok(Some(kind)) => {
                    let version = target.version.unwrap_or_else(|| preferred_version(kind));
                    let (converted, verdict) = kind.convert_offline(&manifest.object, version);
                    findings.add_verdict(&manifest, &verdict);
                    objects.extend(converted);
                    versions.insert(version);
                }
                Ok(None) => {
                    findings.add_foreign(&manifest);
                    objects.push(manifest.object);
                }
                Err(fault) => findings.add_verdict(&manifest, &fault.into()),
            }
        }

        if findings.has_errors() {
            return findings.summarize("read and none printed", "read");
        }
        let text = render(objects, self.output)?;
        // `print` adds a newline, so remove exactly one. Any before it belong to a block scalar.
        output::print(text.strip_suffix('\n').unwrap_or(&text))?;
        findings.summarize(&converted_to(versions), "passed through")
    }
}

/// What `--to` asks for.
struct Target<'a> {
    /// The kinds to convert: all of the program's, or those of the group that `--to` names.
    kinds: Kinds<'a>,
    /// `None` stands for each kind's preferred version.
    version: Option<&'a str>,
}

impl<'a> Target<'a> {
    /// Fails if no kind has the version. That only some lack it is an error of their objects.
    fn new(program: &'a Program, to: Option<&'a str>) -> anyhow::Result<Self> {
        let all = Kinds::new(program.operator.kinds());
        let Some(to) = to else {
            return Ok(Self {
                kinds: all,
                version: None,
            });
        };

        let (kinds, version) = match to.split_once('/') {
            Some((group, version)) => (all.in_group(group), version),
            None => (all.clone(), to),
        };
        if !kinds.versions().contains(&version) {
            return Err(output::usage(format_args!(
                "invalid value '{to}' for '--to <VERSION>': {}",
                describe_versions(&all)
            )));
        }
        Ok(Self {
            kinds,
            version: Some(version),
        })
    }
}

/// The version that Kubernetes ranks highest, which is the one that `kubectl get` shows.
fn preferred_version(kind: &Kind) -> &str {
    kind.versions()
        .max_by_key(|version| Version::parse(version).priority())
        .unwrap_or_default()
}

fn describe_versions(kinds: &Kinds<'_>) -> String {
    let mut sentences = Vec::new();
    for group in kinds.groups() {
        let versions = kinds.in_group(group).versions().join(", ");
        sentences.push(format!("{group} has {versions}"));
    }
    sentences.join("; ")
}

fn converted_to(versions: BTreeSet<&str>) -> String {
    if versions.is_empty() {
        return "converted".to_owned();
    }
    format!("converted to {}", Vec::from_iter(versions).join(" or "))
}

fn render(objects: Vec<Value>, format: Format) -> anyhow::Result<String> {
    match (format, objects.as_slice()) {
        (Format::Yaml, _) => output::yaml(&objects),
        (Format::Json, [object]) => Ok(format!("{object:#}")),
        (Format::Json, _) => {
            let mut list = json!({"apiVersion": "v1", "kind": "List"});
            list["items"] = objects.into();
            Ok(format!("{list:#}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::test_kinds::program;

    #[test]
    fn the_default_is_each_kinds_preferred_version() {
        let program = program();
        let preferred: Vec<&str> = program.operator.kinds().map(preferred_version).collect();
        assert_eq!(preferred, ["v10", "v1", "v1beta1"]);
    }

    #[test]
    fn a_target_with_a_group_leaves_the_other_groups_alone() {
        let program = program();
        for (to, version, groups) in [
            ("v2", "v2", vec!["a.example.com", "b.example.com"]),
            ("a.example.com/v1", "v1", vec!["a.example.com"]),
            ("b.example.com/v1beta1", "v1beta1", vec!["b.example.com"]),
        ] {
            let target = Target::new(&program, Some(to)).unwrap();
            assert_eq!(target.version, Some(version));
            assert_eq!(target.kinds.groups(), groups);
        }
    }

    #[test]
    fn an_unknown_target_is_refused_with_the_versions_that_exist() {
        let program = program();
        let known = "a.example.com has v11alpha1, v10, v2, v1; b.example.com has v1beta1";
        for to in ["", "v3", "V2", "b.example.com/v2", "apps/v1", "/v1"] {
            let error = Target::new(&program, Some(to)).err().unwrap();
            let expected = format!("invalid value '{to}' for '--to <VERSION>': {known}");
            assert_eq!(error.to_string(), expected);
        }
    }
}
