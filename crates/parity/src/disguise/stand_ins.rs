//! Makes up strings that have the form of a stored one, and none of its words or numbers.

use jiff::Timestamp;
use std::{collections::BTreeMap, net::IpAddr};

/// The letters in quantities, durations and versions.
const UNITS: [&str; 19] = [
    "h", "m", "s", "ms", "us", "ns", "n", "u", "k", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti",
    "Pi", "v",
];
/// A name may have these between its words. Any other text is replaced as a whole.
const SEPARATORS: [char; 5] = ['.', '/', '-', '_', ':'];
const MAX_WORDS: usize = 8;

/// A word gets the same stand-in wherever it occurs, so `a/b` still refers to `a` and `b`.
#[derive(Default)]
pub(super) struct StandIns {
    numbers: BTreeMap<String, usize>,
}

impl StandIns {
    pub(super) fn of(&mut self, text: &str) -> String {
        if text.parse::<Timestamp>().is_ok() && text.contains('T') {
            return format!("{}-01-02T03:04:05Z", 2000 + self.number(text) % 1000);
        }
        if is_uuid(text) {
            return format!("00000000-0000-4000-8000-{:012}", self.number(text));
        }
        if let Some(address) = self.address(text) {
            return address;
        }
        if let Some((scheme @ ("http" | "https"), _)) = text.split_once("://") {
            return format!("{scheme}://{}.example.invalid", self.word(text));
        }
        if is_amount(text) {
            return self.replace_runs(text, |letter| letter.is_ascii_digit());
        }
        let is_name = text.split(SEPARATORS).count() <= MAX_WORDS
            && text.split(SEPARATORS).all(|word| {
                !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphanumeric())
            });
        if is_name {
            return self.replace_runs(text, |letter| letter.is_ascii_alphanumeric());
        }
        self.word(text)
    }

    fn address(&mut self, text: &str) -> Option<String> {
        let (address, length) = text.split_once('/').unwrap_or((text, ""));
        let is_v4 = address.parse::<IpAddr>().ok()?.is_ipv4();
        let number = self.number(text) % 250;
        Some(match (is_v4, length.is_empty()) {
            (true, true) => format!("192.0.2.{number}"),
            (true, false) => format!("198.18.{number}.0/24"),
            (false, true) => format!("2001:db8::{number}"),
            (false, false) => format!("2001:db8:{number}::/64"),
        })
    }

    fn replace_runs(&mut self, text: &str, is_secret: impl Fn(char) -> bool) -> String {
        let letters: Vec<char> = text.chars().collect();
        let mut result = String::new();
        for run in letters.chunk_by(|one, next| is_secret(*one) == is_secret(*next)) {
            let run = String::from_iter(run);
            result += &if !run.starts_with(&is_secret) || run == "0" {
                run
            } else if run.chars().all(|letter| letter.is_ascii_digit()) {
                self.number(&run).to_string()
            } else {
                self.word(&run)
            };
        }
        result
    }

    /// No top-level domain starts with `zz`, so a name that is made of these leads nowhere.
    fn word(&mut self, text: &str) -> String {
        let mut word = "zz".to_owned();
        let mut rest = self.number(text);
        while rest > 0 {
            word.extend(('a'..='z').nth(rest % 26));
            rest /= 26;
        }
        word
    }

    fn number(&mut self, text: &str) -> usize {
        let next = self.numbers.len() + 1;
        *self.numbers.entry(text.to_owned()).or_insert(next)
    }
}

fn is_uuid(text: &str) -> bool {
    let is_hex = |part: &str| part.chars().all(|letter| letter.is_ascii_hexdigit());
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.split('-').all(is_hex)
}

fn is_amount(text: &str) -> bool {
    let mut units = text.split(|letter: char| letter.is_ascii_digit() || letter == '.');
    text.contains(|letter: char| letter.is_ascii_digit())
        && units.all(|unit| unit.is_empty() || unit == "%" || UNITS.contains(&unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_keeps_the_form_and_the_references() {
        let mut stand_ins = StandIns::default();
        for (text, expected) in [
            ("billing", "zzb"),
            ("billing/gold.7", "zzb/zzc.3"),
            ("80Gi", "4Gi"),
            ("15m0s", "5m0s"),
            (
                "https://user:secret@bank.example/x",
                "https://zzg.example.invalid",
            ),
            ("10.9.8.7", "192.0.2.7"),
            ("10.9.0.0/16", "198.18.8.0/24"),
            ("2031-05-06T07:08:09Z", "2009-01-02T03:04:05Z"),
            ("p@ss wörd!", "zzk"),
            ("--__--", "zzl"),
            ("billing", "zzb"),
        ] {
            assert_eq!(stand_ins.of(text), expected);
        }
    }
}
