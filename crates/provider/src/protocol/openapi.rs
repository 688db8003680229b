//! The protocol's OpenAPI document, made from the types that both sides use.

use super::{
    call::{Call, INFO_PATH, VERSION},
    messages::{ErrorReply, Info, Outcome, Reply, Request},
};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// What one call is for, what it always sends, and how it may end other than by failing.
struct Operation {
    summary: &'static str,
    sends: &'static [&'static str],
    /// Each result, with the field that it needs, if any.
    results: &'static [(Outcome, Option<&'static str>)],
}

/// The document, in OpenAPI 3.1.
pub fn openapi() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = "/components/schemas".into();
    let mut generator = settings.into_generator();
    let request = json!(generator.subschema_for::<Request>());
    let reply = json!(generator.subschema_for::<Reply>());
    let error = json!(generator.subschema_for::<ErrorReply>());
    let info = json!(generator.subschema_for::<Info>());

    let mut paths = Map::new();
    let get_info = json!({
        "operationId": "Info",
        "summary": "Says which versions and kinds the provider serves",
        "responses": {"200": body("The provider is there", &info), "default": body("An error", &error)},
    });
    paths.insert(INFO_PATH.to_owned(), json!({"get": get_info}));
    for call in Call::ALL {
        paths.insert(
            call.path(),
            json!({"post": post(call, &request, &reply, &error)}),
        );
    }

    json!({
        "openapi": "3.1.0",
        "info": {"title": "The Slipway provider protocol", "version": VERSION},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": generator.take_definitions(true),
        },
    })
}

fn post(call: Call, request: &Value, reply: &Value, error: &Value) -> Value {
    let operation = operation(call);
    let sends = [&["provider"], operation.sends].concat();
    let mut request = body(
        "The request",
        &json!({"allOf": [request, {"required": sends}]}),
    );
    request["required"] = json!(true);

    let mut results = Vec::new();
    for (result, field) in operation.results.iter().chain(&[(Outcome::Failed, None)]) {
        let required = Vec::from_iter(field);
        results.push(json!({"properties": {"result": {"const": result}}, "required": required}));
    }
    let mut busy = body("The provider wants no calls for a while", error);
    busy["headers"] = json!({"Retry-After": {"schema": {"type": "string"}}});

    let mut responses = json!({
        "200": body("The result", &json!({"allOf": [reply, {"oneOf": results}]})),
        "401": body("The token is missing or wrong", error),
        "429": busy,
        "503": busy,
        "default": body("An error, after which the call is repeated", error),
    });
    if call.is_optional() {
        responses["501"] = json!({"description": "The provider does not have this call"});
    }
    json!({
        "operationId": format!("{call:?}"),
        "summary": operation.summary,
        "requestBody": request,
        "responses": responses,
    })
}

fn body(description: &str, schema: &Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}

fn operation(call: Call) -> Operation {
    use Outcome::{Done, Found, NotFound, Pending};
    const MACHINE: &[&str] = &["config", "machine", "idempotencyKey", "secrets"];
    const CLUSTER: &[&str] = &["config", "cluster", "idempotencyKey", "secrets"];

    match call {
        Call::FindMachine => Operation {
            summary: "Looks for the Machine's server, and changes nothing",
            sends: MACHINE,
            results: &[(Found, Some("server")), (NotFound, None)],
        },
        Call::CreateMachine => Operation {
            summary: "Asks for the Machine's server",
            sends: MACHINE,
            results: &[(Done, Some("server")), (Pending, None)],
        },
        Call::FinishMachine => Operation {
            summary: "Takes the server through the rest of its set-up",
            sends: &["config", "machine", "idempotencyKey", "secrets", "server"],
            results: &[(Done, Some("server")), (Pending, None)],
        },
        Call::DeleteMachine => Operation {
            summary: "Destroys all that was made for the Machine",
            sends: MACHINE,
            results: &[(Done, None), (Pending, None)],
        },
        Call::ValidateMachine | Call::ValidateCluster => Operation {
            summary: "Checks a config beyond its schema, and gives the faults",
            sends: &["config"],
            results: &[(Done, None)],
        },
        Call::DescribeMachine => Operation {
            summary: "Gives a config's failureDomains and capacity",
            sends: &["config", "namespace", "secrets"],
            results: &[(Done, None)],
        },
        Call::ListMachines => Operation {
            summary: "Gives all the provider's servers",
            sends: &["secrets"],
            results: &[(Done, None)],
        },
        Call::FindCluster => Operation {
            summary: "Looks for the Cluster's infrastructure, and changes nothing",
            sends: CLUSTER,
            results: &[(Found, Some("infrastructure")), (NotFound, None)],
        },
        Call::CreateCluster => Operation {
            summary: "Asks for the Cluster's infrastructure",
            sends: CLUSTER,
            results: &[(Done, Some("infrastructure")), (Pending, None)],
        },
        Call::FinishCluster => Operation {
            summary: "Brings the infrastructure in line with the config",
            sends: &[
                "config",
                "cluster",
                "idempotencyKey",
                "secrets",
                "infrastructure",
            ],
            results: &[(Done, Some("infrastructure")), (Pending, None)],
        },
        Call::DeleteCluster => Operation {
            summary: "Destroys all that was made for the Cluster",
            sends: CLUSTER,
            results: &[(Done, None), (Pending, None)],
        },
    }
}
