//! `slipway convert`

use crate::{findings::Findings, input, output};
use serde_json::{Value, json};
use slipway_api::{Policy, kinds, well_known::GROUP};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    input: input::Args,
    /// The version to convert to, such as v1beta1 or cluster.k8s.io/v1beta1.
    #[arg(long, value_name = "VERSION", value_parser = served_version)]
    to: String,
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

fn served_version(text: &str) -> Result<String, String> {
    let version = text.strip_prefix(&format!("{GROUP}/")).unwrap_or(text);
    let kind = kinds::machine(&Policy::default());
    let served: Vec<&str> = kind.versions().collect();
    served
        .contains(&version)
        .then(|| version.to_owned())
        .ok_or_else(|| format!("{GROUP} has {}", served.join(", ")))
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let kinds = kinds::all(&Policy::default());
    let mut findings = Findings::default();
    let mut objects = Vec::new();
    for manifest in args.input.read(&mut findings)? {
        match input::kind_of(&kinds, &manifest.object) {
            Ok(Some(kind)) => {
                let (converted, verdict) = kind.convert_offline(&manifest.object, &args.to);
                findings.verdict(&manifest, &verdict);
                objects.extend(converted);
            }
            Ok(None) => {
                findings.foreign(&manifest);
                objects.push(manifest.object);
            }
            Err(fault) => findings.verdict(&manifest, &fault.into()),
        }
    }
    if findings.has_errors() {
        return findings.conclude("read and none printed", "read");
    }
    let text = render(objects, args.output)?;
    // Only the last newline goes: any before it belong to a block scalar.
    output::print(text.strip_suffix('\n').unwrap_or(&text))?;
    findings.conclude(&format!("converted to {}", args.to), "passed through")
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
