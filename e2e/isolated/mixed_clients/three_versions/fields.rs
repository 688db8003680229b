//! The fields under test, where each version has them, and what they read as at the next version.
//! This shares no code with the Relay's conversion.

use crate::{harness::*, isolated::conversion::RELAYS};
use std::collections::BTreeMap;

pub const ROUTES: [&str; 3] = ["x", "y", "z"];

/// What one version shows.
pub type View = BTreeMap<Field, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    V1,
    V2,
    V3,
}

/// Those with a name belong to the route of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    /// A label. Like the annotation, it shares `metadata` with the values that conversion keeps.
    Team,
    /// An annotation.
    Note,
    Address,
    Host,
    Port,
    /// The list item itself, with its key.
    Route(&'static str),
    Service(&'static str),
    Timeout(&'static str),
    Comment(&'static str),
    Retries(&'static str),
    Mirror(&'static str),
}

impl Version {
    pub const ALL: [Self; 3] = [Self::V1, Self::V2, Self::V3];

    pub fn kind(self) -> Kind {
        RELAYS[self as usize]
    }
}

impl Field {
    pub fn all() -> Vec<Self> {
        let mut fields = vec![
            Self::Team,
            Self::Note,
            Self::Address,
            Self::Host,
            Self::Port,
        ];
        for route in ROUTES {
            fields.extend([
                Self::Route(route),
                Self::Service(route),
                Self::Timeout(route),
                Self::Comment(route),
                Self::Retries(route),
                Self::Mirror(route),
            ]);
        }
        fields
    }

    pub fn route(self) -> Option<&'static str> {
        match self {
            Self::Team | Self::Note | Self::Address | Self::Host | Self::Port => None,
            Self::Route(route)
            | Self::Service(route)
            | Self::Timeout(route)
            | Self::Comment(route)
            | Self::Retries(route)
            | Self::Mirror(route) => Some(route),
        }
    }

    /// The dotted path within the object or the route, if the version has the field.
    pub fn place(self, version: Version) -> Option<&'static str> {
        let places = match self {
            Self::Team => [Some("metadata.labels.team"); 3],
            Self::Note => [Some("metadata.annotations.note"); 3],
            Self::Address => [Some("spec.address"), None, None],
            Self::Host => [None, Some("spec.host"), Some("spec.hostname")],
            Self::Port => [None, Some("spec.port"), Some("spec.port")],
            Self::Route(_) => [Some("name"); 3],
            Self::Service(_) => ["backend", "target.service", "service"].map(Some),
            Self::Timeout(_) => ["timeoutSeconds", "timeoutMillis", "timeout"].map(Some),
            Self::Comment(_) => [Some("comment"), None, None],
            Self::Retries(_) => [None, Some("retries"), Some("retries")],
            Self::Mirror(_) => [None, None, Some("mirror")],
        };
        places[version as usize]
    }

    /// Whether the two are the same field, or one is a part of the other.
    pub fn overlaps(self, other: Self) -> bool {
        match (self, other) {
            (Self::Address, Self::Host | Self::Port) | (Self::Host | Self::Port, Self::Address) => {
                true
            }
            _ => self == other,
        }
    }

    /// The values that clients of this version write.
    pub fn choices(self, version: Version) -> Vec<Value> {
        match self {
            Self::Address => addresses().map(|[address, _, _]| address).into(),
            Self::Host => vec![json!("a"), json!("b"), json!(IPV6_HOST)],
            Self::Port => vec![json!(80), json!(443)],
            Self::Route(route) => vec![json!(route)],
            Self::Timeout(_) => {
                let column = timeouts().map(|row| row[version as usize].clone());
                column
                    .into_iter()
                    .filter(|value| !value.is_null())
                    .collect()
            }
            Self::Retries(_) => vec![json!(1), json!(2)],
            Self::Team | Self::Note | Self::Service(_) | Self::Comment(_) | Self::Mirror(_) => {
                vec![json!("a"), json!("b")]
            }
        }
    }

    /// What this field holds at `to`, if the version next to it shows `view`.
    pub fn read_from(self, view: &View, from: Version, to: Version) -> Option<Value> {
        let value = match self {
            Self::Address => address(view.get(&Self::Host), view.get(&Self::Port)),
            Self::Host | Self::Port if from == Version::V1 => {
                let written = view.get(&Self::Address)?;
                let [_, host, port] = addresses().into_iter().find(|row| row[0] == *written)?;
                if self == Self::Host { host } else { port }
            }
            Self::Timeout(_) => {
                let written = view.get(&self)?;
                let mut rows = timeouts().into_iter();
                let row = rows.find(|row| row[from as usize] == *written)?;
                row[to as usize].clone()
            }
            _ => view.get(&self)?.clone(),
        };
        Some(value).filter(|value| !value.is_null())
    }
}

/// v1 cannot write this host in an address.
const IPV6_HOST: &str = "fe80::1";

/// Each address with its host and its port. The last two are lossy, and failing.
fn addresses() -> [[Value; 3]; 5] {
    [
        [json!("a:80"), json!("a"), json!(80)],
        [json!("b:443"), json!("b"), json!(443)],
        [json!("a"), json!("a"), Value::Null],
        [json!("a:080"), json!("a"), json!(80)],
        [json!("a:http"), Value::Null, Value::Null],
    ]
}

fn address(host: Option<&Value>, port: Option<&Value>) -> Value {
    match (host, port) {
        (Some(host), _) if host == IPV6_HOST => Value::Null,
        (Some(host), Some(port)) => json!(format!("{}:{port}", text(host))),
        (Some(host), None) => host.clone(),
        (None, Some(port)) => json!(format!(":{port}")),
        (None, None) => Value::Null,
    }
}

/// Each timeout at v1, v2 and v3. A value reads as the first row that has it, so the third and
/// fourth rows are lossy, and the last is failing.
fn timeouts() -> [[Value; 3]; 5] {
    [
        [json!(1), json!(1000), json!("1s")],
        [json!(2), json!(2000), json!("2s")],
        [json!(1), json!(1500), json!("1500ms")],
        [json!(2), json!(2000), json!("2000ms")],
        [Value::Null, Value::Null, json!("soon")],
    ]
}
