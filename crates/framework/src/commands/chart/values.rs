//! Generates the chart's `values.yaml`, and the schema that Helm checks values against.

use crate::{Program, commands::output};
use serde_json::{Value, json};
use slipway_operator::settings_schema;

/// The path and the text of both files. The `chosen` settings replace the operator's defaults.
pub(super) fn files(program: &Program, chosen: &Value) -> anyhow::Result<[(String, String); 2]> {
    let schema = schema(program);
    let values_text = values_yaml(program, chosen, &schema)?;
    let schema_text = output::json(&schema)? + "\n";
    Ok([
        ("values.yaml".to_owned(), values_text),
        ("values.schema.json".to_owned(), schema_text),
    ])
}

fn schema(program: &Program) -> Value {
    let mut schema = settings_schema();
    let properties = &mut schema["properties"];
    // Helm passes `global` to every subchart, so the schema must allow it.
    properties["global"] = json!({"type": "object"});

    let providers = program.provider_names();
    if !providers.is_empty() {
        properties["providers"]["items"] = json!({"enum": providers});
    } else if let Some(properties) = properties.as_object_mut() {
        properties.remove("providers");
    }
    if !program.operator.supports_standing_aside()
        && let Some(properties) = properties.as_object_mut()
    {
        properties.remove("olderSubresources");
    }
    schema
}

/// Lists each setting that the schema has, under its description as a comment.
fn values_yaml(program: &Program, chosen: &Value, schema: &Value) -> anyhow::Result<String> {
    let mut defaults = program.operator.default_settings();
    json_patch::merge(&mut defaults, chosen);

    let name = program.name;
    let mut text =
        format!("# The settings of {name}. `{name} install --values FILE` takes the same.\n");
    if let Some(defaults) = defaults.as_object() {
        for (setting, default) in defaults {
            if let Some(description) = schema["properties"][setting]["description"].as_str() {
                let yaml = output::yaml(&[json!({setting: default})])?;
                text += &format!("\n# {description}\n{yaml}");
            }
        }
    }
    Ok(text)
}
