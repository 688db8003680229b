//! A file that stands in for a cloud's own record of its servers.

use crate::Error;
use slipway_operator::Key;
use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

pub(super) const CREATED: &str = "created";
pub(super) const BOOTED: &str = "booted";
pub(super) const STOPPING: &str = "stopping";
pub(super) const DESTROYED: &str = "destroyed";

/// The path of a ledger. Each line has one of the words above and a Machine's key.
///
/// Like a cloud, it does not refuse a second `created` for one Machine, so tests can look for that.
pub(super) struct Ledger(pub(super) PathBuf);

impl Ledger {
    pub(super) fn record(&self, word: &str, machine: &Key) -> Result<(), Error> {
        // The line is appended in one write, so that lines from two threads or managers cannot mix.
        let line = format!("{word} {machine}\n");
        let mut file = self.open().map_err(failed)?;
        file.write_all(line.as_bytes()).map_err(failed)
    }

    pub(super) fn has_server(&self, machine: &Key) -> Result<bool, Error> {
        let text = self.read()?;
        let key = machine.to_string();
        let last = entries(&text).rfind(|(_, about)| *about == key);
        Ok(last.is_some_and(|(word, _)| word != DESTROYED))
    }

    /// The Machines that have a server.
    pub(super) fn servers(&self) -> Result<Vec<Key>, Error> {
        let text = self.read()?;
        let mut last_words: BTreeMap<&str, &str> =
            entries(&text).map(|(word, about)| (about, word)).collect();
        last_words.retain(|_, word| *word != DESTROYED);
        let keys = last_words.keys().filter_map(|about| about.split_once('/'));
        Ok(keys
            .map(|(namespace, name)| Key::new(namespace, name))
            .collect())
    }

    fn read(&self) -> Result<String, Error> {
        self.open().and_then(io::read_to_string).map_err(failed)
    }

    fn open(&self) -> io::Result<File> {
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&self.0)
    }
}

/// Each line's word and key. Another thread may be appending a line. Until that is whole, its key
/// may look like another Machine's, so only lines with their end count.
fn entries(text: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    text.split_inclusive('\n')
        .filter_map(|line| line.strip_suffix('\n'))
        .filter_map(|line| line.split_once(' '))
}

fn failed(error: io::Error) -> Error {
    Error::retryable(format!(
        "cannot use the simulated provider's ledger: {error}"
    ))
}
