//! Keeps what a provider was given in confidence out of status, events and logs.
//!
//! A cloud's error often quotes the request, and a provider often passes that error on.

use crate::{Error, Progress, Server};
use data_encoding::BASE64;

const BLANK: &str = "[redacted]";
/// A shorter secret would match ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// A word this long is blanked if it is any part of a secret, since a quotation is often cut short.
const MIN_FRAGMENT_BYTES: usize = 16;
const MAX_MESSAGE_CHARS: usize = 1024;

/// The secrets of one call.
#[derive(Clone, Default)]
pub(crate) struct Redaction(Vec<String>);

impl Redaction {
    /// Adds a secret, both as it is and in base64.
    pub(crate) fn add(&mut self, secret: &[u8]) {
        if secret.trim_ascii().len() >= MIN_SECRET_BYTES {
            self.add_encoded(secret);
            self.0
                .push(String::from_utf8_lossy(secret.trim_ascii()).into_owned());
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
        let line = self.blank(text).replace(char::is_control, " ");
        line.chars().take(MAX_MESSAGE_CHARS).collect()
    }

    /// Drops the server's status if that has a secret in it.
    pub(crate) fn server(&self, mut server: Server) -> Server {
        server
            .status
            .take_if(|status| self.finds_secret_in(status.as_json()));
        server
    }

    pub(crate) fn finds_secret_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub(crate) fn outcome(
        &self,
        outcome: Result<Progress<Server>, Error>,
    ) -> Result<Progress<Server>, Error> {
        match outcome {
            Ok(Progress::Done(server)) => Ok(Progress::Done(self.server(server))),
            Ok(Progress::Pending {
                retry_after,
                message,
            }) => Ok(Progress::pending(retry_after, self.message(&message))),
            Err(Error::Retryable(message)) => Err(Error::Retryable(self.message(&message))),
            Err(Error::Terminal { reason, message }) => {
                Err(Error::terminal(&reason, self.message(&message)))
            }
        }
    }

    fn blank(&self, text: &str) -> String {
        let mut blanked = text.to_owned();
        for secret in &self.0 {
            blanked = blanked.replace(secret, BLANK);
        }

        let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "+/_-".contains(letter);
        for word in text.split(|letter| !is_in_word(letter)) {
            let is_fragment = word.len() >= MIN_FRAGMENT_BYTES
                && self.0.iter().any(|secret| secret.contains(word));
            if is_fragment {
                blanked = blanked.replace(word, BLANK);
            }
        }
        blanked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_blanked_whole_encoded_or_cut_short() {
        let secret = "wJalrXUtnFEMI/K7MDENGbPxRfiCY";
        let encoded = BASE64.encode(format!("{secret}\n").as_bytes());
        let mut redaction = Redaction::default();
        redaction.add(format!("{secret}\n").as_bytes());
        redaction.add(b"eu");

        for (message, expected) in [
            (format!("bad key={secret}."), "bad key=[redacted]."),
            (format!("got '{encoded}'"), "got '[redacted]'"),
            (format!("got {}...", &encoded[..20]), "got [redacted]..."),
            (
                "no room in eu-west-1\nERROR".into(),
                "no room in eu-west-1 ERROR",
            ),
        ] {
            assert_eq!(redaction.message(&message), expected);
        }
        assert_eq!(redaction.message(&"é".repeat(99_999)).chars().count(), 1024);
    }
}
