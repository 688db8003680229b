//! A place in the input.

use std::{fmt, sync::Arc};

/// A place in the input, as far as it is known. It displays as `a.yaml:12: document 2, items[0]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The file's name, or `<stdin>`.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: Option<usize>,
    /// The document's number in the file, from 1. Empty documents count.
    pub document: Option<usize>,
    /// The position in each enclosing list, from 0, outermost first.
    pub items: Vec<usize>,
}

impl Origin {
    pub(super) fn file(name: &str) -> Self {
        Self {
            file: name.into(),
            line: None,
            document: None,
            items: Vec::new(),
        }
    }

    pub(super) fn at_line(&self, line: usize) -> Self {
        Self {
            line: Some(line),
            ..self.clone()
        }
    }

    pub(super) fn in_document(&self, number: usize) -> Self {
        Self {
            document: Some(number),
            ..self.clone()
        }
    }

    pub(super) fn in_item(&self, index: usize, line: Option<usize>) -> Self {
        Self {
            line: line.or(self.line),
            items: [&self.items[..], &[index]].concat(),
            ..self.clone()
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_controls(&self.file))?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if let Some(number) = self.document {
            write!(f, ": document {number}")?;
        }
        for index in &self.items {
            write!(f, ", items[{index}]")?;
        }
        Ok(())
    }
}

/// Escapes control characters, so that text from the input cannot drive the terminal.
pub(super) fn escape_controls(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_debug());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
