//! Keeps what a provider was given in confidence out of status, events and logs.
//!
//! A cloud's error often quotes the request, and a provider often passes that error on.

use crate::{Error, Progress, Server};
use data_encoding::BASE64;
use serde_json::Value;
use slipway_core::Opaque;

const BLANK: &str = "[redacted]";
/// In a message, a shorter secret would match ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// A status is data that its provider relies on, and a Secret often has harmless values too, such as
/// a region. So only a secret of this length is blanked there. In a message, a word of this length is
/// blanked if it is any part of a secret, since a quotation is often cut short.
const MIN_KEY_BYTES: usize = 16;
/// A run of base64 this long in a message is taken for a part of some user data.
const MIN_BLOB_BYTES: usize = 80;
/// What user data starts with: as it is, in base64, and gzipped in base64. A quotation may also
/// start at its list of files.
const USER_DATA_MARKS: [&str; 4] = ["#cloud-config", "I2Nsb3VkLWNvbmZp", "H4sIA", "write_files"];
const MAX_MESSAGE_CHARS: usize = 1024;

/// The secrets of one call. User data is also known by its look, since a later call may quote it.
#[derive(Clone, Default)]
pub(crate) struct Redaction(Vec<String>);

impl Redaction {
    /// Adds a secret, both as it is and in base64.
    pub(crate) fn add(&mut self, secret: &[u8]) {
        let text = String::from_utf8_lossy(secret.trim_ascii());
        if text.len() >= MIN_SECRET_BYTES {
            self.add_encoded(secret);
            self.0.push(text.into_owned());
        }
    }

    /// Adds only the base64 of a text that has a secret somewhere in it.
    pub(crate) fn add_encoded(&mut self, text: &[u8]) {
        self.0.push(BASE64.encode(text));
    }

    pub(crate) fn extend(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    /// A provider's message as one line of bounded length, without the secrets.
    pub(crate) fn message(&self, text: &str) -> String {
        let text = &text[..text.floor_char_boundary(8 * MAX_MESSAGE_CHARS)];
        let mut blanked = self.blank(text, MIN_SECRET_BYTES);

        let is_base64 = |letter: char| letter.is_ascii_alphanumeric() || "+/".contains(letter);
        for run in text.split(|letter| !is_base64(letter)) {
            let is_fragment =
                run.len() >= MIN_KEY_BYTES && self.0.iter().any(|secret| secret.contains(run));
            if is_fragment || run.len() >= MIN_BLOB_BYTES {
                blanked = blanked.replace(run, BLANK);
            }
        }
        let line = blanked.replace(char::is_control, " ");
        line.chars().take(MAX_MESSAGE_CHARS).collect()
    }

    /// A provider's status, without the secrets in its strings.
    pub(crate) fn status(&self, status: Option<Opaque>) -> Option<Opaque> {
        let mut value = status?.to_value();
        self.blank_strings(&mut value);
        Some(value.into())
    }

    /// What a compiled-in actuator answered, without the secrets.
    pub(crate) fn outcome<T>(
        &self,
        outcome: Result<T, Error>,
        blank: impl FnOnce(&Self, T) -> T,
    ) -> Result<T, Error> {
        match outcome {
            Ok(answer) => Ok(blank(self, answer)),
            Err(Error::Retryable(message)) => Err(Error::Retryable(self.message(&message))),
            Err(Error::Throttled {
                retry_after,
                message,
            }) => Err(Error::throttled(retry_after, self.message(&message))),
            Err(Error::Terminal { reason, message }) => {
                Err(Error::terminal(&reason, self.message(&message)))
            }
        }
    }

    pub(crate) fn server(&self, server: Server) -> Server {
        Server {
            status: self.status(server.status),
            ..server
        }
    }

    pub(crate) fn progress(&self, progress: Progress<Server>) -> Progress<Server> {
        match progress {
            Progress::Done(server) => Progress::Done(self.server(server)),
            Progress::Pending {
                retry_after,
                message,
            } => Progress::pending(retry_after, self.message(&message)),
        }
    }

    fn blank_strings(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.blank(text, MIN_KEY_BYTES),
            Value::Array(items) => {
                for item in items {
                    self.blank_strings(item);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.blank_strings(field);
                }
            }
            _ => {}
        }
    }

    /// Blanks each secret of at least this length, and all from the start of any user data.
    fn blank(&self, text: &str, min_bytes: usize) -> String {
        let user_data = USER_DATA_MARKS
            .iter()
            .filter_map(|mark| text.find(mark))
            .min();
        let mut blanked = match user_data {
            Some(start) => format!("{}{BLANK}", &text[..start]),
            None => text.to_owned(),
        };
        for secret in self.0.iter().filter(|secret| secret.len() >= min_bytes) {
            blanked = blanked.replace(secret, BLANK);
        }
        blanked
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    const KEY: &str = "wJalrXUtnFEMI/K7MDENGbPxRfiCY";

    fn redaction() -> Redaction {
        let mut redaction = Redaction::default();
        for secret in [
            &format!("{KEY}\n"),
            "eu",
            "eu-west-1",
            "a key of\ntwo lines",
        ] {
            redaction.add(secret.as_bytes());
        }
        redaction
    }

    #[test]
    fn a_message_loses_a_secret_whole_encoded_or_cut_short_and_any_user_data() {
        let encoded = BASE64.encode(format!("{KEY}\n").as_bytes());
        for (message, expected) in [
            (format!("bad key={KEY}."), "bad key=[redacted]."),
            (format!("got '{encoded}'"), "got '[redacted]'"),
            (format!("got {}...", &encoded[..20]), "got [redacted]..."),
            ("bad: #cloud-config\n{}".into(), "bad: [redacted]"),
            (
                format!("bad: {}", BASE64.encode(b"#cloud-config\n")),
                "bad: [redacted]",
            ),
            (format!("near {}.", "Ab+".repeat(30)), "near [redacted]."),
            ("no room in eu\nERROR".into(), "no room in eu ERROR"),
        ] {
            assert_eq!(redaction().message(&message), expected);
        }
        assert_eq!(
            redaction().message(&"é".repeat(99_999)).chars().count(),
            1024
        );
    }

    #[test]
    fn a_status_loses_keys_and_user_data_and_keeps_the_rest() {
        let status = json!({"zone": "eu-west-1a", "n": 1, "a": [KEY, "a key of\ntwo lines", "#cloud-config\n{}"]});
        let expected = json!({"zone": "eu-west-1a", "n": 1, "a": [BLANK, BLANK, BLANK]});
        assert_eq!(
            redaction().status(Some(status.into())),
            Some(expected.into())
        );
    }
}
