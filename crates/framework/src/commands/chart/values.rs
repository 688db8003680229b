//! The chart's values, each with its description as a comment, and the schema that checks them.

use crate::{Program, commands::output};
use serde_json::{Value, json};
use slipway_operator::settings_schema;

pub(super) fn files(program: &Program, chosen: &Value) -> anyhow::Result<[(String, String); 2]> {
    let mut defaults = program.operator.default_settings();
    json_patch::merge(&mut defaults, chosen);
    let mut schema = settings_schema();
    // Helm gives this value to a chart that is part of another.
    schema["properties"]["global"] = json!({"type": "object"});
    schema["properties"]["providers"]["items"] = json!({"enum": program.provider_names()});
    if let Value::Object(properties) = &mut schema["properties"]
        && program.provider_names().is_empty()
    {
        properties.remove("providers");
    }

    let mut values = format!(
        "# The settings of {0}. `{0} install --values FILE` takes the same.\n",
        program.name
    );
    for (name, default) in defaults.as_object().into_iter().flatten() {
        if let Some(description) = schema["properties"][name]["description"].as_str() {
            values += &format!(
                "\n# {description}\n{}",
                output::yaml(&[json!({name: default})])?
            );
        }
    }
    Ok([
        ("values.yaml".to_owned(), values),
        (
            "values.schema.json".to_owned(),
            output::json(&schema)? + "\n",
        ),
    ])
}
