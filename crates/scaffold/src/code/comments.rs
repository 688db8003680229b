//! Writes plain text as comments.
//!
//! Rustdoc reads a doc comment as Markdown. Left as it is, an indented line of a description would
//! be a doctest, and `[0]` a broken link.

/// With its indent and its slashes, a line then fits rustfmt's 100 columns.
const WIDTH: usize = 92;

/// The lines of a comment, each of which starts with `marker`, such as `///`.
pub(crate) fn comment(marker: &str, text: &str) -> String {
    let mut comment = String::new();
    for line in wrap(text, WIDTH) {
        comment += format!("{marker} {line}").trim_end();
        comment.push('\n');
    }
    comment
}

/// Markdown that shows as `text`. It is wrapped already, so [`comment`] leaves its lines alone.
pub(crate) fn markdown(text: &str) -> String {
    let escaped: Vec<String> = wrap(text, usize::MAX)
        .iter()
        .map(|line| escape_line(line))
        .collect();
    // The room is for the backslash that a line may get.
    let lines = wrap(&escaped.join("\n"), WIDTH - 1);
    let lines: Vec<String> = lines.iter().map(|line| escape_line_start(line)).collect();
    lines.join("\n")
}

/// Whether the two texts differ in nothing but white space.
pub(crate) fn has_same_words(one: &str, other: &str) -> bool {
    one.split_whitespace().eq(other.split_whitespace())
}

/// Breaks lines between words. It drops indents, repeated empty lines and unprintable characters.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for source in text.trim().lines() {
        let mut line = String::new();
        for word in source.split_whitespace() {
            if !line.is_empty() && line.len() + 1 + word.len() > width {
                lines.push(std::mem::take(&mut line));
            }
            if !line.is_empty() {
                line.push(' ');
            }
            line.extend(word.chars().filter(|letter| is_printable(*letter)));
        }
        if !line.is_empty() || lines.last().is_some_and(|last| !last.is_empty()) {
            lines.push(line);
        }
    }
    lines
}

/// The compiler refuses a comment with a character that changes the direction of text.
fn is_printable(letter: char) -> bool {
    !letter.is_control() && !matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes all but the spans between single backticks, which people mean as code.
fn escape_line(line: &str) -> String {
    let parts: Vec<&str> = line.split('`').collect();
    if parts.len().is_multiple_of(2) || line.contains("``") {
        return escape_words(line);
    }
    let escape = |(index, part): (usize, &str)| match index % 2 {
        0 => escape_words(part),
        _ => part.to_owned(),
    };
    let parts: Vec<String> = parts.into_iter().enumerate().map(escape).collect();
    parts.join("`")
}

fn escape_words(text: &str) -> String {
    let words: Vec<String> = text.split(' ').map(escape_word).collect();
    words.join(" ")
}

/// Rustdoc warns of a URL that is not in angle brackets.
fn escape_word(mut word: &str) -> String {
    let is_in_url = |letter: char| letter.is_ascii_graphic() && !"<>\"'`()[]\\".contains(letter);
    let mut escaped = String::new();
    while let Some(start) = url_start(word) {
        let (before, rest) = word.split_at(start);
        let end = rest.find(|letter| !is_in_url(letter)).unwrap_or(rest.len());
        let url = rest[..end].trim_end_matches(['.', ',', ';', ':']);
        escaped += &format!("{}<{url}>", escape_marks(before));
        word = &rest[url.len()..];
    }
    escaped + &escape_marks(word)
}

fn url_start(word: &str) -> Option<usize> {
    let mut starts = word.match_indices("http").map(|(start, _)| start);
    starts.find(|start| {
        let rest = &word[*start..];
        rest.starts_with("http://") || rest.starts_with("https://")
    })
}

fn escape_marks(word: &str) -> String {
    let mut escaped = String::new();
    for (index, letter) in word.char_indices() {
        let is_mark = match letter {
            '\\' | '`' | '*' | '[' | ']' | '<' | '~' => true,
            '&' => word[index..].contains(';'),
            // Within a word, it does not start an emphasis.
            '_' => !word[..index].ends_with(char::is_alphanumeric),
            _ => false,
        };
        if is_mark {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

/// Keeps a line from starting a list, a heading, a quote or a table.
fn escape_line_start(line: &str) -> String {
    let rest = line.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let digits = &line[..line.len() - rest.len()];
    let first_word = rest.split(' ').next().unwrap_or_default();
    let starts_block = match digits {
        "" => rest.starts_with(['-', '+', '*', '#', '>', '=', '|', ':', '~']),
        _ => [".", ")"].contains(&first_word),
    };
    if starts_block {
        format!("{digits}\\{rest}")
    } else {
        line.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        for (text, expected) in [
            (
                "Plain, with snake_case & more.",
                "Plain, with snake_case & more.",
            ),
            ("One.\r\n\r\n\r\n\tindented();", "One.\n\nindented();"),
            ("```\nboom()\n```", "\\`\\`\\`\nboom()\n\\`\\`\\`"),
            ("items[0] of <name>", "items\\[0\\] of \\<name>"),
            ("Use `items[0]`, *now*", "Use `items[0]`, \\*now\\*"),
            ("(https://a.example/b#c).", "(<https://a.example/b#c>)."),
            (
                "- one\n2. two\n# three\n2.5 kg",
                "\\- one\n2\\. two\n\\# three\n2.5 kg",
            ),
            ("a\u{202e}b\u{0}c", "abc"),
        ] {
            assert_eq!(markdown(text), expected);
        }
    }

    #[test]
    fn no_text_gets_out_of_its_comment_or_into_a_code_block() {
        let pieces = [
            "\n", "\r", "\t", "    ", " ", "`", "```", "~~~", "- ", "é", "http://", "word",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..80))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            for line in comment("///", &markdown(&text)).lines() {
                let content = line.strip_prefix("///").unwrap();
                let is_code = ["  ", " ```", " ~~~", " - "].map(|start| content.starts_with(start));
                assert_eq!(is_code, [false; 4], "{text:?}");
                assert!(!line.contains(char::is_control), "{text:?}");
            }
        }
    }
}
