//! A kind with three versions, whose conversion functions lose, fail and panic on some values.

mod v1;
mod v2;
mod v3;

use slipway_framework::prelude::*;

const MAX_REPLICAS: i32 = 10;
const MAX_TIMEOUT_MILLIS: i64 = 60_000;

type HostAndPort = (Option<String>, Option<i32>);

pub fn kind() -> Kind {
    Kind::stored_as::<v2::Relay>()
        .also_serves::<v1::Relay>(v1_to_v2())
        .converts::<v2::Relay, v3::Relay>(v2_to_v3())
        .validator(validate)
        .build()
}

fn v1_to_v2() -> Conversion {
    Conversion::new()
        .split(
            "spec.address",
            ["spec.host", "spec.port"],
            split_address,
            join_address,
        )
        .moved("spec.replicas", "spec.scaling.replicas")
        .moved("spec.routes[*].backend", "spec.routes[*].target.service")
        .computed(
            "spec.routes[*].timeoutSeconds",
            "spec.routes[*].timeoutMillis",
            to_millis,
            to_seconds,
        )
        .only_in_old("spec.routes[*].comment")
        .only_in_new("spec.routes[*].retries")
        .computed(
            "spec.probes[*].periodSeconds",
            "spec.probes[*].periodMillis",
            to_millis,
            to_seconds,
        )
        .only_in_new("spec.probes[*].failures")
        .moved("status.replicas", "status.running")
        .computed(
            "status.healthy",
            "status.degraded",
            |healthy: &bool| !healthy,
            |degraded: &bool| !degraded,
        )
}

fn v2_to_v3() -> Conversion {
    Conversion::new()
        .moved("spec.host", "spec.hostname")
        .moved("spec.scaling.replicas", "spec.size")
        .moved("spec.routes[*].target.service", "spec.routes[*].service")
        .computed(
            "spec.routes[*].timeoutMillis",
            "spec.routes[*].timeout",
            format_timeout,
            parse_timeout,
        )
        .only_in_new("spec.routes[*].mirror")
        .computed(
            "status.degraded",
            "status.state",
            to_state,
            |state: &v3::State| *state == v3::State::Degraded,
        )
}

/// Loses a port's leading zeros.
fn split_address(address: &str) -> Result<HostAndPort, String> {
    // This stands for an author's bug.
    assert!(!address.starts_with('['), "brackets are not handled");

    let Some((host, port)) = address.split_once(':') else {
        return Ok((Some(address.to_owned()), None));
    };
    let port = port
        .parse()
        .map_err(|_| format!("{port} is not a port number"))?;
    let host = (!host.is_empty()).then(|| host.to_owned());
    Ok((host, Some(port)))
}

fn join_address((host, port): &HostAndPort) -> Result<String, &'static str> {
    let host = host.as_deref().unwrap_or_default();
    if host.contains(':') {
        return Err("an address cannot have an IPv6 host");
    }
    Ok(match port {
        Some(port) => format!("{host}:{port}"),
        None => host.to_owned(),
    })
}

fn to_millis(seconds: &i64) -> Result<i64, &'static str> {
    seconds.checked_mul(1000).ok_or("too many seconds")
}

fn to_seconds(millis: &i64) -> i64 {
    millis / 1000
}

fn format_timeout(millis: &i64) -> String {
    if millis % 1000 == 0 {
        format!("{}s", millis / 1000)
    } else {
        format!("{millis}ms")
    }
}

fn parse_timeout(timeout: &str) -> Result<i64, String> {
    let millis = match timeout.strip_suffix("ms") {
        Some(millis) => millis.parse().ok(),
        None => timeout
            .strip_suffix('s')
            .and_then(|seconds| seconds.parse().ok())
            .and_then(|seconds| to_millis(&seconds).ok()),
    };
    millis.ok_or_else(|| format!("{timeout} is not a duration"))
}

fn to_state(degraded: &bool) -> v3::State {
    if *degraded {
        v3::State::Degraded
    } else {
        v3::State::Healthy
    }
}

fn validate(relay: &v2::Relay, faults: &mut Faults) {
    let spec = &relay.spec;
    let host_path = Path::new("spec.host");
    match &spec.host {
        Some(host) if *host != host.to_lowercase() => {
            faults.refuse(Fault::invalid(host_path, host, "must be lower case"));
        }
        None if spec.public == Some(true) => {
            faults.refuse(Fault::required(host_path, "a public relay needs a host"));
        }
        _ => {}
    }
    if spec.port == Some(0) {
        let path = Path::new("spec.port");
        faults.refuse_or_warn(Fault::invalid(path, 0, "must not be zero"));
    }
    if let Some(replicas) = spec.scaling.as_ref().and_then(|scaling| scaling.replicas)
        && replicas > MAX_REPLICAS
    {
        let path = Path::new("spec.scaling.replicas");
        faults.refuse(Fault::invalid(path, replicas, "is too many"));
    }
    for (index, route) in spec.routes.iter().flatten().enumerate() {
        validate_route(route, &Path::new("spec.routes").index(index), faults);
    }
}

fn validate_route(route: &v2::Route, path: &Path, faults: &mut Faults) {
    if let Some(target) = &route.target
        && target.service.as_deref() == Some("")
    {
        let path = path.field("target.service");
        faults.refuse(Fault::required(path, "must not be empty"));
    }
    if route.timeout_millis > Some(MAX_TIMEOUT_MILLIS) {
        let path = path.field("timeoutMillis");
        faults.refuse_or_warn(Fault::forbidden(path, "is over a minute"));
    }
}
