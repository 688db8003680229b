//! The Rust types of one version, before they are text.

use serde_json::{Map, Value};
use std::{collections::BTreeMap, fmt};

/// The keywords of a schema that its Rust type does not imply, such as a list type.
pub(super) type Keywords = Map<String, Value>;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    /// One that needs no import.
    Builtin(&'static str),
    /// One from the framework, by its path there.
    Imported(&'static str),
    /// One of the module's items.
    Named(String),
    List(Box<Type>),
    Map(Box<Type>),
}

impl Type {
    /// The type of the items or values, if this is a list or a map.
    pub(super) fn element(&self) -> Option<&Self> {
        match self {
            Self::List(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => f.write_str(name),
            Self::Imported(path) => f.write_str(path.rsplit("::").next().unwrap_or(path)),
            Self::Named(name) => f.write_str(name),
            Self::List(item) => write!(f, "Vec<{item}>"),
            Self::Map(value) => write!(f, "BTreeMap<String, {value}>"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) identifier: String,
    pub(super) json_name: String,
    pub(super) description: String,
    pub(super) type_: Type,
    pub(super) keywords: Keywords,
    /// Only the key of a merged list is, since a CRD demands that.
    pub(super) is_required: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Body {
    Struct(Vec<Field>),
    /// A list's item or a map's value has no field to put its keywords on, so it gets a type.
    Newtype(Type),
}

/// A type that the module declares.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Item {
    /// The name that it has unless another item came first.
    pub(super) wanted_name: String,
    pub(super) description: String,
    pub(super) keywords: Keywords,
    pub(super) body: Body,
}

impl Item {
    /// Every type that its declaration mentions.
    pub(super) fn types(&self) -> impl Iterator<Item = &Type> {
        let outermost = match &self.body {
            Body::Struct(fields) => fields.iter().map(|field| &field.type_).collect(),
            Body::Newtype(inner) => vec![inner],
        };
        outermost
            .into_iter()
            .flat_map(|type_| std::iter::successors(Some(type_), |type_| type_.element()))
    }
}

#[derive(Debug, Default)]
pub(super) struct Module {
    pub(super) name: String,
    /// Each with its name, and after those that it mentions.
    pub(super) items: Vec<(String, Item)>,
    /// The arguments of each `#[kube(...)]`, by the item from which a kind's type is derived.
    pub(super) roots: BTreeMap<String, Vec<String>>,
    /// The items that another version declares, each with that one's module.
    pub(super) shared: BTreeMap<String, String>,
}

impl Module {
    /// Takes each item that an `earlier` module has too from there, so that a version's file shows
    /// only what is different in it.
    pub(super) fn share_with(&mut self, earlier: &[Self]) {
        for entry @ (name, item) in &self.items {
            let means_the_same = |other: &&Self| {
                other.items.contains(entry)
                    && item.types().all(|type_| match type_ {
                        Type::Named(inner) => self.home_of(inner) == other.home_of(inner),
                        _ => true,
                    })
            };
            if !self.roots.contains_key(name)
                && let Some(other) = earlier.iter().find(means_the_same)
            {
                self.shared
                    .insert(name.clone(), other.home_of(name).to_owned());
            }
        }
    }

    /// The module that declares the item.
    fn home_of(&self, item: &str) -> &str {
        self.shared.get(item).unwrap_or(&self.name)
    }
}
