//! Parses the bytes of a file, as JSON or as YAML.

use super::{
    document::{Document, DocumentError, Documents},
    error::{Cause, ReadError},
    input::Input,
    json, limits, lists,
    origin::Origin,
    yaml,
};

/// Reads the content of one file, which messages will call `name`.
pub fn parse(name: &str, bytes: &[u8]) -> Input {
    let mut input = Input::default();
    parse_into(&mut input, name, bytes);
    input
}

pub(super) fn parse_into(input: &mut Input, name: &str, bytes: &[u8]) {
    for result in documents(name, bytes) {
        match result {
            Ok((document, origin)) => {
                lists::unpack(input, document.value, origin, &document.item_lines)
            }
            Err(error) => input.errors.push(error),
        }
    }
}

/// The documents of a file, each with its place.
pub(super) fn documents(name: &str, bytes: &[u8]) -> Vec<Result<(Document, Origin), ReadError>> {
    let file = Origin::file(name);
    if bytes.len() > limits::FILE_BYTES {
        return vec![Err(ReadError {
            origin: file,
            cause: Cause::TooLarge,
        })];
    }

    // If there is a byte-order mark, `decode` follows it, and so reads UTF-16 too.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        let offset = text
            .find(['\0', char::REPLACEMENT_CHARACTER])
            .unwrap_or(text.len());
        let line = 1 + text[..offset].matches('\n').count();
        return vec![Err(ReadError {
            origin: file.at_line(line),
            cause: Cause::NotText,
        })];
    }

    let mut documents = Vec::new();
    for (index, result) in parse_text(&text).into_iter().enumerate() {
        let origin = file.in_document(index + 1);
        documents.push(match result {
            Ok(document) => {
                let origin = origin.at_line(document.line);
                Ok((document, origin))
            }
            Err(error) => Err(ReadError {
                origin: origin.at_line(error.line),
                cause: with_hint(error, &text),
            }),
        });
    }
    documents
}

/// Text that starts with a brace is JSON, unless only YAML can make sense of it.
fn parse_text(text: &str) -> Documents {
    if !text.trim_start().starts_with('{') {
        return yaml::documents(text);
    }
    let as_json = json::documents(text);
    let Some(json_error_line) = syntax_error_line(&as_json) else {
        return as_json;
    };

    // If both parsers fail, the one that got further is more likely to be the one that was meant.
    let as_yaml = yaml::documents(text);
    match syntax_error_line(&as_yaml) {
        Some(yaml_error_line) if yaml_error_line <= json_error_line => as_json,
        _ => as_yaml,
    }
}

fn syntax_error_line(documents: &Documents) -> Option<usize> {
    let error = documents.last()?.as_ref().err()?;
    matches!(error.cause, Cause::Json(_) | Cause::Yaml(_)).then_some(error.line)
}

/// Adds a hint to a syntax error if its line, or one of the two before it, has a common mistake.
/// The parser notices such a mistake late, and its own message is then about something else.
fn with_hint(mut error: DocumentError, text: &str) -> Cause {
    if let Cause::Yaml(message) | Cause::Json(message) = &mut error.cause {
        let numbered_lines = (1..=error.line).zip(text.lines());
        for (number, line) in numbered_lines.skip(error.line.saturating_sub(3)) {
            if let Some(mistake) = common_mistake(line) {
                message.push_str(&format!("; line {number} {mistake}"));
                break;
            }
        }
    }
    error.cause
}

fn common_mistake(line: &str) -> Option<&'static str> {
    let line = line.trim_start_matches(' ');
    if line.starts_with("//") || line.starts_with("/*") {
        Some("has a comment that JSON and YAML do not allow")
    } else if line.contains('\u{a0}') {
        Some("has a no-break space, which does not count as a space")
    } else {
        None
    }
}
