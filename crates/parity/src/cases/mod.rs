//! The requests that both sides are sent: a base object, and at most one edit to it.

mod edit;
mod generate;
mod scalars;

pub(crate) use edit::{Edit, EditKind};
pub(crate) use generate::Generator;

use crate::{Subject, outcome::Outcome};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;

/// How many bases are worked on at once.
const CONCURRENCY: usize = 8;

/// The cases of one kind at one version.
#[derive(Clone)]
pub(crate) struct Suite {
    pub(crate) subject: Subject,
    pub(crate) bases: Vec<Base>,
}

/// An object that cases start from. It has a name.
#[derive(Clone)]
pub(crate) struct Base {
    pub(crate) object: Value,
    pub(crate) origin: Origin,
    pub(crate) cases: Vec<Case>,
}

/// Where a base comes from.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Origin {
    /// It was found by asking, or is from a sample file.
    Example,
    /// It stands for a stored object, on which its updates were tried.
    Stored,
    /// It is the content of the stored object of this name. It is never shown or written.
    #[serde(skip)]
    Private(String),
}

/// A question, and the old server's answer.
#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) question: Question,
    pub(crate) old: Outcome,
}

/// What is asked about a base.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Question {
    Create(Option<Edit>),
    Update(Option<Edit>),
    /// What it reads as at another version, once it is stored.
    View(String),
}

impl Question {
    pub(crate) fn edit(&self) -> Option<&Edit> {
        match self {
            Self::Create(edit) | Self::Update(edit) => edit.as_ref(),
            Self::View(_) => None,
        }
    }

    /// For an update, the create of the same object. It tells a rule on updates from a rule on values.
    pub(crate) fn twin(&self) -> Option<Self> {
        let Self::Update(Some(edit)) = self else {
            return None;
        };
        Some(Self::Create(Some(Edit {
            kind: EditKind::Changed,
            ..edit.clone()
        })))
    }

    pub(crate) fn apply(&self, object: &mut Value) {
        if let Some(edit) = self.edit() {
            edit.location.set(object, edit.value.clone());
        }
    }

    /// The object that is sent.
    pub(crate) fn request(&self, base: &Value) -> Value {
        let mut object = base.clone();
        self.apply(&mut object);
        object
    }
}

impl Base {
    /// What the old server has, or would have, once this is stored.
    pub(crate) fn as_stored(&self) -> Option<&Value> {
        if self.origin != Origin::Example {
            return Some(&self.object);
        }
        let mut cases = self.cases.iter();
        let unchanged = cases.find(|case| case.question == Question::Create(None))?;
        unchanged.old.accepted()
    }
}

/// How many of these bases may be worked on at once. Two of one name would get in each other's way.
pub(crate) fn concurrency<'a>(mut objects: impl Iterator<Item = &'a Value>) -> usize {
    let mut names = BTreeSet::new();
    if objects.all(|object| names.insert(object["metadata"]["name"].as_str())) {
        CONCURRENCY
    } else {
        1
    }
}
