//! `slipway apply`, `diff` and `delete`.

mod client_side;
mod commands;
mod old_server;
mod safety;
mod server_side;

use crate::harness::*;

const CONFIG_MAP: Kind = Kind { name: "ConfigMap", ..SECRET };

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// Runs a command of ours in the test's namespace, with these objects on stdin.
async fn ours(space: &Space<'_>, args: &[&str], objects: &[Value]) -> Ran {
    let command = space.site.slipway(&[args, &["-n", &space.name, "-f", "-"]].concat());
    run_with_input(command, &objects.iter().map(Value::to_string).collect::<String>()).await
}
