//! Splits text into documents, as JSON or as YAML.

use super::{Cause, json, yaml};
use serde_json::Value;

pub(super) struct Document {
    pub(super) value: Value,
    pub(super) line: usize,
    /// Where each entry of its `items` starts.
    pub(super) item_lines: Vec<usize>,
}

/// Why a document could not be read.
pub(super) struct Flaw {
    pub(super) line: usize,
    pub(super) cause: Cause,
}

impl Flaw {
    /// The cause, with a hint where the parser trips over a slip a little after it, and so names something else.
    pub(super) fn explain(mut self, text: &str) -> Cause {
        let (Cause::Yaml(message) | Cause::Json(message)) = &mut self.cause else {
            return self.cause;
        };
        let hint = (1..=self.line)
            .zip(text.lines())
            .skip(self.line.saturating_sub(3))
            .find_map(|(number, line)| {
                let slip = match line.trim_start_matches(' ') {
                    line if line.starts_with("//") || line.starts_with("/*") => {
                        "has a comment that JSON and YAML do not allow"
                    }
                    line if line.contains('\u{a0}') => {
                        "has a no-break space, which does not count as a space"
                    }
                    _ => return None,
                };
                Some(format!("; line {number} {slip}"))
            });
        message.extend(hint);
        self.cause
    }
}

pub(super) type Documents = Vec<Result<Document, Flaw>>;

/// Text that opens with a brace is JSON, unless only YAML can make sense of it.
pub(super) fn split(text: &str) -> Documents {
    if !text.trim_start().starts_with('{') {
        return yaml::documents(text);
    }
    let json = json::documents(text);
    let Some(json_stop) = syntax_error_line(&json) else {
        return json;
    };
    let yaml = yaml::documents(text);
    // If both fail, the one that got further knows better what was meant.
    if syntax_error_line(&yaml).is_none_or(|yaml_stop| yaml_stop > json_stop) {
        yaml
    } else {
        json
    }
}

fn syntax_error_line(documents: &Documents) -> Option<usize> {
    let flaw = documents.last()?.as_ref().err()?;
    matches!(flaw.cause, Cause::Json(_) | Cause::Yaml(_)).then_some(flaw.line)
}
