//! `slipway convert`

use crate::{findings::Findings, input};
use serde_json::{Value, json};
use slipway_api::{Policy, kinds, well_known::GROUP};
use slipway_framework::commands::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    input: input::Args,
    /// The version to convert to, such as v1beta1 or cluster.k8s.io/v1beta1.
    #[arg(long, value_name = "VERSION", value_parser = parse_version)]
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

fn parse_version(text: &str) -> Result<String, String> {
    let version = text.strip_prefix(&format!("{GROUP}/")).unwrap_or(text);
    let kind = kinds::machine(&Policy::default());
    let served: Vec<&str> = kind.versions().collect();
    if !served.contains(&version) {
        return Err(format!("{GROUP} has {}", served.join(", ")));
    }
    Ok(version.to_owned())
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let kinds = kinds::all(&Policy::default());
    let mut findings = Findings::default();
    let mut objects = Vec::new();
    for manifest in args.input.read(&mut findings)? {
        match input::kind_of(&kinds, &manifest.object) {
            Ok(Some(kind)) => {
                let (converted, verdict) = kind.convert_offline(&manifest.object, &args.to);
                findings.add_verdict(&manifest, &verdict);
                objects.extend(converted);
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
    let text = render(objects, args.output)?;
    // `print` adds a newline, so remove exactly one. Any before it belong to a block scalar.
    output::print(text.strip_suffix('\n').unwrap_or(&text))?;
    findings.summarize(&format!("converted to {}", args.to), "passed through")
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
