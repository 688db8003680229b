//! A client that only reads. A get, a list and a watch must all show it the same.

use crate::harness::*;

pub struct Reader {
    kind: Kind,
    watch: History,
    /// Each state that the object has had.
    states: Vec<Value>,
}

impl Reader {
    pub async fn start<S>(space: &Space<'_, S>, kind: Kind) -> Self {
        Self {
            kind,
            watch: space.history(kind).await,
            states: Vec::new(),
        }
    }

    /// The object as it was last read.
    pub fn last(&self) -> Option<&Value> {
        self.states.last()
    }

    /// Reads the namespace's one object.
    pub async fn read<S>(&mut self, space: &Space<'_, S>, name: &str) -> Result<Value, String> {
        let (object, listed) = tokio::join!(space.get(self.kind, name), space.list(self.kind));
        if listed != std::slice::from_ref(&object) {
            let listed = json!(listed);
            return Err(format!("a list gave {listed} where a get gave {object}"));
        }
        if self.last() != Some(&object) {
            self.states.push(object.clone());
        }
        Ok(object)
    }

    /// Checks that a watch gives exactly the states that were read.
    pub async fn check_watch(self) -> Result<(), String> {
        let last = &self.states.last().unwrap()["metadata"]["resourceVersion"];
        let is_last = |state: &[Value]| {
            state
                .iter()
                .any(|object| object["metadata"]["resourceVersion"] == *last)
        };
        let watched = self.watch.states(is_last).await.concat();
        if watched != self.states {
            return Err(format!(
                "a watcher saw {}\nwhere a reader saw {}",
                json!(watched),
                json!(self.states)
            ));
        }
        Ok(())
    }
}
