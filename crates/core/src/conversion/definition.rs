//! A step as its author wrote it, and the checks that turn it into one that can run.

use super::{
    dotted::segments,
    error::TableError,
    function::Function,
    scope::Scope,
    side::{Side, Sides},
    step::{Action, Step},
};
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub(super) paths: Sides<Vec<String>>,
    pub(super) action: Action,
}

impl Definition {
    pub(super) fn new(old: &[&str], new: &[&str], action: Action) -> Self {
        let owned = |paths: &[&str]| paths.iter().map(|path| (*path).to_owned()).collect();
        Self {
            paths: Sides {
                old: owned(old),
                new: owned(new),
            },
            action,
        }
    }

    /// Two names for one field of a list item. One annotation cannot record a name for each item,
    /// so this joins the two fields, and the use of the other name is kept like any loss.
    pub(super) fn spelling(usual: &str, other: &str, new: &str) -> Self {
        let functions = Sides {
            old: Function::new(
                |(usual, other): (Option<Value>, Option<Value>)| Ok(usual.or(other)),
            ),
            new: Function::new(|value: Value| Ok([value, Value::Null])),
        };
        Self::new(&[usual, other], &[new], Action::Compute(functions))
    }

    pub(super) fn into_step(self) -> Result<Step, TableError> {
        let all_paths = [self.paths.old.as_slice(), &self.paths.new].concat();
        let lacks_a_side = self.paths.old.is_empty() || self.paths.new.is_empty();
        if lacks_a_side && !matches!(self.action, Action::Preserve) {
            return Err(TableError::NoPaths(all_paths.join(", ")));
        }

        let mut scopes = Vec::new();
        let fields = Sides::try_from_fn(|side| {
            let mut fields = Vec::new();
            for path in &self.paths[side] {
                let (scope, field) = Scope::parse(path)?;
                scopes.push(scope);
                fields.push(field);
            }
            Ok(fields)
        })?;
        let scope = scopes.pop().unwrap_or_default();
        if scopes.iter().any(|other| *other != scope) {
            return Err(TableError::DifferentLists(all_paths.join(", ")));
        }

        let step = Step {
            scope,
            fields,
            schemas: Sides::default(),
            action: self.action,
        };
        for_whole_items(step)
    }
}

/// Deals with a path that ends in `[*]`, which names the item itself.
fn for_whole_items(mut step: Step) -> Result<Step, TableError> {
    let Some(bare) = [Side::Old, Side::New]
        .into_iter()
        .find(|side| step.takes_item(*side))
    else {
        return Ok(step);
    };

    match (&step.action, step.fields[bare.other()].first()) {
        (Action::Preserve, _) | (_, None) => {
            Err(TableError::OnlyItems(step.scope.pattern("").to_string()))
        }
        (Action::Compute(_), _) => Ok(step),
        // An item that lacks the field has no bare form, and only a computed step can keep it.
        (Action::Move, Some(field)) => {
            let field = field.clone();
            step.action = Action::Compute(Sides::from_fn(|side| {
                let field = field.clone();
                if side == bare {
                    Function::new(move |value: Value| Ok(wrap(value, &field)))
                } else {
                    Function::new(move |item: Value| unwrap(&item, &field))
                }
            }));
            step.fields = Sides::from_fn(|_| vec![String::new()]);
            Ok(step)
        }
    }
}

fn wrap(value: Value, field: &str) -> Value {
    let names: Vec<&str> = segments(field).collect();
    names
        .into_iter()
        .rfold(value, |value, name| json!({name: value}))
}

fn unwrap(item: &Value, field: &str) -> Result<Value, String> {
    let value = segments(field).try_fold(item, |value, name| value.get(name));
    value.cloned().ok_or_else(|| format!("it has no {field}"))
}
