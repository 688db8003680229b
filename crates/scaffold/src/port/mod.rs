//! The operator that serves an existing API.

mod api;
mod conversion;
mod learned;
mod survey;
mod types;

pub use survey::Survey;

use crate::{Error, Package, Sources, code::literals};
use api::{Api, ApiKind};
use conversion::Table;
use slipway_apply::json::{fields, text};
use slipway_migrate::GeneratedCrds;

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../templates/port/", $name, ".in"))
    };
}

/// An operator with types for every kind and version that `described` has, and the conversions
/// between them.
///
/// With a `survey` of the running server, it also has the learned rules and a parity test, and its
/// conversions follow the server's own. No value of a stored object goes into it.
pub fn port(
    package: &Package,
    described: &GeneratedCrds,
    survey: Option<Survey>,
) -> Result<Sources, Error> {
    let mut api = Api::new(&described.with_every_version)?;
    let mut sources = Sources::default();
    let left_out = described.notes_with_every_version.iter();
    sources
        .notes
        .extend(left_out.map(|note| format!("not expressed: {note}")));

    for kind in &mut api.kinds {
        let views = survey
            .as_ref()
            .map_or(&[][..], |survey| survey.views_of(&kind.name));
        let tables = conversion::infer(kind, views, &described.definitions);
        let learned = survey
            .as_ref()
            .and_then(|survey| survey.learned_of(&kind.name));

        let mut add = |file, text| sources.add(format!("src/{}/{file}", kind.module), text);
        add(
            "mod.rs",
            fill_for(package, template!("mod.rs"), kind, &tables),
        );
        add(
            "rules.rs",
            fill_for(package, template!("rules.rs"), kind, &tables),
        );
        add("learned.rs", learned::file(&kind.name, learned));
        if !tables.is_empty() {
            add("conversion.rs", conversion::file(&kind.name, &tables));
        }
    }
    // Inferring a conversion may add a field to a status, so the types come after it.
    types::add_modules(&api, &described.definitions, &mut sources);

    sources.add("src/lib.rs", library(package, &api));
    sources.add("tests/conversion.rs", conversion_tests(package, &api));
    sources.add("README.md", readme(package, &api, survey.is_some()));
    if let Some(survey) = survey {
        sources.add(
            "tests/parity.rs",
            package.fill(template!("parity_test.rs"), &[]),
        );
        sources.recording = Some(survey.recording);
    }
    Ok(sources)
}

/// Fills in a template of the kind's own folder.
fn fill_for(package: &Package, template: &str, kind: &ApiKind, tables: &[Table]) -> String {
    let type_name = &kind.type_name;
    let mut steps = String::new();
    for table in tables {
        steps += &format!(
            ".converts::<{}::{type_name}, {}::{type_name}>(conversion::{}())\n",
            table.modules.old,
            table.modules.new,
            table.function(),
        );
    }
    for (key, value) in fields(&kind.crd["metadata"]["annotations"]) {
        let key = literals::string(key);
        steps += &format!(
            ".crd_annotation({key}, {})\n",
            literals::string(text(value))
        );
    }

    let modules: Vec<&str> = kind
        .versions
        .iter()
        .map(|version| version.module.as_str())
        .collect();
    let conversion_module = if tables.is_empty() {
        ""
    } else {
        "mod conversion;\n"
    };
    let values = [
        ("kind", kind.name.as_str()),
        ("type", type_name),
        ("stored", modules.first().unwrap_or(&"")),
        ("versions", &modules.join(", ")),
        ("conversion_module", conversion_module),
        ("steps", &steps),
    ];
    package.fill(template, &values)
}

fn library(package: &Package, api: &Api) -> String {
    let mut modules = String::new();
    let mut registrations = String::new();
    for module in &api.version_modules {
        modules += &format!("pub mod {module};\n");
    }
    for ApiKind { module, .. } in &api.kinds {
        modules += &format!("pub mod {module};\n");
        registrations += &format!(".register(Registration::new({module}::kind()))\n");
    }
    let values = [
        ("group", api.group.as_str()),
        ("modules", &modules),
        ("registrations", &registrations),
    ];
    package.fill(template!("lib.rs"), &values)
}

fn conversion_tests(package: &Package, api: &Api) -> String {
    let mut tests = String::new();
    for kind in &api.kinds {
        let values = [
            ("module", kind.module.as_str()),
            ("test", kind.module.trim_end_matches('_')),
        ];
        tests += &package.fill(template!("kind_test.rs"), &values);
    }
    package.fill(template!("conversion_test.rs"), &[("tests", &tests)])
}

fn readme(package: &Package, api: &Api, has_recording: bool) -> String {
    let mut kinds = String::new();
    for kind in &api.kinds {
        let versions: Vec<&str> = kind
            .versions
            .iter()
            .map(|version| version.name.as_str())
            .collect();
        kinds += &format!(
            "| {} | {} | `src/{}` |\n",
            kind.name,
            versions.join(", "),
            kind.module
        );
    }
    let group = ("group", api.group.as_str());
    let parity = if has_recording {
        package.fill(template!("recorded.md"), &[])
    } else {
        package.fill(template!("unrecorded.md"), &[group])
    };
    package.fill(
        template!("README.md"),
        &[group, ("kinds", &kinds), ("parity", &parity)],
    )
}
