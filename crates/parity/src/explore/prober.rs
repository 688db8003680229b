//! Asks about one kind at one version, and remembers every answer.

use super::values::Vocabulary;
use crate::{Answer, Error, Server, Subject};
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use std::{collections::BTreeMap, sync::Arc};

/// A create, and the server's answer to it.
#[derive(Debug)]
pub(crate) struct Trial {
    pub(crate) request: Value,
    pub(crate) answer: Answer,
}

pub(crate) struct Prober<'a> {
    pub(crate) server: &'a Server,
    pub(crate) subject: &'a Subject,
    /// By the request's text, so that their order does not depend on which was answered first.
    trials: Mutex<BTreeMap<String, Arc<Trial>>>,
    vocabulary: Mutex<Vocabulary>,
}

impl<'a> Prober<'a> {
    pub(crate) fn new(server: &'a Server, subject: &'a Subject) -> Self {
        Self {
            server,
            subject,
            trials: Mutex::default(),
            vocabulary: Mutex::default(),
        }
    }

    /// Asks what creating `object` would do, unless that has been asked.
    pub(crate) async fn ask(&self, object: &Value) -> Result<Arc<Trial>, Error> {
        let key = object.to_string();
        if let Some(trial) = self.trials.lock().get(&key) {
            return Ok(Arc::clone(trial));
        }
        let trial = Arc::new(Trial {
            request: object.clone(),
            answer: self.server.create(self.subject, object).await?,
        });
        self.trials.lock().insert(key, Arc::clone(&trial));
        Ok(trial)
    }

    pub(crate) async fn accepts(&self, object: &Value) -> Result<bool, Error> {
        Ok(self.ask(object).await?.answer.is_accepted())
    }

    /// Everything that has been asked so far.
    pub(crate) fn trials(&self) -> Vec<Arc<Trial>> {
        self.trials.lock().values().cloned().collect()
    }

    /// The values that are known to be valid.
    pub(crate) fn vocabulary(&self) -> MutexGuard<'_, Vocabulary> {
        self.vocabulary.lock()
    }
}
