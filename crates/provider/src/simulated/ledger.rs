//! A file that stands for a cloud's own books.

use crate::Error;
use slipway_operator::Key;
use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

pub(super) const CREATED: &str = "created";
pub(super) const BOOTED: &str = "booted";
pub(super) const STOPPING: &str = "stopping";
pub(super) const DESTROYED: &str = "destroyed";

/// Each line is one of those words and a Machine's key. It takes a second `created` as readily as a cloud would.
pub(super) struct Ledger(pub(super) PathBuf);

impl Ledger {
    pub(super) fn record(&self, word: &str, machine: &Key) -> Result<(), Error> {
        // One write, so that the lines of two managers cannot mix.
        self.open()
            .and_then(|mut file| file.write_all(format!("{word} {machine}\n").as_bytes()))
            .map_err(failed)
    }

    pub(super) fn has_server(&self, machine: &Key) -> Result<bool, Error> {
        let text = self.open().and_then(io::read_to_string).map_err(failed)?;
        let key = machine.to_string();
        let last = text
            .lines()
            .filter_map(|line| line.split_once(' '))
            .rfind(|(_, about)| *about == key);
        Ok(last.is_some_and(|(word, _)| word != DESTROYED))
    }

    fn open(&self) -> io::Result<File> {
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&self.0)
    }
}

fn failed(error: io::Error) -> Error {
    Error::retryable(format!(
        "cannot use the simulated provider's ledger: {error}"
    ))
}
